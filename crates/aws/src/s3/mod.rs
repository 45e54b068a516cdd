//! The `s3` output. Each part of a chunk is one object, so records are acknowledged only once S3 has them.

mod bucket;
pub mod fluent_bit;
pub mod fluentd;
mod index;
mod inherited;
mod key;
mod open_uploads;
mod overwrite;
mod store_dir;
#[cfg(test)]
mod tests;
mod upload;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use skidway_fluentd_base::{ChunkKey, ChunkKeys, Format};
use skidway_formats::{json, otlp};
use skidway_http::client::lend;
use skidway_net::compression::Compression;
use skidway_plugin::{Batching, Chunk, Entry, Failures, Level, Output, Result, SendError};
use skidway_record::json::Writer;
use skidway_record::{Batch, Time, Value};

use self::upload::{Object, Uploader};

struct S3 {
    uploader: Uploader,
    content: Content,
    spec: Spec,
    /// Fluent Bit's folder for this bucket, where it may have left uploads open.
    store_dir: Option<PathBuf>,
    /// `<Rule>` elements that the bucket is yet to be given.
    lifecycle: Option<String>,
}

#[derive(Clone, Default)]
struct Spec {
    keys: ChunkKeys,
    batching: Batching,
    compression: Option<Compression>,
    /// Objects with less text than this get Fluent Bit's random ending.
    suffix_below: usize,
    warns_after: Option<Duration>,
}

enum Content {
    Json(json::Encoder),
    Field(String, Writer),
    Otlp,
    Formatted(Format),
}

impl Output for S3 {
    fn start(&mut self) -> Result<()> {
        self.uploader.bucket.check()?;
        if let Some(folder) = &self.store_dir {
            open_uploads::settle(folder, &self.uploader.bucket, &self.uploader.spec.log)?;
        }
        Ok(())
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let (mut failures, mut outage) = (Failures::default(), None);
        for part in self.spec.keys.split(chunk) {
            self.deliver(&part.key, &part.records, &mut failures, &mut outage);
        }
        if let Some(rules) = self.lifecycle.take_if(|_| outage.is_none())
            && let Err(error) = self.uploader.bucket.set_lifecycle(&rules)
        {
            self.uploader.spec.log.sparingly(Level::Warn, format_args!("can't set the lifecycle rules: {error:#}"));
            self.lifecycle = Some(rules);
        }
        failures.into_result_for(chunk)
    }

    fn batching(&self) -> Batching {
        self.spec.batching
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        let (uploader, content, spec) = (self.uploader.clone(), self.content.duplicate(), self.spec.clone());
        Some(Box::new(S3 { uploader, content, spec, store_dir: None, lifecycle: None }))
    }
}

impl S3 {
    /// After an `outage`, the other parts wait too.
    fn deliver(&mut self, key: &ChunkKey, entries: &[Entry<'_>], failures: &mut Failures, outage: &mut Option<String>) {
        if outage.is_none() {
            match self.store(key, entries, failures) {
                Err(SendError::TooLarge(_)) if entries.len() > 1 => {
                    let halves = entries.chunks(entries.len().div_ceil(2));
                    return halves.for_each(|half| self.deliver(key, half, failures, outage));
                }
                Err(SendError::Refused(why) | SendError::TooLarge(why)) => {
                    failures.add(entries, false, &format!("{why:#}"))
                }
                Err(SendError::Retry(why)) => *outage = Some(format!("{why:#}")),
                _ => {}
            }
        }
        outage.iter().for_each(|reason| failures.add(entries, true, reason));
    }

    fn store(&mut self, key: &ChunkKey, entries: &[Entry<'_>], failures: &mut Failures) -> Result<(), SendError> {
        // Objects are large and minutes apart, so their memory isn't kept.
        let mut body = Vec::new();
        self.content.write(&mut body, entries, failures);
        if body.is_empty() {
            return Ok(());
        }
        let has_suffix = body.len() < self.spec.suffix_below;
        if let Some(compression) = self.spec.compression {
            compression.compress(&std::mem::take(&mut body), &mut body)?;
        }
        let mut seconds = key.timekey.into_iter().chain(entries.iter().map(|(.., record)| record.time.seconds()));
        let time = seconds.find(|seconds| *seconds != 0 || key.timekey.is_some());
        let time = time.map_or_else(Time::now, |seconds| Time::new(seconds, 0));
        let name = lend(&mut body, |body| self.uploader.upload(&Object { key, time, body, has_suffix }))?;
        let log = &self.uploader.spec.log;
        log.debug(format_args!("stored {name}"));
        if self.spec.warns_after.is_some_and(|delay| time.as_f64() + delay.as_secs_f64() < Time::now().as_f64()) {
            log.sparingly(Level::Warn, format_args!("delayed events were put in {name}"));
        }
        Ok(())
    }
}

impl Content {
    fn duplicate(&self) -> Content {
        match self {
            Content::Json(encoder) => Content::Json(encoder.clone()),
            Content::Field(key, writer) => Content::Field(key.clone(), *writer),
            Content::Otlp => Content::Otlp,
            Content::Formatted(format) => Content::Formatted(format.duplicate()),
        }
    }

    fn write(&mut self, out: &mut Vec<u8>, entries: &[Entry<'_>], failures: &mut Failures) {
        if let Content::Formatted(format) = self {
            return format.write(out, entries, failures);
        }
        let is_fresh = |(_, batch, record): &Entry<'_>| store_dir::formatted(&batch.store, record).is_none();
        let is_otlp = matches!(self, Content::Otlp);
        let share_a_group = |one: &Batch, next: &Batch| std::ptr::eq(one, next) || one.has_group_of(next);
        // Each run makes a line.
        for run in
            entries.chunk_by(|one, next| is_otlp && is_fresh(one) && is_fresh(next) && share_a_group(one.1, next.1))
        {
            let (index, batch, record) = run[0];
            let store = &batch.store;
            match (store_dir::formatted(store, record), &mut *self) {
                (Some(line), _) => out.extend_from_slice(line),
                (_, Content::Json(encoder)) => encoder.record(out, store, record, batch.group.map(|it| (store, it))),
                (_, Content::Field(key, writer)) => match store.get(record.body, key.as_bytes()) {
                    Some(Value::Str(text) | Value::Bin(text)) => out.extend_from_slice(store.text(text)),
                    Some(value) => writer.value(out, store, value),
                    None => {
                        failures.reject(index, format!("the record has no `{key}`, which `log_key` names"));
                        continue;
                    }
                },
                (_, Content::Otlp) => {
                    // In the chunk, records of other tags may stand between them.
                    let mut together = batch.sibling();
                    for (_, from, record) in run {
                        together.import(&from.store, **record);
                    }
                    otlp::chunk(out, &Chunk::new(&[Arc::new(together)]));
                }
                (_, Content::Formatted(_)) => continue,
            }
            out.push(b'\n');
        }
    }
}

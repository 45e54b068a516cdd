use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use foldhash::HashMap;
use skidway_http::client::Response;
use skidway_http::header::AUTHORIZATION;
use skidway_http::{HeaderMap, headers};
use skidway_plugin::{Chunk, Context, Result, ensure};
use skidway_push::{Fate, Item, Items, Limits, Service};
use skidway_record::json::Writer;
use skidway_record::number::write_integer;
use skidway_record::{Batch, Record, Time};
use skidway_select::Scope;

use crate::labels::{Labels, Name, Source};
use crate::line::Line;
use crate::refusal;
use crate::tenant::Tenants;

/// How many seconds an entry may be behind the newest of its stream, by Loki's default.
const WINDOW: i64 = 3600;

#[derive(Clone)]
pub struct Spec {
    pub labels: Labels,
    pub metadata: Option<Labels>,
    pub line: Line,
    pub tenants: Tenants,
    pub writer: Writer,
    /// Whether each entry comes with its own labels and keeps its place, as Fluent Bit has it once a record is read
    /// for them. Otherwise entries are grouped by stream.
    pub repeats_labels: bool,
    /// It is read again for each chunk, as such tokens are renewed.
    pub token_file: Option<PathBuf>,
    /// Numbers the workers, if each has streams of its own.
    pub workers: Option<Arc<AtomicUsize>>,
}

#[derive(Clone)]
pub struct Loki {
    spec: Spec,
    token: Option<String>,
    tenants: Numbered,
    /// Each as the JSON of its labels.
    streams: Numbered,
    text: Vec<u8>,
}

/// Entries are sorted by this, as Loki refuses one that is too far behind the newest of its stream.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    tenant: usize,
    /// Whether its stream spans more than [`WINDOW`]. Such a stream goes alone: if it were stored, and then sent again
    /// for the fault of another, its oldest entries would be refused.
    is_long: bool,
    pub stream: usize,
    pub time: Time,
    position: usize,
}

/// The different texts of a chunk, numbered as they first appear.
#[derive(Clone, Default)]
struct Numbered {
    texts: Vec<Arc<[u8]>>,
    numbers: HashMap<Arc<[u8]>, usize>,
    last: usize,
}

impl Numbered {
    fn clear(&mut self) {
        self.texts.clear();
        self.numbers.clear();
    }

    fn number(&mut self, text: &[u8]) -> usize {
        if self.texts.get(self.last).is_none_or(|last| **last != *text) {
            self.last = self.numbers.get(text).copied().unwrap_or_else(|| {
                let shared = Arc::<[u8]>::from(text);
                self.numbers.insert(shared.clone(), self.texts.len());
                self.texts.push(shared);
                self.texts.len() - 1
            });
        }
        self.last
    }
}

impl Loki {
    pub fn new(spec: Spec) -> Loki {
        Loki { spec, token: None, tenants: Numbered::default(), streams: Numbered::default(), text: Vec::new() }
    }

    pub fn read_token(&mut self) -> Result<()> {
        let Some(path) = &self.spec.token_file else { return Ok(()) };
        let text = fs::read_to_string(path).with_context(|| format!("can't read {}", path.display()))?;
        let token = text.trim_start_matches('\u{feff}').trim();
        ensure!(!token.is_empty(), "{} is empty", path.display());
        self.token = Some(format!("Bearer {token}"));
        Ok(())
    }

    fn stream_of(&mut self, scope: Scope<'_>) -> usize {
        if !self.streams.texts.is_empty() && self.spec.labels.are_fixed() {
            return 0;
        }
        self.text.clear();
        self.spec.labels.write(&mut self.text, self.spec.writer, scope);
        self.streams.number(&self.text)
    }
}

impl Service for Loki {
    type Key = Key;

    /// This leaves room for labels, below the 4 MiB that Loki's parts pass to each other by default.
    const LIMITS: Limits = Limits { size: 3 << 20, items: usize::MAX };

    fn start(&mut self) -> Result<()> {
        if let Some(workers) = self.spec.workers.as_ref() {
            let title = format!("flush_thread_{}", workers.fetch_add(1, Ordering::Relaxed));
            self.spec.labels.sources.push(Source::Fixed(Name::new("fluentd_thread"), title));
        }
        Ok(())
    }

    fn begin(&mut self, chunk: &Chunk<'_>) {
        self.tenants.clear();
        self.streams.clear();
        self.spec.tenants.begin(chunk);
        // While the file is being replaced, the last token serves.
        let _ = self.read_token();
    }

    fn encode(&mut self, batch: &Batch, record: &Record, items: &mut Items<Key>) -> Result<(), String> {
        let (store, time, scope) = (&batch.store, record.time, Scope::new(&batch.tag, &batch.store, record.body));
        let position = items.position();
        let tenant = self.tenants.number(self.spec.tenants.of(position, store, record)?);
        let stream = self.stream_of(scope);
        let Spec { line, metadata, writer, repeats_labels, .. } = &mut self.spec;
        self.text.clear();
        line.write(&mut self.text, *writer, store, record.body);
        items.push(Key { tenant, is_long: false, stream, time, position }, |out| {
            if *repeats_labels {
                begin_stream(out, &self.streams.texts[stream]);
            }
            out.extend_from_slice(b"[\"");
            write_integer(out, time.seconds().saturating_mul(1_000_000_000).saturating_add(time.nanos().into()));
            out.extend_from_slice(b"\",");
            writer.string(out, &self.text);
            if let Some(metadata) = metadata {
                out.push(b',');
                metadata.write(out, *writer, scope);
            }
            out.extend_from_slice(if *repeats_labels { b"]]}" } else { b"]" });
        });
        Ok(())
    }

    fn arrange(items: &mut [Item<Key>]) {
        items.sort_unstable_by_key(|item| item.key);
        let place = |item: &Item<Key>| (item.key.tenant, item.key.stream);
        for stream in items.chunk_by_mut(|one, next| place(one) == place(next)) {
            let span = stream[stream.len() - 1].key.time.seconds().saturating_sub(stream[0].key.time.seconds());
            stream.iter_mut().for_each(|item| item.key.is_long = span >= WINDOW);
        }
        items.sort_by_key(|item| (item.key.tenant, item.key.is_long));
    }

    fn go_together(one: Key, other: Key) -> bool {
        (one.tenant, one.is_long) == (other.tenant, other.is_long) && (!one.is_long || one.stream == other.stream)
    }

    fn request(&self, items: &[Item<Key>], text: &[u8], body: &mut Vec<u8>, headers: &mut HeaderMap) {
        if let tenant @ [_, ..] = &*self.tenants.texts[items[0].key.tenant] {
            headers.insert("x-scope-orgid", headers::value(tenant));
        }
        if let Some(token) = &self.token {
            headers.entry(AUTHORIZATION).or_insert(headers::secret(token));
        }
        body.extend_from_slice(br#"{"streams":["#);
        let add = |body: &mut Vec<u8>, item: &Item<Key>| {
            body.extend_from_slice(&text[item.text.clone()]);
            body.push(b',');
        };
        if self.spec.repeats_labels {
            let mut in_turn = Vec::from_iter(items);
            // The records keep their order, unless a stream would then go back in time.
            if items.is_sorted_by_key(|item| (item.key.stream, item.key.position)) {
                in_turn.sort_by_key(|item| item.key.position);
            }
            in_turn.into_iter().for_each(|item| add(body, item));
        } else {
            for stream in items.chunk_by(|one, next| one.key.stream == next.key.stream) {
                begin_stream(body, &self.streams.texts[stream[0].key.stream]);
                stream.iter().for_each(|item| add(body, item));
                body.pop();
                body.extend_from_slice(b"]},");
            }
        }
        body.pop();
        body.extend_from_slice(b"]}");
    }

    fn judge(&self, response: &Response, items: &[Item<Key>]) -> Option<Vec<(usize, Fate)>> {
        refusal::judge(response.status.as_u16(), &String::from_utf8_lossy(&response.body), items)
    }
}

fn begin_stream(out: &mut Vec<u8>, labels: &[u8]) {
    out.extend_from_slice(br#"{"stream":"#);
    out.extend_from_slice(labels);
    out.extend_from_slice(br#","values":["#);
}

//! From a chunk to messages.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rmp::Marker;
use skidway_formats::events::{self, Shape};
use skidway_net::MAX_REQUEST;
use skidway_net::compression::Compression;
use skidway_plugin::{Chunk, RecordFailure, Result};
use skidway_record::msgpack::write;
use skidway_record::{Fields, Record, Store};
use skidway_select::{Scope, Template};

use super::Format;

/// A message ends with the record that takes it past this size. Fluent Bit takes up to 6 MB by default.
const FULL: usize = 2 << 20;
/// Leaves room in the largest message for the records before it.
const MAX_RECORD: usize = MAX_REQUEST - 2 * FULL;
/// So many acknowledgements fit in any socket's buffer, so the receiver never waits for us while we write.
const MAX_UNACKNOWLEDGED: usize = 128;
/// Fluent Bit acknowledges and drops a zstd frame that holds more than its `buffer_chunk_size`, often set to this.
const ZSTD_FRAME: usize = 32_000;

/// 128 random bits in Base64.
pub type ChunkId = [u8; 24];

/// Buffers that are used again for each chunk.
#[derive(Default)]
pub struct Encoder {
    messages: Vec<u8>,
    ids: Vec<ChunkId>,
    tag: Vec<u8>,
    /// Events on their way to be compressed.
    plain: Vec<u8>,
    unfit: Vec<RecordFailure>,
}

/// What a message's options tell of its events.
enum Contents<'a> {
    Count(usize),
    Metadata(&'a Store, Fields),
}

impl Encoder {
    /// Gives `send` some messages at a time, with the ids that must be acknowledged. Returns the records left out.
    pub fn encode(
        &mut self,
        chunk: &Chunk<'_>,
        format: &Format,
        mut send: impl FnMut(&[u8], &[ChunkId]) -> Result<()>,
    ) -> Result<Vec<RecordFailure>> {
        let is_tag_per_record = format.tag.as_ref().is_some_and(Template::reads_record);
        let mut records = chunk.records().enumerate().peekable();
        self.unfit.clear();
        self.clear();
        while let Some(&(index, (store, record))) = records.peek() {
            self.render_tag(format, Scope::new(chunk.tag(), store, record.body));
            if is_tag_per_record {
                self.write_single(format, index, store, record);
                records.next();
            } else {
                self.write_several(format, chunk, &mut records)?;
            }
            if records.peek().is_none() || self.messages.len() >= FULL || self.ids.len() == MAX_UNACKNOWLEDGED {
                send(&self.messages, &self.ids)?;
                self.clear();
            }
        }
        Ok(std::mem::take(&mut self.unfit))
    }

    fn clear(&mut self) {
        self.ids.clear();
        for buffer in [&mut self.messages, &mut self.plain] {
            buffer.clear();
            buffer.shrink_to(2 * FULL);
        }
    }

    fn render_tag(&mut self, format: &Format, scope: Scope<'_>) {
        self.tag.clear();
        match &format.tag {
            Some(template) => _ = template.render(scope, &mut self.tag),
            None => self.tag.extend_from_slice(scope.tag.as_bytes()),
        }
    }

    /// Message mode: `[tag, time, record, options]`.
    fn write_single(&mut self, format: &Format, index: usize, store: &Store, record: &Record) {
        let (start, id_count) = (self.messages.len(), self.ids.len());
        write::array_header(&mut self.messages, 4);
        write::string(&mut self.messages, &self.tag);
        match format.shape {
            Shape::Seconds => write::integer(&mut self.messages, record.time.seconds()),
            Shape::Plain | Shape::WithMetadata => events::write_time(&mut self.messages, record.time),
        }
        write::map(&mut self.messages, store, record.body);
        self.write_options(format, Contents::Metadata(store, record.metadata));
        if let Some(failure) = take_back_if_unfit(&mut self.messages, start, index, record) {
            self.ids.truncate(id_count);
            self.unfit.push(failure);
        }
    }

    /// Forward mode, `[tag, [event, ...], options]`, or its compressed form, of as many records as fill a message.
    fn write_several<'a>(
        &mut self,
        format: &Format,
        chunk: &Chunk<'_>,
        records: &mut impl Iterator<Item = (usize, (&'a Store, &'a Record))>,
    ) -> Result<()> {
        write::array_header(&mut self.messages, 2 + usize::from(format.has_options()));
        write::string(&mut self.messages, &self.tag);
        let marker = if format.compression.is_some() { Marker::Bin32 } else { Marker::Array32 };
        // The length is filled in once it is known.
        self.messages.extend_from_slice(&[marker.to_u8(), 0, 0, 0, 0]);
        let start = self.messages.len();

        self.plain.clear();
        let out = if format.compression.is_some() { &mut self.plain } else { &mut self.messages };
        let count = write_events(out, format.shape, chunk, records, &mut self.unfit);
        let length = match format.compression {
            Some(method) => compress(method, &self.plain, &mut self.messages)?,
            None => count,
        };
        self.messages[start - 4..start].copy_from_slice(&(length as u32).to_be_bytes());
        if format.has_options() {
            self.write_options(format, Contents::Count(count));
        }
        Ok(())
    }

    fn write_options(&mut self, format: &Format, contents: Contents<'_>) {
        let out = &mut self.messages;
        let (count, metadata) = match contents {
            Contents::Count(count) => (Some(count), None),
            Contents::Metadata(store, metadata) => (None, (!metadata.is_empty()).then_some((store, metadata))),
        };
        let compression = count.and(format.compression);
        let present = [format.asks_for_acks, count.is_some(), compression.is_some(), true, metadata.is_some()];
        write::map_header(out, present.map(usize::from).iter().sum::<usize>() + format.extra_options.len());
        if format.asks_for_acks {
            let id = new_id();
            write_pair(out, "chunk", &id);
            self.ids.push(id);
        }
        if let Some(count) = count {
            write::string(out, b"size");
            write::integer(out, count as i64);
        }
        if let Some(compression) = compression {
            write_pair(out, "compressed", compression.name().as_bytes());
        }
        // Logs, as opposed to metrics or traces.
        write::string(out, b"fluent_signal");
        write::integer(out, 0);
        format.extra_options.iter().for_each(|(key, value)| write_pair(out, key, value.as_bytes()));
        if let Some((store, metadata)) = metadata {
            write::string(out, b"metadata");
            write::map(out, store, metadata);
        }
    }
}

impl Format {
    fn has_options(&self) -> bool {
        self.always_has_options || self.asks_for_acks || self.compression.is_some() || !self.extra_options.is_empty()
    }
}

/// Writes records until they fill a message, and gives the number of events.
fn write_events<'a>(
    out: &mut Vec<u8>,
    shape: Shape,
    chunk: &Chunk<'_>,
    records: &mut impl Iterator<Item = (usize, (&'a Store, &'a Record))>,
    unfit: &mut Vec<RecordFailure>,
) -> usize {
    let group = chunk.group().filter(|_| shape == Shape::WithMetadata);
    if let Some((store, group)) = group {
        events::write_group_start(out, store, group);
    }
    let (full, mut count) = (out.len() + FULL, 0);
    while out.len() < full
        && let Some((index, (store, record))) = records.next()
    {
        let start = out.len();
        events::write_record(out, store, record, shape);
        match take_back_if_unfit(out, start, index, record) {
            Some(failure) => unfit.push(failure),
            None => count += 1,
        }
    }
    if group.is_some() {
        events::write_group_end(out);
        count += 2;
    }
    count
}

/// A receiver would close the connection on such a record each time, and hold up all that follow it.
#[inline]
fn take_back_if_unfit(out: &mut Vec<u8>, start: usize, index: usize, record: &Record) -> Option<RecordFailure> {
    let reason = if !events::is_event_time(record.time) {
        "the forward protocol carries only times from 1970 to 2106".to_owned()
    } else if out.len() - start > MAX_RECORD {
        format!("the record is larger than the limit of {} MiB", MAX_RECORD >> 20)
    } else {
        return None;
    };
    out.truncate(start);
    Some(RecordFailure { index, retry: false, reason })
}

/// Gives the size of what it has appended.
fn compress(method: Compression, plain: &[u8], out: &mut Vec<u8>) -> Result<usize> {
    let (start, part_size) = (out.len(), if method == Compression::Zstd { ZSTD_FRAME } else { usize::MAX });
    plain.chunks(part_size).try_for_each(|part| method.compress(part, out))?;
    Ok(out.len() - start)
}

/// A message without events, padded to `size` bytes, and the id that acknowledges it.
pub fn probe(tag: &str, size: usize) -> (Vec<u8>, ChunkId) {
    let (mut out, id) = (Vec::with_capacity(size), new_id());
    write::array_header(&mut out, 3);
    write::string(&mut out, tag.as_bytes());
    write::array_header(&mut out, 0);
    write::map_header(&mut out, 2);
    write_pair(&mut out, "chunk", &id);
    write::string(&mut out, b"padding");
    let padding = size.saturating_sub(out.len() + 1 + size_of::<u32>());
    out.push(Marker::Str32.to_u8());
    out.extend_from_slice(&(padding as u32).to_be_bytes());
    out.resize(out.len() + padding, b' ');
    (out, id)
}

fn write_pair(out: &mut Vec<u8>, key: &str, value: &[u8]) {
    write::string(out, key.as_bytes());
    write::string(out, value);
}

fn new_id() -> ChunkId {
    let mut id = ChunkId::default();
    STANDARD.encode_slice(fastrand::u128(..).to_ne_bytes(), &mut id).expect("16 bytes take 24 in Base64");
    id
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zstd_goes_in_small_frames() {
        let (plain, mut out) = (vec![7; 3 * ZSTD_FRAME + 1], Vec::new());
        assert_eq!(compress(Compression::Zstd, &plain, &mut out).unwrap(), out.len());
        assert_eq!(out.windows(4).filter(|bytes| bytes == b"\x28\xb5\x2f\xfd").count(), 4);
        assert_eq!(Compression::Zstd.decompress(&out, MAX_REQUEST).unwrap(), plain);
    }
}

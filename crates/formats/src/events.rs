//! Events as Fluentd and Fluent Bit hold them in MessagePack: `[time, record]` or `[[time, metadata], record]`.
//!
//! In the second shape, two reserved times mark the start and the end of a group.

use skidway_record::msgpack::{Error, Reader, write};
use skidway_record::{Batch, Field, Fields, Group, Record, Rejected, Store, Tag, Text, Time, Value};

const EVENT_TIME: i8 = 0;
const GROUP_START: u32 = u32::MAX;
const GROUP_END: u32 = u32::MAX - 1;
/// Starts the keys of metadata under which the text of another product's buffer travels. Outputs send that text as it
/// is, and no filter sees it.
const RESERVED_KEY: &[u8] = b"formatted_by_";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `[seconds, record]`
    Seconds,
    /// `[EventTime, record]`
    Plain,
    /// `[[EventTime, metadata], record]`
    WithMetadata,
}

/// Whether an EventTime can hold this time: from 1970 to 2106.
#[inline]
pub fn is_event_time(time: Time) -> bool {
    (0..GROUP_END.into()).contains(&time.seconds())
}

/// An EventTime, or a float for a time that it can't hold.
#[inline]
pub fn write_time(out: &mut Vec<u8>, time: Time) {
    if is_event_time(time) {
        write_event_time(out, time.seconds() as u32, time.nanos());
    } else {
        write::value(out, &Store::default(), Value::Float(time.as_f64()));
    }
}

#[inline]
fn write_event_time(out: &mut Vec<u8>, seconds: u32, nanos: u32) {
    const EXTENSION_OF_EIGHT: u8 = 0xd7;
    out.extend_from_slice(&[EXTENSION_OF_EIGHT, EVENT_TIME.cast_unsigned()]);
    out.extend_from_slice(&(u64::from(seconds) << 32 | u64::from(nanos)).to_be_bytes());
}

#[inline]
pub fn write_record(out: &mut Vec<u8>, store: &Store, record: &Record, shape: Shape) {
    write::array_header(out, 2);
    match shape {
        Shape::Seconds => write::integer(out, record.time.seconds()),
        Shape::Plain => write_time(out, record.time),
        Shape::WithMetadata => {
            write::array_header(out, 2);
            write_time(out, record.time);
            write::map(out, store, record.metadata);
        }
    }
    write::map(out, store, record.body);
}

/// Writes the records, between the markers of their group if the shape has metadata. Returns the number of events.
pub fn write_all<'a>(
    out: &mut Vec<u8>,
    group: Option<(&Store, Group)>,
    records: impl Iterator<Item = (&'a Store, &'a Record)>,
    shape: Shape,
) -> usize {
    let group = group.filter(|_| shape == Shape::WithMetadata);
    if let Some((store, group)) = group {
        write_group_start(out, store, group);
    }
    let mut count = 0;
    records.for_each(|(store, record)| {
        write_record(out, store, record, shape);
        count += 1;
    });
    if group.is_some() {
        write_group_end(out);
        count += 2;
    }
    count
}

pub fn write_group_start(out: &mut Vec<u8>, store: &Store, group: Group) {
    write_marker(out, store, GROUP_START, group);
}

pub fn write_group_end(out: &mut Vec<u8>) {
    write_marker(out, &Store::default(), GROUP_END, Group { metadata: Fields::EMPTY, attributes: Fields::EMPTY });
}

fn write_marker(out: &mut Vec<u8>, store: &Store, marker: u32, group: Group) {
    write::array_header(out, 2);
    write::array_header(out, 2);
    write_event_time(out, marker, 0);
    write::map(out, store, group.metadata);
    write::map(out, store, group.attributes);
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    Record(Record),
    GroupStart(Group),
    GroupEnd,
    /// Valid MessagePack that is no event.
    Invalid(Value),
}

/// An integer, a float or an EventTime.
#[inline]
pub fn read_time(store: &Store, time: Value) -> Option<Time> {
    match time {
        Value::Int(seconds) => Some(Time::new(seconds, 0)),
        Value::Float(seconds) => Time::from_f64(seconds),
        Value::Ext(EVENT_TIME, bytes) => {
            let both = u64::from_be_bytes(store.text(bytes).try_into().ok()?);
            Some(Time::new((both >> 32) as i64, both as u32))
        }
        _ => None,
    }
}

/// Reads the next event, of either shape. Its strings stay where they are.
#[inline]
pub fn read(reader: &mut Reader, store: &mut Store) -> Result<Event, Error> {
    let (start, checkpoint) = (reader.rest(), store.checkpoint());
    if let Some(event) = read_valid(reader, store)? {
        return Ok(event);
    }
    store.roll_back(checkpoint);
    *reader = Reader::new(start);
    reader.value(store).map(Event::Invalid)
}

#[inline]
fn read_valid(reader: &mut Reader, store: &mut Store) -> Result<Option<Event>, Error> {
    if reader.enter_array(store)? != Some(2) {
        return Ok(None);
    }
    let (stamp, metadata) = match reader.enter_array(store)? {
        None => (reader.value(store)?, Value::Map(Fields::EMPTY)),
        Some(2) => (reader.value(store)?, reader.value(store)?),
        Some(_) => return Ok(None),
    };
    let (Value::Map(body), Value::Map(metadata), Some(time)) =
        (reader.value(store)?, metadata, read_time(store, stamp))
    else {
        return Ok(None);
    };
    Ok(Some(match (stamp, u32::try_from(time.seconds()), time.nanos()) {
        (Value::Ext(..), Ok(GROUP_START), 0) => Event::GroupStart(Group { metadata, attributes: body }),
        (Value::Ext(..), Ok(GROUP_END), 0) => Event::GroupEnd,
        _ => Event::Record(Record { time, body, metadata: without_reserved_keys(store, metadata) }),
    }))
}

/// The part of a sender's metadata that a record may have.
#[inline]
pub fn without_reserved_keys(store: &mut Store, mut metadata: Fields) -> Fields {
    store.retain(&mut metadata, |store, field| !store.text(field.key).starts_with(RESERVED_KEY));
    metadata
}

/// Sorts the events of one store into batches: one for each run of events with the same tag and group.
#[derive(Debug, Default)]
pub struct Runs {
    /// Their handles point into the common store; their own are empty.
    batches: Vec<Batch>,
    /// Whether the last batch takes no more records, as its group has ended.
    is_closed: bool,
}

impl Runs {
    /// An invalid event becomes a rejected record, which has it under the key `event`.
    #[inline]
    pub fn push(&mut self, store: &mut Store, tag: &Tag, event: Event) {
        match event {
            Event::Record(record) => self.current(tag).records.push(record),
            Event::GroupStart(group) => {
                self.batches.push(Batch { group: Some(group), ..Batch::new(tag.clone()) });
                self.is_closed = false;
            }
            Event::GroupEnd => self.end_group(),
            Event::Invalid(value) => {
                let key = store.add_text("event");
                let record = Record::new(Time::now(), store.add_fields([Field::new(key, value)]));
                self.current(tag).reject(record, "an event must be a time and a map");
            }
        }
    }

    /// Ends the open group, if there is one.
    pub fn end_group(&mut self) {
        self.is_closed = self.batches.last().is_some_and(|batch| batch.group.is_some());
    }

    #[inline]
    fn current(&mut self, tag: &Tag) -> &mut Batch {
        let goes_on = |batch: &Batch| Tag::ptr_eq(&batch.tag, tag) || batch.tag == *tag;
        if std::mem::take(&mut self.is_closed) || !self.batches.last().is_some_and(goes_on) {
            self.batches.push(Batch::new(tag.clone()));
        }
        self.batches.last_mut().expect("there is one by now")
    }

    /// A lone batch takes the store as it is. Several each get a copy of their part, one at a time.
    pub fn into_batches(mut self, mut store: Store) -> impl Iterator<Item = Batch> {
        self.batches.retain(has_records);
        let is_lone = self.batches.len() == 1;
        self.batches.into_iter().map(move |batch| match is_lone {
            true => Batch { store: std::mem::take(&mut store), ..batch },
            false => with_own_store(batch, &store),
        })
    }

    /// The batches so far, for a caller that goes on reading the store.
    pub fn take_copies(&mut self, store: &Store) -> impl Iterator<Item = Batch> {
        self.batches.drain(..).filter(has_records).map(|batch| with_own_store(batch, store))
    }
}

fn has_records(batch: &Batch) -> bool {
    !batch.records.is_empty() || !batch.rejected.is_empty()
}

fn with_own_store(mut batch: Batch, from: &Store) -> Batch {
    let rejected = batch.rejected.iter_mut().map(|Rejected { record, .. }| record);
    let records = batch.records.iter_mut().chain(rejected).flat_map(|record| [&mut record.body, &mut record.metadata]);
    let group = batch.group.iter_mut().flat_map(|group| [&mut group.metadata, &mut group.attributes]);
    for fields in records.chain(group) {
        *fields = batch.store.import_fields(from, *fields);
    }
    batch
}

/// The batches in a block of events of at most [`Store::MAX_BYTES`], as far as it is valid MessagePack, and the error
/// if that is not to its end.
pub fn decode(tag: &Tag, block: Vec<u8>) -> (Vec<Batch>, Option<Error>) {
    let mut reader = Reader::new(Text::at(0..block.len()));
    let (mut store, mut runs, mut failure) = (Store::from_block(block), Runs::default(), None);
    while failure.is_none() && !reader.rest().is_empty() {
        match read(&mut reader, &mut store) {
            Ok(event) => runs.push(&mut store, tag, event),
            Err(error) => failure = Some(error),
        }
    }
    (runs.into_batches(store).collect(), failure)
}

#[cfg(test)]
mod tests {
    use skidway_record::json;

    use super::*;

    fn map(store: &mut Store, json: &str) -> Fields {
        let text = store.add_text(json);
        json::parse(store, text).unwrap().as_map().unwrap()
    }

    fn show(batch: &Batch, fields: Fields) -> String {
        json::to_string(&batch.store, Value::Map(fields))
    }

    #[test]
    fn each_shape_keeps_what_it_has_room_for() {
        let mut store = Store::default();
        let (body, metadata) = (map(&mut store, r#"{"a":1}"#), map(&mut store, r#"{"m":2}"#));
        let record = Record { time: Time::new(7, 9), body, metadata };
        let mut block = Vec::new();
        for shape in [Shape::Seconds, Shape::Plain, Shape::WithMetadata] {
            write_record(&mut block, &store, &record, shape);
        }
        assert!(block.starts_with(b"\x92\x07\x81\xa1a\x01\x92\xd7\x00\0\0\0\x07\0\0\0\x09\x81"));

        let (batches, failure) = decode(&"t".into(), block);
        let found = batches[0].records.iter().map(|record| (record.time.nanos(), record.metadata.len()));
        assert_eq!((found.collect::<Vec<_>>(), failure), (vec![(0, 0), (9, 0), (9, 1)], None));
    }

    #[test]
    fn each_group_gets_a_batch_of_its_own() {
        let mut store = Store::default();
        let record = Record::new(Time::new(-2, 500_000_000), map(&mut store, r#"{"a":"x"}"#));
        let group = Group { metadata: map(&mut store, r#"{"m":1}"#), attributes: map(&mut store, r#"{"r":2}"#) };
        let mut block = Vec::new();
        let counts = [None, Some((&store, group)), None]
            .map(|group| write_all(&mut block, group, [(&store, &record)].into_iter(), Shape::WithMetadata));
        assert_eq!(counts, [1, 3, 1]);

        let (batches, _) = decode(&"t".into(), block);
        let groups = batches.iter().map(|batch| batch.group.map(|group| show(batch, group.attributes)));
        assert_eq!(groups.collect::<Vec<_>>(), [None, Some(r#"{"r":2}"#.into()), None]);
        for batch in &batches {
            assert_eq!(batch.records[0].time, record.time);
            assert_eq!(show(batch, batch.records[0].body), r#"{"a":"x"}"#);
        }
    }

    #[test]
    fn what_is_no_event_is_rejected_and_a_torn_end_reported() {
        let (batches, failure) = decode(&"t".into(), b"\x92\x01\xa1x\x92\x02\x80\x92\x03".into());
        assert_eq!(show(&batches[0], batches[0].rejected[0].record.body), r#"{"event":[1,"x"]}"#);
        assert_eq!((batches[0].records.len(), failure), (1, Some(Error::Incomplete)));
    }

    #[test]
    fn a_sender_can_not_mark_a_record_as_formatted() {
        let mut store = Store::default();
        let metadata = map(&mut store, r#"{"formatted_by_fluentd":"x","m":1,"formatted_by_fluent_bit":"y"}"#);
        let (record, mut block) = (Record { time: Time::new(7, 0), body: Fields::EMPTY, metadata }, Vec::new());
        write_record(&mut block, &store, &record, Shape::WithMetadata);
        let (batches, _) = decode(&"t".into(), block);
        assert_eq!(show(&batches[0], batches[0].records[0].metadata), r#"{"m":1}"#);
    }
}

//! The format `forward`, which carries a record whole: `[tag, [event]]`, as in the Forward protocol.

use skidway_formats::events::{self, Event, Shape};
use skidway_record::msgpack::{Reader, write};
use skidway_record::{Batch, Record, Store, Tag, Text};

use crate::input::{Decode, Decoded, Fetched};

pub fn write_message(out: &mut Vec<u8>, batch: &Batch, record: &Record) {
    let group = batch.group.map(|group| (&batch.store, group));
    let shape = if group.is_some() || !record.metadata.is_empty() { Shape::WithMetadata } else { Shape::Plain };
    write::array_header(out, 2);
    write::string(out, batch.tag.as_bytes());
    // A group's start and end are events too.
    write::array_header(out, if group.is_some() { 3 } else { 1 });
    events::write_all(out, group, [(&batch.store, record)].into_iter(), shape);
}

pub struct Decoder {
    /// For messages in another format.
    pub fallback_tag: Tag,
    pub tags: crate::input::Tags,
}

impl Decode for Decoder {
    fn decode(&mut self, fetched: &mut Fetched, decoded: &mut Decoded) {
        let (store, mut events) = (&mut fetched.store, Vec::new());
        for message in &fetched.messages {
            events.clear();
            let name = read_message(store, message.payload.unwrap_or_default(), &mut events);
            let Some(tag) = name.and_then(|name| self.tags.of(store.text(name))) else {
                decoded.reject(&self.fallback_tag, &fetched.topic, store, message, "it is not in the format `forward`");
                continue;
            };
            events.iter().for_each(|event| decoded.runs.push(store, tag, *event));
            decoded.runs.end_group();
        }
    }
}

/// Gives the tag.
fn read_message(store: &mut Store, payload: Text, events: &mut Vec<Event>) -> Option<Text> {
    let mut reader = Reader::new(payload);
    reader.enter_array(store).ok()?.filter(|length| *length == 2)?;
    let tag = reader.value(store).ok()?.as_str()?;
    for _ in 0..reader.enter_array(store).ok()?? {
        events.push(events::read(&mut reader, store).ok()?);
    }
    reader.rest().is_empty().then_some(tag)
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::{batch, bodies};
    use skidway_record::{Group, Time};

    use super::*;
    use crate::input::{Tags, decode_payloads};

    fn decode(payloads: &[&[u8]]) -> Vec<Batch> {
        decode_payloads(&mut Decoder { fallback_tag: "kafka.0".into(), tags: Tags::default() }, payloads)
    }

    #[test]
    fn a_record_comes_back_with_its_tag_time_metadata_and_group() {
        let mut sent = batch(&[r#"{"tag":"own","time":1.0}"#, r#"{"trace":7}"#]);
        let other = sent.records.pop().unwrap().body;
        sent.records[0] = Record { time: Time::new(1_709_287_200, 123_456_789), metadata: other, ..sent.records[0] };
        sent.group = Some(Group { metadata: other, attributes: other });
        let mut message = Vec::new();
        write_message(&mut message, &sent, &sent.records[0]);

        let [received] = &decode(&[&message])[..] else { panic!("one batch") };
        assert_eq!((&received.tag, bodies(received)), (&sent.tag, bodies(&sent)));
        assert_eq!((received.records[0].time, received.records[0].metadata.len()), (sent.records[0].time, 1));
        assert!(received.has_group_of(&sent));
    }

    #[test]
    fn a_message_in_another_format_is_set_aside_alone() {
        let (sent, mut message) = (batch(&["{}"]), Vec::new());
        write_message(&mut message, &sent, &sent.records[0]);
        let batches = decode(&[b"{}", &message, &message[..message.len() - 1], b""]);
        let counts: Vec<_> =
            batches.iter().map(|batch| (&*batch.tag, batch.records.len(), batch.rejected.len())).collect();
        assert_eq!(counts, [("test", 1, 0), ("kafka.0", 0, 3)]);
    }
}

//! The pieces in which Docker's log drivers send a line of more than 16 KB.

use skidway_record::{Fields, Record, Store, Text, Value};

use super::streams::Method;
use crate::group::{Groups, Piece, Shape, Sink};
use crate::joiner::PIECES_SPLIT_AT;

pub struct PartialMessages {
    pub key_content: String,
}

impl Method for PartialMessages {
    type State = Groups;

    fn new_state(&self) -> Groups {
        Groups::default()
    }

    fn add(&self, groups: &mut Groups, record: Record, sink: &mut Sink<'_>) -> Result<(), String> {
        let is_last = is_true(&sink.batch.store, record.body, b"partial_last");
        let Some((id, piece)) = self.piece(&mut sink.batch.store, record) else {
            sink.batch.records.push(record);
            return Ok(());
        };
        groups.forget_closed();
        let group = &mut groups.named(id, sink).group;
        if group.len() + piece.content.len() > PIECES_SPLIT_AT {
            group.close(sink);
        }
        group.admit(&sink.batch.store, &piece);
        group.append(&sink.batch.store, piece.content);
        if is_last {
            group.close(sink);
        }
        Ok(())
    }
}

impl PartialMessages {
    /// The id of a partial record, and the record without its `partial_` fields and with its content last.
    fn piece(&self, store: &mut Store, mut record: Record) -> Option<(Text, Piece)> {
        if !is_true(store, record.body, b"partial_message") {
            return None;
        }
        let id = text_of(store.get(record.body, b"partial_id")?)?;
        let position = store.position(record.body, self.key_content.as_bytes())?;
        let content = text_of(store.fields(record.body)[position].value)?;
        let key = store.remove(&mut record.body, position).key;
        store.retain(&mut record.body, |store, field| !store.text(field.key).starts_with(b"partial_"));
        store.append(&mut record.body, key, Value::Str(content));
        Some((id, Piece { record, slot: record.body.len() - 1, content, shape: Shape::Field, offset: 0 }))
    }
}

fn text_of(value: Value) -> Option<Text> {
    match value {
        Value::Str(text) | Value::Bin(text) => Some(text),
        _ => None,
    }
}

fn is_true(store: &Store, body: Fields, key: &[u8]) -> bool {
    match store.get(body, key) {
        Some(Value::Bool(truth)) => truth,
        value => value.and_then(text_of).is_some_and(|text| store.text(text).eq_ignore_ascii_case(b"true")),
    }
}

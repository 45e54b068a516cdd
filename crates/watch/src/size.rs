//! Sizes as Fluent Bit counts them: those of records in its MessagePack chunks.

use skidway_record::{Batch, Fields, Record, Store, Value};

/// A record's two arrays, its time, and the heads of its two maps.
const FRAME_SIZE: usize = 22;
/// How many records of a batch are measured.
const SAMPLES: usize = 4;
/// Nested values may be shared, and so be far larger than their store.
const MAX_RECORD_SIZE: usize = 32 << 20;

/// Exact for a few records. Otherwise it goes by a sample, as nothing else needs them walked.
pub fn size_of_records(batch: &Batch) -> usize {
    let count = batch.records.len();
    let sample = batch.records.iter().step_by(count.div_ceil(SAMPLES).max(1));
    let size = |record| size_of_record(&batch.store, record, MAX_RECORD_SIZE).unwrap_or(MAX_RECORD_SIZE);
    sample.clone().map(size).sum::<usize>() * count / sample.len().max(1)
}

/// `None` as soon as it is seen to pass the limit.
pub(crate) fn size_of_record(store: &Store, record: &Record, limit: usize) -> Option<usize> {
    let room = take_fields(store, record.metadata, true, limit.checked_sub(FRAME_SIZE)?)?;
    Some(limit - take_fields(store, record.body, true, room)?)
}

/// The room that is left after them.
fn take_fields(store: &Store, fields: Fields, has_keys: bool, room: usize) -> Option<usize> {
    store.fields(fields).iter().try_fold(room, |room, field| {
        let room = room.checked_sub(if has_keys { size_of_text(field.key.len()) } else { 0 })?;
        match field.value {
            Value::Null | Value::Bool(_) | Value::Int(-32..=127) => room.checked_sub(1),
            Value::Int(-128..=255) => room.checked_sub(2),
            Value::Int(-32_768..=65_535) => room.checked_sub(3),
            Value::Int(-2_147_483_648..=4_294_967_295) => room.checked_sub(5),
            Value::Int(_) | Value::Uint(_) | Value::Float(_) => room.checked_sub(9),
            Value::Str(text) | Value::Bin(text) | Value::Ext(_, text) => room.checked_sub(size_of_text(text.len())),
            Value::Array(items) => take_fields(store, items, false, room.checked_sub(1)?),
            Value::Map(entries) => take_fields(store, entries, true, room.checked_sub(1)?),
        }
    })
}

fn size_of_text(len: usize) -> usize {
    len + match len {
        0..32 => 1,
        32..256 => 2,
        256..65_536 => 3,
        _ => 5,
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::batch;

    use super::*;

    #[test]
    fn a_record_is_as_large_as_in_fluent_bit() {
        let record = r#"{"log":"a","k":"v"}"#;
        assert_eq!([0, 1, 1001].map(|count| size_of_records(&batch(&vec![record; count]))), [0, 32, 32_032]);
    }

    #[test]
    fn the_walk_ends_at_the_limit() {
        let batch = batch(&[r#"{"a":[1,{"b":300}]}"#]);
        assert_eq!([31, 32].map(|limit| size_of_record(&batch.store, &batch.records[0], limit)), [None, Some(32)]);
    }
}

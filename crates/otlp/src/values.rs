//! OTLP's `AnyValue` and `KeyValue`, to and from the values of records.

use skidway_record::{Field, Store, Text, Value};

use crate::schema::{any_value, array, key_value, map};
use crate::wire::{Message, Wire, Writer};

/// Reads a checked `AnyValue`. One that holds nothing is null.
pub fn read(store: &mut Store, message: Message<'_>) -> Value {
    match message.fields().filter(|field| field.0 <= any_value::BYTES).last() {
        Some((any_value::STRING, Wire::Bytes(text))) => store.add_str(text),
        Some((any_value::BOOL, Wire::Varint(bits))) => Value::Bool(bits != 0),
        Some((any_value::INT, Wire::Varint(bits))) => Value::Int(bits as i64),
        Some((any_value::DOUBLE, Wire::Fixed64(bits))) => Value::Float(f64::from_bits(bits)),
        Some((any_value::BYTES, Wire::Bytes(bytes))) => Value::Bin(store.add_text(bytes)),
        Some((any_value::MAP, Wire::Bytes(entries))) => read_map(store, Message(entries), map::VALUES),
        Some((any_value::ARRAY, Wire::Bytes(items))) => {
            let mark = store.begin();
            for item in Message(items).messages(array::VALUES) {
                let value = read(store, item);
                store.push(Text::EMPTY, value);
            }
            Value::Array(store.finish(mark))
        }
        _ => Value::Null,
    }
}

/// The `KeyValue`s that the message holds in the field `number`.
pub fn read_map(store: &mut Store, message: Message<'_>, number: u32) -> Value {
    let mark = store.begin();
    message.messages(number).for_each(|entry| push_entry(store, entry));
    Value::Map(store.finish(mark))
}

/// Adds a `KeyValue` to the map that the store is building.
pub fn push_entry(store: &mut Store, entry: Message<'_>) {
    let (mut key, mut value): (&[u8], &[u8]) = (&[], &[]);
    for field in entry.fields() {
        match field {
            (key_value::KEY, Wire::Bytes(bytes)) => key = bytes,
            (key_value::VALUE, Wire::Bytes(bytes)) => value = bytes,
            _ => {}
        }
    }
    let (key, value) = (store.add_text(key), read(store, Message(value)));
    store.push(key, value);
}

/// Writes an `AnyValue` as the field `number`.
pub fn write(writer: &mut Writer<'_>, number: u32, store: &Store, value: Value) {
    writer.message(number, |writer| match value {
        Value::Null => {}
        Value::Bool(is_true) => writer.field(any_value::BOOL, Wire::Varint(is_true.into())),
        Value::Int(integer) => writer.field(any_value::INT, Wire::Varint(integer as u64)),
        // OTLP's integers are signed.
        Value::Uint(integer) => writer.string(any_value::STRING, integer.to_string().as_bytes()),
        Value::Float(float) => writer.field(any_value::DOUBLE, Wire::Fixed64(float.to_bits())),
        Value::Str(text) => writer.string(any_value::STRING, store.text(text)),
        Value::Bin(bytes) | Value::Ext(_, bytes) => writer.field(any_value::BYTES, Wire::Bytes(store.text(bytes))),
        Value::Array(items) => writer.message(any_value::ARRAY, |writer| {
            store.fields(items).iter().for_each(|item| write(writer, array::VALUES, store, item.value));
        }),
        Value::Map(entries) => writer.message(any_value::MAP, |writer| {
            store.fields(entries).iter().for_each(|entry| write_entry(writer, map::VALUES, store, entry));
        }),
    });
}

/// Writes a `KeyValue` as the field `number`.
pub fn write_entry(writer: &mut Writer<'_>, number: u32, store: &Store, entry: &Field) {
    writer.message(number, |writer| {
        writer.string(key_value::KEY, store.text(entry.key));
        write(writer, key_value::VALUE, store, entry.value);
    });
}

/// Writes a `KeyValue` whose value is text as the field `number`.
pub fn write_label(writer: &mut Writer<'_>, number: u32, key: &[u8], text: &[u8]) {
    writer.message(number, |writer| {
        writer.string(key_value::KEY, key);
        writer.message(key_value::VALUE, |writer| writer.string(any_value::STRING, text));
    });
}

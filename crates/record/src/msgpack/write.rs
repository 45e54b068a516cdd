//! Each function appends the shortest encoding of its value. Floats always take 64 bits.

use rmp::encode;

use crate::{Fields, Store, Text, Value};

const INFALLIBLE: &str = "a vector takes every write";

#[inline]
pub fn value(out: &mut Vec<u8>, store: &Store, value: Value) {
    match value {
        Value::Str(text) => stored_string(out, store, text),
        _ => rarer_value(out, store, value),
    }
}

fn rarer_value(out: &mut Vec<u8>, store: &Store, value: Value) {
    match value {
        Value::Null => encode::write_nil(out).expect(INFALLIBLE),
        Value::Bool(truth) => boolean(out, truth),
        Value::Int(number) => integer(out, number),
        Value::Uint(number) => _ = encode::write_uint(out, number).expect(INFALLIBLE),
        Value::Float(number) => encode::write_f64(out, number).expect(INFALLIBLE),
        Value::Str(text) => stored_string(out, store, text),
        Value::Bin(text) => binary(out, store.text(text)),
        Value::Ext(kind, text) => extension(out, kind, store.text(text)),
        Value::Map(entries) => map(out, store, entries),
        Value::Array(items) => {
            array_header(out, items.len());
            store.fields(items).iter().for_each(|item| self::value(out, store, item.value));
        }
    }
}

pub fn map(out: &mut Vec<u8>, store: &Store, entries: Fields) {
    map_header(out, entries.len());
    for field in store.fields(entries) {
        stored_string(out, store, field.key);
        value(out, store, field.value);
    }
}

/// Most strings are short. Copying a whole window and cutting off the excess beats copying an odd length.
#[inline(always)]
fn stored_string(out: &mut Vec<u8>, store: &Store, text: Text) {
    match store.bytes[text.range().start..].first_chunk::<32>() {
        Some(window) if text.len() < window.len() => {
            let end = out.len() + 1 + text.len();
            out.push(0xa0 | text.len() as u8);
            out.extend_from_slice(window);
            out.truncate(end);
        }
        _ => string(out, store.text(text)),
    }
}

#[inline]
pub fn array_header(out: &mut Vec<u8>, len: usize) {
    encode::write_array_len(out, len as u32).expect(INFALLIBLE);
}

#[inline]
pub fn map_header(out: &mut Vec<u8>, len: usize) {
    encode::write_map_len(out, len as u32).expect(INFALLIBLE);
}

#[inline]
pub fn boolean(out: &mut Vec<u8>, truth: bool) {
    encode::write_bool(out, truth).expect(INFALLIBLE);
}

#[inline]
pub fn integer(out: &mut Vec<u8>, number: i64) {
    encode::write_sint(out, number).expect(INFALLIBLE);
}

#[inline]
pub fn string(out: &mut Vec<u8>, bytes: &[u8]) {
    encode::write_str_len(out, bytes.len() as u32).expect(INFALLIBLE);
    out.extend_from_slice(bytes);
}

pub fn binary(out: &mut Vec<u8>, bytes: &[u8]) {
    encode::write_bin(out, bytes).expect(INFALLIBLE);
}

#[inline]
pub fn extension(out: &mut Vec<u8>, kind: i8, bytes: &[u8]) {
    encode::write_ext_meta(out, bytes.len() as u32, kind).expect(INFALLIBLE);
    out.extend_from_slice(bytes);
}

//! Each function appends the shortest encoding of its value. Floats always take 64 bits.

use rmp::{Marker, encode};

use crate::cursor::Cursor;
use crate::{Fields, Store, Text, Value};

const INFALLIBLE: &str = "a vector takes every write";

pub fn value(out: &mut Vec<u8>, store: &Store, value: Value) {
    match value {
        Value::Null => encode::write_nil(out).expect(INFALLIBLE),
        Value::Bool(truth) => boolean(out, truth),
        Value::Int(number) => integer(out, number),
        Value::Uint(number) => _ = encode::write_uint(out, number).expect(INFALLIBLE),
        Value::Float(number) => {
            out.push(Marker::F64.to_u8());
            out.extend_from_slice(&number.to_be_bytes());
        }
        Value::Str(text) => stored_string(&mut Cursor::new(out), &store.bytes, text),
        Value::Bin(text) => binary(out, store.text(text)),
        Value::Ext(kind, text) => extension(out, kind, store.text(text)),
        Value::Map(entries) => map(out, store, entries),
        Value::Array(items) => {
            array_header(out, items.len());
            fields::<false>(out, store, items);
        }
    }
}

pub fn map(out: &mut Vec<u8>, store: &Store, entries: Fields) {
    map_header(out, entries.len());
    fields::<true>(out, store, entries);
}

#[inline(always)]
fn fields<const HAS_KEYS: bool>(out: &mut Vec<u8>, store: &Store, fields: Fields) {
    let (mut out, bytes) = (Cursor::new(out), &store.bytes[..]);
    for field in store.fields(fields) {
        if HAS_KEYS {
            stored_string(&mut out, bytes, field.key);
        }
        match field.value {
            Value::Str(text) => stored_string(&mut out, bytes, text),
            Value::Int(number) => out.lend(|out| integer(out, number)),
            _ => out.lend(|out| value(out, store, field.value)),
        }
    }
}

/// Most strings are short. Copying a whole window and cutting off the excess beats copying an odd length.
#[inline(always)]
fn stored_string(out: &mut Cursor<'_>, bytes: &[u8], text: Text) {
    match bytes[text.range().start..].first_chunk::<32>() {
        Some(window) if text.len() < window.len() => {
            out.put([Marker::FixStr(text.len() as u8).to_u8()]);
            out.put_first(text.len(), *window);
        }
        _ => out.lend(|out| string(out, &bytes[text.range()])),
    }
}

#[inline]
pub fn array_header(out: &mut Vec<u8>, len: usize) {
    match len {
        ..16 => out.push(Marker::FixArray(len as u8).to_u8()),
        _ => _ = encode::write_array_len(out, len as u32).expect(INFALLIBLE),
    }
}

#[inline]
pub fn map_header(out: &mut Vec<u8>, len: usize) {
    match len {
        ..16 => out.push(Marker::FixMap(len as u8).to_u8()),
        _ => _ = encode::write_map_len(out, len as u32).expect(INFALLIBLE),
    }
}

#[inline]
pub fn boolean(out: &mut Vec<u8>, truth: bool) {
    out.push(if truth { Marker::True } else { Marker::False }.to_u8());
}

#[inline]
pub fn integer(out: &mut Vec<u8>, number: i64) {
    let [.., b3, b2, b1, b0] = number.to_be_bytes();
    match number {
        -32..128 => out.push(b0),
        128..0x100 => out.extend_from_slice(&[Marker::U8.to_u8(), b0]),
        0x100..0x1_0000 => out.extend_from_slice(&[Marker::U16.to_u8(), b1, b0]),
        0x1_0000..0x1_0000_0000 => out.extend_from_slice(&[Marker::U32.to_u8(), b3, b2, b1, b0]),
        _ => _ = encode::write_sint(out, number).expect(INFALLIBLE),
    }
}

#[inline]
pub fn string(out: &mut Vec<u8>, bytes: &[u8]) {
    match bytes.len() {
        len @ ..32 => out.push(Marker::FixStr(len as u8).to_u8()),
        len @ 32..256 => out.extend_from_slice(&[Marker::Str8.to_u8(), len as u8]),
        len => _ = encode::write_str_len(out, len as u32).expect(INFALLIBLE),
    }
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

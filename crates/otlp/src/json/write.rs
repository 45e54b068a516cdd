use std::io::Write;

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use skidway_record::json::Writer;
use skidway_record::number::{write_float, write_integer};

use crate::schema::{Field, Kind, Schema};
use crate::wire::{Message, Wire};
use crate::write_hex;

/// Appends a checked message as one JSON object. Fields that the schema doesn't know are left out.
pub fn from_protobuf(out: &mut Vec<u8>, schema: &Schema, message: Message<'_>) {
    out.push(b'{');
    for field in schema.0 {
        let Some(last) = message.get(field.number) else { continue };
        separate(out);
        _ = write!(out, "\"{}\":", field.name);
        if field.repeats {
            list(out, field, message);
        } else {
            value(out, field.kind, last);
        }
    }
    out.push(b'}');
}

fn list(out: &mut Vec<u8>, field: &Field, message: Message<'_>) {
    out.push(b'[');
    let mut item = |wire| {
        separate(out);
        value(out, field.kind, wire);
    };
    if field.kind.is_number() {
        message.numbers(field.number, field.kind.unpack()).for_each(|bits| item(Wire::Varint(bits)));
    } else {
        message.messages(field.number).for_each(|message| item(Wire::Bytes(message.0)));
    }
    out.push(b']');
}

fn separate(out: &mut Vec<u8>) {
    if !matches!(out.last(), Some(b'{' | b'[')) {
        out.push(b',');
    }
}

fn value(out: &mut Vec<u8>, kind: Kind, wire: Wire<'_>) {
    let (bits, bytes) = (wire.bits().unwrap_or_default(), if let Wire::Bytes(bytes) = wire { bytes } else { &[] });
    match kind {
        Kind::Nested(schema) => from_protobuf(out, schema, Message(bytes)),
        Kind::Text => Writer::UTF8.string(out, bytes),
        Kind::Bytes => _ = write!(out, "\"{}\"", Base64Display::new(bytes, &BASE64_STANDARD)),
        Kind::Id(_) => {
            out.push(b'"');
            write_hex(out, bytes);
            out.push(b'"');
        }
        Kind::Bool => _ = write!(out, "{}", bits != 0),
        Kind::Enum(_) => write_integer(out, bits as i32),
        Kind::Uint32 | Kind::Fixed32 => write_integer(out, bits as u32),
        Kind::Sint32 => write_integer(out, (bits as u32 >> 1) as i32 ^ -(bits as i32 & 1)),
        Kind::Int64 | Kind::Sfixed64 => _ = write!(out, "\"{}\"", bits as i64),
        Kind::Uint64 | Kind::Fixed64 => _ = write!(out, "\"{bits}\""),
        Kind::Double => match f64::from_bits(bits) {
            f64::INFINITY => out.extend_from_slice(b"\"Infinity\""),
            f64::NEG_INFINITY => out.extend_from_slice(b"\"-Infinity\""),
            number if number.is_nan() => out.extend_from_slice(b"\"NaN\""),
            number => write_float(out, number),
        },
    }
}

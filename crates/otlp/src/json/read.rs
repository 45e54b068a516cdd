use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use skidway_record::{Fields, Store, Text, Value, json};

use crate::schema::{Field, Kind, Schema, log_record};
use crate::wire::{Wire, Writer};
use crate::{Error, id_from_hex};

/// What becomes of `[]`, for which protobuf has no form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EmptyLists {
    LeftOut,
    /// Its field holds the varint 0. Such a message is only for a reader that expects this.
    Marked,
}

/// Every field that the JSON sets is written, also those at their default. Unknown fields are left out.
pub fn to_protobuf(schema: &Schema, text: Vec<u8>, empty_lists: EmptyLists) -> Result<Vec<u8>, Error> {
    let start = if text.starts_with("\u{feff}".as_bytes()) { 3 } else { 0 };
    let (whole, mut store) = (Text::at(start..text.len()), Store::from_block(text));
    let root = json::parse(&mut store, whole)?.as_map().ok_or(Error::NoRequest(schema.0[0].name))?;
    // JSON of some other kind would be taken, and nothing of it kept.
    if !root.is_empty() && store.fields(root).iter().all(|entry| named(schema, store.text(entry.key)).is_none()) {
        return Err(Error::NoRequest(schema.0[0].name));
    }
    let mut out = Vec::new();
    Transcoder { store: &store, empty_lists }.message(&mut Writer::new(&mut out), schema, root)?;
    Ok(out)
}

/// Senders also write `log_records`, `LogRecords`, and for a log record's flags, `traceFlags`.
fn named(schema: &Schema, key: &[u8]) -> Option<&'static Field> {
    let letters = |name: &'static str| name.bytes().map(|byte| byte.to_ascii_lowercase());
    let written = || key.iter().filter(|&&byte| byte != b'_').map(u8::to_ascii_lowercase);
    let exact = schema.0.iter().find(|field| field.name.as_bytes() == key);
    exact.or_else(|| schema.0.iter().find(|field| letters(field.name).eq(written()))).or_else(|| {
        let is_flags = std::ptr::eq(schema, &log_record::SCHEMA) && letters("traceFlags").eq(written());
        schema.field(log_record::FLAGS).filter(|_| is_flags)
    })
}

struct Transcoder<'a> {
    store: &'a Store,
    empty_lists: EmptyLists,
}

impl Transcoder<'_> {
    fn message(&self, writer: &mut Writer<'_>, schema: &Schema, entries: Fields) -> Result<(), Error> {
        for entry in self.store.fields(entries) {
            let Some(field) = named(schema, self.store.text(entry.key)) else { continue };
            match entry.value {
                Value::Null => {}
                Value::Array(items) if field.repeats => self.list(writer, field, items)?,
                _ if field.repeats => return Err(Error::BadField(field.name)),
                value => self.field(writer, field, value)?,
            }
        }
        Ok(())
    }

    fn list(&self, writer: &mut Writer<'_>, field: &Field, items: Fields) -> Result<(), Error> {
        let mut values = self.store.fields(items).iter().map(|item| item.value);
        if items.is_empty() {
            if self.empty_lists == EmptyLists::Marked {
                writer.field(field.number, Wire::Varint(0));
            }
            Ok(())
        } else if field.kind.is_number() {
            writer.message(field.number, |writer| {
                values.try_for_each(|value| self.number(field, value).map(|wire| writer.value(wire)))
            })
        } else {
            values.try_for_each(|value| self.field(writer, field, value))
        }
    }

    fn field(&self, writer: &mut Writer<'_>, field: &Field, value: Value) -> Result<(), Error> {
        let (number, bad) = (field.number, Error::BadField(field.name));
        match (field.kind, value, self.store.str(value)) {
            (Kind::Nested(schema), Value::Map(entries), _) => {
                writer.message(number, |writer| self.message(writer, schema, entries))?;
            }
            (Kind::Text, _, Some(text)) => writer.string(number, text),
            (Kind::Bytes, _, Some(text)) => writer.field(number, Wire::Bytes(&from_base64(text).ok_or(bad)?)),
            (Kind::Id(_), _, Some(b"")) => {}
            (Kind::Id(size), _, Some(text)) => {
                writer.field(number, Wire::Bytes(id_from_hex(text, &mut [0; 16][..size]).ok_or(bad)?));
            }
            _ => writer.field(number, self.number(field, value)?),
        }
        Ok(())
    }

    fn number(&self, field: &Field, value: Value) -> Result<Wire<'static>, Error> {
        let text = self.store.str(value).and_then(|text| str::from_utf8(text).ok());
        let integer = || match value {
            Value::Int(number) => Some(i128::from(number)),
            Value::Uint(number) => Some(number.into()),
            Value::Float(number) => (number.fract() == 0.0).then_some(number as i128),
            _ => text?.parse().ok(),
        };
        let wire = || match field.kind {
            Kind::Bool => match value {
                Value::Bool(is_true) => Some(Wire::Varint(is_true.into())),
                _ => None,
            },
            Kind::Enum(names) => {
                let by_name =
                    || names.iter().position(|&name| text.and_then(|text| text.rsplit('_').next()) == Some(name));
                let number = integer().or_else(|| Some(by_name()? as i128))?;
                Some(Wire::Varint(i32::try_from(number).ok()? as u64))
            }
            Kind::Uint32 => Some(Wire::Varint(u32::try_from(integer()?).ok()?.into())),
            Kind::Sint32 => {
                i32::try_from(integer()?).ok().map(|n| Wire::Varint((((n << 1) ^ (n >> 31)) as u32).into()))
            }
            Kind::Fixed32 => integer()?.try_into().ok().map(Wire::Fixed32),
            Kind::Int64 => Some(Wire::Varint(i64::try_from(integer()?).ok()? as u64)),
            Kind::Uint64 => integer()?.try_into().ok().map(Wire::Varint),
            Kind::Fixed64 => integer()?.try_into().ok().map(Wire::Fixed64),
            Kind::Sfixed64 => Some(Wire::Fixed64(i64::try_from(integer()?).ok()? as u64)),
            Kind::Double => Some(Wire::Fixed64(value.as_f64().or_else(|| text?.parse().ok())?.to_bits())),
            Kind::Text | Kind::Bytes | Kind::Id(_) | Kind::Nested(_) => None,
        };
        wire().ok_or(Error::BadField(field.name))
    }
}

/// Either alphabet, padded or not.
fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    let bare = text.strip_suffix(b"==").or_else(|| text.strip_suffix(b"=")).unwrap_or(text);
    BASE64_STANDARD_NO_PAD.decode(bare).or_else(|_| BASE64_URL_SAFE_NO_PAD.decode(bare)).ok()
}

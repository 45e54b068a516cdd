//! The `char_encoding` option of `record_modifier`.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding, SHIFT_JIS, UTF_8};
use skidway_options::OptionValue;
use skidway_record::{Store, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Charset {
    /// Also Ruby's binary, whose other bytes convert to no character.
    Ascii,
    /// The library takes this name for Windows-1252, as browsers do.
    Latin1,
    Other(&'static Encoding),
}

impl Charset {
    fn named(name: &str) -> Result<Charset, String> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "ascii" | "us-ascii" | "ascii-8bit" | "binary" => Charset::Ascii,
            "iso-8859-1" | "iso8859-1" => Charset::Latin1,
            "cp932" => Charset::Other(SHIFT_JIS),
            other => Charset::Other(
                Encoding::for_label_no_replacement(other.as_bytes())
                    .ok_or_else(|| format!("`{name}` is no encoding that Skidway knows"))?,
            ),
        })
    }

    fn keeps_ascii(self) -> bool {
        !matches!(self, Charset::Other(encoding) if !encoding.is_ascii_compatible())
    }

    fn decode(self, bytes: &[u8]) -> Cow<'_, str> {
        match self {
            Charset::Ascii => {
                bytes.iter().map(|&byte| if byte.is_ascii() { byte.into() } else { '\u{fffd}' }).collect()
            }
            Charset::Latin1 => encoding_rs::mem::decode_latin1(bytes),
            Charset::Other(encoding) => encoding.decode_without_bom_handling(bytes).0,
        }
    }

    /// A character that the encoding lacks becomes `?`.
    fn encode(self, out: &mut Vec<u8>, mut text: &str) {
        let Charset::Other(encoding) = self else {
            let fits = |byte: &u8| self == Charset::Latin1 || byte.is_ascii();
            return out.extend(text.chars().map(|letter| u8::try_from(letter).ok().filter(fits).unwrap_or(b'?')));
        };
        let (mut encoder, mut block) = (encoding.new_encoder(), [0; 256]);
        while !text.is_empty() {
            let (result, read, written) = encoder.encode_from_utf8_without_replacement(text, &mut block, true);
            out.extend_from_slice(&block[..written]);
            out.extend(matches!(result, EncoderResult::Unmappable(_)).then_some(b'?'));
            text = &text[read..];
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Conversion {
    from: Charset,
    to: Option<Charset>,
}

impl OptionValue for Conversion {
    fn kind() -> String {
        "encoding, or two with a colon between".into()
    }

    fn parse(text: &str) -> Result<Conversion, String> {
        let Some((from, name)) = text.split_once(':') else {
            return Ok(Conversion { from: Charset::named(text)?, to: None });
        };
        match Charset::named(name)? {
            to if to.keeps_ascii() => Ok(Conversion { from: Charset::named(from)?, to: Some(to) }),
            _ => Err(format!("text can be converted from `{name}`, but not to it")),
        }
    }
}

impl Conversion {
    /// The value with its strings converted, or `None` if that changes nothing. Keys stay as they are.
    pub fn apply(self, store: &mut Store, value: Value) -> Option<Value> {
        let to = self.to?;
        match value {
            Value::Str(text) | Value::Bin(text) => {
                let bytes = store.text(text);
                let is_same = (self.from.keeps_ascii() && bytes.is_ascii())
                    || (self.from == to && (to != Charset::Other(UTF_8) || std::str::from_utf8(bytes).is_ok()));
                let convert = |store: &Store, out: &mut Vec<u8>| to.encode(out, &self.from.decode(store.text(text)));
                (!is_same).then(|| Value::Str(store.write_text(convert)))
            }
            Value::Map(fields) | Value::Array(fields) => {
                let mut copy = None;
                for index in 0..fields.len() {
                    if let Some(converted) = self.apply(store, store.fields(fields)[index].value) {
                        let copy = *copy.get_or_insert_with(|| store.duplicate(fields));
                        store.fields_mut(copy)[index].value = converted;
                    }
                }
                copy.map(if matches!(value, Value::Map(_)) { Value::Map } else { Value::Array })
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_converted_is_replaced_as_in_ruby() {
        for (option, from, to) in [
            ("iso-8859-1:utf-8", &b"\x80\xe9"[..], "\u{80}é".as_bytes()),
            ("utf-8:iso-8859-1", "é☕".as_bytes(), b"\xe9?"),
            ("utf-8:Shift_JIS", "あ☕a".as_bytes(), b"\x82\xa0?a"),
            ("utf-8:utf-8", b"a\xff", "a\u{fffd}".as_bytes()),
            ("utf-16le:utf-8", b"a\0", b"a"),
        ] {
            let mut store = Store::default();
            let value = store.add_str(from);
            let converted = Conversion::parse(option).unwrap().apply(&mut store, value).unwrap();
            assert_eq!(store.str(converted), Some(to), "{option}");
        }
    }
}

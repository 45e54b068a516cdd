//! `to_json` and `JSON.parse`.

use skidway_record::Text;
use skidway_record::json::{self, Error, Writer};

use super::strings::utf8;
use super::{Machine, check_room};
use crate::heap::Entry;
use crate::value::{Id, Outcome, Val, raise, unsure};

/// Ruby's JSON library refuses to nest deeper.
const MAX_NESTING: usize = 100;

impl Machine<'_> {
    pub(super) fn generate_json(&mut self, value: Val) -> Outcome {
        self.build(|this, out| this.write_json(out, value, 0)).map(Val::Str)
    }

    fn write_json(&mut self, out: &mut Vec<u8>, value: Val, depth: usize) -> Outcome<()> {
        match value {
            Val::Nil => out.extend_from_slice(b"null"),
            Val::Float(number) if !number.is_finite() => {
                return raise("JSON::GeneratorError", "a number that is not finite is not allowed in JSON");
            }
            Val::Bool(_) | Val::Int(_) | Val::Float(_) | Val::EventTime(_) | Val::Foreign(_) => {
                self.write_text(out, value)?
            }
            Val::Array(array) => self.write_json_entries(out, array, b"[]", depth + 1)?,
            Val::Hash(hash) => self.write_json_entries(out, hash, b"{}", depth + 1)?,
            _ => self.write_json_string(out, value)?,
        }
        check_room(self.store, out.len())
    }

    fn write_json_string(&mut self, out: &mut Vec<u8>, value: Val) -> Outcome<()> {
        let text = self.text_of(value)?;
        Writer::UTF8.string(out, utf8(self.store, text)?.as_bytes());
        Ok(())
    }

    fn write_json_entries(&mut self, out: &mut Vec<u8>, id: Id, brackets: &[u8; 2], depth: usize) -> Outcome<()> {
        if depth > MAX_NESTING {
            return raise("JSON::NestingError", format_args!("nesting of {depth} is too deep"));
        }
        out.push(brackets[0]);
        for index in 0..self.memory.heap.open(self.store, id)? {
            let Entry { key, value } = self.memory.heap.entries(id)[index];
            out.extend((index > 0).then_some(b','));
            if brackets == b"{}" {
                self.write_json_string(out, key)?;
                out.push(b':');
            }
            self.write_json(out, value, depth)?;
        }
        out.push(brackets[1]);
        Ok(())
    }

    pub(super) fn parse_json(&mut self, text: Text) -> Outcome {
        check_room(self.store, text.len())?;
        let parsed = json::parse(self.store, text);
        let bytes = self.store.text(text);
        match parsed {
            Ok(value) if is_ordinary(utf8(self.store, text)?.as_bytes()) => {
                Ok(self.memory.heap.import(self.store, value))
            }
            Err(Error::Invalid(at)) if is_surely_invalid(bytes, at) => {
                raise("JSON::ParserError", format_args!("unexpected token at byte {}", at + 1))
            }
            Err(Error::Incomplete) => raise("JSON::ParserError", "unexpected end of input"),
            _ => unsure("JSON with comments, odd escapes, control characters, very big numbers or deep nesting"),
        }
    }
}

/// Ruby takes comments and unknown escapes, at which our parser stops.
fn is_surely_invalid(bytes: &[u8], at: usize) -> bool {
    !matches!(bytes[at..], [0, ..] | [b'/', b'/' | b'*', ..]) && !bytes[at.saturating_sub(5)..at].contains(&b'\\')
}

/// Whether valid JSON is free of all that Ruby reads otherwise than our parser.
fn is_ordinary(bytes: &[u8]) -> bool {
    let (mut at, mut depth, mut in_string) = (0, 0, false);
    while at < bytes.len() {
        at += match (in_string, &bytes[at..]) {
            (_, [b'"', ..]) => {
                in_string = !in_string;
                1
            }
            (true, [b'\\', b'u', b'd' | b'D', high, _, _, b'\\', b'u', b'd' | b'D', low, ..])
                if b"89abAB".contains(high) && b"cdefCDEF".contains(low) =>
            {
                12
            }
            (true, [b'\\', b'u', b'd' | b'D', b'8'..=b'f', ..] | [..b' ', ..]) => return false,
            (true, [b'\\', ..]) => 2,
            (false, [b'[' | b'{', ..]) if depth == MAX_NESTING => return false,
            (false, [bracket @ (b'[' | b'{' | b']' | b'}'), ..]) => {
                depth = if b"[{".contains(bracket) { depth + 1 } else { depth - 1 };
                1
            }
            (false, rest @ [b'-' | b'0'..=b'9', ..]) => {
                let number = &rest[..rest.iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count()];
                let exponent = number.iter().position(|byte| b"eE".contains(byte)).map_or(0, |at| number.len() - at);
                let longest = if number.contains(&b'.') { 21 } else { 18 };
                if number.len() - exponent > longest || exponent > 4 || number == b"-0" {
                    return false;
                }
                number.len()
            }
            _ => 1,
        };
    }
    true
}

//! Strings. They count as UTF-8; on other bytes, only what needs no characters is native.

use memchr::memmem;
use skidway_record::{Store, Text};

use super::arrays::{position, section};
use super::numbers::{is_space, leading_float, leading_integer};
use super::{Machine, Slip, check_room, unknown};
use crate::methods::Method;
use crate::value::{Outcome, Val, raise, unsure};

pub(super) fn utf8(store: &Store, text: Text) -> Outcome<&str> {
    std::str::from_utf8(store.text(text)).or_else(|_| unsure("a string that is not valid UTF-8"))
}

impl Machine<'_> {
    pub(super) fn call_string(&mut self, text: Text, method: Method, arguments: &[Val]) -> Outcome {
        use Method::*;
        Ok(match (method, arguments) {
            (Upcase | Downcase | Capitalize, _) => Val::Str(self.build(|this, out| this.recase(out, text, method))?),
            (Add, &[other]) => {
                let other = other.text()?;
                check_room(self.store, text.len() + other.len())?;
                Val::Str(self.store.concat([text, other]))
            }
            (Multiply, &[Val::Int(times @ 0..)]) => {
                check_room(self.store, text.len().saturating_mul(times as usize))?;
                Val::Str(self.store.concat(std::iter::repeat_n(text, if text.is_empty() { 0 } else { times as usize })))
            }
            (Dup, _) => Val::Str(text),
            (Empty, _) => Val::Bool(text.is_empty()),
            (Bytesize, _) => Val::count(text.len()),
            (Length | Size, _) => Val::count(utf8(self.store, text)?.chars().count()),
            (ToI, _) => leading_integer(self.store.text(text))?,
            (ToF, _) => match leading_float(self.store.text(text)) {
                Some(number) => Val::Float(number),
                None => return unsure("`to_f` on this spelling of a number"),
            },
            (Strip | Lstrip | Rstrip, _) => self.strip(text, method)?,
            (Chomp, []) => {
                let bytes = self.store.text(text);
                let ending = ["\r\n", "\n", "\r"].into_iter().find(|ending| bytes.ends_with(ending.as_bytes()));
                Val::Str(text.slice(0..text.len() - ending.map_or(0, str::len)))
            }
            (Chomp, &[Val::Str(suffix)]) if !matches!(self.store.text(suffix), b"" | b"\n") => {
                self.call_string(text, DeleteSuffix, arguments)?
            }
            (Include | StartWith | EndWith, _) => Val::Bool(self.has_part(text, method, arguments)?),
            (DeletePrefix | DeleteSuffix, &[part]) => {
                let (whole, part) = (utf8(self.store, text)?, utf8(self.store, part.text()?)?);
                Val::Str(match method {
                    DeletePrefix if whole.starts_with(part) => text.skip(part.len()),
                    DeleteSuffix if whole.ends_with(part) => text.slice(0..text.len() - part.len()),
                    _ => text,
                })
            }
            (Index | Slice, _) => self.substring(text, arguments)?,
            (Reverse, _) => Val::Str(self.build(|this, out| {
                utf8(this.store, text).map(|text| text.chars().rev().for_each(|character| push(out, character)))
            })?),
            (Ljust | Rjust, &[width]) => self.pad(text, method, width.integer()?, None)?,
            (Ljust | Rjust, &[width, filler]) => self.pad(text, method, width.integer()?, Some(filler.text()?))?,
            (Tr, &[Val::Str(from), Val::Str(to)]) => self.translate(text, from, to)?,
            (Delete, &[Val::Str(set)]) => self.translate(text, set, Text::EMPTY)?,
            (IndexOf | Rindex | Partition | Rpartition, &[Val::Str(part)]) => self.locate(text, method, part)?,
            (Chars | Lines, _) => {
                let (pieces, mut start) = (self.memory.heap.add_empty(), 0);
                for piece in utf8(self.store, text)?.split_inclusive(|character| method == Chars || character == '\n') {
                    self.memory.heap.push(pieces, Val::Str(text.slice(start..start + piece.len())));
                    start += piece.len();
                }
                Val::Array(pieces)
            }
            (Scrub, [] | [Val::Str(_)]) => utf8(self.store, text).map(|_| Val::Str(text))?,
            (Encode | ForceEncoding, &[Val::Str(name)]) if self.store.text(name).eq_ignore_ascii_case(b"utf-8") => {
                utf8(self.store, text).map(|_| Val::Str(text))?
            }
            (Split, _) => self.split(text, arguments)?,
            (Sub | Gsub, &[pattern, Val::Str(replacement)]) => self.replace(text, pattern, replacement, method)?,
            (MatchOffset | Match | Matches | Scan, &[Val::Regex(regex)]) => self.call_pattern(text, method, regex)?,
            _ => {
                if let (Dig | Fetch | Key | HasKey, &[key, ..]) = (method, arguments) {
                    self.note_slip(Val::Str(text), key);
                }
                return unknown(Val::Str(text), method);
            }
        })
    }

    /// Remembers that a string of JSON was treated as a hash.
    pub(super) fn note_slip(&mut self, receiver: Val, key: Val) {
        if let (Val::Str(json), Val::Str(key)) = (receiver, key)
            && let [b'{', .., b'}'] = self.store.text(json).trim_ascii()
        {
            self.slip = Some(Slip { json: Some(json), key });
        }
    }

    fn locate(&mut self, text: Text, method: Method, part: Text) -> Outcome {
        let (whole, wanted) = (utf8(self.store, text)?, utf8(self.store, part)?);
        let found = if matches!(method, Method::IndexOf | Method::Partition) {
            whole.find(wanted)
        } else {
            whole.rfind(wanted)
        };
        let pieces = match (method, found) {
            (Method::IndexOf | Method::Rindex, _) => {
                return Ok(found.map_or(Val::Nil, |at| Val::count(whole[..at].chars().count())));
            }
            (_, Some(at)) => [text.slice(0..at), part, text.skip(at + part.len())],
            (Method::Partition, None) => [text, Text::EMPTY, Text::EMPTY],
            (_, None) => [Text::EMPTY, Text::EMPTY, text],
        };
        Ok(self.array_of(pieces.map(Val::Str)))
    }

    fn recase(&self, out: &mut Vec<u8>, text: Text, method: Method) -> Outcome<()> {
        let bytes = self.store.text(text);
        if bytes.is_ascii() {
            out.extend_from_slice(bytes);
            let upper_count = match method {
                Method::Upcase => out.len(),
                Method::Capitalize => out.len().min(1),
                _ => 0,
            };
            out[..upper_count].make_ascii_uppercase();
            out[upper_count..].make_ascii_lowercase();
            return Ok(());
        }
        for (at, letter) in utf8(self.store, text)?.char_indices() {
            let is_title = method == Method::Capitalize && at == 0;
            if !has_settled_case(letter) || (is_title && letter.to_uppercase().len() > 1) {
                return unsure(format_args!("changing the case of U+{:04X}", u32::from(letter)));
            } else if is_title || method == Method::Upcase {
                letter.to_uppercase().for_each(|upper| push(out, upper));
            } else {
                letter.to_lowercase().for_each(|lower| push(out, lower));
            }
        }
        Ok(())
    }

    fn strip(&self, text: Text, method: Method) -> Outcome {
        let bytes = utf8(self.store, text)?.as_bytes();
        let is_blank = |byte: &&u8| is_space(**byte) || **byte == 0;
        let start = if method == Method::Rstrip { 0 } else { bytes.iter().take_while(is_blank).count() };
        let cut = if method == Method::Lstrip { 0 } else { bytes[start..].iter().rev().take_while(is_blank).count() };
        Ok(Val::Str(text.slice(start..bytes.len() - cut)))
    }

    fn has_part(&self, text: Text, method: Method, parts: &[Val]) -> Outcome<bool> {
        for part in parts {
            let part = utf8(self.store, part.text()?)?.as_bytes();
            // An ASCII part is found at the same places whatever the other bytes are.
            let whole = if part.is_ascii() { self.store.text(text) } else { utf8(self.store, text)?.as_bytes() };
            let found = match method {
                Method::StartWith => whole.starts_with(part),
                Method::EndWith => whole.ends_with(part),
                _ => memmem::find(whole, part).is_some(),
            };
            if found {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn substring(&mut self, text: Text, arguments: &[Val]) -> Outcome {
        let length = || utf8(self.store, text).map(|text| text.chars().count());
        let characters = match *arguments {
            [Val::Str(part)] => {
                self.note_slip(Val::Str(text), Val::Str(part));
                return Ok(if self.has_part(text, Method::Include, arguments)? { Val::Str(part) } else { Val::Nil });
            }
            [Val::Regex(regex)] | [Val::Regex(regex), _] => {
                let group = arguments.get(1).copied().unwrap_or(Val::Int(0));
                return self.search(regex, text)?.map_or(Ok(Val::Nil), |found| self.group(found, group));
            }
            [index] if index.is_plain() => position(index.integer()?, length()?).map(|index| index..index + 1),
            _ => section(arguments, length()?)?,
        };
        let whole = utf8(self.store, text)?;
        let offset = |index| whole.char_indices().nth(index).map_or(whole.len(), |(at, _)| at);
        Ok(characters.map_or(Val::Nil, |range| Val::Str(text.slice(offset(range.start)..offset(range.end)))))
    }

    fn pad(&mut self, text: Text, method: Method, width: i64, filler: Option<Text>) -> Outcome {
        let padding = self.build(|this, out| {
            let filler = filler.map_or(Ok(" "), |filler| utf8(this.store, filler))?;
            if filler.is_empty() {
                return raise("ArgumentError", "zero width padding");
            }
            let missing = (width.max(0) as usize).saturating_sub(utf8(this.store, text)?.chars().count());
            check_room(this.store, missing.saturating_add(text.len()))?;
            filler.chars().cycle().take(missing).for_each(|character| push(out, character));
            Ok(())
        })?;
        Ok(Val::Str(self.store.concat(if method == Method::Ljust { [text, padding] } else { [padding, text] })))
    }

    fn translate(&mut self, text: Text, from: Text, to: Text) -> Outcome {
        let translated = self.build(|this, out| {
            let (from, to) = (CharacterSet::new(this.store, from)?, CharacterSet::new(this.store, to)?);
            let last = to.iter().last();
            for character in utf8(this.store, text)?.chars() {
                let place = from.iter().zip(0..).filter(|(member, _)| *member == character).last();
                let new = place.map_or(Some(character), |(_, index)| to.iter().nth(index).or(last));
                new.into_iter().for_each(|new| push(out, new));
            }
            Ok(())
        });
        translated.map(Val::Str)
    }
}

/// The argument of `tr`: ASCII characters and ranges of them.
struct CharacterSet {
    members: [u8; CharacterSet::CAPACITY],
    length: usize,
}

impl CharacterSet {
    const CAPACITY: usize = 128;

    fn new(store: &Store, text: Text) -> Outcome<CharacterSet> {
        let mut rest = store.text(text);
        let mut set = CharacterSet { members: [0; CharacterSet::CAPACITY], length: 0 };
        let is_plain = rest.is_ascii() && !rest.starts_with(b"^") && !rest.contains(&b'\\');
        while let [first, after @ ..] = rest {
            let (last, after) = if let [b'-', last, after @ ..] = after { (last, after) } else { (first, after) };
            if !is_plain || last < first || set.length + usize::from(last - first) >= CharacterSet::CAPACITY {
                return unsure("this set of characters");
            }
            for member in *first..=*last {
                set.members[set.length] = member;
                set.length += 1;
            }
            rest = after;
        }
        Ok(set)
    }

    fn iter(&self) -> impl Iterator<Item = char> {
        self.members[..self.length].iter().map(|&member| char::from(member))
    }
}

fn push(out: &mut Vec<u8>, character: char) {
    out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
}

/// Whether every version of Ruby changes its case as Rust does: common Latin, Greek and Cyrillic, or no case at all.
fn has_settled_case(letter: char) -> bool {
    matches!(letter, '\0'..='\u{17f}' | '\u{386}'..='\u{3a1}' | '\u{3a4}'..='\u{3ce}' | '\u{400}'..='\u{45f}')
        || (letter.to_uppercase().eq([letter]) && letter.to_lowercase().eq([letter]))
}

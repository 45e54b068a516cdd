//! Searching, splitting and replacing.

use std::ops::Range;

use memchr::memmem;
use skidway_record::Text;
use skidway_regex::{Captures, Regex};

use super::arrays::position;
use super::numbers::is_space;
use super::strings::utf8;
use super::{MAX_STRING, Machine, check_room, unknown};
use crate::methods::Method;
use crate::value::{Id, Outcome, Val, past_limit, raise, unsure};

/// What `$1` refers to.
#[derive(Clone, Copy, Debug)]
pub(super) enum LastMatch {
    None,
    Found(usize),
    /// A method has searched without keeping its match.
    Unknown,
}

#[derive(Debug, Default)]
struct Found {
    regex: usize,
    subject: Text,
    captures: Captures,
}

/// The matches made on one record. Their memory is reused for the next.
#[derive(Debug, Default)]
pub(super) struct Matches {
    found: Vec<Found>,
    used: usize,
    scratch: Captures,
}

impl Matches {
    pub(super) fn clear(&mut self) {
        self.used = 0;
    }
}

fn part(text: Text, range: Option<Range<usize>>) -> Val {
    range.map_or(Val::Nil, |range| Val::Str(text.slice(range)))
}

fn whole(captures: &Captures) -> Range<usize> {
    captures.get(0).unwrap_or_default()
}

fn named(regex: &Regex, captures: &Captures, name: &str) -> Outcome<Option<Range<usize>>> {
    if regex.named_groups().iter().any(|group| &*group.name == name) {
        Ok(regex.named(captures, name))
    } else if name.contains('\0') {
        unsure("a null character in the name of a group")
    } else {
        raise("IndexError", format_args!("undefined group name reference: {name}"))
    }
}

impl Machine<'_> {
    pub(super) fn search(&mut self, regex: usize, subject: Text) -> Outcome<Option<usize>> {
        let Matches { found, used, .. } = &mut self.memory.matches;
        let index = *used;
        if index == found.len() {
            found.push(Found::default());
        }
        let slot = &mut found[index];
        (slot.regex, slot.subject) = (regex, subject);
        let is_found = self.pool.regexes[regex].captures(utf8(self.store, subject)?.as_bytes(), &mut slot.captures)?;
        *used += usize::from(is_found);
        self.last_match = if is_found { LastMatch::Found(index) } else { LastMatch::None };
        Ok(is_found.then_some(index))
    }

    pub(super) fn call_pattern(&mut self, text: Text, method: Method, regex: usize) -> Outcome {
        Ok(match method {
            Method::Matches => Val::Bool(self.pool.regexes[regex].is_match(utf8(self.store, text)?.as_bytes())?),
            Method::Scan => self.scan(text, regex)?,
            _ => match self.search(regex, text)? {
                None => Val::Nil,
                Some(found) if method == Method::Match => Val::Match(found),
                Some(found) => {
                    let before = text.slice(0..whole(&self.memory.matches.found[found].captures).start);
                    Val::count(utf8(self.store, before)?.chars().count())
                }
            },
        })
    }

    pub(super) fn last_group(&self, number: usize) -> Outcome {
        match self.last_match {
            LastMatch::None => Ok(Val::Nil),
            LastMatch::Found(found) => self.group(found, Val::count(number)),
            LastMatch::Unknown => unsure("`$1` after `sub`, `gsub`, `scan` or `split`"),
        }
    }

    pub(super) fn group(&self, found: usize, which: Val) -> Outcome {
        let Found { regex, subject, captures } = &self.memory.matches.found[found];
        let regex = &self.pool.regexes[*regex];
        let range = match which {
            Val::Int(number @ 0..=0xffff) => position(number, regex.group_count() + 1).and_then(|n| captures.get(n)),
            Val::Str(name) | Val::Symbol(name) => named(regex, captures, utf8(self.store, name)?)?,
            _ => return unsure("this index into a match"),
        };
        Ok(part(*subject, range))
    }

    pub(super) fn call_match(&mut self, found: usize, method: Method, arguments: &[Val]) -> Outcome {
        match (method, arguments) {
            (Method::Index, &[which]) => self.group(found, which),
            (Method::Captures | Method::ToA, _) => {
                let Found { regex, subject, captures } = &self.memory.matches.found[found];
                let array = self.memory.heap.add_empty();
                for number in usize::from(method == Method::Captures)..=self.pool.regexes[*regex].group_count() {
                    self.memory.heap.push(array, part(*subject, captures.get(number)));
                }
                Ok(Val::Array(array))
            }
            _ => unknown(Val::Match(found), method),
        }
    }

    fn scan(&mut self, text: Text, regex: usize) -> Outcome {
        self.last_match = LastMatch::Unknown;
        let (heap, captures) = (&mut self.memory.heap, &mut self.memory.matches.scratch);
        let (regex, array) = (&self.pool.regexes[regex], heap.add_empty());
        let mut matches = regex.matches(utf8(self.store, text)?);
        while matches.advance(captures)? {
            let item = if regex.group_count() == 0 {
                part(text, captures.get(0))
            } else {
                let groups = heap.add_empty();
                (1..=regex.group_count()).for_each(|number| heap.push(groups, part(text, captures.get(number))));
                Val::Array(groups)
            };
            heap.push(array, item);
        }
        Ok(Val::Array(array))
    }

    pub(super) fn replace(&mut self, text: Text, pattern: Val, replacement: Text, method: Method) -> Outcome {
        self.last_match = LastMatch::Unknown;
        let limit = if method == Method::Sub { 1 } else { usize::MAX };
        let replaced = self.build(|this, out| {
            let (subject, replacement) = (utf8(this.store, text)?, utf8(this.store, replacement)?);
            if let Val::Regex(regex) = pattern {
                let substitution = Substitution { regex: &this.pool.regexes[regex], subject, replacement };
                let captures = &mut this.memory.matches.scratch;
                return substitution.write(out, captures, limit, |length| check_room(this.store, length));
            }
            if replacement.contains('\\') {
                return unsure("a backslash in the replacement for a plain string");
            }
            let mut end = 0;
            for (at, found) in subject.match_indices(utf8(this.store, pattern.text()?)?).take(limit) {
                out.extend_from_slice(&subject.as_bytes()[end..at]);
                out.extend_from_slice(replacement.as_bytes());
                check_room(this.store, out.len())?;
                end = at + found.len();
            }
            out.extend_from_slice(&subject.as_bytes()[end..]);
            Ok(())
        });
        replaced.map(Val::Str)
    }

    pub(super) fn split(&mut self, text: Text, arguments: &[Val]) -> Outcome {
        let limit = arguments.get(1).map_or(Ok(0), |limit| limit.integer())?;
        if i32::try_from(limit).is_err() {
            return unsure("a very big limit for `split`");
        }
        let array = self.memory.heap.add_empty();
        let cuts = if limit > 0 { limit as usize - 1 } else { usize::MAX };
        let rest = match arguments.first().copied().unwrap_or(Val::Nil) {
            Val::Nil => self.cut_at_blanks(array, text, cuts)?,
            Val::Str(between) if self.store.text(between) == b" " => self.cut_at_blanks(array, text, cuts)?,
            Val::Str(between) if !between.is_empty() => self.cut_at_string(array, text, between, cuts)?,
            Val::Regex(regex) => self.cut_at_matches(array, text, regex, cuts)?,
            _ => return unsure("this separator for `split`"),
        };
        if !text.is_empty() {
            self.memory.heap.push(array, Val::Str(text.skip(rest)));
        }
        let pieces = self.memory.heap.entries_mut(array);
        while limit == 0 && pieces.pop_if(|last| matches!(last.value, Val::Str(piece) if piece.is_empty())).is_some() {}
        Ok(Val::Array(array))
    }

    /// Like the two below, adds all pieces but the last, and tells where that starts.
    fn cut_at_blanks(&mut self, array: Id, text: Text, cuts: usize) -> Outcome<usize> {
        let bytes = utf8(self.store, text)?.as_bytes();
        if bytes.contains(&0) {
            return unsure("splitting a string with a null character");
        }
        let skip = |from: usize| from + bytes[from..].iter().take_while(|&&byte| is_space(byte)).count();
        let mut start = if cuts == 0 { 0 } else { skip(0) };
        for _ in 0..cuts {
            let Some(length) = bytes[start..].iter().position(|&byte| is_space(byte)) else { break };
            self.memory.heap.push(array, Val::Str(text.slice(start..start + length)));
            start = skip(start + length);
        }
        Ok(start)
    }

    fn cut_at_string(&mut self, array: Id, text: Text, between: Text, cuts: usize) -> Outcome<usize> {
        let mut start = 0;
        for at in memmem::find_iter(utf8(self.store, text)?.as_bytes(), utf8(self.store, between)?).take(cuts) {
            self.memory.heap.push(array, Val::Str(text.slice(start..at)));
            start = at + between.len();
        }
        Ok(start)
    }

    fn cut_at_matches(&mut self, array: Id, text: Text, regex: usize, cuts: usize) -> Outcome<usize> {
        self.last_match = LastMatch::Unknown;
        let (regex, captures) = (&self.pool.regexes[regex], &mut self.memory.matches.scratch);
        let (mut matches, mut start) = (regex.matches(utf8(self.store, text)?), 0);
        for _ in 0..cuts {
            if !matches.advance(captures)? {
                break;
            }
            let found = whole(captures);
            if found.is_empty() {
                return unsure("splitting at an empty match");
            }
            self.memory.heap.push(array, Val::Str(text.slice(start..found.start)));
            for group in (1..=regex.group_count()).filter_map(|number| captures.get(number)) {
                self.memory.heap.push(array, Val::Str(text.slice(group)));
            }
            start = found.end;
        }
        Ok(start)
    }
}

/// Appends what `subject.gsub(regex, replacement)` gives.
pub fn gsub(
    out: &mut Vec<u8>,
    subject: &str,
    regex: &Regex,
    replacement: &str,
    captures: &mut Captures,
) -> Result<(), String> {
    let check = |length| if length <= MAX_STRING { Ok(()) } else { past_limit("the result would be too long") };
    Substitution { regex, subject, replacement }.write(out, captures, usize::MAX, check).map_err(|why| why.to_string())
}

/// `sub` and `gsub` with a pattern.
struct Substitution<'a> {
    regex: &'a Regex,
    subject: &'a str,
    replacement: &'a str,
}

impl Substitution<'_> {
    fn write(
        &self,
        out: &mut Vec<u8>,
        captures: &mut Captures,
        limit: usize,
        check_length: impl Fn(usize) -> Outcome<()>,
    ) -> Outcome<()> {
        let (mut matches, mut end) = (self.regex.matches(self.subject), 0);
        for _ in 0..limit {
            if !matches.advance(captures)? {
                break;
            }
            let found = whole(captures);
            out.extend_from_slice(&self.subject.as_bytes()[end..found.start.max(end)]);
            self.expand(out, captures, &check_length)?;
            end = found.end;
        }
        out.extend_from_slice(&self.subject.as_bytes()[end..]);
        Ok(())
    }

    fn expand(&self, out: &mut Vec<u8>, captures: &Captures, check: impl Fn(usize) -> Outcome<()>) -> Outcome<()> {
        let mut rest = self.replacement;
        while let Some((before, after)) = rest.split_once('\\') {
            out.extend_from_slice(before.as_bytes());
            let (range, length) = match after.as_bytes() {
                [b'0' | b'&', ..] => (captures.get(0), 1),
                // Beside named groups, numbers stand for nothing.
                [b'1'..=b'9', ..] if !self.regex.named_groups().is_empty() => (None, 1),
                [digit @ b'1'..=b'9', ..] => (captures.get(usize::from(digit - b'0')), 1),
                [b'`', ..] => (Some(0..whole(captures).start), 1),
                [b'\'', ..] => (Some(whole(captures).end..self.subject.len()), 1),
                [b'k', b'<', ..] => match after[2..].split_once('>') {
                    Some((name, _)) => (named(self.regex, captures, name)?, name.len() + 3),
                    None => return raise("RuntimeError", "invalid group name reference format"),
                },
                other => {
                    out.push(b'\\');
                    (None, usize::from(other.starts_with(b"\\")))
                }
            };
            out.extend_from_slice(&self.subject.as_bytes()[range.unwrap_or_default()]);
            check(out.len())?;
            rest = &after[length..];
        }
        out.extend_from_slice(rest.as_bytes());
        check(out.len())
    }
}

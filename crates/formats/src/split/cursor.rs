//! One pass over the bytes at hand.

use std::ops::Range;

use memchr::{memchr, memrchr};
use skidway_record::{Store, Text, Value, json};

use super::extent::{End, Extent};
use super::{Block, Framing, Piece};

/// What must arrive before an unfinished piece is worth another try.
#[derive(Clone, Copy, Debug)]
pub enum Wait {
    Content,
    Anything,
    LineEnd,
    ValueEnd { extent: Extent, or_line_end: bool },
}

impl Wait {
    pub fn is_over(&mut self, new: &[u8]) -> bool {
        match self {
            Wait::Anything => true,
            Wait::Content => new.iter().any(|&byte| byte == b'\n' || !is_gap(byte)),
            Wait::LineEnd => memchr(b'\n', new).is_some(),
            Wait::ValueEnd { extent, or_line_end } => {
                *or_line_end && memchr(b'\n', new).is_some() || extent.scan(new).is_some()
            }
        }
    }
}

/// What may stand between two JSON values.
fn is_gap(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',')
}

/// What one pass leaves to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct Carry {
    /// Whether the bytes go on with a line that is past the limit.
    in_long_line: bool,
    /// Where a value that spanned lines was found to be broken. Values that start on the lines before must end on
    /// their own line, so that those are not scanned again for each of them.
    broken_at: usize,
}

pub struct Cursor {
    store: Store,
    /// The length of the stream's bytes; the store grows beyond them.
    len: usize,
    limit: usize,
    at_end: bool,
    /// The start of the next piece.
    at: usize,
    /// The last answer of [`Cursor::line_end`], for lines with many values.
    line_end: Option<usize>,
    carry: Carry,
    pieces: Vec<Piece>,
}

type Step = Result<(), Wait>;

impl Cursor {
    pub fn new(bytes: Vec<u8>, limit: usize, at_end: bool, carry: Carry) -> Cursor {
        let (len, store) = (bytes.len(), Store::from_block(bytes));
        Cursor { store, len, limit, at_end, at: 0, line_end: None, carry, pieces: Vec::new() }
    }

    /// Takes every piece that is complete.
    pub fn run(&mut self, framing: Framing) -> Wait {
        while self.at < self.len {
            let step = match framing {
                Framing::Json(accepts) if !self.carry.in_long_line => self.value_or_text(accepts),
                _ => self.text(self.at, Piece::Line),
            };
            if let Err(wait) = step {
                return wait;
            }
        }
        Wait::Anything
    }

    /// The pieces, the bytes that are left, and what is known about those.
    pub fn into_parts(self) -> (Block, Vec<u8>, Carry) {
        let rest = self.bytes(self.at..self.len).to_vec();
        let carry = Carry { broken_at: self.carry.broken_at.saturating_sub(self.at), ..self.carry };
        (Block { store: self.store, pieces: self.pieces }, rest, carry)
    }

    fn value_or_text(&mut self, accepts: fn(&Store, Value) -> bool) -> Step {
        let Some(start) = self.skip_gap()? else { return Ok(()) };
        if !matches!(self.bytes(start..self.len), [b'{' | b'[', ..]) || start >= self.reach() {
            return self.text(start, Piece::Line);
        }
        let line_end = self.line_end(start);
        let parsed = match self.parse(start..line_end.min(self.reach())) {
            Ok(parsed) => Some(parsed),
            Err(json::Error::Incomplete) => self.unfinished_value(start, line_end)?,
            Err(json::Error::Invalid(_) | json::Error::TooManyValues) => None,
            Err(json::Error::TooDeep) => return self.text(start, Piece::TooDeep),
        };
        match parsed {
            Some((value, end)) if accepts(&self.store, value) => {
                self.pieces.push(Piece::Json(value, Text::at(start..end)));
                self.at = end;
                Ok(())
            }
            Some((_, end)) => self.text(end, Piece::Line),
            None => self.text(start, Piece::Line),
        }
    }

    /// Steps over blank lines and finds the first byte that counts. The blanks before it stay, as text keeps them.
    fn skip_gap(&mut self) -> Result<Option<usize>, Wait> {
        let rest = self.bytes(self.at..self.len);
        let gap = rest.iter().take_while(|&&byte| is_gap(byte)).count();
        let (start, blank_lines) = (self.at + gap, memrchr(b'\n', &rest[..gap]).map_or(0, |last| last + 1));
        self.at += blank_lines;
        if start < self.len || self.reach() < self.len {
            Ok(Some(start))
        } else if self.at_end || self.at == self.len {
            self.at = self.len;
            Ok(None)
        } else {
            Err(Wait::Content)
        }
    }

    /// A value that doesn't end on its first line, or whose first line isn't all here.
    fn unfinished_value(&mut self, start: usize, line_end: usize) -> Result<Option<(Value, usize)>, Wait> {
        if line_end < self.carry.broken_at {
            return Ok(None);
        }
        let (reach, mut extent) = (self.reach(), Extent::default());
        let broken_at = match extent.scan(self.bytes(start..reach)) {
            Some(End::Closed(len)) => match self.parse(start..start + len) {
                Ok(parsed) => return Ok(Some(parsed)),
                Err(_) => start + len,
            },
            Some(End::Broken(len)) => start + len,
            None if self.at_end || reach < self.len => reach,
            None => return Err(Wait::ValueEnd { extent, or_line_end: line_end == self.len }),
        };
        self.carry.broken_at = broken_at;
        Ok(None)
    }

    /// The first value in the range, and where it ends.
    fn parse(&mut self, range: Range<usize>) -> Result<(Value, usize), json::Error> {
        let (value, len) = json::parse_prefix(&mut self.store, Text::at(range.clone()))?;
        Ok((value, range.start + self.bytes(range.start..range.start + len).trim_ascii_end().len()))
    }

    /// Takes all up to the end of the line that `position` is on.
    fn text(&mut self, position: usize, piece: fn(Text) -> Piece) -> Step {
        let (end, reach) = (self.line_end(position), self.reach());
        if end > reach {
            self.pieces.push(Piece::TooLong(Text::at(self.at..reach)));
            (self.at, self.carry.in_long_line) = (reach, true);
            return Ok(());
        }
        if end == self.len && !self.at_end {
            return Err(Wait::LineEnd);
        }
        let text = Text::at(self.at..end - usize::from(self.bytes(self.at..end).ends_with(b"\r")));
        self.pieces.push(if std::mem::take(&mut self.carry.in_long_line) { Piece::TooLong(text) } else { piece(text) });
        self.at = self.len.min(end + 1);
        Ok(())
    }

    /// The first line feed from `position` on, or the end of the bytes.
    fn line_end(&mut self, position: usize) -> usize {
        let known = self.line_end.filter(|&end| end >= position);
        let find = || memchr(b'\n', self.bytes(position..self.len)).map_or(self.len, |len| position + len);
        let end = known.unwrap_or_else(find);
        *self.line_end.insert(end)
    }

    /// How far the next piece may go.
    fn reach(&self) -> usize {
        self.len.min(self.at + self.limit)
    }

    fn bytes(&self, range: Range<usize>) -> &[u8] {
        self.store.text(Text::at(range))
    }
}

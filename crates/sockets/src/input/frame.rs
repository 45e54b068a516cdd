//! Where one message ends and the next begins.

use memchr::{memchr2, memmem};
use skidway_formats::split::{self, Piece, Splitter};
use skidway_record::{Store, Text, json};

/// Empty messages are passed over, and the end of the stream or datagram ends the last one.
#[derive(Clone, Debug)]
pub enum Framing {
    /// Objects and arrays in any layout, and the lines of text among them.
    Json,
    Text(Delimiter),
}

#[derive(Clone, Debug)]
pub enum Delimiter {
    Separator(Box<memmem::Finder<'static>>),
    /// A line feed or a NUL: the non-transparent framing of RFC 6587.
    LineEnd,
    /// `LENGTH MESSAGE`, the octet counting of RFC 6587. A message without a length ends as with `LineEnd`.
    Counted,
    /// A datagram is one message.
    None,
}

impl Delimiter {
    /// `separator` must not be empty.
    pub fn separator(separator: &[u8]) -> Delimiter {
        Delimiter::Separator(Box::new(memmem::Finder::new(separator).into_owned()))
    }

    fn find(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Delimiter::Separator(finder) => finder.find(bytes),
            Delimiter::LineEnd | Delimiter::Counted => memchr2(b'\n', 0, bytes),
            Delimiter::None => None,
        }
    }

    fn width(&self) -> usize {
        if let Delimiter::Separator(finder) = self { finder.needle().len() } else { 1 }
    }
}

const CONTAINERS: split::Framing = split::Framing::Json(|_, _| true);

impl Framing {
    /// Adds the messages of one datagram, which is in the store.
    pub(crate) fn cut_datagram(&self, store: &mut Store, datagram: Text, pieces: &mut Vec<Piece>) {
        match self {
            Framing::Json => cut_json(store, datagram, pieces),
            Framing::Text(delimiter) => {
                let (bytes, start) = (store.text(datagram), datagram.range().start);
                Cutter::new(Splitter::MAX_LIMIT).cut(delimiter, bytes, start, true, pieces);
            }
        }
    }
}

/// Sound JSON is parsed where it lies. From the first flaw on, a splitter sorts it out on a copy.
fn cut_json(store: &mut Store, mut rest: Text, pieces: &mut Vec<Piece>) {
    while matches!(store.text(rest), [b'{' | b'[', ..])
        && let Ok((value, len)) = json::parse_prefix(store, rest)
    {
        pieces.push(Piece::Json(value, rest.slice(0..len)));
        rest = rest.skip(len);
    }
    if rest.is_empty() {
        return;
    }
    let mut splitter = Splitter::new(CONTAINERS, Splitter::MAX_LIMIT);
    splitter.buffer().extend_from_slice(store.text(rest));
    let Some(block) = splitter.finish() else { return };
    for piece in block.pieces {
        let mut copy = |text| store.add_text(block.store.text(text));
        pieces.push(match piece {
            Piece::Line(text) => Piece::Line(copy(text)),
            Piece::TooLong(text) => Piece::TooLong(copy(text)),
            Piece::TooDeep(text) => Piece::TooDeep(copy(text)),
            Piece::Json(value, source) => {
                let source = copy(source);

                Piece::Json(store.import(&block.store, value), source)
            }
        });
    }
}

/// The messages of one connection. They are the same however its bytes are divided into reads.
pub(crate) enum Framer<'a> {
    Json(Splitter),
    Text { delimiter: &'a Delimiter, cutter: Cutter, buffer: Vec<u8> },
}

impl Framer<'_> {
    /// A message of more than `limit` bytes comes in parts, as [`Piece::TooLong`].
    pub fn new(framing: &Framing, limit: usize) -> Framer<'_> {
        match framing {
            Framing::Json => Framer::Json(Splitter::new(CONTAINERS, limit)),
            Framing::Text(delimiter) => Framer::Text { delimiter, cutter: Cutter::new(limit), buffer: Vec::new() },
        }
    }

    /// The unfinished message. New bytes are appended here.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        match self {
            Framer::Json(splitter) => splitter.buffer(),
            Framer::Text { buffer, .. } => buffer,
        }
    }

    /// The messages that are now complete, if there are any.
    pub fn split(&mut self) -> Option<split::Block> {
        match self {
            Framer::Json(splitter) => splitter.split(),
            Framer::Text { delimiter, cutter, buffer } => cutter.take(delimiter, buffer, false),
        }
    }

    pub fn finish(self) -> Option<split::Block> {
        match self {
            Framer::Json(splitter) => splitter.finish(),
            Framer::Text { delimiter, mut cutter, mut buffer } => cutter.take(delimiter, &mut buffer, true),
        }
    }
}

/// What is known about the unfinished message.
pub(crate) struct Cutter {
    limit: usize,
    /// How many of its bytes hold no start of a delimiter.
    searched: usize,
    /// How many of its bytes are still to be taken, if it came with a length.
    counted: Option<usize>,
    /// Whether it is past the limit, and its start has been taken.
    is_long: bool,
}

impl Cutter {
    fn new(limit: usize) -> Cutter {
        Cutter { limit, searched: 0, counted: None, is_long: false }
    }

    fn take(&mut self, delimiter: &Delimiter, buffer: &mut Vec<u8>, at_end: bool) -> Option<split::Block> {
        let mut pieces = Vec::new();
        let used = self.cut(delimiter, buffer, 0, at_end, &mut pieces);
        if pieces.is_empty() {
            buffer.drain(..used);
            return None;
        }
        let rest = buffer.split_off(used);
        let mut block = std::mem::replace(buffer, rest);
        // The queues count a batch by its length, so a short read must not pin a whole buffer.
        if block.len() < block.capacity() / 2 {
            block.shrink_to_fit();
        }
        Some(split::Block { store: Store::from_block(block), pieces })
    }

    /// Adds the messages in `bytes`, which lie at `base` in their store, and tells how many bytes they took.
    fn cut(
        &mut self,
        delimiter: &Delimiter,
        bytes: &[u8],
        base: usize,
        at_end: bool,
        pieces: &mut Vec<Piece>,
    ) -> usize {
        let mut at = 0;
        while at < bytes.len() {
            if matches!(delimiter, Delimiter::Counted)
                && self.counted.is_none()
                && !self.is_long
                && let Some((length, header)) = length_header(&bytes[at..])
            {
                (self.counted, self.searched) = (Some(length), 0);
                at += header;
            }
            let was_long = self.is_long;
            let Some((len, gap)) = self.extent(delimiter, &bytes[at..], at_end) else { break };
            let text = Text::at(base + at..base + at + len);
            if len > 0 && (was_long || self.is_long) {
                pieces.push(Piece::TooLong(text));
            } else if bytes[at..at + len].iter().any(|byte| !matches!(byte, b'\r' | b'\n')) {
                pieces.push(Piece::Line(text));
            }
            at += len + gap;
        }
        at
    }

    /// The length of the message or part that `bytes` start with, and of the delimiter after it.
    fn extent(&mut self, delimiter: &Delimiter, bytes: &[u8], at_end: bool) -> Option<(usize, usize)> {
        let (end, gap) = match self.counted {
            Some(length) => ((length <= bytes.len()).then_some(length), 0),
            None => (delimiter.find(&bytes[self.searched..]).map(|at| self.searched + at), delimiter.width()),
        };
        let (end, gap) = if end.is_none() && at_end { (Some(bytes.len()), 0) } else { (end, gap) };
        // The last bytes may be the start of a delimiter.
        let certain = end.unwrap_or(bytes.len().saturating_sub(gap.saturating_sub(1)));
        if certain > self.limit {
            (self.searched, self.is_long) = (certain - self.limit, true);
            self.counted = self.counted.map(|length| length - self.limit);
            return Some((self.limit, 0));
        }
        *self = if end.is_some() { Cutter::new(self.limit) } else { Cutter { searched: certain, ..*self } };
        end.map(|end| (end, gap))
    }
}

/// The length in `LENGTH ` and the size of that header.
fn length_header(bytes: &[u8]) -> Option<(usize, usize)> {
    const MAX_DIGITS: usize = 9;
    let digits = bytes.iter().take(MAX_DIGITS).take_while(|byte| byte.is_ascii_digit()).count();
    let length = bytes[..digits].iter().fold(0, |length, digit| length * 10 + usize::from(digit - b'0'));
    (digits > 0 && bytes.get(digits) == Some(&b' ')).then_some((length, digits + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(store: &Store, piece: Piece) -> String {
        let text = |text| String::from_utf8_lossy(store.text(text));
        match piece {
            Piece::Line(line) => text(line).into(),
            Piece::Json(value, _) => format!("json {}", json::to_string(store, value)),
            Piece::TooLong(part) => format!("long {}", text(part)),
            Piece::TooDeep(_) => "deep".into(),
        }
    }

    fn in_reads(delimiter: &Delimiter, stream: &str, read_size: usize) -> Vec<String> {
        let framing = Framing::Text(delimiter.clone());
        let (mut framer, mut blocks) = (Framer::new(&framing, 12), Vec::new());
        for read in stream.as_bytes().chunks(read_size) {
            framer.buffer().extend_from_slice(read);
            blocks.extend(framer.split());
        }
        blocks.extend(framer.finish());
        blocks.iter().flat_map(|block| block.pieces.iter().map(|&piece| describe(&block.store, piece))).collect()
    }

    #[track_caller]
    fn check(delimiter: Delimiter, stream: &str, expected: &[&str]) {
        for read_size in [1, 2, 5, usize::MAX] {
            assert_eq!(in_reads(&delimiter, stream, read_size), expected, "in reads of {read_size}");
        }
    }

    #[test]
    fn delimiters_end_messages_and_so_does_the_stream() {
        check(Delimiter::separator(b"||"), "a|b||||c\nd||last|", &["a|b", "c\nd", "last|"]);
        check(Delimiter::separator(b";"), "a;\r\n", &["a"]);
        check(Delimiter::LineEnd, "a\n\nb\0c", &["a", "b", "c"]);
    }

    #[test]
    fn a_message_without_a_length_costs_no_counted_one() {
        check(Delimiter::Counted, "3 a\nb\n0 plain\n12x\n2 cd9 short", &["a\nb", "plain", "12x", "cd", "short"]);
    }

    #[test]
    fn what_is_past_the_limit_is_marked_and_all_there() {
        let expected = ["long 0123456789ab", "long 1 c", "0123456789ab"];
        check(Delimiter::separator(b"||"), "0123456789ab1 c||0123456789ab||", &expected);
        check(Delimiter::Counted, "15 0123456789ab1 c12 0123456789ab", &expected);
    }

    #[test]
    fn the_size_of_the_reads_makes_no_difference() {
        const WORDS: &[&str] = &["1", "2", "0", " ", "\n", "\0", "|", "||", "text"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let stream: String = (0..random.usize(..40)).map(|_| WORDS[random.usize(..WORDS.len())]).collect();
            for delimiter in [Delimiter::Counted, Delimiter::LineEnd, Delimiter::separator(b"|||")] {
                let [whole, divided] = [usize::MAX, random.usize(1..6)].map(|size| in_reads(&delimiter, &stream, size));
                assert_eq!(whole, divided, "{stream:?} with {delimiter:?}");
            }
        }
    }

    #[test]
    fn broken_json_costs_no_other_value_of_its_datagram() {
        let (mut store, mut pieces) = (Store::default(), Vec::new());
        store.add_text("an earlier datagram");
        let datagram = store.add_text("{\"a\":1} [2]\n{\"cut\":\"\n{\"b\":\"c\"}");
        Framing::Json.cut_datagram(&mut store, datagram, &mut pieces);
        let pieces: Vec<_> = pieces.into_iter().map(|piece| describe(&store, piece)).collect();
        assert_eq!(pieces, [r#"json {"a":1}"#, "json [2]", r#"{"cut":""#, r#"json {"b":"c"}"#]);
    }
}

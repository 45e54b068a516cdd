//! Cuts a file's bytes into lines of UTF-8. Every byte is searched once, however long its line.

use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};
use skidway_record::Text;

use crate::encoding::{Unit, append_as_utf8};
use crate::window::Window;

pub const DEFAULT_LINE_LIMIT: usize = 16 << 20;
/// A line, its transcoded form and its parsed fields must fit in one batch.
pub const HIGHEST_LINE_LIMIT: usize = 128 << 20;
/// Ends a line that was cut.
const CUT_MARK: &str = "...[truncated]";

/// What becomes of a line over the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LongLines {
    CutAndMark,
    Cut,
    Skip,
}

#[derive(Clone, Copy, Debug)]
pub struct LineRules {
    /// The encoding of files that have no byte order mark.
    pub encoding: &'static Encoding,
    pub limit: usize,
    pub long_lines: LongLines,
    pub skip_empty: bool,
}

#[derive(Debug)]
pub struct Line {
    /// Where its text is in the block.
    pub range: Range<usize>,
    /// Where it starts in the file.
    pub offset: u64,
    pub cut: bool,
}

/// Where the lines of a block are. One of these serves all files in turn.
#[derive(Debug, Default)]
pub struct Lines {
    pub list: Vec<Line>,
    /// How many lines were over the limit.
    pub too_long: u64,
}

impl Lines {
    /// For a store that was made from their block.
    pub fn in_store(&self) -> impl Iterator<Item = skidway_multiline::Line> {
        let in_store =
            |it: &Line| skidway_multiline::Line { text: Text::at(it.range.clone()), offset: it.offset, cut: it.cut };
        self.list.iter().map(in_store)
    }
}

#[derive(Debug)]
pub struct Splitter {
    rules: LineRules,
    /// The offset of the first line that hasn't ended.
    line_start: u64,
    /// No line ends between `line_start` and here.
    searched: u64,
    /// The unfinished line is over the limit and has been dealt with; its rest is dropped.
    overrun: bool,
}

impl Splitter {
    pub fn new(rules: LineRules, offset: u64) -> Self {
        Self { rules, line_start: offset, searched: offset, overrun: false }
    }

    pub fn line_start(&self) -> u64 {
        self.line_start
    }

    /// Forgets the unfinished line, which is to be read anew.
    pub fn search_again(&mut self) {
        self.searched = self.line_start;
    }

    /// Follows the byte order mark that the file's first bytes may hold.
    pub fn read_mark(&mut self, head: &[u8]) {
        if let Some((encoding, size)) = Encoding::for_bom(head) {
            self.rules.encoding = encoding;
            if self.line_start < size as u64 {
                (self.line_start, self.searched) = (size as u64, size as u64);
            }
        }
    }

    /// Takes the finished lines out of the window, and with `finish` the unfinished one too.
    /// Returns the text that `lines` points into.
    pub fn split(&mut self, window: &mut Window, finish: bool, lines: &mut Lines) -> Vec<u8> {
        lines.list.clear();
        lines.too_long = 0;
        if self.searched <= window.end() {
            self.skip_hole(window);
            self.find_lines(window, finish, lines);
        }
        let needed_from = if self.overrun { self.searched } else { self.line_start };
        if lines.list.is_empty() {
            window.discard_before(needed_from);
            return Vec::new();
        }
        let block = window.advance(needed_from);
        if self.rules.encoding == UTF_8 { self.mend_cuts(block, lines) } else { self.transcode(&block, lines) }
    }

    /// A writer that keeps its place when its file is truncated leaves zeros before its next line.
    fn skip_hole(&mut self, window: &Window) {
        if self.searched == self.line_start {
            let unit = Unit::of(self.rules.encoding).size();
            let zeros = window.bytes[window.index(self.line_start)..].iter().take_while(|&&byte| byte == 0).count();
            self.line_start += (zeros - zeros % unit) as u64;
            self.searched = self.line_start;
        }
    }

    fn find_lines(&mut self, window: &Window, finish: bool, lines: &mut Lines) {
        let unit = Unit::of(self.rules.encoding);
        let bytes = &window.bytes[..];
        let (mut start, mut from) = (window.index(self.line_start), window.index(self.searched));
        while let Some(found) = unit.find_line_feed(&bytes[from..]) {
            self.end_line(bytes, start..from + found, unit, lines);
            start = from + found + unit.size();
            from = start;
            self.line_start = window.start + start as u64;
        }
        self.searched = window.end() - ((bytes.len() - from) % unit.size()) as u64;
        if finish && self.line_start < window.end() {
            self.end_line(bytes, start..bytes.len(), unit, lines);
            (self.line_start, self.searched) = (window.end(), window.end());
        } else if !self.overrun && bytes.len() - start > self.rules.limit + 2 * unit.size() {
            self.take_long_line(start, lines);
            self.overrun = true;
        }
    }

    #[inline(always)]
    fn end_line(&mut self, bytes: &[u8], mut range: Range<usize>, unit: Unit, lines: &mut Lines) {
        if std::mem::take(&mut self.overrun) {
            return;
        }
        if unit.ends_with_return(&bytes[range.clone()]) {
            range.end -= unit.size();
        }
        if range.len() > self.rules.limit {
            self.take_long_line(range.start, lines);
        } else if !(range.is_empty() && self.rules.skip_empty) {
            lines.list.push(Line { range, offset: self.line_start, cut: false });
        }
    }

    #[cold]
    fn take_long_line(&self, start: usize, lines: &mut Lines) {
        lines.too_long += 1;
        if self.rules.long_lines != LongLines::Skip {
            lines.list.push(Line { range: start..start + self.rules.limit, offset: self.line_start, cut: true });
        }
    }

    fn mark(&self) -> &'static str {
        if self.rules.long_lines == LongLines::CutAndMark { CUT_MARK } else { "" }
    }

    /// Ends each line that was cut at a whole character, and gives it its mark.
    fn mend_cuts(&self, mut block: Vec<u8>, lines: &mut Lines) -> Vec<u8> {
        if lines.too_long == 0 {
            return block;
        }
        for Line { range, .. } in lines.list.iter_mut().filter(|line| line.cut) {
            let inside_character = block[range.start + 1..=range.end].iter().rev().take(3);
            range.end -= inside_character.take_while(|&&byte| byte & 0xC0 == 0x80).count();
            if !self.mark().is_empty() {
                let copy = block.len();
                block.extend_from_within(range.clone());
                block.extend_from_slice(CUT_MARK.as_bytes());
                *range = copy..block.len();
            }
        }
        block
    }

    fn transcode(&self, block: &[u8], lines: &mut Lines) -> Vec<u8> {
        let mut text = String::with_capacity(block.len());
        for line in &mut lines.list {
            let start = text.len();
            append_as_utf8(self.rules.encoding, &block[line.range.clone()], !line.cut, &mut text);
            text.push_str(if line.cut { self.mark() } else { "" });
            line.range = start..text.len();
        }
        text.into_bytes()
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub const RULES: LineRules =
        LineRules { encoding: UTF_8, limit: 1 << 20, long_lines: LongLines::CutAndMark, skip_empty: false };

    /// Checks that the bytes give these offsets and lines, whatever the size of the pieces they come in.
    fn check(rules: LineRules, bytes: &[u8], expected: &[(u64, &str)], too_long: u64) {
        for piece_size in 1..=bytes.len() {
            let (mut splitter, mut window, mut lines) = (Splitter::new(rules, 0), Window::default(), Lines::default());
            let (mut seen, mut counted) = (Vec::new(), 0);
            for piece in bytes.chunks(piece_size).chain([&[][..]]) {
                window.bytes.extend_from_slice(piece);
                splitter.read_mark(&bytes[..window.end() as usize]);
                let text = splitter.split(&mut window, piece.is_empty(), &mut lines);
                let text_of = |line: &Line| String::from_utf8(text[line.range.clone()].to_vec()).unwrap();
                seen.extend(lines.list.iter().map(|line| (line.offset, text_of(line))));
                counted += lines.too_long;
            }
            let seen: Vec<_> = seen.iter().map(|(offset, text)| (*offset, text.as_str())).collect();
            assert_eq!((&seen[..], counted), (expected, too_long), "in pieces of {piece_size}");
            assert_eq!(splitter.line_start(), bytes.len() as u64);
        }
    }

    #[test]
    fn line_ends_and_marks_are_no_part_of_the_text() {
        check(
            RULES,
            b"\xef\xbb\xbfa\r\n\r\nb\rc\n\nlast",
            &[(3, "a"), (6, ""), (8, "b\rc"), (12, ""), (13, "last")],
            0,
        );
        check(LineRules { skip_empty: true, ..RULES }, b"a\n\r\n\n \n", &[(0, "a"), (5, " ")], 0);
        check(RULES, b"\0\0\0\0a\0b\n", &[(4, "a\0b")], 0);
    }

    #[test]
    fn utf16_lines_end_only_at_a_whole_line_feed() {
        let units = || "\u{feff}\u{10a}\u{a41}\u{100}\u{a00}\r\n😀\nend".encode_utf16();
        let expected = [(2, "\u{10a}\u{a41}\u{100}\u{a00}"), (14, "😀"), (20, "end")];
        check(RULES, &units().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), &expected, 0);
        check(RULES, &units().flat_map(u16::to_be_bytes).collect::<Vec<_>>(), &expected, 0);
    }

    #[test]
    fn a_long_line_is_cut_at_a_character_or_skipped() {
        let bytes = format!("1234\r\nabcä{}\nok\n12345", "x".repeat(80)).into_bytes();
        let rules = |long_lines| LineRules { limit: 4, long_lines, ..RULES };
        let marked = [(0, "1234"), (6, "abc...[truncated]"), (92, "ok"), (95, "1234...[truncated]")];
        check(rules(LongLines::CutAndMark), &bytes, &marked, 2);
        check(rules(LongLines::Cut), &bytes, &[(0, "1234"), (6, "abc"), (92, "ok"), (95, "1234")], 2);
        check(rules(LongLines::Skip), &bytes, &[(0, "1234"), (92, "ok")], 2);
    }

    #[test]
    fn a_legacy_encoding_is_cut_at_a_character_too() {
        let rules = LineRules { encoding: encoding_rs::SHIFT_JIS, limit: 3, ..RULES };
        check(rules, b"\x93\xfa\n\x93\xfa\x96\x7b\n", &[(0, "日"), (3, "日...[truncated]")], 1);
    }

    #[test]
    fn an_endless_line_takes_bounded_memory() {
        let mut splitter = Splitter::new(LineRules { limit: 1000, ..RULES }, 0);
        let mut window = Window::default();
        for _ in 0..1000 {
            window.bytes.extend_from_slice(&[b'x'; 100]);
            splitter.split(&mut window, false, &mut Lines::default());
            assert!(window.bytes.len() <= 1100);
        }
        assert_eq!(splitter.line_start(), 0);
    }
}

//! Regular expressions in Ruby's syntax, as Fluent Bit and Fluentd configs write them.
//!
//! A pattern is parsed (`syntax`), written out again in PCRE2's syntax (`emit`) and compiled to machine code
//! (`pcre`). Subjects are bytes (`subject`), and every search is bounded (`search`).

mod emit;
mod matches;
#[allow(unsafe_code)]
mod pcre;
mod search;
mod subject;
mod syntax;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub use matches::Matches;
use pcre::{Mode, Program, UNSET};
use search::Starts;
use skidway_options::OptionValue;
use subject::Repaired;

/// Why a pattern was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("invalid regular expression: {0}")]
pub struct PatternError(String);

/// A search was given up. That says nothing on whether the pattern matches, so set the record aside.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the regular expression /{pattern}/ backtracks too much on a value of {length} bytes")]
pub struct MatchError {
    pattern: Arc<str>,
    length: usize,
}

/// The flags that may follow `/pattern/`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags {
    /// `i`
    pub ignore_case: bool,
    /// `m`: a dot matches a newline too.
    pub dot_all: bool,
    /// `x`: white space and `#` comments in the pattern mean nothing.
    pub extended: bool,
}

/// A named group of a pattern.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamedGroup {
    pub name: Box<str>,
    /// The group's number, for [`Captures::get`].
    pub number: usize,
}

/// A compiled pattern. Clones share it.
#[derive(Clone)]
pub struct Regex(Arc<Compiled>);

struct Compiled {
    pattern: Arc<str>,
    /// A faster program for subjects that are all ASCII, unless the pattern itself rules one out.
    ascii: Option<Program>,
    unicode: Program,
    names: Vec<NamedGroup>,
    /// For each group, the PCRE2 groups that stand for it: more than one where `\g` calls it.
    copies: Vec<Vec<usize>>,
    has_calls: bool,
    /// A bit for each ASCII byte with which no line starts that has a match. Worked out at the first search.
    ruled_out_starts: OnceLock<u128>,
}

impl Regex {
    /// Compiles a bare pattern, in which a slash is an ordinary character.
    pub fn new(pattern: &str) -> Result<Self, PatternError> {
        Self::with_flags(pattern, Flags::default())
    }

    /// Compiles a pattern as Fluent Bit does wherever a config holds one: bare, `/pattern/` or `/pattern/imx`.
    pub fn from_config(text: &str) -> Result<Self, PatternError> {
        let (pattern, flags) = between_slashes(text).unwrap_or((text, Flags::default()));
        Self::with_flags(pattern, flags)
    }

    pub fn with_flags(pattern: &str, flags: Flags) -> Result<Self, PatternError> {
        let tree = syntax::parse(pattern, flags)?;
        let translation = emit::translate(&tree)?;
        Ok(Self(Arc::new(Compiled {
            pattern: pattern.into(),
            unicode: Program::compile(&translation.text, Mode::Unicode).map_err(PatternError)?,
            ascii: Program::compile(&translation.text, Mode::Ascii).ok(),
            names: tree.named_groups(),
            has_calls: translation.copies.iter().enumerate().any(|(number, copies)| copies != &[number]),
            copies: translation.copies,
            ruled_out_starts: OnceLock::new(),
        })))
    }

    /// The pattern, without slashes and flags.
    pub fn as_str(&self) -> &str {
        &self.0.pattern
    }

    /// The number of capturing groups, not counting the whole match. Beside named groups, others don't capture.
    pub fn group_count(&self) -> usize {
        self.0.copies.len() - 1
    }

    /// The named groups in pattern order. Groups that share a name come together, where the first of them stands.
    pub fn named_groups(&self) -> &[NamedGroup] {
        &self.0.names
    }

    /// Whether the pattern matches anywhere in `subject`.
    pub fn is_match(&self, subject: &[u8]) -> Result<bool, MatchError> {
        self.search(subject, Starts::Anywhere, None)
    }

    /// Whether the pattern matches from the first byte of `subject`; the match need not reach its end.
    pub fn is_match_at_start(&self, subject: &[u8]) -> Result<bool, MatchError> {
        self.search(subject, Starts::AtFirstByte, None)
    }

    /// Finds the first match and puts its groups in `captures`. Reuse `captures`, and nothing is allocated.
    pub fn captures(&self, subject: &[u8], captures: &mut Captures) -> Result<bool, MatchError> {
        captures.spans.clear();
        let found = self.search(subject, Starts::Anywhere, Some(&mut captures.spans))?;
        if found && self.0.has_calls {
            captures.keep_latest(&self.0.copies);
        }
        Ok(found)
    }

    /// What the group called `name` took; of several with that name, the last that took part.
    pub fn named(&self, captures: &Captures, name: &str) -> Option<Range<usize>> {
        self.0.names.iter().rev().filter(|group| &*group.name == name).find_map(|group| captures.get(group.number))
    }

    /// Most searches for a pattern with `^` fail at the first byte, which costs far less to see here.
    #[inline]
    fn search(&self, subject: &[u8], starts: Starts, spans: Option<&mut Vec<Span>>) -> Result<bool, MatchError> {
        let ruled_out = *self.0.ruled_out_starts.get_or_init(|| self.0.unicode.ruled_out_starts());
        let starts_badly = subject.first().is_some_and(|&first| first < 128 && ruled_out >> first & 1 == 1);
        if starts_badly && memchr::memchr(b'\n', subject).is_none() {
            Ok(false)
        } else {
            self.run(subject, starts, spans)
        }
    }

    fn run(&self, subject: &[u8], starts: Starts, mut spans: Option<&mut Vec<Span>>) -> Result<bool, MatchError> {
        let Compiled { ascii, unicode, pattern, .. } = &*self.0;
        let found = if let Some(program) = ascii
            && let Some(subject) = program.accept(subject)
        {
            search::run(subject, starts, spans)
        } else if let Some(subject) = unicode.accept(subject) {
            search::run(subject, starts, spans)
        } else {
            let repaired = Repaired::new(subject);
            let found = search::run(unicode.accept_text(repaired.text()), starts, spans.as_deref_mut());
            for offset in spans.into_iter().flatten().flatten().filter(|offset| **offset != UNSET) {
                *offset = repaired.original_offset(*offset);
            }
            found
        };
        found.map_err(|_| MatchError { pattern: pattern.clone(), length: subject.len() })
    }
}

impl fmt::Debug for Regex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}/", self.as_str())
    }
}

impl fmt::Display for Regex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl OptionValue for Regex {
    fn kind() -> String {
        "regular expression".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        Self::from_config(text).map_err(|error| error.to_string())
    }
}

/// Splits `/pattern/flags`. Text such as `/var/log` is no such thing, since `log` are no flags.
fn between_slashes(text: &str) -> Option<(&str, Flags)> {
    let (pattern, letters) = text.strip_prefix('/')?.rsplit_once('/')?;
    let flags =
        Flags { ignore_case: letters.contains('i'), dot_all: letters.contains('m'), extended: letters.contains('x') };
    let are_flags = flags != Flags::default() && letters.chars().all(|letter| "imxo".contains(letter));
    (letters.is_empty() || are_flags).then_some((pattern, flags))
}

/// The start and the end of a group, or twice [`UNSET`].
type Span = [usize; 2];

/// Where the groups of a match lie in its subject.
#[derive(Clone, Debug, Default)]
pub struct Captures {
    spans: Vec<Span>,
}

impl Captures {
    pub const fn new() -> Self {
        Self { spans: Vec::new() }
    }

    /// The bytes that a group took, if it took part. Group 0 is the whole match.
    #[inline]
    pub fn get(&self, number: usize) -> Option<Range<usize>> {
        self.spans.get(number).filter(|[start, _]| *start != UNSET).map(|&[start, end]| start..end)
    }

    /// In Ruby a group that was called holds what it took last.
    fn keep_latest(&mut self, copies: &[Vec<usize>]) {
        let found = self.spans.len();
        for copies in copies {
            let taken = copies.iter().map(|&copy| self.spans[copy]).filter(|[start, _]| *start != UNSET);
            self.spans.push(taken.max_by_key(|[_, end]| *end).unwrap_or([UNSET; 2]));
        }
        self.spans.drain(..found);
    }
}

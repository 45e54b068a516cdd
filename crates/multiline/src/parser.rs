//! A multiline parser: how to find the text of a line, and when lines belong together.

use std::sync::Arc;
use std::time::Duration;

use skidway_record::{Fields, Store, Text, Time};

use crate::container::{CriKeys, parse_cri, parse_docker};
use crate::named::NamedParser;
use crate::rules::Rules;

pub const DEFAULT_FLUSH_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct MultilineParser {
    pub joining: Joining,
    /// Turns a line into fields first.
    pub format: Option<Format>,
    /// The field whose text is joined.
    pub key_content: Option<String>,
    /// The field whose values are joined separately.
    pub key_group: Option<String>,
    /// The field that an [`Ending`] tests, instead of the content.
    pub key_pattern: Option<String>,
    pub flush_timeout: Duration,
}

impl MultilineParser {
    pub fn new(joining: Joining) -> MultilineParser {
        let (format, key_content, key_group, key_pattern) = Default::default();
        MultilineParser { joining, format, key_content, key_group, key_pattern, flush_timeout: DEFAULT_FLUSH_TIMEOUT }
    }
}

#[derive(Clone)]
pub enum Joining {
    /// Lines that rules take, with newlines between them.
    Rules(Arc<Rules>),
    /// Every line up to one that ends the group.
    Until(Ending),
}

#[derive(Clone)]
pub struct Ending {
    pub test: Test,
    pub text: Vec<u8>,
    pub negate: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Test {
    EndsWith,
    Equals,
}

impl Ending {
    #[inline]
    pub fn is_met_by(&self, subject: &[u8]) -> bool {
        let holds = match self.test {
            Test::EndsWith => subject.ends_with(&self.text),
            Test::Equals => subject == self.text,
        };
        holds != self.negate
    }

    pub fn is_too_short(&self, subject: &[u8]) -> bool {
        self.test == Test::EndsWith && subject.len() < self.text.len()
    }
}

#[derive(Clone)]
pub enum Format {
    Docker,
    Cri,
    Named(NamedParser),
}

/// The fields of a line and the time among them; `None` if it is not in the format. An error is the reason to set
/// the line aside.
pub type Parsed = Result<Option<(Fields, Option<Time>)>, String>;

impl Format {
    #[inline]
    pub fn parse(&self, store: &mut Store, line: Text, cri_keys: &mut Option<CriKeys>) -> Parsed {
        match self {
            Format::Docker => parse_docker(store, line),
            Format::Cri => Ok(parse_cri(store, line, cri_keys)),
            Format::Named(parser) => parser.parse(store, line),
        }
    }
}

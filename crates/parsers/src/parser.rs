use std::sync::Arc;

use skidway_plugin::{Level, Log};
use skidway_record::{Fields, MAX_DEPTH, Store, Text, Time, Value};
use skidway_regex::MatchError;

use crate::decode::Decoders;
use crate::formats::{self, Format};
use crate::time::TimeParser;
use crate::types::Types;

/// How much of a time that does not fit is quoted in the warning.
const SHOWN_BYTES: usize = 80;

/// A named way to turn text into a map. Clones share it.
#[derive(Clone, Debug)]
pub struct Parser(Arc<Spec>);

#[derive(Debug)]
pub(crate) struct Spec {
    pub name: String,
    pub format: Format,
    pub time: Option<TimeField>,
    pub types: Types,
    pub decoders: Decoders,
}

#[derive(Debug)]
pub(crate) struct TimeField {
    pub key: String,
    pub parser: TimeParser,
    pub keep: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Parsed {
    /// A new run of fields, which the caller may edit.
    pub body: Fields,
    /// The event time, if the text holds one.
    pub time: Option<Time>,
}

/// The text is past a limit, so it is unknown whether it fits. Set its record aside, with this as the reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LimitError {
    #[error(transparent)]
    Backtracking(#[from] MatchError),
    #[error("JSON nests more than {MAX_DEPTH} levels deep")]
    Nesting,
    #[error("the decoded text does not fit in a batch")]
    Size,
}

/// What a parser found under its time key.
enum Stamp {
    Absent,
    Unreadable,
    Read(Time),
}

impl Parser {
    pub(crate) fn new(spec: Spec) -> Parser {
        Parser(Arc::new(spec))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether the format is `json`, whose values may span lines.
    pub fn is_json(&self) -> bool {
        matches!(self.0.format, Format::Json)
    }

    /// Parses a text of the store; the values point into that text. `None` means that it does not fit.
    ///
    /// A time that does not fit its format is reported to `log`, sparingly.
    #[inline]
    pub fn parse(&self, store: &mut Store, text: Text, log: &Log) -> Result<Option<Parsed>, LimitError> {
        let spec = &*self.0;
        let body = match &spec.format {
            Format::Json => return spec.parse_json(store, text, log),
            Format::Regex(pattern) => pattern.parse(store, text)?,
            Format::Logfmt(logfmt) => logfmt.parse(store, text),
            Format::Ltsv => formats::ltsv::parse(store, text),
            Format::Csv(csv) => csv.whole_row(store, text),
        };
        body.map_or(Ok(None), |body| spec.refine_strings(store, body, log))
    }

    /// What a `json` parser does to an object that has been read already: its decoders and its time.
    #[inline]
    pub fn refine_json(&self, store: &mut Store, body: Fields, log: &Log) -> Result<Parsed, LimitError> {
        self.0.refine_json(store, body, log)
    }
}

impl Spec {
    /// Decoders come first here, so the time may be among the fields that they add.
    #[inline]
    fn parse_json(&self, store: &mut Store, text: Text, log: &Log) -> Result<Option<Parsed>, LimitError> {
        formats::json::parse(store, text)?.map(|body| self.refine_json(store, body, log)).transpose()
    }

    #[inline]
    fn refine_json(&self, store: &mut Store, mut body: Fields, log: &Log) -> Result<Parsed, LimitError> {
        self.decoders.apply(store, &mut body)?;
        let time = match self.take_time(store, &mut body, log) {
            Stamp::Read(time) => Some(time),
            Stamp::Absent | Stamp::Unreadable => None,
        };
        Ok(Parsed { body, time })
    }

    #[inline]
    fn refine_strings(&self, store: &mut Store, mut body: Fields, log: &Log) -> Result<Option<Parsed>, LimitError> {
        // Nearly any text passes for logfmt or LTSV, so these ask more of it: a readable time, and another field.
        let is_loose = matches!(self.format, Format::Logfmt(_) | Format::Ltsv);
        let time = match self.take_time(store, &mut body, log) {
            Stamp::Unreadable if is_loose => return Ok(None),
            _ if is_loose && body.is_empty() => return Ok(None),
            Stamp::Read(time) => Some(time),
            Stamp::Absent | Stamp::Unreadable => None,
        };
        self.types.apply(store, body);
        self.decoders.apply(store, &mut body)?;
        Ok(Some(Parsed { body, time }))
    }

    /// Only a time that was read leaves the record.
    #[inline]
    fn take_time(&self, store: &mut Store, body: &mut Fields, log: &Log) -> Stamp {
        let Some(TimeField { key, parser, keep }) = &self.time else { return Stamp::Absent };
        let is_empty = |value| matches!(value, Value::Str(text) if text.is_empty());
        let mut fields = store.fields(*body).iter().enumerate();
        let found = fields.find(|(_, field)| store.is(field.key, key.as_bytes()) && !is_empty(field.value));
        let Some((index, field)) = found else { return Stamp::Absent };
        let text = store.str(field.value);
        match (text.map_or_else(|| parser.parse_number(field.value), |text| parser.parse(text)), text) {
            (Some(time), _) => {
                if !keep {
                    store.remove(body, index);
                }
                Stamp::Read(time)
            }
            (None, Some(text)) => {
                let (name, format) = (&self.name, &parser.format);
                let shown = text[..text.len().min(SHOWN_BYTES)].escape_ascii();
                log.sparingly(Level::Warn, format_args!("parser `{name}`: the time `{shown}` does not fit `{format}`"));
                Stamp::Unreadable
            }
            (None, None) => Stamp::Absent,
        }
    }
}

//! The `${...}` of `record_transformer` without `enable_ruby`.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::tz::TimeZone;
use skidway_fluentd_base::{Strftime, hostname, write_to_s};
use skidway_plugin::{Level, Log};
use skidway_record::{Record, Store, Text, Value};
use skidway_regex::{Captures, Regex};

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{[^}]+\}|__[A-Z_]+__").expect("the pattern is valid"));

/// What is the same for all records of a batch.
enum Fixed {
    Text(String),
    Tag,
    Part(i64),
    Prefix(i64),
    Suffix(i64),
    Unknown,
}

enum Piece {
    Fixed(usize),
    Field(Box<str>),
    Time,
}

struct Template {
    pieces: Vec<Piece>,
    /// Whether the value of its only piece keeps its type.
    is_typed: bool,
}

pub struct Placeholders {
    templates: Vec<Template>,
    fixed: Vec<Fixed>,
    /// The values of `fixed` in the present batch.
    resolved: Vec<Value>,
    time: Option<Strftime>,
    values: Vec<Value>,
    log: Log,
}

impl Placeholders {
    pub fn new(log: Log) -> Placeholders {
        Placeholders { templates: vec![], fixed: vec![], resolved: vec![], time: None, values: vec![], log }
    }

    pub fn is_empty(&self) -> bool {
        self.templates.is_empty()
    }

    /// Gives the position of the text's value among the results, or `None` if it has no placeholder.
    pub fn add(&mut self, text: &str, keeps_type: bool, mut unknown: impl FnMut(&str)) -> Option<usize> {
        let (mut matches, mut captures) = (PLACEHOLDER.matches(text), Captures::new());
        let (mut pieces, mut end) = (Vec::new(), 0);
        while matches.advance(&mut captures).ok()? {
            let found = captures.get(0)?;
            pieces.extend(self.literal(&text[end..found.start]));
            end = found.end;
            let known = self.piece(&text[found.clone()]);
            pieces.push(known.unwrap_or_else(|| {
                unknown(&text[found]);
                self.add_fixed(Fixed::Unknown)
            }));
        }
        if pieces.is_empty() {
            return None;
        }
        pieces.extend(self.literal(&text[end..]));
        self.templates.push(Template { is_typed: keeps_type && pieces.len() == 1, pieces });
        Some(self.templates.len() - 1)
    }

    fn add_fixed(&mut self, fixed: Fixed) -> Piece {
        self.fixed.push(fixed);
        Piece::Fixed(self.fixed.len() - 1)
    }

    fn literal(&mut self, text: &str) -> Option<Piece> {
        (!text.is_empty()).then(|| self.add_fixed(Fixed::Text(text.into())))
    }

    fn piece(&mut self, placeholder: &str) -> Option<Piece> {
        let fixed = match placeholder.strip_prefix("${")?.strip_suffix('}')? {
            "tag" => Fixed::Tag,
            "hostname" => Fixed::Text(hostname()),
            "time" => {
                self.time = Some(Strftime::new("%F %T %z", TimeZone::system()));
                return Some(Piece::Time);
            }
            other => {
                let (name, index) = other.strip_suffix(']')?.split_once('[')?;
                let number = || index.parse().ok().filter(|number: &i64| number.to_string() == index);
                match name {
                    "record" => return Some(Piece::Field(index.strip_prefix('"')?.strip_suffix('"')?.into())),
                    "tag_parts" => Fixed::Part(number()?),
                    "tag_prefix" => Fixed::Prefix(number()?),
                    "tag_suffix" => Fixed::Suffix(number()?),
                    _ => return None,
                }
            }
        };
        Some(self.add_fixed(fixed))
    }

    pub fn begin_batch(&mut self, store: &mut Store, whole_tag: &str) {
        let (stored, tag) = (store.add_text(whole_tag), whole_tag.trim_end_matches('.'));
        let of_tag = |range: Option<Range<usize>>| range.map_or(Value::Null, |range| Value::Str(stored.slice(range)));
        self.resolved.clear();
        self.resolved.extend(self.fixed.iter().map(|fixed| match *fixed {
            Fixed::Text(ref text) => store.add_str(text),
            Fixed::Tag => Value::Str(stored),
            Fixed::Part(index) => of_tag(part(tag, index)),
            Fixed::Prefix(index) => of_tag(part(tag, index).map(|part| 0..part.end)),
            Fixed::Suffix(index) => of_tag(part(tag, index).map(|part| part.start..tag.len())),
            Fixed::Unknown => Value::Null,
        }));
    }

    /// The value of each text that was added.
    pub fn expand(&mut self, store: &mut Store, record: &Record) -> Result<&[Value], String> {
        let Placeholders { templates, resolved, time, values, log, .. } = self;
        let value_of = |store: &Store, piece: &Piece| match piece {
            Piece::Fixed(index) => resolved[*index],
            Piece::Field(key) => store.get(record.body, key.as_bytes()).unwrap_or_else(|| {
                log.sparingly(Level::Warn, format_args!("a record has no field for `${{record[\"{key}\"]}}`"));
                Value::Null
            }),
            Piece::Time => Value::Str(Text::EMPTY),
        };
        values.clear();
        for template in templates {
            if !store.has_room(0) {
                return Err("its batch has grown too large".into());
            }
            values.push(match &template.pieces[..] {
                [only @ (Piece::Fixed(_) | Piece::Field(_))] if template.is_typed => value_of(store, only),
                pieces => Value::Str(store.write_text(|store, out| {
                    for piece in pieces {
                        match (piece, &mut *time) {
                            (Piece::Time, Some(format)) => format.write(out, record.time),
                            _ => write_to_s(out, store, value_of(store, piece)),
                        }
                    }
                })),
            });
        }
        Ok(values)
    }
}

/// Where a part of the tag lies. A negative index counts from the end.
fn part(tag: &str, index: i64) -> Option<Range<usize>> {
    let count = if tag.is_empty() { 0 } else { tag.split('.').count() };
    let index = usize::try_from(if index < 0 { index + count as i64 } else { index }).ok().filter(|&at| at < count)?;
    let start = tag.split('.').take(index).map(|part| part.len() + 1).sum();
    Some(start..start + tag.split('.').nth(index)?.len())
}

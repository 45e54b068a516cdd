//! The `concat` filter.

mod options;

use std::mem::take;
use std::time::Instant;

use foldhash::HashMap;
use skidway_fluentd_base::RecordKey;
use skidway_plugin::{Ack, Filter, FilterContext, Release};
use skidway_record::{Batch, Field, Fields, Label, Record, Store, Time, Value};
use skidway_regex::{MatchError, Regex};
use skidway_select::leading;

use self::options::Overflow;
pub use self::options::PLUGIN;
use crate::groups::{Group, Streams, text};

enum Mode {
    Count(usize),
    Patterns(Patterns),
    Marked(Pieces),
    /// Docker's keys for the message, the id, the number and the last piece; and the one that every piece has.
    Numbered {
        keys: [String; 4],
        sign: String,
    },
    Cri {
        key: String,
        stream_key: String,
    },
}

struct Patterns {
    start: Option<Regex>,
    end: Option<Regex>,
    middle: Option<Regex>,
}

struct Pieces {
    key: String,
    value: String,
    limit: usize,
    overflow: Overflow,
}

/// What a line does to the group before it, and then what becomes of the line.
struct Step(Before, Line);

enum Before {
    Stays,
    Ends,
    /// It ends, and the line counts as its last although its text is left out.
    IsCut,
    IsDropped,
}

enum Line {
    Joins { is_last: bool },
    Passes,
    IsDropped,
}

struct Concat {
    joiner: Joiner,
    stream_key: Option<RecordKey>,
    timeout_label: Option<Label>,
    streams: Streams,
    scratch: Vec<u8>,
}

struct Joiner {
    mode: Mode,
    key: String,
    separator: String,
    removed_keys: Vec<String>,
    use_first_time: bool,
}

impl Filter for Concat {
    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        if matches!(batch.tag.strip_prefix("fluent."), Some("trace" | "debug" | "info" | "warn" | "error" | "fatal")) {
            return;
        }
        let (records, mut closed) = (take(&mut batch.records), Ack::none());
        batch.records.reserve(records.len());
        for record in records {
            let get = |key: &str| batch.store.get(record.body, key.as_bytes());
            let (sign, piece_of) = match &self.joiner.mode {
                Mode::Count(_) | Mode::Patterns(_) => (None, None),
                Mode::Marked(pieces) => (Some(&pieces.key), None),
                Mode::Numbered { keys: [_, id, ..], sign } => (Some(sign), get(id)),
                Mode::Cri { key, stream_key } => (Some(key), get(stream_key)),
            };
            let Some(value) = get(&self.joiner.key).filter(|_| sign.is_none_or(|key| get(key).is_some())) else {
                batch.records.push(record);
                continue;
            };
            let stream = self.stream_key.as_ref().and_then(|key| key.get(&batch.store, record.body));
            let group = self.streams.group(&batch.tag, &batch.store, [stream, piece_of]);
            if let Err(error) = self.joiner.take(record, value, group, batch, &mut closed, &mut self.scratch) {
                batch.reject(record, error);
            }
        }
        self.streams.end_batch(batch, &mut context.ack, closed);
    }

    fn deadline(&self) -> Option<Instant> {
        self.streams.deadline()
    }

    fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        let mut released = self.streams.release(which);
        for (batch, _) in &mut released {
            batch.label.clone_from(&self.timeout_label);
            if matches!(which, Release::Due(_)) && !self.joiner.use_first_time {
                batch.records.iter_mut().for_each(|record| record.time = Time::now());
            }
        }
        released
    }
}

impl Joiner {
    fn take(
        &self,
        record: Record,
        value: Value,
        group: &mut Group,
        batch: &mut Batch,
        ack: &mut Ack,
        scratch: &mut Vec<u8>,
    ) -> Result<(), MatchError> {
        let Step(before, line) = self.step(&batch.store, record.body, value, group, scratch)?;
        match before {
            Before::Stays => {}
            Before::Ends => self.end(group, batch, ack, record.time, None),
            Before::IsCut => self.end(group, batch, ack, record.time, Some(record.body)),
            Before::IsDropped => _ = group.close(&mut batch.store, ack),
        }
        match line {
            Line::Joins { is_last } => {
                let number = self.number(&batch.store, record.body);
                if let Mode::Marked(Pieces { overflow: Overflow::Truncate | Overflow::Drop | Overflow::New, .. }) =
                    self.mode
                {
                    group.size += record_size(&batch.store, record.body, scratch);
                }
                group.add(record, &self.key, text(&batch.store, Some(value), scratch), &self.separator, number);
                group.renew();
                if is_last || group.is_full() {
                    self.end(group, batch, ack, record.time, (group.lines() > 1).then_some(record.body));
                }
            }
            Line::Passes => batch.records.push(record),
            Line::IsDropped => {}
        }
        Ok(())
    }

    fn step(
        &self,
        store: &Store,
        body: Fields,
        value: Value,
        group: &Group,
        scratch: &mut Vec<u8>,
    ) -> Result<Step, MatchError> {
        let string = |key: &str| store.get(body, key.as_bytes()).and_then(|value| store.str(value));
        let is_last = match &self.mode {
            Mode::Count(count) => group.lines() + 1 >= *count,
            Mode::Patterns(patterns) => return patterns.step(text(store, Some(value), scratch), group.is_open()),
            Mode::Numbered { keys: [.., last], .. } => string(last) == Some(b"true"),
            Mode::Cri { key, .. } => string(key).is_some_and(|mark| mark == b"F" || mark.starts_with(b"F:")),
            Mode::Marked(Pieces { key, value, limit, overflow }) => {
                let is_last = string(key) != Some(value.as_bytes());
                let overflows =
                    *overflow != Overflow::Ignore && group.size + record_size(store, body, scratch) > *limit;
                match overflow {
                    Overflow::Truncate if overflows && group.is_open() => {
                        return Ok(Step(Before::IsCut, Line::IsDropped));
                    }
                    Overflow::Drop if overflows => return Ok(Step(Before::IsDropped, Line::IsDropped)),
                    Overflow::New if overflows => return Ok(Step(Before::Ends, Line::Joins { is_last })),
                    _ => is_last,
                }
            }
        };
        Ok(Step(Before::Stays, Line::Joins { is_last }))
    }

    fn number(&self, store: &Store, body: Fields) -> Option<i64> {
        let Mode::Numbered { keys: [_, _, key, _], .. } = &self.mode else { return None };
        let value = store.get(body, key.as_bytes());
        Some(value.and_then(|value| value.as_f64().or_else(|| leading::float(store.str(value)?))).unwrap_or(0.0) as i64)
    }

    /// `last` is the group's own last record, if that is not also its first.
    fn end(&self, group: &mut Group, batch: &mut Batch, ack: &mut Ack, time: Time, last: Option<Fields>) {
        let store = &mut batch.store;
        let Some(mut record) = group.close(store, ack) else { return };
        if let Some(last) = last {
            // The mark that is kept is the last record's.
            if let Mode::Marked(Pieces { key, .. }) | Mode::Cri { key, .. } = &self.mode {
                store.remove_key(&mut record.body, key.as_bytes());
            }
            record.body = merged(store, last, record.body);
        }
        self.removed_keys.iter().for_each(|key| store.remove_key(&mut record.body, key.as_bytes()));
        batch.records.push(Record { time: if self.use_first_time { record.time } else { time }, ..record });
    }
}

impl Patterns {
    fn step(&self, line: &[u8], is_open: bool) -> Result<Step, MatchError> {
        let matches = |regex: &Option<Regex>, unset| regex.as_ref().map_or(Ok(unset), |regex| regex.is_match(line));
        let is_last = matches(&self.end, false)?;
        Ok(if matches(&self.start, false)? {
            Step(Before::Ends, Line::Joins { is_last })
        } else if is_last || if is_open { matches(&self.middle, true)? } else { self.start.is_none() } {
            Step(Before::Stays, Line::Joins { is_last })
        } else {
            Step(Before::Ends, Line::Passes)
        })
    }
}

fn record_size(store: &Store, body: Fields, scratch: &mut Vec<u8>) -> usize {
    store.fields(body).iter().map(|field| field.key.len() + text(store, Some(field.value), scratch).len()).sum()
}

/// As Ruby's `base.merge(over)`.
fn merged(store: &mut Store, base: Fields, over: Fields) -> Fields {
    let keys = |map| store.fields(map).iter().map(|field| store.text(field.key));
    if keys(base).eq(keys(over)) {
        return over;
    }
    let positions: HashMap<&[u8], usize> = keys(base).zip(0..).collect();
    let mut fields: Vec<Field> = store.fields(base).to_vec();
    for field in store.fields(over) {
        match positions.get(store.text(field.key)) {
            Some(position) => fields[*position] = *field,
            None => fields.push(*field),
        }
    }
    store.add_fields(fields)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use skidway_fluentd_base::testing::build;
    use skidway_plugin::Outcome;
    use skidway_plugin::testing::{apply, batch, bodies, watched_ack};

    use super::*;

    #[test]
    fn a_batch_is_not_settled_while_a_group_holds_one_of_its_lines() {
        let mut concat = build(&PLUGIN, "key m\nn_lines 3\nseparator +").unwrap();
        let mut pass = |objects: &[&str]| {
            let ((ack, outcome), mut batch) = (watched_ack(), batch(objects));
            let mut context = FilterContext { ack, retagged: Vec::new() };
            concat.apply(&mut batch, &mut context);
            (bodies(&batch), context.ack, outcome)
        };
        let (_, ack, first) = pass(&[r#"{"m":"a","n":1}"#]);
        ack.settle();
        let (joined, ack, second) = pass(&[r#"{"m":2}"#, r#"{"o":0,"m":"c"}"#, r#"{"m":"d"}"#]);
        assert_eq!((joined, first.get()), (vec![r#"{"o":0,"m":"a+2+c","n":1}"#.to_owned()], None));
        ack.settle();
        assert_eq!((first.get(), second.get()), (Some(&Outcome::Settled), None));
        assert!(concat.release(Release::Due(Instant::now())).is_empty());
        let (rest, ack) =
            concat.release(Release::Due(concat.deadline().unwrap() + Duration::from_secs(60))).pop().unwrap();
        ack.settle();
        assert_eq!((bodies(&rest), second.get()), (vec![r#"{"m":"d"}"#.to_owned()], Some(&Outcome::Settled)));
        assert_eq!(concat.deadline(), None);
    }

    #[test]
    fn a_group_without_an_end_is_split_and_loses_nothing() {
        let mut concat = build(&PLUGIN, "key m\nmultiline_end_regexp /^end/\nseparator").unwrap();
        let line = format!(r#"{{"m":"{}"}}"#, "x".repeat(1 << 20));
        let mut passed = bodies(&apply(&mut *concat, &[line.as_str(); 17]));
        passed.extend(concat.release(Release::All).iter().flat_map(|(batch, _)| bodies(batch)));
        assert_eq!(passed.iter().map(|body| body.len() >> 20).collect::<Vec<_>>(), [16, 1]);
    }
}

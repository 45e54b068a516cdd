//! A chunk's records as events, within the limits of PutLogEvents.

use std::borrow::Cow;
use std::ops::Range;

use foldhash::HashMap;
use skidway_record::Time;
use skidway_record::json::Writer;

use super::api::Place;

/// Of the messages in a call, with [`OVERHEAD`] for each. One event may take it all.
const MAX_BYTES: usize = 1 << 20;
const OVERHEAD: usize = 26;
pub const MAX_EVENTS: usize = 10_000;
const DAY_MILLIS: i64 = 86_400_000;
const OLDEST_MILLIS: i64 = 14 * DAY_MILLIS;
const MAX_NAME: usize = 512;

pub struct Event {
    /// The record's position in the chunk.
    pub index: usize,
    millis: i64,
    message: Range<usize>,
}

/// What a dialect makes of a record.
#[derive(Default)]
pub struct Draft {
    pub group: Vec<u8>,
    pub stream: Vec<u8>,
    pub message: Vec<u8>,
}

pub struct Stream<T> {
    pub place: Place,
    /// What was given with the first event.
    pub first: T,
    pub events: Vec<Event>,
}

pub struct Sorter<T> {
    pub streams: Vec<Stream<T>>,
    pub messages: Vec<u8>,
    positions: HashMap<Place, usize>,
    place: Place,
    /// The names that the last draft had, and its stream's position.
    last: (Vec<u8>, Vec<u8>, Option<usize>),
}

impl<T> Sorter<T> {
    /// `messages` is a buffer to use again.
    pub fn new(mut messages: Vec<u8>) -> Sorter<T> {
        messages.clear();
        Sorter {
            streams: Vec::new(),
            messages,
            positions: HashMap::default(),
            place: Place::default(),
            last: Default::default(),
        }
    }

    /// An empty message is left out, as the service takes none.
    pub fn add(&mut self, index: usize, time: Time, draft: &Draft, first: T) -> Result<(), String> {
        let message =
            str::from_utf8(&draft.message).map_or_else(|_| String::from_utf8_lossy(&draft.message), Cow::Borrowed);
        if message.len() + OVERHEAD > MAX_BYTES {
            return Err(format!(
                "the event has {} bytes, and CloudWatch takes {}",
                message.len(),
                MAX_BYTES - OVERHEAD
            ));
        }
        if !message.is_empty() {
            let (position, start) = (self.position(draft, first)?, self.messages.len());
            self.messages.extend_from_slice(message.as_bytes());
            self.streams[position].events.push(Event {
                index,
                millis: millis(time),
                message: start..self.messages.len(),
            });
        }
        Ok(())
    }

    fn position(&mut self, draft: &Draft, first: T) -> Result<usize, String> {
        if let (group, stream, Some(position)) = &self.last
            && (group, stream) == (&draft.group, &draft.stream)
        {
            return Ok(*position);
        }
        name(&mut self.place.group, &draft.group, "group", |c| c.is_ascii_alphanumeric() || "._-/#".contains(c))?;
        name(&mut self.place.stream, &draft.stream, "stream", |c| !c.is_control() && !":*".contains(c))?;
        let position = self.positions.get(&self.place).copied().unwrap_or_else(|| {
            self.positions.insert(self.place.clone(), self.streams.len());
            self.streams.push(Stream { place: self.place.clone(), first, events: Vec::new() });
            self.streams.len() - 1
        });
        self.last.0.clone_from(&draft.group);
        self.last.1.clone_from(&draft.stream);
        Ok(*self.last.2.insert(position))
    }
}

/// A character that the service doesn't allow becomes `_`.
fn name(out: &mut String, text: &[u8], kind: &str, is_allowed: impl Fn(char) -> bool) -> Result<(), String> {
    out.clear();
    out.extend(String::from_utf8_lossy(text).chars().map(|c| if is_allowed(c) { c } else { '_' }).take(MAX_NAME));
    if out.is_empty() { Err(format!("the record names no log {kind}")) } else { Ok(()) }
}

fn millis(time: Time) -> i64 {
    time.seconds().saturating_mul(1000).saturating_add((time.nanos() / 1_000_000).into())
}

/// Puts the events in order of time, and cuts them into calls.
pub fn calls(events: &mut [Event], max_events: usize) -> impl Iterator<Item = &[Event]> {
    events.sort_by_key(|event| event.millis);
    let mut rest = &*events;
    std::iter::from_fn(move || {
        let (start, mut bytes) = (rest.first()?.millis, 0);
        let fitting = rest.iter().take(max_events).take_while(|event| {
            bytes += event.message.len() + OVERHEAD;
            bytes <= MAX_BYTES && event.millis.saturating_sub(start) < DAY_MILLIS
        });
        rest.split_off(..fitting.count())
    })
}

pub fn write_call(
    out: &mut Vec<u8>,
    place: &Place,
    entity: Option<&serde_json::Value>,
    events: &[Event],
    messages: &[u8],
) {
    out.extend_from_slice(br#"{"logGroupName":"#);
    Writer::UTF8.string(out, place.group.as_bytes());
    out.extend_from_slice(br#","logStreamName":"#);
    Writer::UTF8.string(out, place.stream.as_bytes());
    if let Some(entity) = entity {
        out.extend(format!(r#","entity":{entity}"#).bytes());
    }
    out.extend_from_slice(br#","logEvents":["#);
    for event in events {
        out.extend_from_slice(br#"{"timestamp":"#);
        out.extend_from_slice(itoa::Buffer::new().format(event.millis).as_bytes());
        out.extend_from_slice(br#","message":"#);
        Writer::UTF8.string(out, &messages[event.message.clone()]);
        out.extend_from_slice(b"},");
    }
    out.pop();
    out.extend_from_slice(b"]}");
}

/// The events that an answer of 200 says were not stored, with the reasons.
pub fn rejected<'a>(answer: &[u8], events: &'a [Event]) -> [(&'a [Event], &'static str); 3] {
    let answer: serde_json::Value = serde_json::from_slice(answer).unwrap_or_default();
    let index = |name| Some((answer["rejectedLogEventsInfo"][name].as_u64()? as usize).min(events.len()));
    // The end is exclusive by the service's manual, but stand-ins count otherwise, and a miss would be a loss.
    let oldest = millis(Time::now()) - OLDEST_MILLIS;
    let old = index("tooOldLogEventEndIndex")
        .map(|end| end + usize::from(events.get(end).is_some_and(|it| it.millis < oldest)));
    [
        (&events[..old.unwrap_or(0)], "CloudWatch takes no event older than 14 days"),
        (
            &events[..index("expiredLogEventEndIndex").map_or(0, |end| end.max(1))],
            "the event is older than its group's retention",
        ),
        (
            &events[index("tooNewLogEventStartIndex").unwrap_or(events.len())..],
            "CloudWatch takes no event over 2 hours ahead",
        ),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sizes(events: impl IntoIterator<Item = (i64, usize)>) -> Vec<usize> {
        let mut events =
            Vec::from_iter(events.into_iter().map(|(millis, size)| Event { index: 0, millis, message: 0..size }));
        calls(&mut events, MAX_EVENTS).map(<[Event]>::len).collect()
    }

    #[test]
    fn a_call_ends_at_each_limit() {
        assert_eq!(sizes(vec![(0, 1); 20_001]), [10_000, 10_000, 1]);
        assert_eq!(sizes([(0, (1 << 19) - 26), (0, (1 << 19) - 26), (0, 1), (0, (1 << 20) - 26)]), [2, 1, 1]);
        assert_eq!(sizes([(DAY_MILLIS, 1), (0, 1), (DAY_MILLIS - 1, 1)]), [2, 1]);
    }
}

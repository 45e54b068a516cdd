//! Loki's 400 means that it has stored all entries but some, and its text may not name all of those.
//!
//! So what the text proves is set aside, and the others are sent again until an answer covers them. Loki ignores an
//! entry that it has already, with the same labels, time and line.

use jiff::Timestamp;
use skidway_push::{Fate, Item, halves};

use crate::service::Key;

/// Parts of the messages that refuse a stream for its labels.
const BAD_STREAM: [&str; 8] = [
    "Error parsing labels",
    "at least one label pair is required",
    "label names; limit",
    "has label name too long",
    "has label value too long",
    "has duplicate label name",
    "missing required labels",
    "includes structured metadata, but this feature is disallowed",
];

/// Loki's default status for a tenant whose ingestion is blocked. It discards the push.
const BLOCKED: u16 = 260;

/// The items are in the order of their streams and times.
pub fn judge(status: u16, answer: &str, items: &[Item<Key>]) -> Option<Vec<(usize, Fate)>> {
    if status == BLOCKED {
        return Some(vec![(items.len(), Fate::Later)]);
    }
    if status >= 500 && answer.contains("message larger than max") {
        return Some(halves(items.len()));
    }
    if status != 400 {
        return None;
    }
    let streams: Vec<_> = items.chunk_by(|one, next| one.key.stream == next.key.stream).map(<[_]>::len).collect();
    if streams.len() > 1 {
        let first = streams[..streams.len() / 2].iter().sum();
        return Some(vec![(first, Fate::Apart), (items.len() - first, Fate::Apart)]);
    }
    if BAD_STREAM.iter().any(|words| answer.contains(words)) {
        return Some(vec![(items.len(), Fate::Refused)]);
    }
    if let Some(ignored) = ignored_of(answer, items.len()) {
        return Some(vec![(ignored, Fate::Refused), (items.len() - ignored, Fate::Stored)]);
    }
    let oldest = oldest_acceptable(answer)?;
    let too_old = items.partition_point(|item| item.key.time.seconds() < oldest);
    (too_old > 0).then(|| vec![(too_old, Fate::Refused), (items.len() - too_old, Fate::Apart)])
}

/// How many entries an ingester found too far behind, if it saw all `count`. Those are the oldest.
fn ignored_of(answer: &str, count: usize) -> Option<usize> {
    let (ignored, rest) = answer.rsplit_once("total ignored: ")?.1.split_once(" out of ")?;
    let (ignored, seen) = (ignored.parse().ok()?, rest.split_whitespace().next()?.parse::<usize>().ok()?);
    (seen == count && (1..=count).contains(&ignored)).then_some(ignored)
}

/// In seconds since 1970.
fn oldest_acceptable(answer: &str) -> Option<i64> {
    let rest = answer.split_once("oldest acceptable timestamp is: ")?.1;
    let time = rest.split(|c: char| !c.is_ascii_alphanumeric() && !"+-:.".contains(c)).next()?;
    time.parse::<Timestamp>().ok().map(Timestamp::as_second)
}

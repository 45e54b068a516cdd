//! The latest dead letters. `skidway dead-letters` shows them all.

use std::collections::VecDeque;
use std::io;

use serde_json::{Value, json};
use skidway_buffer::{DeadLetterStore, Filed, Letters};
use skidway_watch::View;
use skidway_watch::tap::{describe_small_record, time_text};

const MAX_LETTERS: usize = 25;
/// Of each letter.
const MAX_RECORDS: usize = 3;
const MAX_REASON: usize = 2 << 10;
/// How far from its end the store is searched, in ever larger steps.
const REACHES: [u64; 3] = [16 << 10, 256 << 10, 4 << 20];

/// Newest first; those of all stages, or of the one with this name in the log. `is_partial` says that the store
/// may have more of them.
pub fn latest(view: &View, stage: Option<&str>) -> io::Result<Value> {
    let (mut found, mut is_partial) = (VecDeque::new(), false);
    if let Some(folder) = view.letterbox().and_then(|letterbox| letterbox.state_folder()) {
        let store = DeadLetterStore::open(&folder, DeadLetterStore::DEFAULT_CAPACITY)?;
        for start in REACHES.map(|reach| store.end().saturating_sub(reach)) {
            found = last_from(&store, start, stage)?;
            is_partial = store.end() - start < store.size() || found.len() == MAX_LETTERS;
            if start == 0 || found.len() == MAX_LETTERS {
                break;
            }
        }
    }
    Ok(json!({ "letters": Vec::from(found), "is_partial": is_partial }))
}

/// Reading passes over the rest of the letter in which `at` lies, as it does over damage.
fn last_from(store: &DeadLetterStore, mut at: u64, stage: Option<&str>) -> io::Result<VecDeque<Value>> {
    let mut found = VecDeque::new();
    while at < store.end() {
        let stretch = store.read(at)?;
        let chosen = stretch.items.iter().filter(|filed| stage.is_none_or(|stage| filed.letters.stage == stage));
        let newest: Vec<_> = chosen.rev().take(MAX_LETTERS).collect();
        newest.into_iter().rev().for_each(|filed| found.push_front(describe(filed)));
        found.truncate(MAX_LETTERS);
        at = stretch.next;
    }
    Ok(found)
}

fn describe(Filed { place, letters: Letters { when, stage, batch, reasons, .. } }: &Filed) -> Value {
    let records = batch.records.iter().zip(reasons).take(MAX_RECORDS).map(|(record, reason)| {
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON)];
        json!({ "reason": reason, "record": describe_small_record(batch, record) })
    });
    json!({
        "id": place.start,
        "set_aside": time_text(*when),
        "stage": stage,
        "tag": &*batch.tag,
        "count": reasons.len(),
        "records": records.collect::<Value>(),
    })
}

//! What a bulk reply says of each item.

use memchr::memmem;
use skidway_http::StatusCode;
use skidway_http::client::judge;
use skidway_plugin::{Context, RecordFailure, Result, SendError, ensure};
use skidway_record::{Fields, Store, Text, Value, json};

use crate::blocked::Blocked;
use crate::bulk::Chooser;

/// How far into a reply its summary is sought. Only `took` and `ingest_took` come before it.
const HEAD: usize = 128;
/// How many characters of an item's error a reason quotes.
const QUOTED: usize = 512;
/// These lie in the record, though their status, 404 or 500, is one that may pass.
const FINAL_ERRORS: [&str; 3] = ["document_missing_exception", "fail_processor_exception", "json_parse_exception"];
/// Words of the blocks that lie on a whole cluster, or that a full disk brings. Older versions answer those with 403.
const WIDE_BLOCKS: [&str; 3] = ["cluster read-only", "cluster create-index blocked", "allow delete"];

/// Whether the reply starts by saying that every item was stored.
pub fn says_all_stored(reply: &[u8]) -> bool {
    const KEY: &[u8] = br#""errors""#;
    // The items may quote records.
    let head = reply[..reply.len().min(HEAD)].split(|&byte| byte == b'[').next().unwrap_or_default();
    let value = memmem::find(head, KEY).and_then(|at| head[at + KEY.len()..].trim_ascii_start().strip_prefix(b":"));
    value.is_some_and(|value| value.trim_ascii_start().starts_with(b"false"))
}

/// The items that were not stored. `positions` has the record of each item, and `final_errors` more types of error
/// that are not worth another try. With an error, nothing is known of any item.
pub fn failures(
    reply: Vec<u8>,
    positions: &[(usize, Chooser)],
    final_errors: &[String],
    blocked: &mut Blocked,
) -> Result<Vec<RecordFailure>> {
    let (text, mut store) = (Text::at(0..reply.len()), Store::from_block(reply));
    let top = json::parse(&mut store, text).ok().and_then(Value::as_map).context("it is not a JSON object")?;
    if matches!(store.get(top, b"errors"), Some(Value::Bool(false))) {
        return Ok(Vec::new());
    }
    let items = match store.get(top, b"items") {
        Some(Value::Array(items)) => store.fields(items),
        _ => &[],
    };
    ensure!(items.len() == positions.len(), "it has {} items for {} documents", items.len(), positions.len());
    let mut failures = Vec::new();
    blocked.begin_reply();
    for (item, &(index, chooser)) in items.iter().zip(positions) {
        let outcome = Outcome::read(&store, item.value).context("an item has no status")?;
        if !outcome.is_stored() {
            let retry = match outcome.fault(final_errors) {
                Fault::Record => false,
                Fault::Index => chooser == Chooser::Config || blocked.may_open(outcome.index()),
                Fault::Cluster => true,
            };
            failures.push(RecordFailure { index, retry, reason: outcome.reason() });
        }
    }
    Ok(failures)
}

/// Where the cause of an item's failure lies.
enum Fault {
    Record,
    /// It is missing, closed, blocked, forbidden or set up amiss, until somebody mends that.
    Index,
    Cluster,
}

struct Outcome<'a> {
    store: &'a Store,
    action: &'a [u8],
    status: StatusCode,
    fields: Fields,
}

impl<'a> Outcome<'a> {
    fn read(store: &'a Store, item: Value) -> Option<Outcome<'a>> {
        let only = store.fields(item.as_map()?).first()?;
        let fields = only.value.as_map()?;
        let Value::Int(status) = store.get(fields, b"status")? else { return None };
        let status = StatusCode::from_u16(status.try_into().ok()?).ok()?;
        Some(Outcome { store, action: store.text(only.key), status, fields })
    }

    /// A document that `create` finds in place comes from an earlier try.
    fn is_stored(&self) -> bool {
        self.status.is_success() || (self.status == StatusCode::CONFLICT && self.action == b"create")
    }

    fn fault(&self, final_errors: &[String]) -> Fault {
        let [kind, reason] = ["type", "reason"].map(|key| self.text(&["error", key]).unwrap_or_default());
        let says = |words: &str| memmem::find(reason, words.as_bytes()).is_some();
        let starts = |words: &str| reason.starts_with(words.as_bytes());
        let mut known = FINAL_ERRORS.into_iter().chain(final_errors.iter().map(String::as_str));
        match (self.status.as_u16(), kind) {
            _ if known.any(|name| name.as_bytes() == kind) => Fault::Record,
            // Another writer changed the document meanwhile.
            (409, _) if self.action == b"update" => Fault::Cluster,
            // The cluster is at its limit of shards, and can't make the new day's index.
            (400, b"validation_exception" | b"illegal_argument_exception")
                if starts("Validation Failed") && says("shards open") =>
            {
                Fault::Cluster
            }
            (400, b"illegal_argument_exception")
                if starts("pipeline with id [") || starts("only write ops with an op_type of create") =>
            {
                Fault::Index
            }
            (403, b"cluster_block_exception") if WIDE_BLOCKS.into_iter().any(says) => Fault::Cluster,
            (400, b"index_closed_exception") | (403 | 404, _) => Fault::Index,
            _ if matches!(judge(self.status, String::new), Err(SendError::Retry(_))) => Fault::Cluster,
            _ => Fault::Record,
        }
    }

    fn index(&self) -> &'a [u8] {
        self.text(&["_index"]).unwrap_or_default()
    }

    fn reason(&self) -> String {
        let index = String::from_utf8_lossy(self.index());
        let paths = [&["error"][..], &["error", "type"], &["error", "reason"], &["error", "caused_by", "reason"]];
        let words = paths.iter().filter_map(|path| self.text(path)).map(String::from_utf8_lossy);
        let reason =
            words.fold(format!("the index `{index}` answered {}", self.status), |all, more| all + ": " + &more);
        reason.chars().take(QUOTED).collect()
    }

    fn text(&self, path: &[&str]) -> Option<&'a [u8]> {
        let step = |value: Value, key: &&str| self.store.get(value.as_map()?, key.as_bytes());
        self.store.str(path.iter().try_fold(Value::Map(self.fields), step)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::blocked::TRIES;

    #[test]
    fn only_the_summary_says_that_all_is_stored() {
        for (reply, expected) in [
            (r#"{"took":3,"ingest_took":1,"errors":false,"items":[{"#, true),
            ("{\n  \"errors\" : false,", true),
            (r#"{"errors":true,"items":[{"index":{"errors":false"#, false),
            (r#"{"items":[{"index":{"errors":false}}],"errors":true}"#, false),
            ("", false),
        ] {
            assert_eq!(says_all_stored(reply.as_bytes()), expected, "{reply}");
        }
    }

    #[test]
    fn each_item_is_judged_on_its_own() {
        let (stored, again, refused) = (None, Some(true), Some(false));
        let full = "Validation Failed: 1: this action would add [2] total shards, but has [9]/[9] maximum shards open;";
        for (action, status, kind, reason, expected) in [
            ("index", 201, "", "", stored),
            ("create", 409, "version_conflict_engine_exception", "", stored),
            ("update", 409, "version_conflict_engine_exception", "", again),
            ("index", 429, "es_rejected_execution_exception", "", again),
            ("index", 503, "unavailable_shards_exception", "", again),
            ("index", 403, "cluster_block_exception", "", again),
            ("index", 404, "index_not_found_exception", "", again),
            ("index", 400, "validation_exception", full, again),
            ("index", 400, "index_closed_exception", "closed", again),
            ("index", 400, "illegal_argument_exception", "pipeline with id [p] does not exist", again),
            ("index", 400, "illegal_argument_exception", "only write ops with an op_type of create are allowed", again),
            ("index", 400, "mapper_parsing_exception", full, refused),
            ("index", 400, "illegal_argument_exception", "Limit of total fields", refused),
            ("update", 404, "document_missing_exception", "", refused),
            ("index", 500, "fail_processor_exception", "", refused),
            ("index", 503, "named_by_the_config", "", refused),
        ] {
            let item =
                format!(r#"{{"{action}":{{"status":{status},"error":{{"type":"{kind}","reason":"{reason}"}}}}}}"#);
            let reply = format!(r#"{{"errors":true,"items":[{{"index":{{"status":200}}}},{item}]}}"#);
            let (positions, named) = ([3, 7].map(|at| (at, Chooser::Config)), ["named_by_the_config".into()]);
            let found = failures(reply.into(), &positions, &named, &mut Blocked::default()).unwrap();
            let found: Vec<_> = found.iter().map(|it| (it.index, it.retry, it.reason.contains(kind))).collect();
            assert_eq!(found, Vec::from_iter(expected.map(|retry| (7, retry, true))), "{item}");
        }
    }

    #[test]
    fn a_reply_that_does_not_cover_the_items_proves_nothing() {
        for reply in ["", "<html>", "{}", r#"{"errors":true,"items":[]}"#, r#"{"items":[{"index":{}}]}"#] {
            assert!(failures(reply.into(), &[(0, Chooser::Config)], &[], &mut Blocked::default()).is_err(), "{reply}");
        }
    }

    #[test]
    fn an_index_that_a_record_chose_gets_a_few_tries_unless_the_cluster_is_at_fault() {
        for (status, reason, chooser, is_endless) in [
            (403, "[FORBIDDEN/8/index write (api)]", Chooser::Record, false),
            (404, "", Chooser::Record, false),
            (403, "[FORBIDDEN/8/index write (api)]", Chooser::Config, true),
            (429, "", Chooser::Record, true),
            (403, "[FORBIDDEN/12/index read-only / allow delete (api)]", Chooser::Record, true),
            (403, "[FORBIDDEN/6/cluster read-only (api)]", Chooser::Record, true),
        ] {
            let error = format!(r#"{{"type":"cluster_block_exception","reason":"{reason}"}}"#);
            let mut blocked = Blocked::default();
            let mut retries = |index| {
                let item = format!(r#"{{"index":{{"_index":"{index}","status":{status},"error":{error}}}}}"#);
                let reply = format!(r#"{{"errors":true,"items":[{item},{item}]}}"#);
                let found = failures(reply.into(), &[(0, chooser), (1, chooser)], &[], &mut blocked).unwrap();
                [found[0].retry, found[1].retry]
            };
            for tries in 1..=TRIES + 1 {
                assert_eq!(retries("old"), [is_endless || tries < TRIES; 2], "{status} {reason} {tries}");
            }
            assert_eq!(retries("other"), [true; 2]);
        }
    }
}

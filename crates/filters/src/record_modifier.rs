use skidway_options::{Located, Options, Reported, Words, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Record, Store, Verdict};
use uuid::Uuid;

use crate::constant::Constant;
use crate::key_pattern::KeyPattern;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "record_modifier",
    help: "Removes top-level keys, then appends fields. A record that loses all its keys and gains none is dropped.",
    options: &[RecordModifierOptions::TABLE],
    build,
};

options! {
    struct RecordModifierOptions {
        /// `KEY VALUE`: appends the string. Double quotes let a word hold spaces.
        "record" => records: Vec<Located<Words>>,
        /// Removes this key, in any letter case.
        "remove_key" => removed: Vec<KeyPattern>,
        /// Removes all keys but these, in any letter case. It can't be used together with `remove_key`.
        "allowlist_key" | "whitelist_key" => allowed: Vec<KeyPattern>,
        /// Appends a random UUID under this key.
        "uuid_key" => uuid_key: Option<String>,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let RecordModifierOptions { records, removed, allowed, uuid_key } = build.options()?;
    let (mut added, mut failure) = (Vec::new(), None);
    for record in records {
        match &record.all()[..] {
            [key, value] => added.push((Constant::new(key), Constant::new(value))),
            [] | [_] => failure = Some(build.error(&record.place, "`record` takes a key and a value")),
            // Fluent Bit reports such a line too, and runs without it.
            _ => {
                build.diagnostics.warn(&record.place, "this `record` is skipped: put quotes around a value with spaces")
            }
        }
    }
    if !removed.is_empty() && !allowed.is_empty() {
        failure = Some(build.error_at("remove_key", "`remove_key` and `allowlist_key` can't be used together"));
    }
    let keeps_listed = !allowed.is_empty();
    let listed = if keeps_listed { allowed } else { removed };
    let filter = RecordModifier { listed, keeps_listed, added, uuid_key: uuid_key.map(Constant::new) };
    failure.map_or(Ok(Box::new(filter)), Err)
}

#[derive(Clone)]
struct RecordModifier {
    listed: Vec<KeyPattern>,
    keeps_listed: bool,
    added: Vec<(Constant, Constant)>,
    uuid_key: Option<Constant>,
}

impl RecordModifier {
    fn edit(&self, store: &mut Store, record: &mut Record) -> Verdict {
        let was_empty = record.body.is_empty();
        if !self.listed.is_empty() {
            store.retain(&mut record.body, |store, field| {
                let key = store.text(field.key);
                self.listed.iter().any(|pattern| pattern.fits_in_any_case(key)) == self.keeps_listed
            });
        }
        for (key, value) in &self.added {
            store.append(&mut record.body, key.text(), value.value());
        }
        if let Some(key) = &self.uuid_key {
            let uuid = store.add_str(Uuid::new_v4().hyphenated().encode_lower(&mut Uuid::encode_buffer()));
            store.append(&mut record.body, key.text(), uuid);
        }
        if record.body.is_empty() && !was_empty { Verdict::Drop } else { Verdict::Keep }
    }
}

impl Filter for RecordModifier {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let constants = self.added.iter_mut().flat_map(|(key, value)| [key, value]).chain(&mut self.uuid_key);
        constants.for_each(|constant| constant.store_in(&mut batch.store));
        batch.edit(|store, record| self.edit(store, record));
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{refusal, run};

    #[test]
    fn each_record_gets_a_uuid_of_its_own() {
        let records = run(&PLUGIN, "uuid_key id", &["{}", "{}"]);
        let uuid = records[0].strip_prefix(r#"{"id":""#).and_then(|rest| rest.strip_suffix(r#""}"#)).unwrap();
        assert_eq!((Uuid::parse_str(uuid).unwrap().get_version_num(), uuid.len()), (4, 36));
        assert_ne!(records[0], records[1]);
    }

    #[test]
    fn contradictory_lists_and_lone_keys_are_refused_together() {
        let errors = refusal(&PLUGIN, "remove_key a\nwhitelist_key b\nrecord host");
        assert!(errors.contains("can't be used together") && errors.contains("a key and a value"));
    }
}

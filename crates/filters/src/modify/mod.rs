mod rule;
mod syntax;

use skidway_options::{Located, Options, Reported, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Record, Store, Verdict};
use skidway_regex::MatchError;
use skidway_select::Condition;

use self::rule::{Clash, Keys, Rule};
use self::syntax::{Key, KeyRegex, Pair, Prefix, Requirement};
use crate::{as_written, lowered, or_reject};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "modify",
    help: "Adds, removes, renames, copies and moves top-level keys, rule by rule in the order written. Single or \
           double quotes let a word hold spaces.",
    options: &[ModifyOptions::TABLE],
    build,
};

options! {
    struct ModifyOptions {
        /// `KEY VALUE`: puts the string at the end of the record, in place of any value that the key had.
        "set" => set: Vec<Located<Pair>>,
        /// `KEY VALUE`: puts the string at the end of the record, unless the key is there.
        "add" => add: Vec<Located<Pair>>,
        /// Removes the key.
        "remove" => remove: Vec<Located<Key>>,
        /// Removes the keys that start with this text.
        "remove_wildcard" => remove_wildcard: Vec<Located<Prefix>>,
        /// Removes the keys that match.
        "remove_regex" => remove_regex: Vec<Located<KeyRegex>>,
        /// `KEY NEW_KEY`: renames the key, unless the new one is there.
        "rename" => rename: Vec<Located<Pair>>,
        /// `KEY NEW_KEY`: renames the key, and removes any field that had the new name.
        "hard_rename" => hard_rename: Vec<Located<Pair>>,
        /// `KEY NEW_KEY`: puts a copy after the key, unless the new one is there.
        "copy" => copy: Vec<Located<Pair>>,
        /// `KEY NEW_KEY`: puts a copy after the key, and removes any field that had the new name.
        "hard_copy" => hard_copy: Vec<Located<Pair>>,
        /// Moves the keys that start with this text to the start of the record.
        "move_to_start" => move_to_start: Vec<Located<Prefix>>,
        /// Moves the keys that start with this text to the end of the record.
        "move_to_end" => move_to_end: Vec<Located<Prefix>>,
        /// A record is changed only if it meets every condition before the first rule. They are `key_exists KEY`,
        /// `key_does_not_exist KEY`, `a_key_matches REGEX`, `no_key_matches REGEX`, `key_value_equals KEY TEXT`,
        /// `key_value_does_not_equal KEY TEXT`, `key_value_matches KEY REGEX`, `key_value_does_not_match KEY REGEX`,
        /// `matching_keys_have_matching_values REGEX REGEX` and `matching_keys_do_not_have_matching_values REGEX
        /// REGEX`. KEY may be a record accessor. Only strings equal a text; strings and booleans can match.
        "condition" => conditions: Vec<Requirement>,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let options: ModifyOptions = build.options()?;
    let rules = as_written([
        lowered(options.set, |Pair(key, value)| Rule::Set { key, value }),
        lowered(options.add, |Pair(key, value)| Rule::Add { key, value }),
        lowered(options.remove, |Key(key)| Rule::Remove(Keys::Named(key))),
        lowered(options.remove_wildcard, |Prefix(prefix)| Rule::Remove(Keys::Starting(prefix))),
        lowered(options.remove_regex, |KeyRegex(regex)| Rule::Remove(Keys::Matching(regex))),
        lowered(options.rename, |Pair(from, to)| Rule::Rename { from, to, clash: Clash::Yield }),
        lowered(options.hard_rename, |Pair(from, to)| Rule::Rename { from, to, clash: Clash::Replace }),
        lowered(options.copy, |Pair(from, to)| Rule::Copy { from, to, clash: Clash::Yield }),
        lowered(options.hard_copy, |Pair(from, to)| Rule::Copy { from, to, clash: Clash::Replace }),
        lowered(options.move_to_start, |Prefix(prefix)| Rule::Move { prefix, to_end: false }),
        lowered(options.move_to_end, |Prefix(prefix)| Rule::Move { prefix, to_end: true }),
    ]);
    Ok(Box::new(Modify {
        condition: Condition::All(options.conditions.into_iter().map(|Requirement(condition)| condition).collect()),
        rules: rules.into_iter().map(|rule| rule.value).collect(),
    }))
}

#[derive(Clone)]
struct Modify {
    condition: Condition,
    rules: Vec<Rule>,
}

impl Modify {
    fn edit(&self, store: &mut Store, record: &mut Record) -> Result<Verdict, MatchError> {
        if self.condition.evaluate(store, None, record)? {
            self.rules.iter().try_for_each(|rule| rule.apply(store, &mut record.body))?;
        }
        Ok(Verdict::Keep)
    }
}

impl Filter for Modify {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        self.rules.iter_mut().for_each(|rule| rule.store_constants(&mut batch.store));
        batch.edit(|store, record| or_reject(self.edit(store, record)));
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing;

    use super::*;
    use crate::testing::{RUNAWAY, refusal, run};

    #[test]
    fn a_key_renamed_or_copied_onto_itself_stays() {
        assert_eq!(run(&PLUGIN, "hard_rename a a\nhard_copy a a", &[r#"{"a":1,"b":2}"#]), [r#"{"a":1,"b":2}"#]);
    }

    #[test]
    fn constants_are_right_in_every_batch() {
        let mut modify = testing::build(&PLUGIN, "set k v\nrename a b").unwrap();
        for (record, expected) in [(r#"{"a":1}"#, r#"{"b":1,"k":"v"}"#), (r#"{"k":22,"a":2}"#, r#"{"b":2,"k":"v"}"#)] {
            assert_eq!(testing::bodies(&testing::apply(&mut *modify, &[record])), [expected]);
        }
    }

    #[test]
    fn a_record_whose_keys_cannot_be_searched_does_not_go_on() {
        let (regex, key) = RUNAWAY;
        let mut modify = testing::build(&PLUGIN, &format!("remove_regex {regex}")).unwrap();
        let batch = testing::apply(&mut *modify, &[&format!(r#"{{"{key}":1}}"#), "{}"]);
        assert_eq!((batch.records.len(), batch.rejected.len()), (1, 1));
    }

    #[test]
    fn a_wrong_number_of_words_is_refused() {
        for (lines, cause) in [
            ("add team site reliability", "2 words, not 3; put quotes"),
            ("rename a", "2 words, not 1"),
            ("set a 'b", "closing"),
            ("condition key_exist a", "did you mean `key_exists`?"),
            ("condition key_value_matches a", "regular expression is empty"),
        ] {
            assert!(refusal(&PLUGIN, lines).contains(cause), "{lines}");
        }
    }
}

use foldhash::HashMap;
use skidway_options::{OptionValue, Options, Reported, Words, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin, Level, Log};
use skidway_record::{Batch, Record, Tag};
use skidway_regex::{Captures, MatchError, Regex};
use skidway_select::{Accessor, Scope, Template};

use crate::pattern;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "rewrite_tag",
    help: "Gives records a new tag, with which they start again at the first filter. A record whose new tag would be \
           empty or longer than 65535 bytes keeps its old one.",
    options: &[RewriteTagOptions::TABLE],
    build,
};

/// Bounds what a record's content can put into routing tables and file names.
const MAX_TAG_BYTES: usize = 65_535;

options! {
    struct RewriteTagOptions {
        /// The first rule whose KEY is a string that matches gives the tag. NEW_TAG may hold `$key['subkey']`,
        /// `$TAG`, `$TAG[n]` and the groups `$0` to `$9`. If KEEP is true, the record also goes on with its old tag.
        /// Double quotes let a word hold spaces.
        "rule" => rules: Vec<Rule>,
    }
    no_effect: ["emitter_name", "emitter_storage.type", "emitter_mem_buf_limit"],
}

struct Rule {
    key: Accessor,
    regex: Regex,
    tag: Template,
    keeps_original: bool,
}

impl OptionValue for Rule {
    fn kind() -> String {
        "KEY REGEX NEW_TAG KEEP".into()
    }

    fn parse(text: &str) -> Result<Rule, String> {
        let [key, regex, tag, keep, ..] = &Words::parse(text)?.all()[..] else {
            return Err("it takes a key, a regular expression, a new tag, and true or false".into());
        };
        let keeps_original = bool::parse(keep).unwrap_or(false);
        Ok(Rule { key: Accessor::parse(key)?, regex: pattern(regex)?, tag: Template::parse(tag)?, keeps_original })
    }

    /// Fluent Bit runs with each of these.
    fn caution(text: &str) -> Option<String> {
        match &Words::parse(text).ok()?.all()[..] {
            [key, _, _, keep] => {
                let bad_flag = bool::parse(keep).err().map(|why| format!("the last word counts as false: {why}"));
                bad_flag.or_else(|| Accessor::caution(key))
            }
            _ => Some("only its first four words are read; put double quotes around one that holds spaces".into()),
        }
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let RewriteTagOptions { rules } = build.options()?;
    if rules.is_empty() {
        build.warn_at("name", "without a `rule`, no tag is rewritten");
    }
    let log = build.instance.log.clone();
    Ok(Box::new(RewriteTag { rules, captures: Captures::new(), new_tag: Vec::new(), log }))
}

struct RewriteTag {
    rules: Vec<Rule>,
    captures: Captures,
    new_tag: Vec<u8>,
    log: Log,
}

impl RewriteTag {
    /// If a rule gives a tag, leaves that in `new_tag` and tells whether the original goes on too.
    fn choose_tag(&mut self, batch: &Batch, record: Record) -> Result<Option<bool>, MatchError> {
        for rule in &self.rules {
            let subject = rule.key.get(&batch.store, record.body).and_then(|value| batch.store.str(value));
            let Some(subject) = subject else { continue };
            if !rule.regex.captures(subject, &mut self.captures)? {
                continue;
            }
            let scope = Scope::new(&batch.tag, &batch.store, record.body);
            self.new_tag.clear();
            rule.tag.render(Scope { matched: Some((subject, &self.captures)), ..scope }, &mut self.new_tag);
            let length = self.new_tag.len();
            if (1..=MAX_TAG_BYTES).contains(&length) {
                return Ok(Some(rule.keeps_original));
            }
            let message =
                format_args!("a record keeps its tag: the new one has {length} bytes, not 1 to {MAX_TAG_BYTES}");
            self.log.sparingly(Level::Warn, message);
            break;
        }
        Ok(None)
    }
}

impl Filter for RewriteTag {
    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        let mut positions = HashMap::<Tag, usize>::default();
        let mut records = std::mem::take(&mut batch.records);
        records.retain(|&record| match self.choose_tag(batch, record) {
            Ok(None) => true,
            Ok(Some(keeps_original)) => {
                let tag = String::from_utf8_lossy(&self.new_tag);
                let position = positions.get(&*tag).copied().unwrap_or_else(|| {
                    let (tag, position) = (Tag::from(tag), context.retagged.len());
                    positions.insert(tag.clone(), position);
                    context.retagged.push(Batch { tag, ..batch.sibling() });
                    position
                });
                context.retagged[position].import(&batch.store, record);
                keeps_original
            }
            Err(error) => {
                batch.reject(record, error);
                false
            }
        });
        batch.records = records;
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::{self, bodies};

    use super::*;
    use crate::testing::RUNAWAY;

    fn retag(rule: &str, values: &[String]) -> (Batch, Vec<Batch>) {
        let records: Vec<_> = values.iter().map(|value| format!(r#"{{"v":"{value}"}}"#)).collect();
        let mut batch = testing::batch(&records.iter().map(String::as_str).collect::<Vec<_>>());
        let mut context = FilterContext::default();
        testing::build(&PLUGIN, &format!("rule {rule}")).unwrap().apply(&mut batch, &mut context);
        (batch, context.retagged)
    }

    #[test]
    fn each_of_many_tags_gets_one_batch_in_record_order() {
        let values: Vec<_> = (0..6000).map(|n| format!("{} {n}", n % 3000)).collect();
        let (rest, retagged) = retag(r"$v ^(\d+) t.$1 false", &values);
        assert_eq!((rest.records.len(), retagged.len(), &*retagged[7].tag), (0, 3000, "t.7"));
        assert_eq!(bodies(&retagged[7]), [r#"{"v":"7 7"}"#, r#"{"v":"7 3007"}"#]);
    }

    #[test]
    fn a_record_without_a_usable_tag_keeps_its_own() {
        let values = [0, MAX_TAG_BYTES, MAX_TAG_BYTES + 1].map(|length| "x".repeat(length));
        let (rest, retagged) = retag("$v .* $v false", &values);
        assert_eq!((rest.records.len(), retagged.len(), retagged[0].tag.len()), (2, 1, MAX_TAG_BYTES));
    }

    #[test]
    fn a_runaway_search_costs_only_its_record() {
        let (regex, subject) = RUNAWAY;
        let (rest, retagged) = retag(&format!("$v {regex} new false"), &[subject.into(), "aa".into()]);
        assert_eq!((rest.records.len(), rest.rejected.len(), retagged.len()), (0, 1, 1));
    }
}

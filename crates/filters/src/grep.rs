use skidway_formats::Lenient;
use skidway_options::{Located, OptionValue, Options, Reported, choice, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Verdict};
use skidway_select::{Accessor, Condition, Test};

use crate::{or_reject, pattern};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "grep",
    help: "Keeps or drops records by regular expressions on their string values.",
    options: &[GrepOptions::TABLE],
    build,
};

choice! {
    #[derive(Default)]
    enum Logic {
        #[default]
        Legacy = "legacy",
        And = "and",
        Or = "or",
    }
}

options! {
    struct GrepOptions {
        /// Keeps the records whose KEY is a string that matches. KEY may be a record accessor.
        "regex" => keeping: Vec<Located<Rule>>,
        /// Drops the records whose KEY is a string that matches.
        "exclude" => dropping: Vec<Located<Rule>>,
        /// How rules combine. With `and` all must match and with `or` one, and they must all be of one kind. With
        /// `legacy` they are tried in order: an `exclude` that matches drops, and the first `regex` decides.
        "logical_op" => logic: Lenient<Logic> = "legacy",
    }
}

struct Rule(Condition);

impl OptionValue for Rule {
    fn kind() -> String {
        "KEY REGEX".into()
    }

    fn parse(text: &str) -> Result<Rule, String> {
        let (key, regex) =
            text.trim_start().split_once(' ').ok_or("it takes a key, a space and a regular expression")?;
        Ok(Rule(Condition::field(Accessor::from_path(key)?, Test::StringMatches(pattern(regex)?))))
    }

    fn caution(text: &str) -> Option<String> {
        let (_, regex) = text.trim_start().split_once(' ')?;
        regex.starts_with(' ').then(|| "all but the first space after the key belong to the regular expression".into())
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let GrepOptions { mut keeping, mut dropping, logic: Lenient(logic) } = build.options()?;
    let conditions = |rules: Vec<Located<Rule>>| rules.into_iter().map(|rule| rule.value.0).collect();
    let combine = if logic == Logic::And { Condition::All } else { Condition::Any };
    let keeps = match (logic, keeping.first(), dropping.first()) {
        (_, None, None) => Condition::All(Vec::new()),
        (_, None, Some(_)) => combine(conditions(dropping)).negated(),
        (Logic::Legacy, Some(deciding), _) => {
            let last = deciding.order;
            for rule in keeping.drain(1..).chain(dropping.extract_if(.., |rule| rule.order > last)) {
                let message = "this rule is never tried, as the first `regex` decides; see `logical_op`";
                build.diagnostics.warn(&rule.place, message);
            }
            Condition::All(vec![Condition::Any(conditions(dropping)).negated(), keeping.remove(0).value.0])
        }
        (_, Some(_), None) => combine(conditions(keeping)),
        (_, Some(_), Some(rule)) => {
            let message = "with this `logical_op`, `regex` and `exclude` can't be mixed; use two grep filters";
            return Err(build.error(&rule.place, message));
        }
    };
    Ok(Box::new(Grep { keeps }))
}

#[derive(Clone)]
struct Grep {
    keeps: Condition,
}

impl Filter for Grep {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        batch.edit(|store, record| {
            let keeps = self.keeps.evaluate(store, None, record);
            or_reject(keeps.map(|keeps| if keeps { Verdict::Keep } else { Verdict::Drop }))
        });
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::{self, bodies};

    use super::*;
    use crate::testing::{RUNAWAY, refusal, run};

    #[test]
    fn a_runaway_search_costs_only_its_record() {
        let (regex, subject) = RUNAWAY;
        let mut grep = testing::build(&PLUGIN, &format!("exclude v {regex}")).unwrap();
        let batch = testing::apply(&mut *grep, &[&format!(r#"{{"v":"{subject}"}}"#), r#"{"v":"b"}"#]);
        assert_eq!(bodies(&batch), [r#"{"v":"b"}"#]);
        assert!(batch.rejected[0].reason.contains("backtracks too much"));
    }

    #[test]
    fn without_rules_every_record_is_kept() {
        for logic in ["legacy", "and", "or"] {
            assert_eq!(run(&PLUGIN, &format!("logical_op {logic}"), &["{}"]), ["{}"]);
        }
    }

    #[test]
    fn a_rule_needs_both_parts() {
        assert!(refusal(&PLUGIN, "regex log").contains("a key, a space and a regular expression"));
    }
}

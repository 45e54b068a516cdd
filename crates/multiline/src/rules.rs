//! The state machine of a `regex` multiline parser.

use skidway_options::suggestion;
use skidway_regex::{MatchError, Regex};

const START: &str = "start_state";

/// A rule as it is written: in any of the states `from`, a line that matches leads to the state `to`.
pub struct RuleSpec<'a> {
    /// With commas between them.
    pub from: &'a str,
    pub regex: Regex,
    pub to: Option<&'a str>,
}

impl RuleSpec<'_> {
    fn states(&self) -> impl Iterator<Item = &str> {
        self.from.split(',').map(str::trim)
    }

    fn applies_in(&self, state: &str) -> bool {
        self.states().any(|own| own == state)
    }
}

pub struct Rules {
    rules: Vec<Rule>,
    starts: Vec<usize>,
}

struct Rule {
    regex: Regex,
    /// The rules that may take the next line of the group.
    followers: Vec<usize>,
    /// It leads to a state in which a group can start, so the group is complete.
    is_last: bool,
}

/// The rule that takes a line.
#[derive(Clone, Copy)]
pub struct Step {
    pub rule: usize,
    pub is_first: bool,
    pub is_last: bool,
}

impl Rules {
    /// An error holds the position of each rule at fault, and what is wrong with it.
    pub fn new(specs: &[RuleSpec<'_>]) -> Result<Rules, Vec<(usize, String)>> {
        let faults = faults(specs);
        if !faults.is_empty() {
            return Err(faults);
        }
        let rules_of = |state| (0..specs.len()).filter(move |&index| specs[index].applies_in(state));
        let rules = specs.iter().map(|spec| {
            let next = spec.to.into_iter().flat_map(rules_of);
            let (starts, followers): (Vec<_>, _) = next.partition(|&index| specs[index].applies_in(START));
            Rule { regex: spec.regex.clone(), followers, is_last: !starts.is_empty() }
        });
        Ok(Rules { rules: rules.collect(), starts: rules_of(START).collect() })
    }

    /// A line continues the group if it can, and else may start one.
    #[inline]
    pub fn step(&self, last_rule: Option<usize>, line: &[u8]) -> Result<Option<Step>, MatchError> {
        let followers = last_rule.map_or(&[][..], |rule| &self.rules[rule].followers);
        for (candidates, is_first) in [(followers, false), (&self.starts, true)] {
            for &rule in candidates {
                if self.rules[rule].regex.is_match(line)? {
                    return Ok(Some(Step { rule, is_first, is_last: self.rules[rule].is_last }));
                }
            }
        }
        Ok(None)
    }
}

fn faults(specs: &[RuleSpec<'_>]) -> Vec<(usize, String)> {
    let mut faults = Vec::new();
    if specs.first().is_some_and(|first| !first.applies_in(START)) {
        faults.push((0, format!("the first rule's state must be `{START}`")));
    }
    for (index, spec) in specs.iter().enumerate() {
        if let Some(to) = spec.to.filter(|to| !specs.iter().any(|other| other.applies_in(to))) {
            let hint = suggestion(to, specs.iter().flat_map(RuleSpec::states));
            faults.push((index, format!("no rule has the state `{to}`{hint}")));
        }
    }
    faults
}

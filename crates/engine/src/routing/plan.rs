//! The rules of one label, and what they come to for each tag.

use std::sync::Arc;

use foldhash::HashMap;
use skidway_record::{Label, Tag};
use skidway_watch::Matcher;

/// Tags come and go with the files that they are made from, so the plans are forgotten at this many.
const MAX_PLANS: usize = 1 << 16;
/// The same for the text of their tags, which senders choose.
const MAX_TAG_BYTES: usize = 16 << 20;

pub(super) struct Rules {
    pub label: Label,
    rules: Vec<(Matcher, Step)>,
    plans: HashMap<Tag, Arc<Plan>>,
    tag_bytes: usize,
}

pub(super) enum Step {
    Stage(usize),
    Send { to: Destination, is_last: bool },
}

/// A [`Target`](crate::Target) whose filters have become stages.
pub(super) enum Destination {
    Output(usize),
    Label(Label),
    Stage(usize),
    All(Vec<Destination>),
    InTurn { weighted: Vec<(Destination, u32)>, turn: u64 },
}

/// Where one batch goes after its filters.
#[derive(Clone)]
pub(super) enum Exit {
    Output(usize),
    Label(Label),
    Stage(usize),
}

pub(super) struct Plan {
    pub stages: Vec<usize>,
    /// The positions of the rules that send.
    senders: Vec<usize>,
}

impl Plan {
    pub fn sends(&self) -> bool {
        !self.senders.is_empty()
    }
}

impl Rules {
    pub fn new(label: Label, rules: Vec<(Matcher, Step)>) -> Rules {
        Rules { label, rules, plans: HashMap::default(), tag_bytes: 0 }
    }

    pub fn plan(&mut self, tag: &Tag) -> Arc<Plan> {
        if let Some(plan) = self.plans.get(tag) {
            return plan.clone();
        }
        if self.plans.len() >= MAX_PLANS || self.tag_bytes >= MAX_TAG_BYTES {
            self.plans.clear();
            self.tag_bytes = 0;
        }
        self.tag_bytes += tag.len();
        let mut plan = Plan { stages: Vec::new(), senders: Vec::new() };
        for (position, (_, step)) in self.rules.iter().enumerate().filter(|(_, (takes, _))| takes(tag)) {
            match step {
                Step::Stage(stage) => plan.stages.push(*stage),
                Step::Send { .. } => plan.senders.push(position),
            }
            if matches!(step, Step::Send { is_last: true, .. }) {
                break;
            }
        }
        self.plans.entry(tag.clone()).or_insert(Arc::new(plan)).clone()
    }

    /// The rules that send.
    pub fn destinations(&self) -> impl Iterator<Item = (&Matcher, &Destination)> {
        self.rules.iter().filter_map(|(takes, step)| match step {
            Step::Send { to, .. } => Some((takes, to)),
            Step::Stage(_) => None,
        })
    }

    /// The exits of the next batch with this plan.
    pub fn exits(&mut self, plan: &Plan) -> Vec<Exit> {
        let mut exits = Vec::new();
        for &position in &plan.senders {
            if let (_, Step::Send { to, .. }) = &mut self.rules[position] {
                to.add_exits(&mut exits);
            }
        }
        exits
    }
}

impl Destination {
    fn add_exits(&mut self, exits: &mut Vec<Exit>) {
        match self {
            Destination::Output(output) => exits.push(Exit::Output(*output)),
            Destination::Label(label) => exits.push(Exit::Label(label.clone())),
            Destination::Stage(stage) => exits.push(Exit::Stage(*stage)),
            Destination::All(all) => all.iter_mut().for_each(|destination| destination.add_exits(exits)),
            Destination::InTurn { weighted, turn } => {
                let total: u64 = weighted.iter().map(|(_, weight)| u64::from(*weight)).sum();
                let mut place = *turn % total.max(1);
                *turn += 1;
                for (destination, weight) in weighted {
                    match place.checked_sub((*weight).into()) {
                        Some(rest) => place = rest,
                        None => return destination.add_exits(exits),
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_tags_are_forgotten_by_their_size() {
        let mut rules = Rules::new("@ROOT".into(), Vec::new());
        for number in 0..40 {
            rules.plan(&format!("{number:02}{}", "x".repeat((1 << 20) - 2)).into());
            assert!(rules.plans.keys().map(|tag| tag.len()).sum::<usize>() <= MAX_TAG_BYTES);
        }
    }
}

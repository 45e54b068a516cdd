//! What filters release at the end of a run.

use std::ops::Range;
use std::time::Instant;

use skidway_plugin::{Ack, Filter, FilterContext, Release};
use skidway_record::Batch;

use super::rig::*;
use crate::{Action, Processor};

/// Gives one record for each release, once the run is ending.
struct InParts {
    numbers: Range<i64>,
    ending_since: Option<Instant>,
}

impl Filter for InParts {
    fn apply(&mut self, _: &mut Batch, _: &mut FilterContext) {}

    fn deadline(&self) -> Option<Instant> {
        self.ending_since.filter(|_| !self.numbers.is_empty())
    }

    fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        if matches!(which, Release::All) {
            self.ending_since = Some(Instant::now());
        }
        let number = self.ending_since.and_then(|_| self.numbers.next());
        number.map(|number| (batch("t", number..number + 1, 0), Ack::none())).into_iter().collect()
    }
}

#[test]
fn a_filter_may_release_in_any_number_of_parts() {
    let (site, sink) = (Site::new(), Sink::healthy());
    let filter = Box::new(InParts { numbers: 0..500, ending_since: None });
    let rules = vec![rule(Action::Filter(Processor { log: log("parts"), filter, condition: None })), to(0)];
    assert_eq!(Run::to_the_end(site.pipeline(rules, vec![sink.node("sink")]), []), 0);
    assert_eq!(sink.stored(), all(0..500));
}

use std::collections::BTreeMap;

use skidway_plugin::Predicate;
use skidway_record::{Batch, Verdict};

use crate::{Route, RouteCondition};

/// Shares a batch out by an input's conditional routes: for each output that gets records, a batch of them.
/// A record for which a condition fails is rejected in `batch`.
pub(super) fn share_out(routes: &[Route], batch: &mut Batch) -> BTreeMap<usize, Batch> {
    let (blank, group) = (batch.sibling(), batch.group);
    let (mut shares, mut outputs) = (BTreeMap::new(), Vec::new());
    batch.edit(|store, record| {
        let holds = |condition: &dyn Predicate| condition.holds(store, group.as_ref(), record);
        if let Err(reason) = find_outputs(routes, holds, &mut outputs) {
            return Verdict::Reject(reason);
        }
        for &output in &outputs {
            shares.entry(output).or_insert_with(|| blank.clone()).import(store, *record);
        }
        Verdict::Drop
    });
    shares
}

fn find_outputs(
    routes: &[Route],
    holds: impl Fn(&dyn Predicate) -> Result<bool, String>,
    outputs: &mut Vec<usize>,
) -> Result<(), String> {
    outputs.clear();
    let mut taken = false;
    for route in routes {
        let takes = match &route.takes {
            RouteCondition::Always => true,
            RouteCondition::When(condition) => holds(&**condition)?,
            RouteCondition::Otherwise => false,
        };
        if takes {
            taken = true;
            outputs.extend(&route.outputs);
        }
    }
    if !taken {
        let defaults = routes.iter().filter(|route| matches!(route.takes, RouteCondition::Otherwise));
        outputs.extend(defaults.flat_map(|route| &route.outputs));
    }
    outputs.sort_unstable();
    outputs.dedup();
    Ok(())
}

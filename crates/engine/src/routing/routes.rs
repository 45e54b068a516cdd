use std::collections::BTreeMap;

use skidway_plugin::Predicate;
use skidway_record::{Batch, Verdict};

use crate::{Route, RouteCondition};

/// Shares a batch out by an input's conditional routes: for each output and route, a batch of their records.
/// A record for which a condition fails is rejected in `batch`. Also tells how many no route takes.
pub(super) fn share_out(routes: &[Route], batch: &mut Batch) -> (BTreeMap<(usize, usize), Batch>, usize) {
    let (blank, group) = (batch.sibling(), batch.group);
    let (mut shares, mut outputs, mut unrouted) = (BTreeMap::new(), Vec::new(), 0);
    batch.edit(|store, record| {
        let holds = |condition: &dyn Predicate| condition.holds(store, group.as_ref(), record);
        if let Err(reason) = find_outputs(routes, holds, &mut outputs) {
            return Verdict::Reject(reason);
        }
        unrouted += usize::from(outputs.is_empty());
        for &(output, route) in &outputs {
            let new_share = || Batch { tag: routes[route].tag.as_ref().unwrap_or(&blank.tag).clone(), ..blank.clone() };
            shares.entry((output, route)).or_insert_with(new_share).import(store, *record);
        }
        Verdict::Keep
    });
    (shares, unrouted)
}

/// Each output that gets the record, with the first route that leads there.
fn find_outputs(
    routes: &[Route],
    holds: impl Fn(&dyn Predicate) -> Result<bool, String>,
    outputs: &mut Vec<(usize, usize)>,
) -> Result<(), String> {
    outputs.clear();
    let mut taken = false;
    for (index, route) in routes.iter().enumerate() {
        let takes = match &route.takes {
            RouteCondition::Always => true,
            RouteCondition::When(condition) => holds(&**condition)?,
            RouteCondition::Otherwise => false,
        };
        if takes {
            taken |= matches!(route.takes, RouteCondition::When(_));
            outputs.extend(route.outputs.iter().map(|&output| (output, index)));
        }
    }
    if !taken {
        let defaults = routes.iter().enumerate().filter(|(_, route)| matches!(route.takes, RouteCondition::Otherwise));
        outputs.extend(defaults.flat_map(|(index, route)| route.outputs.iter().map(move |&output| (output, index))));
    }
    outputs.sort_unstable();
    outputs.dedup_by_key(|(output, _)| *output);
    Ok(())
}

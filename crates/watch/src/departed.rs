//! Forgets the counters of the plugins that a reload has removed.

use std::collections::HashSet;
use std::mem::replace;

use parking_lot::Mutex;
use skidway_plugin::metrics;

use crate::View;

/// The names and IDs of the stages that left at the last reload.
static LAST_LEFT: Mutex<Vec<String>> = Mutex::new(Vec::new());

/// A stage's drops and dead letters stay for one more reload, as its removal may have caused some.
pub(crate) fn retire_counters(old: &View, new: &View) {
    let staying: HashSet<_> = names(new).collect();
    let left: Vec<_> = names(old).filter(|name| !staying.contains(name)).collect();
    let earlier = replace(&mut *LAST_LEFT.lock(), left.clone());
    let earlier: HashSet<_> = earlier.into_iter().filter(|name| !staying.contains(name)).collect();
    let all: HashSet<_> = left.into_iter().chain(earlier.iter().cloned()).collect();
    metrics::retire(move |labels| {
        labels.iter().any(|(label, value)| match label.as_str() {
            "name" | "owner" | "input" | "output" => all.contains(value),
            "stage" => earlier.contains(value),
            _ => false,
        })
    });
}

fn names(view: &View) -> impl Iterator<Item = String> {
    view.named_stages().flat_map(|stage| [stage.name.clone(), stage.log.name().to_owned()])
}

//! The warnings of `skidway check` that loading a config doesn't give: rules that no tag reaches, and settings that
//! lose data. They go by the config's [`Part`]s, so they come beside its errors too.
//!
//! What can't be known from the config, such as the tags that a sender chooses, is taken to reach everything.

mod fluent_bit;
mod fluentd;
mod losses;
mod tags;

use skidway_config_files::outline::Part;
use skidway_options::Diagnostics;

pub fn review_fluent_bit(parts: &[Part], diagnostics: &mut Diagnostics) {
    fluent_bit::review(parts, diagnostics);
    losses::review(losses::FLUENT_BIT, parts, diagnostics);
}

pub fn review_fluentd(parts: &[Part], diagnostics: &mut Diagnostics) {
    fluentd::review(parts, diagnostics);
    losses::review(losses::FLUENTD, parts, diagnostics);
}

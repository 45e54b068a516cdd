//! Which filters and outputs of a Fluent Bit config get records.

use std::collections::BTreeSet;

use skidway_config_files::outline::{Part, Role};
use skidway_fluent_bit::takes_tag;
use skidway_options::Diagnostics;

use crate::tags::{Tags, instead_of};

/// The inputs whose tag is the config's to choose. With the others it may be the sender's.
const OWN_TAG: &str = "cpu disk dummy exec fluentbit_metrics head mem netif random stdin syslog tcp udp";
/// The filters that are a use of a record in themselves.
const ENDS: [&str; 4] = ["rewrite_tag", "log_to_metrics", "stdout", "expect"];

pub fn review(parts: &[Part], diagnostics: &mut Diagnostics) {
    let with = |role| parts.iter().filter(move |part| part.role == role);
    let mut tags: BTreeSet<_> = with(Role::Input).map(tags_of_input).collect();
    tags.extend(with(Role::Task).filter_map(|task| Some(Tags::of_template(task.tag.as_ref()?, &["*"]))));
    tags.extend(with(Role::Processor).flat_map(new_tags));
    let mut unreached: Vec<_> = with(Role::Filter).collect();
    while let Some(at) = unreached.iter().position(|filter| tags.iter().any(|tags| may_take(filter, tags))) {
        tags.extend(new_tags(unreached.remove(at)));
    }
    unreached.extend(with(Role::Output).filter(|output| !tags.iter().any(|tags| may_take(output, tags))));
    // Loading has reported a missing pattern, a missing input and an unknown plugin.
    for part in unreached.into_iter().filter(|part| !tags.is_empty() && !part.plugin.is_empty()) {
        let Some(key) = ["match", "match_regex"].into_iter().find(|key| part.text(key).is_some()) else { continue };
        let (name, pattern) = (&part.section.name, part.text(key).unwrap_or_default());
        let message = format!("{name} gets no records, as no tag fits `{pattern}`: {}", instead_of(pattern, &tags));
        diagnostics.warn(part.section.place_of(key), message);
    }

    let is_matched_by_default = with(Role::Input).count() == 1
        && matches!(with(Role::Output).collect::<Vec<_>>()[..], [only] if patterns(only) == (None, None));
    let has_other_ways = with(Role::Task).chain(with(Role::Processor).filter(is_end)).next().is_some();
    if is_matched_by_default || has_other_ways {
        return;
    }
    for input in with(Role::Input).filter(|input| input.section.get("routes").is_none() && !input.plugin.is_empty()) {
        let (tags, name) = (tags_of_input(input), &input.section.name);
        if !with(Role::Output).chain(with(Role::Filter).filter(is_end)).any(|end| may_take(end, &tags)) {
            let message =
                format!("no output takes the tag `{tags}`, so the records of {name} are dropped; add a `match`");
            diagnostics.warn(input.section.place_of("tag"), message);
        }
    }
}

fn is_end(filter: &&Part) -> bool {
    filter.plugin.is_empty() || ENDS.contains(&filter.plugin.as_str())
}

fn patterns(part: &Part) -> (Option<&str>, Option<&str>) {
    (part.text("match"), part.text("match_regex"))
}

fn may_take(part: &Part, tags: &Tags) -> bool {
    match (tags, patterns(part)) {
        (Tags::Exactly(tag), (pattern, regex)) => takes_tag(pattern, regex, tag),
        (Tags::StartingWith(_), (_, Some(_))) => true,
        (Tags::StartingWith(_), (pattern, None)) => {
            pattern.is_some_and(|it| Tags::of_template(it, &["*"]).overlap(tags))
        }
    }
}

fn tags_of_input(input: &Part) -> Tags {
    let tag = input.tag.as_deref().unwrap_or_default();
    match input.plugin.as_str() {
        // A route's name becomes the tag, and it names its outputs itself.
        _ if input.section.get("routes").is_some() => Tags::ANY,
        "tail" if input.text("tag_regex").is_some() => Tags::of_template(tag, &["<"]),
        // With a path in it, the tag's own separators change too.
        "tail" if tag.contains('*') => Tags::of_template(tag, &["*", "/", "\\", ":", ".."]),
        "tail" | "systemd" => Tags::of_template(tag, &["*"]),
        plugin if OWN_TAG.split(' ').any(|known| known == plugin) => Tags::Exactly(tag.into()),
        _ => Tags::ANY,
    }
}

fn new_tags(filter: &Part) -> Vec<Tags> {
    match filter.plugin.as_str() {
        "" => vec![Tags::ANY],
        "log_to_metrics" => vec![filter.text("tag").map_or(Tags::ANY, |tag| Tags::Exactly(tag.into()))],
        "rewrite_tag" => {
            filter.rewritten_tags().map(|tag| tag.map_or(Tags::ANY, |tag| Tags::of_template(&tag, &["$"]))).collect()
        }
        _ => Vec::new(),
    }
}

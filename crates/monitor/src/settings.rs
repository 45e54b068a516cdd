//! A config as it may be shown.
//!
//! Any option of a Ruby or Go plugin may be a secret, and so may a header, a URI or a field that a filter adds. So a
//! value is hidden unless its key is known to be harmless.

use skidway_config_files::outline::{Part, Role};
use skidway_options::{Node, NodeKind};
use skidway_watch::{Setting, Settings};

use crate::forecast;

const HIDDEN: &str = "******";

const HARMLESS_KEYS: &str = "name alias type id label arg tag match match_regex host port listen bind format parser \
     index flush grace workers compress db log_level rate size mode timekey topics operation action context";
const HARMLESS_ENDINGS: &str = "_count _file _format _interval _level _limit _listen _mode _period _port _prefix _size \
     _timeout _times _type _wait .limit .parser .type";
/// Those that are harmless for inputs and filters. An output's `path` may be a URL's, with a key in it.
const HARMLESS_BEFORE_OUTPUTS: &str = "path exclude_path regex exclude expression pattern rule key_name path_key \
     time_key rename remove remove_key remove_keys copy wildcard nest_under nested_under script call";

pub fn settings(parts: &[Part]) -> Vec<Settings> {
    let links = forecast::links(parts);
    let describe = |(place, part): (usize, &Part)| {
        let sources = links.iter().filter(|(_, to)| *to == place);
        let expected_sources = sources.map(|&(from, _)| stage_of(&parts[from])).collect();
        let mut lines = Vec::new();
        // A processor is a part of its own.
        let entries = part.section.entries.iter().filter(|entry| entry.key != "processors");
        entries.for_each(|entry| add_lines(part.role, "", &entry.key, &entry.value, 0, &mut lines));
        Settings { stage: stage_of(part), place: part.section.place.to_string(), lines, expected_sources }
    };
    parts.iter().enumerate().filter(|(_, part)| part.role != Role::Task).map(describe).collect()
}

fn stage_of(part: &Part) -> String {
    match part.role {
        Role::Service => "service".to_owned(),
        role => format!("{}:{}:{}", format!("{role:?}").to_lowercase(), part.plugin, part.name),
    }
}

fn add_lines(role: Role, parent: &str, key: &str, node: &Node, depth: usize, lines: &mut Vec<Setting>) {
    let mut add =
        |value: Option<&str>| lines.push(Setting { depth, key: key.to_owned(), value: value.map(Into::into) });
    match &node.kind {
        NodeKind::Text { text, .. } => add(Some(if is_harmless(role, parent, key, text) { text } else { HIDDEN })),
        NodeKind::List(items) => items.iter().for_each(|item| add_lines(role, parent, key, item, depth, lines)),
        NodeKind::Map(entries) => {
            add(None);
            let role = if ["<store>", "<secondary>"].contains(&key) { Role::Output } else { role };
            entries.iter().for_each(|entry| add_lines(role, key, &entry.key, &entry.value, depth + 1, lines));
        }
    }
}

/// Whether this value of a key may be shown. `parent` is the key of the section that it stands in, if any.
pub fn is_harmless(role: Role, parent: &str, key: &str, value: &str) -> bool {
    let key = key.trim_start_matches('@').to_ascii_lowercase();
    let is_among = |words: &str| words.split(' ').any(|word| word == key);
    let is_switch = ["on", "off", "true", "false", "yes", "no"].iter().any(|word| value.eq_ignore_ascii_case(word));
    // An address may hold a login or a key, and the keys in these sections are the user's own.
    let is_address =
        value.contains("://") || value.trim_start_matches('@').contains('@') || key == "host" && value.contains('/');
    let is_free_form = parent == "<record>" || parent.to_ascii_lowercase().contains("header");
    let is_known = is_among(HARMLESS_KEYS)
        || HARMLESS_ENDINGS.split(' ').any(|ending| key.ends_with(ending))
        || role != Role::Output && is_among(HARMLESS_BEFORE_OUTPUTS)
        || key == "key" && ["<regexp>", "<exclude>", "<rule>"].contains(&parent);
    is_switch || is_known && !is_address && !is_free_form
}

#[cfg(test)]
mod tests {
    use skidway_options::Section;

    use super::*;

    #[test]
    fn only_what_is_known_to_be_harmless_is_shown() {
        let lines = "Match app.*\ntls on\nRetry_Limit 5\nhttp_passwd 1234\nheader X-Key k\nuri /k\npath /k\nlicence k\n\
                     host ana:k@example.com\nname http://example.com/k\nhost example.com/k\nkey k";
        let part = Part::new(Role::Output, "http", "web", &Section::from_lines("main.conf", lines));
        let [Settings { stage, lines, .. }] = &settings(&[part])[..] else { panic!("one part gives one section") };
        let shown: Vec<_> = lines.iter().filter_map(|line| line.value.as_deref()).filter(|it| *it != HIDDEN).collect();
        assert_eq!((stage.as_str(), shown), ("output:http:web", vec!["app.*", "on", "5"]));
        assert!(is_harmless(Role::Input, "", "path", "/var/log/*.log") && is_harmless(Role::Input, "", "@label", "@A"));
        assert!(!is_harmless(Role::Filter, "<record>", "id", "k"));
    }
}

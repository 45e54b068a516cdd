//! Tells which output of a new config is which of an old one. Their places are no guide: one may be added or removed.

use std::fmt;

use skidway_options::{Entry, Node, NodeKind};
use skidway_plugin::Log;

const ALIAS_KEYS: [&str; 2] = ["alias", "@id"];
const MATCH_KEYS: [&str; 3] = ["match", "match_regex", "@arg"];
/// A key with one of these in it says where records go.
const ADDRESS_WORDS: &str = "host port uri url endpoint server broker region bucket index topic stream group path file";

/// Checksums of an output's settings, one for each [`Likeness`]. They are stored: see `docs/formats.md`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lineage([u32; 5]);

/// What two outputs may have in common, the surest first.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Likeness {
    Alias,
    Settings,
    Address,
    Match,
    Plugin,
}

impl Lineage {
    /// The log's name gives the plugin.
    pub fn of(log: &Log, entries: &[Entry]) -> Lineage {
        let mut lines = Vec::new();
        entries.iter().for_each(|entry| add_lines(&entry.key.to_lowercase(), &entry.value, &mut lines));
        lines.sort();
        let alias = lines.extract_if(.., |(key, _)| ALIAS_KEYS.contains(&key.as_str())).last();
        let plugin = log.name().split(':').nth(1).unwrap_or_default();
        let checksum = |takes: fn(&str) -> bool| {
            let taken = lines.iter().filter(|(key, _)| takes(key));
            let text = taken.fold(format!("{plugin}\0"), |text, (key, value)| text + key + "\0" + value + "\0");
            crc32fast::hash(text.as_bytes())
        };
        Lineage([
            alias.map_or(0, |(_, alias)| crc32fast::hash(alias.as_bytes())),
            checksum(|_| true),
            checksum(|key| ADDRESS_WORDS.split(' ').any(|word| key.contains(word))),
            checksum(|key| MATCH_KEYS.contains(&key)),
            checksum(|_| false),
        ])
    }

    pub(super) fn parse(text: &str) -> Option<Lineage> {
        let numbers: Option<Vec<_>> = text.split(' ').map(|word| u32::from_str_radix(word, 16).ok()).collect();
        numbers?.try_into().ok().map(Lineage)
    }

    fn is_like(&self, other: &Lineage, likeness: Likeness) -> bool {
        let [own, others] = [self, other].map(|it| it.0[Likeness::Alias as usize]);
        let aliases_allow = match likeness {
            Likeness::Alias => own != 0,
            // An output may be given an alias while it has a backlog.
            Likeness::Settings | Likeness::Address => own == others || own == 0 || others == 0,
            Likeness::Match | Likeness::Plugin => own == others,
        };
        aliases_allow && self.0[likeness as usize] == other.0[likeness as usize]
    }
}

impl fmt::Display for Lineage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|number| format!("{number:08x}")).join(" "))
    }
}

fn add_lines<'a>(key: &str, node: &'a Node, lines: &mut Vec<(String, &'a str)>) {
    match &node.kind {
        NodeKind::Text { text, .. } => lines.push((key.to_owned(), text)),
        NodeKind::List(items) => items.iter().for_each(|item| add_lines(key, item, lines)),
        NodeKind::Map(entries) => {
            entries.iter().for_each(|it| add_lines(&format!("{key}/{}", it.key.to_lowercase()), &it.value, lines));
        }
    }
}

/// For each old output, the position of the new one that takes its backlog. Where that would be a guess, none does.
pub(super) fn heirs(old: &[Lineage], new: &[Lineage]) -> Vec<Option<usize>> {
    let (mut heirs, mut is_taken) = (vec![None; old.len()], vec![false; new.len()]);
    for likeness in [Likeness::Alias, Likeness::Settings, Likeness::Address, Likeness::Match, Likeness::Plugin] {
        for at in 0..old.len() {
            let mut candidates = (0..new.len()).filter(|&it| !is_taken[it] && old[at].is_like(&new[it], likeness));
            let Some(heir) = heirs[at].is_none().then(|| candidates.next()).flatten() else { continue };
            let is_rival = |it: usize| it != at && heirs[it].is_none() && old[it].is_like(&new[heir], likeness);
            // Among outputs with the same settings, no choice is wrong.
            if likeness == Likeness::Settings || candidates.next().is_none() && !(0..old.len()).any(is_rival) {
                (heirs[at], is_taken[heir]) = (Some(heir), true);
            }
        }
    }
    heirs
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::rig::lineage;

    /// Outputs stand between semicolons, each a plugin and then its settings between commas.
    fn paired(old: &str, new: &str) -> Vec<Option<usize>> {
        let parse = |text: &str| -> Vec<_> {
            let outputs = text.split("; ").map(|output| output.split_once(", ").unwrap_or((output, "")));
            outputs.map(|(plugin, settings)| lineage(plugin, settings)).collect()
        };
        heirs(&parse(old), &parse(new))
    }

    #[test]
    fn an_output_is_known_wherever_it_stands() {
        assert_eq!(paired("es, host a", "stdout; es, host a"), [Some(1)]);
        assert_eq!(paired("http, host a; http, host b", "http, host b"), [None, Some(0)]);
        assert_eq!(paired("http, host a; http, host b", "http, Host b; http, host a"), [Some(1), Some(0)]);
        assert_eq!(paired("http, host a; http, host a", "es; http, host a; http, host a"), [Some(1), Some(2)]);
    }

    #[test]
    fn an_edited_output_is_known_by_what_stays() {
        assert_eq!(paired("es, host a", "stdout; es, host b"), [Some(1)]);
        let (old, new) = ("es, host a, pass 1; es, host b, pass 1", "es, host b, pass 2; es, host a, pass 2");
        assert_eq!(paired(old, new), [Some(1), Some(0)]);
        let (old, new) = ("es, host a, match x; es, host a, match y", "es, host b, match y; es, host b, match x");
        assert_eq!(paired(old, new), [Some(1), Some(0)]);
    }

    #[test]
    fn nothing_is_guessed() {
        assert_eq!(paired("http, host a; http, host b", "http, host c"), [None, None]);
        assert_eq!(paired("http, host a", "http, host b; http, host c"), [None]);
        assert_eq!(paired("http, host a", "es, host a"), [None]);
    }

    #[test]
    fn an_alias_decides_unless_it_is_shared() {
        assert_eq!(paired("http, alias x, host a", "http, host a; es, alias x"), [Some(1)]);
        assert_eq!(paired("http, alias x, host a", "http, alias y, host a"), [None]);
        assert_eq!(paired("http, host a", "http, alias x, host a"), [Some(0)]);
        assert_eq!(paired("http, alias x, host a; http, alias x, host b", "http, alias x, host b"), [None, Some(0)]);
    }

    /// Backlogs on disk hold these numbers, so they never change.
    #[test]
    fn the_checksums_are_those_of_the_format() {
        let text = "15c93851 c5ae13b0 734353e0 7d8df266 f7fa4520";
        assert_eq!(Lineage::parse(text), Some(lineage("http", "Match *, alias web, host a, tls on")));
        assert_eq!(Lineage::parse(text).unwrap().to_string(), text);
    }
}

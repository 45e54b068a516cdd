//! What must hold for every plugin and option table.

use std::collections::HashSet;

use skidway::{fluentd_registry, registry};
use skidway_config_files::outline::Role;
use skidway_fluent_bit::{Kind, common_tables};
use skidway_fluentd::{COMMON_OPTIONS, SYSTEM_OPTIONS, descriptions};
use skidway_options::Table;

use crate::reference::{SHARED_SECTIONS, is_shared_section, other_tables};

/// The tables that are read together, under the name of what they belong to.
fn table_sets() -> Vec<(String, Vec<&'static Table>)> {
    let plugins = Kind::ALL.into_iter().flat_map(|kind| {
        let descriptions = registry().descriptions(kind).into_iter();
        descriptions.map(move |plugin| (format!("the {} {}", plugin.name, kind.name()), plugin.options.to_vec()))
    });
    let common = Kind::ALL.map(|kind| (format!("every {}", kind.name()), common_tables(kind, &[])));
    let others = other_tables().into_iter().map(|(_, title, table)| (title.to_owned(), vec![table]));
    plugins.chain(common).chain(others).chain(fluentd_table_sets()).collect()
}

/// Shared sections stand alone, as their flat parameters overlap.
fn fluentd_table_sets() -> Vec<(String, Vec<&'static Table>)> {
    let shared = SHARED_SECTIONS.into_iter().chain([SYSTEM_OPTIONS, COMMON_OPTIONS]);
    let mut sets: Vec<_> =
        shared.map(|table| (format!("the table of {}", table.options[0].name()), vec![table])).collect();
    for (kind, plugins) in descriptions(&fluentd_registry()) {
        for plugin in plugins {
            let own = plugin.options.iter().copied().filter(|table| !is_shared_section(table));
            sets.push((format!("Fluentd's {} {kind}", plugin.name), own.collect()));
        }
    }
    let mut next = 0;
    while let Some((owner, tables)) = sets.get(next).cloned() {
        let sections = tables.iter().flat_map(|table| table.options);
        sets.extend(sections.map(|section| (format!("{} of {owner}", section.name()), section.tables.to_vec())));
        next += 1;
    }
    sets
}

fn keys(table: &Table) -> impl Iterator<Item = &'static str> {
    let names = table.options.iter().flat_map(|option| option.names);
    names.chain(table.no_effect).chain(table.refused.iter().map(|(name, _)| name)).copied()
}

fn is_sentence(help: &str) -> bool {
    help.len() > 5 && help.ends_with('.')
}

#[test]
fn plugins_have_distinct_lower_case_names_and_help() {
    // Filters work as processors, so the two share their names.
    for kinds in [&[Kind::Input][..], &[Kind::Filter, Kind::Processor], &[Kind::Output]] {
        let mut names = HashSet::new();
        for plugin in kinds.iter().flat_map(|kind| registry().descriptions(*kind)) {
            assert!(names.insert(plugin.name), "two plugins are called {}", plugin.name);
            assert_eq!(plugin.name, plugin.name.to_lowercase());
            assert!(is_sentence(plugin.help), "{} needs help", plugin.name);
        }
        assert!(!names.is_empty());
    }
}

#[test]
fn the_plugins_of_fluentd_have_distinct_names_and_help() {
    for (kind, plugins) in descriptions(&fluentd_registry()) {
        assert!(!plugins.is_empty(), "there is no {kind}");
        for (plugin, next) in plugins.iter().zip(&plugins[1..]) {
            assert_ne!(plugin.name, next.name);
        }
        plugins.iter().for_each(|plugin| assert!(is_sentence(plugin.help), "the {} {kind} needs help", plugin.name));
    }
}

#[test]
fn no_key_is_declared_twice() {
    for (owner, tables) in table_sets() {
        let mut seen = HashSet::new();
        for key in tables.iter().flat_map(|table| keys(table)) {
            assert!(seen.insert(key.to_lowercase()), "{owner} declares `{key}` twice");
        }
    }
}

#[test]
fn monitoring_hides_every_option_that_is_a_secret() {
    let options = table_sets().into_iter().flat_map(|(_, tables)| tables).flat_map(|table| table.options);
    let names: Vec<_> = options.filter(|option| (option.kind)() == "secret").flat_map(|option| option.names).collect();
    assert!(!names.is_empty());
    for name in names {
        assert!(!skidway_monitor::is_harmless(Role::Input, "", name, "hunter2"), "`{name}` would be shown");
    }
}

#[test]
fn no_plugin_has_an_option_that_is_a_common_one() {
    for kind in Kind::ALL {
        for plugin in registry().descriptions(kind) {
            let common = common_tables(kind, plugin.options);
            let mut taken = common.iter().flat_map(|table| table.options).flat_map(|option| option.names).copied();
            let own: Vec<_> = plugin.options.iter().flat_map(|table| keys(table)).collect();
            assert!(!own.contains(&"name"), "{}", plugin.name);
            assert_eq!(taken.find(|key| own.contains(key)), None, "{}", plugin.name);
        }
    }
}

#[test]
fn every_option_has_help_and_a_default_that_parses() {
    for (owner, tables) in table_sets() {
        for option in tables.iter().flat_map(|table| table.options) {
            assert!(is_sentence(&option.help()), "`{}` of {owner} needs help", option.name());
            assert_eq!(option.default.map_or(Ok(()), option.check), Ok(()), "`{}` of {owner}", option.name());
        }
    }
}

//! Sections within a section.

use std::ops::Deref;

use skidway_options::{
    Diagnostics, Entry, Node, Occurrence, OptionValue, Options, Reported, Section, Table, unknown_keys,
};

/// The key under which a section holds its argument.
pub const ARGUMENT: &str = "@arg";

/// A section that a table reads: `"<rule>" => rules: Vec<Nested<Rule>>`.
#[derive(Debug)]
pub struct Nested<T> {
    pub value: T,
    /// For the places of errors that are found later.
    pub section: Section,
}

impl<T> Deref for Nested<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Options> OptionValue for Nested<T> {
    const TABLES: &'static [&'static Table] = &[T::TABLE];

    fn kind() -> String {
        Raw::kind()
    }

    fn parse(_: &str) -> Result<Self, String> {
        Err("it is a section".into())
    }

    fn read_reporting(found: Occurrence<'_>, diagnostics: &mut Diagnostics) -> Result<Self, Reported> {
        let Raw(section) = Raw::read_reporting(found, diagnostics)?;
        warn_of_unknown_keys(&section, Self::TABLES, diagnostics);
        Ok(Nested { value: T::read(&section, diagnostics)?, section })
    }
}

/// A section whose keys are free, such as `<record>`, or are read later.
#[derive(Clone, Debug)]
pub struct Raw(pub Section);

impl OptionValue for Raw {
    fn kind() -> String {
        "section".into()
    }

    fn parse(_: &str) -> Result<Raw, String> {
        Err("it is a section".into())
    }

    fn read(found: Occurrence<'_>) -> Result<Raw, String> {
        found.node.as_section(found.key).map_or_else(|| Raw::parse(""), |section| Ok(Raw(section)))
    }
}

/// As in Fluentd, a key that nothing reads is no error.
pub fn warn_of_unknown_keys(section: &Section, tables: &[&Table], diagnostics: &mut Diagnostics) {
    for (entry, message) in unknown_keys(section, tables) {
        if !matches!(entry.key.as_str(), ARGUMENT | "@type" | "@id" | "@log_level") {
            diagnostics.warn(&entry.place, message);
        }
    }
}

/// The sections with this key, such as `<store>`.
pub fn nested_sections<'a>(section: &'a Section, key: &'a str) -> impl Iterator<Item = Section> + 'a {
    section.entries.iter().filter(move |entry| entry.key == key).filter_map(|entry| entry.value.as_section(&entry.key))
}

/// The section with this key, of which there may be only one.
pub(crate) fn single(parent: &Section, key: &str, diagnostics: &mut Diagnostics) -> Result<Option<Section>, Reported> {
    let mut found = nested_sections(parent, key);
    match (found.next(), found.next()) {
        (Some(first), Some(again)) => {
            Err(diagnostics.error(&again.place, format!("`{key}` is already set at {}", first.place)))
        }
        (first, _) => Ok(first),
    }
}

pub fn text_of<'a>(section: &'a Section, key: &str) -> Option<&'a str> {
    section.get(key)?.value.as_text()
}

/// Gives the key this value, at the place where the section starts.
pub fn set_entry(section: &mut Section, key: &str, value: &str) {
    let place = section.place.clone();
    section.entries.retain(|entry| entry.key != key);
    section.entries.push(Entry { key: key.into(), value: Node::text(place.clone(), value), place });
}

/// Adds those of the `key value` lines that the section doesn't set.
pub fn with_defaults(mut section: Section, defaults: &str) -> Section {
    for default in Section::from_lines("defaults", defaults).entries {
        if section.get(&default.key).is_none() {
            set_entry(&mut section, &default.key, default.value.as_text().unwrap_or_default());
        }
    }
    section
}

/// The section with this key as it is written, else as `translate` makes it of flat parameters.
pub fn section_or(plugin: &Section, key: &str, translate: fn(&Section) -> Section) -> Section {
    nested_sections(plugin, key).next().unwrap_or_else(|| translate(plugin))
}

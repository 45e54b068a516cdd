//! The plugins that a config names, as they are written: for the commands that look at a pipeline and don't run it.

use std::cell::{Ref, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use skidway_options::{Section, Words};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Service,
    Input,
    Processor,
    Filter,
    Output,
    /// A stream task. The `tag` of its part is that of its results.
    Task,
}

/// One use of a plugin.
#[derive(Clone, Debug)]
pub struct Part {
    pub role: Role,
    /// Empty if there is no such plugin.
    pub plugin: String,
    /// The alias or `@id`, else such as `tail.0`.
    pub name: String,
    pub section: Section,
    /// For a Fluent Bit input, the tag that it gives.
    pub tag: Option<String>,
    /// In a Fluentd config, the label that it stands in and the one that gets what it emits.
    pub labels: (String, String),
    /// Whether it is built in, and not the user's Ruby.
    pub is_native: bool,
}

impl Part {
    pub fn new(role: Role, plugin: &str, name: &str, section: &Section) -> Part {
        let (plugin, name, section) = (plugin.to_owned(), name.to_owned(), section.clone());
        Part { role, plugin, name, section, tag: None, labels: Default::default(), is_native: true }
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.section.get(key)?.value.as_text()
    }

    /// For each rule of Fluent Bit's `rewrite_tag`, the template of the new tag, if it has one.
    pub fn rewritten_tags(&self) -> impl Iterator<Item = Option<String>> {
        let rules = self.section.entries.iter().filter(|entry| entry.key.eq_ignore_ascii_case("rule"));
        let rules = rules.flat_map(|rule| rule.value.items()).filter_map(|rule| rule.as_text());
        rules.map(|rule| Words(rule.to_owned()).all().get(2).cloned())
    }
}

/// Stands among an environment's definitions, and is filled as the config is loaded, whether or not that succeeds.
/// Clones share their parts.
#[derive(Clone, Default)]
pub struct Outline {
    parts: Rc<RefCell<Vec<Part>>>,
    /// If set, plugins keep their state under this folder, wherever the config puts it.
    pub scratch: Option<PathBuf>,
}

impl Outline {
    pub fn add(&self, part: Part) {
        self.parts.borrow_mut().push(part);
    }

    /// The parts so far, which stay.
    pub fn parts(&self) -> Ref<'_, Vec<Part>> {
        self.parts.borrow()
    }

    /// Each kind in the order of writing.
    pub fn take(&self) -> Vec<Part> {
        self.parts.take()
    }
}

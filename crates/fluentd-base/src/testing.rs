//! For the tests of plugins: `key value` lines with nested sections in, a plugin out.

use skidway_options::{Diagnostics, Entry, Node, NodeKind, Section};
use skidway_plugin::testing::environment;
use skidway_plugin::{Build, Environment, Instance, Level, Log, Plugin};

use crate::{ARGUMENT, Context, Registry, warn_of_unknown_keys};

/// Values are taken as they stand, without quotes or comments.
pub fn section(name: &str, lines: &str) -> Section {
    let flat = Section::from_lines(name, lines);
    Section { entries: nest(&mut flat.entries.into_iter()), ..flat }
}

fn nest(lines: &mut dyn Iterator<Item = Entry>) -> Vec<Entry> {
    let mut entries = Vec::new();
    while let Some(line) = lines.next().filter(|line| !line.key.starts_with("</")) {
        if !line.key.starts_with('<') {
            entries.push(line);
            continue;
        }
        let mut inner = nest(lines);
        if let Some(argument) = line.value.as_text().and_then(|rest| rest.strip_suffix('>')) {
            inner.push(Entry { key: ARGUMENT.into(), value: Node::text(line.place.clone(), argument), ..line.clone() });
        }
        let value = Node { place: line.place.clone(), kind: NodeKind::Map(inner) };
        entries.push(Entry { key: format!("{}>", line.key.trim_end_matches('>')), value, ..line });
    }
    entries
}

/// An environment in which these plugins can be looked up.
pub fn environment_with(registry: Registry) -> Environment {
    let mut environment = environment();
    environment.definitions::<Context>().registry = registry;
    environment
}

/// A failure gives the diagnostics as text.
pub fn build<T: ?Sized>(plugin: &Plugin<T>, lines: &str) -> Result<Box<T>, String> {
    build_in(&mut environment(), plugin, lines)
}

pub fn build_in<T: ?Sized>(environment: &mut Environment, plugin: &Plugin<T>, lines: &str) -> Result<Box<T>, String> {
    let (section, mut diagnostics) = (section(plugin.name, lines), Diagnostics::default());
    warn_of_unknown_keys(&section, plugin.options, &mut diagnostics);
    let instance =
        Instance { name: format!("{}.0", plugin.name), tag: "test".into(), log: Log::new("test", Level::Off) };
    let built = (plugin.build)(&mut Build { section: &section, instance, environment, diagnostics: &mut diagnostics });
    built.ok().filter(|_| diagnostics.error_count() == 0).ok_or_else(|| diagnostics.to_string())
}

//! `--help` and `--help-json`, made from the option tables.

use serde_json::{Value, json};
use skidway_fluent_bit::{Kind, Registry, common_tables};
use skidway_options::{OptionSpec, Table};
use skidway_plugin::Description;

use crate::flags::FLAGS;

const WIDTH: usize = 100;
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn general(registry: &Registry) -> String {
    let mut text = String::from(
        "Skidway runs Fluent Bit configs. With a Fluentd config after -c, it takes Fluentd's options instead.\n\n\
         Usage: skidway -c FILE [OPTION]...\n       \
         skidway -i INPUT [-p KEY=VALUE]... [-F FILTER -m PATTERN [-p KEY=VALUE]...]... -o OUTPUT\n       \
         skidway check CONFIG...\n       \
         skidway test [FILE]...\n       \
         skidway convert CONFIG\n       \
         skidway tap [STAGE]... [--address [HOST:]PORT]\n       \
         skidway sql QUERY [FILE]... [--parser NAME]\n       \
         skidway dead-letters list|show|replay|purge -c FILE\n       \
         skidway buffer inspect -c FILE\n       \
         skidway generate man|bash|zsh|fish|schema\n\n\
         Options:\n",
    );
    for flag in FLAGS.iter().filter(|flag| !flag.help.is_empty()) {
        text += &flag_line(flag.short, flag.long[0], flag.value, flag.help);
    }
    for kind in Kind::ALL {
        let names: Vec<_> = registry.descriptions(kind).iter().map(|plugin| plugin.name).collect();
        text += &format!("\nEvery {}:\n{}", kind.name(), wrap(&names.join(", "), 2));
    }
    text + "\nFor the options of a plugin: skidway -i tail --help\n"
}

pub fn flag_line(short: Option<char>, long: &str, value: Option<&str>, help: &str) -> String {
    let short = short.map_or(String::new(), |letter| format!("-{letter},"));
    let long = format!("--{long} {}", value.unwrap_or_default());
    format!("  {short:3} {long:22} {help}\n")
}

pub fn plugin(kind: Kind, plugin: Description) -> String {
    let common = common_tables(kind, plugin.options);
    let about = wrap(&format!("The {} {}. {}", plugin.name, kind.name(), plugin.help), 0);
    format!(
        "{about}\nOptions:\n{}\nOptions of every {}:\n{}",
        tables(plugin.options, 2),
        kind.name(),
        tables(&common, 2)
    )
}

pub fn tables(tables: &[&Table], indent: usize) -> String {
    let mut text = String::new();
    for option in tables.iter().flat_map(|table| table.options) {
        text += &wrap(&format!("{} ({})", option.names.join(", "), traits(option)), indent);
        text += &wrap(&option.help(), indent + 4);
        if !option.tables.is_empty() {
            text += &self::tables(option.tables, indent + 4);
        }
    }
    let no_effect: Vec<_> = tables.iter().flat_map(|table| table.no_effect).copied().collect();
    if !no_effect.is_empty() {
        text += &wrap(&format!("Accepted, with no effect: {}", no_effect.join(", ")), indent);
    }
    for (name, why) in tables.iter().flat_map(|table| table.refused) {
        text += &wrap(&format!("Refused: {name}: {why}"), indent);
    }
    if text.is_empty() { "  none\n".into() } else { text }
}

fn traits(option: &OptionSpec) -> String {
    let traits = [
        Some((option.kind)()),
        option.is_required().then(|| "required".into()),
        option.repeats.then(|| "may repeat".into()),
        option.default.map(|default| format!("default {default:?}")),
    ];
    traits.into_iter().flatten().collect::<Vec<_>>().join("; ")
}

pub fn wrap(text: &str, indent: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if indent + line.len() + word.len() < WIDTH => line.extend([" ", word]),
            _ => lines.push(word.to_owned()),
        }
    }
    lines.iter().map(|line| format!("{:indent$}{line}\n", "")).collect()
}

/// In the layout of Fluent Bit's own schema, which editors and linters read.
pub fn general_json(registry: &Registry) -> Value {
    let mut schema = json!({ "skidway": { "version": VERSION, "schema_version": "1" }, "customs": [] });
    for kind in Kind::ALL {
        let plugins = registry.descriptions(kind).into_iter().map(|plugin| plugin_json(kind, plugin));
        schema[format!("{}s", kind.name())] = plugins.collect();
    }
    schema
}

pub fn plugin_json(kind: Kind, plugin: Description) -> Value {
    let common = common_tables(kind, plugin.options);
    let all = || plugin.options.iter().chain(&common);
    let refused = all().flat_map(|table| table.refused).map(|(name, why)| json!({ "name": name, "reason": why }));
    json!({
        "type": kind.name(),
        "name": plugin.name,
        "description": plugin.help,
        "properties": { "options": options_json(plugin.options), "global_options": options_json(&common) },
        "no_effect": all().flat_map(|table| table.no_effect).copied().collect::<Value>(),
        "refused": refused.collect::<Value>(),
    })
}

fn options_json(tables: &[&Table]) -> Value {
    let describe = |option: &OptionSpec| {
        json!({
            "name": option.name(),
            "other_names": option.names[1..],
            "description": option.help(),
            "type": (option.kind)(),
            "default": option.default,
            "required": option.is_required(),
            "repeats": option.repeats,
        })
    };
    tables.iter().flat_map(|table| table.options).map(describe).collect()
}

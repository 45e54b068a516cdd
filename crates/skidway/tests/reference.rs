//! Makes the pages of `docs/reference/` from the option tables, and checks that they are current.

use std::path::Path;

use skidway::{fluentd_registry, registry};
use skidway_fluent_bit::{Kind, ROUTE_OPTIONS, SERVICE_OPTIONS, common_tables};
use skidway_fluentd::{COMMON_OPTIONS, SYSTEM_OPTIONS, descriptions};
use skidway_fluentd_base::{BUFFER, EXTRACT, FORMAT, INJECT, PARSE};
use skidway_multiline::MultilineParsers;
use skidway_options::{OptionSpec, Table};
use skidway_parsers::Parsers;
use skidway_select::Condition;

const UPDATE: &str = "UPDATE_REFERENCE=1 cargo test -p skidway reference";

/// The file, the title, and the kinds of plugin on each page.
const PAGES: [(&str, &str, &[Kind]); 5] = [
    ("service.md", "Service and common options", &[]),
    ("inputs.md", "Inputs", &[Kind::Input]),
    ("filters.md", "Filters and processors", &[Kind::Filter, Kind::Processor]),
    ("outputs.md", "Outputs", &[Kind::Output]),
    ("parsers.md", "Parsers", &[]),
];

/// The tables that belong to no plugin, each with its page and title.
pub fn other_tables() -> Vec<(&'static str, &'static str, &'static Table)> {
    vec![
        ("service.md", "The service section", SERVICE_OPTIONS),
        ("service.md", "A route", ROUTE_OPTIONS),
        ("service.md", "A condition", Condition::TABLES[0]),
        ("service.md", "A rule of a condition", Condition::TABLES[1]),
        ("parsers.md", "A parser", Parsers::OPTIONS),
        ("parsers.md", "A multiline parser", MultilineParsers::OPTIONS),
        ("parsers.md", "A rule of a multiline parser", MultilineParsers::RULE_OPTIONS),
    ]
}

#[test]
fn the_reference_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/reference");
    let pages = PAGES.map(|(file, title, kinds)| (file.to_owned(), page(file, title, kinds)));
    for (file, expected) in pages.into_iter().chain(fluentd_pages()) {
        let path = folder.join(&file);
        if std::env::var_os("UPDATE_REFERENCE").is_some() {
            std::fs::write(&path, &expected).unwrap();
        }
        assert!(std::fs::read_to_string(path).is_ok_and(|text| text == expected), "{file} is stale; run: {UPDATE}");
    }
}

fn page(file: &str, title: &str, kinds: &[Kind]) -> String {
    let links = PAGES.iter().filter(|page| page.0 != file).map(|(file, title, _)| format!("[{title}]({file})"));
    let mut blocks = vec![
        format!("<!-- Made from the option tables by: {UPDATE} -->"),
        format!("# {title}"),
        format!("See also: [Configuration](../configuration.md), {}.", links.collect::<Vec<_>>().join(", ")),
    ];
    for (_, title, table) in other_tables().into_iter().filter(|(page, ..)| *page == file) {
        blocks.push(format!("## {title}"));
        blocks.extend(option_blocks(&[table]));
    }
    blocks.extend(match file {
        "service.md" => common_blocks(),
        "parsers.md" => {
            let stock = Parsers::default();
            vec!["## Stock parsers".into(), format!("These need no definition: {}.", code_list(stock.names()))]
        }
        _ => kinds.iter().flat_map(|kind| plugin_blocks(*kind)).collect(),
    });
    blocks.join("\n\n") + "\n"
}

/// The sections that many of Fluentd's plugins have, which are described once.
pub const SHARED_SECTIONS: [&Table; 5] = [PARSE, FORMAT, BUFFER, INJECT, EXTRACT];

pub fn is_shared_section(table: &Table) -> bool {
    let names = |table: &Table| table.options.iter().map(OptionSpec::name).collect::<Vec<_>>();
    SHARED_SECTIONS.iter().any(|shared| names(shared) == names(table))
}

fn fluentd_pages() -> Vec<(String, String)> {
    let mut common = Vec::new();
    for (title, table) in [("The system section", SYSTEM_OPTIONS), ("Every input, filter and output", COMMON_OPTIONS)] {
        common.extend([vec![format!("## {title}")], option_blocks(&[table])].concat());
    }
    for table in SHARED_SECTIONS {
        common.extend([vec![format!("## `{}`", table.options[0].name())], option_blocks(&[table])].concat());
    }
    let mut pages = vec![("sections".to_owned(), common)];
    for (kind, plugins) in descriptions(&fluentd_registry()) {
        let blocks = plugins.iter().flat_map(|plugin| {
            let (shared, own): (Vec<&Table>, Vec<_>) =
                plugin.options.iter().partition(|table| is_shared_section(table));
            let shared = code_list(shared.iter().map(|table| table.options[0].name()));
            let shared =
                (!shared.is_empty()).then(|| format!("It takes these [sections](fluentd-sections.md): {shared}."));
            [format!("## `{}` {kind}", plugin.name), prose(plugin.help)]
                .into_iter()
                .chain(shared)
                .chain(option_blocks(&own))
        });
        pages.push((format!("{kind}s"), blocks.collect()));
    }
    let links: Vec<_> = pages.iter().map(|(name, _)| format!("[{name}](fluentd-{name}.md)")).collect();
    let page = |(name, blocks): (String, Vec<String>)| {
        let head = format!("<!-- Made from the option tables by: {UPDATE} -->\n\n# Fluentd: {name}");
        let see_also = format!("See also: [Running Fluentd configs](../fluentd.md); {}.", links.join(", "));
        (format!("fluentd-{name}.md"), format!("{head}\n\n{see_also}\n\n{}\n", blocks.join("\n\n")))
    };
    pages.into_iter().map(page).collect()
}

fn common_blocks() -> Vec<String> {
    let of_kind = |kind: Kind| {
        let title = format!("## Every {}", kind.name());
        [vec![title, "`name` chooses the plugin.".into()], option_blocks(&common_tables(kind, &[]))].concat()
    };
    Kind::ALL.into_iter().flat_map(of_kind).collect()
}

fn plugin_blocks(kind: Kind) -> Vec<String> {
    let (noun, mut blocks) = (kind.name(), Vec::new());
    for plugin in registry().descriptions(kind) {
        blocks.push(format!("## `{}` {noun}", plugin.name));
        let common = format!("It also takes the options of [every {noun}](service.md#every-{noun}).");
        blocks.push(format!("{} {common}", prose(plugin.help)));
        blocks.extend(option_blocks(plugin.options));
    }
    blocks
}

fn option_blocks(tables: &[&Table]) -> Vec<String> {
    let rows: String = tables.iter().flat_map(|table| table.options).map(row).collect();
    let no_effect = code_list(tables.iter().flat_map(|table| table.no_effect).copied());
    let refused = tables.iter().flat_map(|table| table.refused);
    let blocks = [
        (!rows.is_empty()).then(|| format!("| Option | Value | Default | Meaning |\n| --- | --- | --- | --- |{rows}")),
        (!no_effect.is_empty()).then(|| format!("Accepted, with no effect: {no_effect}.")),
    ];
    blocks
        .into_iter()
        .flatten()
        .chain(refused.map(|(name, why)| format!("Refused: `{name}`: {}.", prose(why))))
        .chain(tables.iter().flat_map(|table| table.options).flat_map(nested_blocks))
        .collect()
}

fn nested_blocks(section: &OptionSpec) -> Vec<String> {
    let title = (!section.tables.is_empty()).then(|| format!("Within `{}`:", section.name()));
    title.into_iter().chain(option_blocks(section.tables)).collect()
}

fn row(option: &OptionSpec) -> String {
    let default = match option.default {
        _ if option.is_required() => "required".into(),
        None => String::new(),
        Some("") => "empty".into(),
        Some(text) if text.contains(char::is_control) => format!("`{}`", text.escape_debug()),
        Some(text) => format!("`{text}`"),
    };
    let kind = prose(&(option.kind)()) + if option.repeats { "; may repeat" } else { "" };
    let cells = [code_list(option.names.iter().copied()), kind, default, prose(&option.help())];
    format!("\n| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
}

/// Help texts mark code with backticks, and are plain text otherwise.
fn prose(text: &str) -> String {
    let escape = |(index, part): (usize, &str)| match index % 2 {
        0 => part.replace('<', "&lt;").replace('*', "\\*"),
        _ => part.to_owned(),
    };
    text.split('`').enumerate().map(escape).collect::<Vec<_>>().join("`")
}

fn code_list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

use skidway_fluentd_base::{ParseError, Parsed, Parser, ParserPlugin, Raw, parser_from, set_entry, set_key, text_of};
use skidway_options::{Options, Reported, Section, options};
use skidway_plugin::Build;
use skidway_record::{Store, Text};

options! {
    struct MultiFormatOptions {
        /// A parser to try: its name or `/pattern/` under `format`, its options, and perhaps a `format_name`.
        "<pattern>" | "<format>" => patterns: Vec<Raw>,
        /// The field that gets the `format_name` of the parser that fitted, or else its `format` and position.
        "format_key" => name_key: Option<String>,
    }
}

pub const PLUGIN: ParserPlugin = ParserPlugin {
    name: "multi_format",
    help: "Tries several parsers in order, and takes the first that fits.",
    options: &[MultiFormatOptions::TABLE],
    build: |build| {
        let MultiFormatOptions { patterns, name_key } = build.options()?;
        if patterns.is_empty() {
            return Err(build.error_at("@type", "multi_format needs a <pattern> section"));
        }
        let parsers: Vec<_> = patterns.into_iter().enumerate().map(|(index, it)| named(build, index, it.0)).collect();
        Ok(Box::new(MultiFormat { parsers: parsers.into_iter().collect::<Result<_, _>>()?, name_key }))
    },
};

fn named(build: &mut Build<'_>, index: usize, written: Section) -> Result<(String, Box<dyn Parser>), Reported> {
    let Some(format) = text_of(&written, "format").or(text_of(&written, "@type")) else {
        return Err(build.error(&written.place, "<pattern> needs `format`"));
    };
    let mut section = written.clone();
    section.entries.retain(|entry| !matches!(entry.key.as_str(), "format" | "format_name"));
    set_entry(&mut section, "@type", if format.starts_with('/') { "regexp" } else { format });
    if format.starts_with('/') {
        set_entry(&mut section, "expression", format);
    }
    let name = text_of(&written, "format_name").map_or_else(|| format!("{format}#{index}"), String::from);
    Ok((name, parser_from(build, &section)?))
}

struct MultiFormat {
    parsers: Vec<(String, Box<dyn Parser>)>,
    name_key: Option<String>,
}

impl Parser for MultiFormat {
    fn parse(&mut self, store: &mut Store, text: Text, records: &mut Vec<Parsed>) -> Result<(), ParseError> {
        let before = records.len();
        let name =
            self.parsers.iter_mut().find_map(|(name, parser)| parser.parse(store, text, records).ok().map(|()| name));
        let name = name.ok_or(ParseError::NoMatch)?;
        if let Some(key) = &self.name_key {
            let name = store.add_str(name);
            records[before..].iter_mut().for_each(|record| set_key(store, &mut record.body, key, name));
        }
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn Parser> {
        let parsers = self.parsers.iter().map(|(name, parser)| (name.clone(), parser.duplicate())).collect();
        Box::new(MultiFormat { parsers, name_key: self.name_key.clone() })
    }
}

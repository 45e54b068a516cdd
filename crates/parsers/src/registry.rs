use std::collections::BTreeMap;

use skidway_options::{Diagnostics, Options, Place, Reported, Section, Table, suggestion};
use skidway_plugin::Build;

use crate::definition::{self, ParserOptions};
use crate::{Parser, stock};

/// The parsers that a config defines, in front of the stock ones.
#[derive(Clone, Debug, Default)]
pub struct Parsers {
    /// A definition with errors is remembered too, so that its users add no errors of their own.
    defined: BTreeMap<String, (Place, Result<Parser, Reported>)>,
}

impl Parsers {
    /// The options of a parser section, for the reference.
    pub const OPTIONS: &'static Table = ParserOptions::TABLE;

    /// Adds the parser that a `[PARSER]` section or an item of `parsers:` defines. It reports unknown keys itself.
    pub fn add(&mut self, section: &Section, diagnostics: &mut Diagnostics) {
        let parser = definition::read(section, diagnostics);
        let written_name = || section.get("name")?.value.as_text();
        let Some(name) = parser.as_ref().map(Parser::name).ok().or_else(written_name) else { return };
        let place = section.place_of("name");
        if let Some((first, _)) = self.defined.get(name) {
            diagnostics.error(place, format!("the parser `{name}` is already defined at {first}"));
        } else {
            self.defined.insert(name.to_owned(), (place.clone(), parser));
        }
    }

    /// The parser of this name. A stock parser is compiled when it is first asked for.
    pub fn get(&self, name: &str) -> Option<Parser> {
        self.defined.get(name).map_or_else(|| stock::get(name), |(_, parser)| parser.clone().ok())
    }

    /// Like [`get`](Parsers::get), with an error at `place` if there is no such parser.
    pub fn require(&self, name: &str, place: &Place, diagnostics: &mut Diagnostics) -> Result<Parser, Reported> {
        match self.defined.get(name) {
            Some((_, parser)) => parser.clone(),
            None => stock::get(name).ok_or_else(|| diagnostics.error(place, self.unknown(name))),
        }
    }

    /// The message for a name that no parser has.
    pub fn unknown(&self, name: &str) -> String {
        format!("there is no parser `{name}`{}", suggestion(name, self.names()))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        let stock = stock::PARSERS.iter().map(|stock| stock.name).filter(|name| !self.defined.contains_key(*name));
        self.defined.keys().map(String::as_str).chain(stock)
    }
}

/// The parser that a plugin's option names, or an error at `place`.
pub fn find(build: &mut Build<'_>, name: &str, place: &Place) -> Result<Parser, Reported> {
    build.environment.definitions::<Parsers>().require(name, place, build.diagnostics)
}

#[cfg(test)]
mod tests {
    use skidway_plugin::{Level, Log};
    use skidway_record::{Store, Value, json};

    use super::*;
    use crate::LimitError;

    fn define(definitions: &[&str]) -> (Parsers, Diagnostics) {
        let (mut parsers, mut diagnostics) = (Parsers::default(), Diagnostics::default());
        for lines in definitions {
            parsers.add(&Section::from_lines("parser", lines), &mut diagnostics);
        }
        (parsers, diagnostics)
    }

    fn parse(parsers: &Parsers, name: &str, text: &str) -> Result<Option<String>, LimitError> {
        let mut store = Store::default();
        let text = store.add_text(text);
        let parsed = parsers.get(name).unwrap().parse(&mut store, text, &Log::new("test", Level::Off))?;
        Ok(parsed.map(|parsed| json::to_string(&store, Value::Map(parsed.body))))
    }

    #[test]
    fn every_stock_parser_compiles_and_a_definition_outranks_it() {
        let (parsers, diagnostics) = define(&["name nginx\nformat logfmt"]);
        assert!(diagnostics.is_empty());
        assert_eq!(parsers.names().filter_map(|name| parsers.get(name)).count(), stock::PARSERS.len());
        assert_eq!(parse(&parsers, "nginx", "a=1").unwrap().unwrap(), r#"{"a":"1"}"#);
    }

    #[test]
    fn what_fluent_bit_passes_over_is_a_warning() {
        for (lines, warning) in [
            ("format json\ntime_fromat %F", "did you mean `time_format`?"),
            ("format json\nformat regex", "`format` is already set at parser:2"),
            ("format json\ntypes a:integer", "no effect on JSON"),
            ("format ltsv\ntypes a:int b:float", "`int` is not one of"),
            ("format regex\nregex (a)", "no text will fit"),
            ("format json\ntime_format %T.%N\ntime_offset", "`%L` reads a fraction"),
            ("format json\ndecode_field json log next", "no further rule"),
        ] {
            let (parsers, diagnostics) = define(&[&format!("name app\n{lines}")]);
            assert!(parsers.get("app").is_some() && diagnostics.error_count() == 0, "{diagnostics}");
            assert!(diagnostics.to_string().contains(warning), "{diagnostics}");
        }
    }

    #[test]
    fn a_broken_definition_is_one_error_however_often_it_is_used() {
        for (lines, error) in [
            ("format regex", "needs a `regex`"),
            ("format regex\nregex (?<a>", "never closed"),
            ("format json\ntime_format %F\ntime_offset 2", "not an offset"),
            ("format json\ntime_format %F\ntime_zone Mars/Olympus", "has no `Mars/Olympus`"),
            ("format json\ntime_format %F\ntime_zone UTC\ntime_offset Z", "can't be combined"),
            ("format json\ntime_zone UTC", "needs a `time_format`"),
            ("format json\ndecode_field_as jsno log", "did you mean `json`?"),
        ] {
            let (parsers, mut diagnostics) = define(&[&format!("name app\n{lines}")]);
            assert!(parsers.require("app", &Section::from_lines("user", "").place, &mut diagnostics).is_err());
            assert!(diagnostics.error_count() == 1 && diagnostics.to_string().contains(error), "{diagnostics}");
        }
    }

    #[test]
    fn decoded_json_counts_towards_the_depth_of_its_record() {
        let (parsers, _) = define(&["name app\nformat regex\nregex (?<log>.*)\ndecode_field_as json log"]);
        let nested = |levels| format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
        assert!(parse(&parsers, "app", &nested(511)).is_ok());
        assert_eq!(parse(&parsers, "app", &nested(512)), Err(LimitError::Nesting));
    }

    #[test]
    fn no_text_trips_a_parser() {
        let decoders = "decode_field json a try_next\ndecode_field_as mysql_quoted a do_next\n\
            decode_field_as escaped_utf8 a do_next\ndecode_field_as escaped a";
        let formats = ["json", "logfmt", "ltsv", "regex\nregex (?<a>[^=]*)=?(?<time>.*)\ntypes time:float"];
        let pieces =
            ["a", "a=", "a:", "time=", "\"", "'", "\\", "\\u", "d83d", "\t", " ", "{", "}", "é", "1", "e", ".", "\n"];
        let mut random = fastrand::Rng::with_seed(1);
        for format in formats {
            let (parsers, _) = define(&[&format!("name app\nformat {format}\ntime_format %j%L\n{decoders}")]);
            for _ in 0..3000 {
                let text: String = (0..random.usize(..10)).filter_map(|_| random.choice(pieces)).collect();
                assert!(parse(&parsers, "app", &text).is_ok(), "{text}");
            }
        }
    }
}

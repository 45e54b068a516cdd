use std::collections::BTreeMap;

use skidway_options::{Diagnostics, Options, Place, Reported, Section, Table, suggestion};
use skidway_plugin::Build;

use crate::definition::{self, ParserOptions};
use crate::{Parser, stock};

/// The parsers that a config defines, in front of the stock ones.
#[derive(Debug, Default)]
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
            diagnostics.warn(place, format!("the parser `{name}` is already defined at {first}, which counts"));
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

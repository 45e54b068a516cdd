//! A parser that an option names, with the log of the plugin that uses it.

use skidway_options::{Located, Reported};
use skidway_parsers::{Parser, Parsers};
use skidway_plugin::{Build, Log};
use skidway_record::{Store, Text};

use crate::parser::Parsed;

#[derive(Clone)]
pub struct NamedParser {
    parser: Parser,
    log: Log,
}

impl NamedParser {
    pub fn required(build: &mut Build<'_>, name: &Located<String>) -> Result<NamedParser, Reported> {
        Ok(NamedParser { parser: skidway_parsers::find(build, name, &name.place)?, log: build.instance.log.clone() })
    }

    /// Fluent Bit starts without such a parser, so a missing one is only a warning.
    pub fn optional(build: &mut Build<'_>, name: &Located<String>) -> Option<NamedParser> {
        let parsers = build.environment.definitions::<Parsers>();
        let Some(parser) = parsers.get(name) else {
            build.diagnostics.warn(&name.place, parsers.unknown(name));
            return None;
        };
        Some(NamedParser { parser, log: build.instance.log.clone() })
    }

    #[inline]
    pub fn parse(&self, store: &mut Store, line: Text) -> Parsed {
        let parsed = self.parser.parse(store, line, &self.log).map_err(|limit| limit.to_string())?;
        Ok(parsed.map(|parsed| (parsed.body, parsed.time)))
    }
}

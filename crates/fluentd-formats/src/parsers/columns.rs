//! Values with a delimiter between them: CSV, TSV and LTSV.

use skidway_fluentd_base::{Array, ParseError, Parsed, ParserPlugin, Regexp};
use skidway_options::{choice, options};
use skidway_parsers::Csv;
use skidway_record::{Store, Text, Value};
use skidway_regex::Captures;

use super::common::{Common, invalid};
use super::{ParseOne, with_common};
use crate::delimiter::Delimiter;
use crate::keys::merge_repeats;

choice! {
    enum Engine { Normal = "normal", Fast = "fast" }
}

options! {
    struct CsvOptions {
        /// The names of the columns. Further columns are left out.
        "keys" => keys: Array,
        /// What stands between the columns.
        "delimiter" => delimiter: String = ",",
        /// `fast` lets an unquoted value hold quotes, and leaves out a missing column instead of making it null.
        "parser_engine" | "parser_type" => engine: Engine = "normal",
    }
}

pub const CSV: ParserPlugin = ParserPlugin {
    name: "csv",
    help: "Reads a row of CSV. An empty column is null, unless it is quoted.",
    options: with_common!(CsvOptions),
    build: |build| {
        let common = Common::read(build, "");
        let CsvOptions { keys, delimiter, engine } = build.options()?;
        let csv =
            Csv::new(keys.0, &delimiter, engine == Engine::Fast).map_err(|why| build.error_at("delimiter", why))?;
        Ok(CsvParser { csv, fills: engine == Engine::Normal, common: common? }.boxed())
    },
};

#[derive(Clone)]
struct CsvParser {
    csv: Csv,
    fills: bool,
    common: Common,
}

impl ParseOne for CsvParser {
    fn parse_one(&mut self, store: &mut Store, text: Text) -> Result<Parsed, ParseError> {
        let row = self.csv.row(store, text).ok_or_else(|| invalid("the row is empty, or its quotes are wrong"))?;
        let mut body = row.fields;
        for missing in self.csv.keys()[body.len()..].iter().filter(|_| self.fills) {
            let key = store.add_text(missing);
            store.append(&mut body, key, Value::Null);
        }
        merge_repeats(store, &mut body);
        self.common.finish(store, body)
    }
}

options! {
    struct TsvOptions {
        /// The names of the columns. The last takes the rest of the text.
        "keys" => keys: Array,
        /// What stands between the columns; a tab if not set. A blank stands for any white space.
        "delimiter" => delimiter: Option<Delimiter>,
    }
}

pub const TSV: ParserPlugin = ParserPlugin {
    name: "tsv",
    help: "Reads columns with tabs between them. Quotes mean nothing, and a missing column is null.",
    options: with_common!(TsvOptions),
    build: |build| {
        let common = Common::read(build, "");
        let TsvOptions { keys, delimiter } = build.options()?;
        Ok(Tsv { keys: keys.0, delimiter: delimiter.unwrap_or_else(Delimiter::tab), common: common? }.boxed())
    },
};

#[derive(Clone)]
struct Tsv {
    keys: Vec<String>,
    delimiter: Delimiter,
    common: Common,
}

impl ParseOne for Tsv {
    fn parse_one(&mut self, store: &mut Store, text: Text) -> Result<Parsed, ParseError> {
        let (mark, mut rest) = (store.begin(), self.delimiter.begin(store, text));
        for (index, key) in self.keys.iter().enumerate() {
            let value = if index + 1 == self.keys.len() { rest } else { self.delimiter.next(store, &mut rest) };
            let key = store.add_text(key);
            store.push(key, value.map_or(Value::Null, Value::Str));
        }
        let mut body = store.finish(mark);
        merge_repeats(store, &mut body);
        self.common.finish(store, body)
    }
}

options! {
    struct LtsvOptions {
        /// What stands between the fields; a tab if not set. A blank stands for any white space.
        "delimiter" => delimiter: Option<Delimiter>,
        /// A pattern to split at instead.
        "delimiter_pattern" => pattern: Option<Regexp>,
        /// What stands between a label and its value. A piece without it is left out.
        "label_delimiter" => label_delimiter: Delimiter = ":",
    }
}

pub const LTSV: ParserPlugin = ParserPlugin {
    name: "ltsv",
    help: "Reads `label:value` fields with tabs between them.",
    options: with_common!(LtsvOptions),
    build: |build| {
        let common = Common::read(build, "time_key time");
        let LtsvOptions { delimiter, pattern, label_delimiter } = build.options()?;
        let (delimiter, captures) = (delimiter.unwrap_or_else(Delimiter::tab), Captures::new());
        Ok(Ltsv { delimiter, pattern, captures, label_delimiter, common: common? }.boxed())
    },
};

#[derive(Clone)]
struct Ltsv {
    delimiter: Delimiter,
    pattern: Option<Regexp>,
    captures: Captures,
    label_delimiter: Delimiter,
    common: Common,
}

impl Ltsv {
    /// Takes the next piece off `rest`.
    fn next(&mut self, store: &Store, rest: &mut Option<Text>) -> Result<Option<Text>, ParseError> {
        let (Some(Regexp(pattern)), Some(text)) = (&self.pattern, *rest) else {
            return Ok(self.delimiter.next(store, rest));
        };
        pattern.captures(store.text(text), &mut self.captures).map_err(invalid)?;
        let found = self.captures.get(0).filter(|found| found.end > 0);
        *rest = found.as_ref().map(|found| text.skip(found.end));
        Ok(Some(found.map_or(text, |found| text.slice(0..found.start))))
    }
}

impl ParseOne for Ltsv {
    fn parse_one(&mut self, store: &mut Store, text: Text) -> Result<Parsed, ParseError> {
        let (mark, mut rest) = (store.begin(), Some(text));
        while let Some(piece) = self.next(store, &mut rest).inspect_err(|_| store.discard(mark))? {
            if let Some(colon) = self.label_delimiter.find(store.text(piece)) {
                store.push(piece.slice(0..colon.start), Value::Str(piece.skip(colon.end)));
            }
        }
        let mut body = store.finish(mark);
        merge_repeats(store, &mut body);
        self.common.finish(store, body)
    }
}

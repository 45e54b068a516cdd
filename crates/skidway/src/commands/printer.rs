//! Standard output, for people or for programs. Nothing that a record holds reaches it as a control character.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use skidway_options::{choice, drives_terminal};
use skidway_record::json::Writer;
use skidway_record::{Field, Store, Value};
pub use skidway_watch::tap::time_text;

choice! {
    pub enum Format {
        Text = "text",
        Json = "json",
    }
}

pub struct Printer {
    /// Not locked, as the outputs of a replay may write there too.
    out: BufWriter<Stdout>,
    pub format: Format,
}

impl Printer {
    pub fn new(format: Option<Format>) -> Printer {
        let out = io::stdout();
        let format = format.unwrap_or(if out.is_terminal() { Format::Text } else { Format::Json });
        Printer { out: BufWriter::new(out), format }
    }

    /// The escapes are those of JSON, so a line of JSON stays valid and keeps its meaning.
    pub fn line(&mut self, text: &str) -> io::Result<()> {
        let mut start = 0;
        for (at, character) in text.char_indices().filter(|&(_, character)| drives_terminal(character)) {
            write!(self.out, "{}\\u{:04x}", &text[start..at], u32::from(character))?;
            start = at + character.len_utf8();
        }
        writeln!(self.out, "{}", &text[start..])
    }

    /// A line of JSON, whose values are in the store.
    pub fn object(&mut self, store: &mut Store, members: &[(&str, Value)]) -> io::Result<()> {
        let fields: Vec<_> = members.iter().map(|&(key, value)| Field::new(store.add_text(key), value)).collect();
        let (object, mut json) = (store.add_fields(fields), Vec::new());
        Writer::UTF8.map(&mut json, store, object);
        self.line(&String::from_utf8_lossy(&json))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }
}

pub fn number(count: impl TryInto<i64>) -> Value {
    Value::Int(count.try_into().unwrap_or(i64::MAX))
}

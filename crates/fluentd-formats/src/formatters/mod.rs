//! The formatters that `<format>` can name.

mod columns;
mod headed;
mod whole;

use skidway_fluentd_base::{Bool, Formatter, FormatterPlugin};
use skidway_options::{Reported, choice, options};
use skidway_plugin::Build;
use skidway_record::{Record, Store};

pub const FORMATTERS: &[FormatterPlugin] = &[
    columns::CSV,
    whole::HASH,
    whole::JSON,
    columns::LTSV,
    whole::MSGPACK,
    headed::OUT_FILE,
    whole::SINGLE_VALUE,
    headed::STDOUT,
    columns::TSV,
];

choice! {
    enum Newline { Lf = "lf", Crlf = "crlf" }
}

options! {
    struct EndOptions {
        /// Ends each record with a line end.
        "add_newline" => add: Bool = "true",
        /// Which line end.
        "newline" => newline: Newline = "lf",
    }
}

/// A formatter that writes each record with `write`, and then the line end that [`EndOptions`] ask for.
fn lines<W>(build: &mut Build<'_>, write: W) -> Result<Box<dyn Formatter>, Reported>
where
    W: FnMut(&mut Vec<u8>, &str, &Store, &Record) + Clone + Send + 'static,
{
    let end: &[u8] = match build.options()? {
        EndOptions { add: Bool(false), .. } => b"",
        EndOptions { newline: Newline::Lf, .. } => b"\n",
        EndOptions { newline: Newline::Crlf, .. } => b"\r\n",
    };
    Ok(Box::new(Ended { write, end }))
}

#[derive(Clone)]
struct Ended<W> {
    write: W,
    end: &'static [u8],
}

impl<W: FnMut(&mut Vec<u8>, &str, &Store, &Record) + Clone + Send + 'static> Formatter for Ended<W> {
    #[inline]
    fn format(&mut self, out: &mut Vec<u8>, tag: &str, store: &Store, record: &Record) -> Result<(), String> {
        (self.write)(out, tag, store, record);
        out.extend_from_slice(self.end);
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn Formatter> {
        Box::new(self.clone())
    }
}

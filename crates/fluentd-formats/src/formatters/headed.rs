//! Formatters that write the time and the tag before the record.

use jiff::tz::TimeZone;
use skidway_fluentd_base::{
    Bool, Formatter, FormatterPlugin, Strftime, TIME_OPTIONS, TimeSettings, TimeType, formatter_from, set_entry,
};
use skidway_options::{Options, options};
use skidway_record::json::Writer;
use skidway_record::{Record, Store};

use super::{EndOptions, lines};

options! {
    struct OutFileOptions {
        /// Writes the time, in ISO 8601 unless the time options say otherwise.
        "output_time" => has_time: Bool = "true",
        /// Writes the tag.
        "output_tag" => has_tag: Bool = "true",
        /// `SPACE` or `COMMA`; anything else is a tab.
        "delimiter" => delimiter: String = "TAB",
    }
}

pub const OUT_FILE: FormatterPlugin = FormatterPlugin {
    name: "out_file",
    help: "Writes the time, the tag, and the record as JSON.",
    options: &[OutFileOptions::TABLE, TIME_OPTIONS, EndOptions::TABLE],
    build: |build| {
        let time = TimeSettings::read(build.section, TimeType::String, build.diagnostics);
        let (options, mut time) = (build.options::<OutFileOptions>()?, time?.writer());
        let name = options.delimiter.to_ascii_uppercase();
        let named = [("SPACE", b' '), ("COMMA", b',')].into_iter().find(|(word, _)| name.contains(word));
        let (delimiter, has_time, has_tag) = (named.map_or(b'\t', |it| it.1), options.has_time.0, options.has_tag.0);
        lines(build, move |out, tag, store, record| {
            if has_time {
                time.write(out, record.time);
                out.push(delimiter);
            }
            if has_tag {
                out.extend_from_slice(tag.as_bytes());
                out.push(delimiter);
            }
            Writer::RUBY.map(out, store, record.body);
        })
    },
};

options! {
    struct StdoutOptions {
        /// The formatter of the record. Its options stand in the same section.
        "output_type" => output_type: String = "json",
        /// The format of the time, which is in the machine's zone.
        "time_format" => time_format: String = "%Y-%m-%d %H:%M:%S.%N %z",
    }
}

pub const STDOUT: FormatterPlugin = FormatterPlugin {
    name: "stdout",
    help: "Writes `TIME TAG: RECORD`.",
    options: &[StdoutOptions::TABLE],
    build: |build| {
        let StdoutOptions { output_type, time_format } = build.options()?;
        if output_type == STDOUT.name {
            return Err(build.error_at("output_type", "`output_type` must name another formatter, such as json"));
        }
        let mut section = build.section.clone();
        set_entry(&mut section, "@type", &output_type);
        let time = Strftime::new(&time_format, TimeZone::system());
        Ok(Box::new(Stdout { time, inner: formatter_from(build, &section)? }))
    },
};

struct Stdout {
    time: Strftime,
    inner: Box<dyn Formatter>,
}

impl Formatter for Stdout {
    fn format(&mut self, out: &mut Vec<u8>, tag: &str, store: &Store, record: &Record) -> Result<(), String> {
        let start = out.len();
        self.time.write(out, record.time);
        out.push(b' ');
        out.extend_from_slice(tag.as_bytes());
        out.extend_from_slice(b": ");
        self.inner.format(out, tag, store, record).inspect_err(|_| out.truncate(start))?;
        out.pop_if(|last| *last == b'\n');
        out.pop_if(|last| *last == b'\r');
        out.push(b'\n');
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn Formatter> {
        Box::new(Stdout { time: self.time.clone(), inner: self.inner.duplicate() })
    }
}

//! The parsers that Fluentd's images for Kubernetes add.

use skidway_fluentd_base::{
    Bool, ParseError, Parsed, Parser, ParserPlugin, Raw, TIME_OPTIONS, TimeSettings, TimeType, parser_from, set_entry,
    set_key, with_defaults,
};
use skidway_options::{Options, Reported, options};
use skidway_plugin::Build;
use skidway_record::{Field, Store, Text, Value};

use super::common::{TimingOptions, bad_time, time_reader};
use super::time::TimeReader;
use super::{ParseOne, with_common};

/// `Lmmdd hh:mm:ss.uuuuuu threadid file:line] message`
const KLOG_LINE: &str = r"^(?<severity>\w)(?<time>\d{4} \S*)\s+(?<pid>\d+)\s+(?<source>[^ \]]+)\] (?<message>.*)";

pub const KLOG: ParserPlugin = ParserPlugin {
    name: "kubernetes",
    help: "Reads a line of the log of a Kubernetes component, such as the kubelet.",
    options: with_common!(),
    build: |build| klog(build, &[("@type", "regexp"), ("expression", format!("/{KLOG_LINE}/m").as_str())]),
};

pub const MULTILINE_KLOG: ParserPlugin = ParserPlugin {
    name: "multiline_kubernetes",
    help: "Reads the log of a Kubernetes component, and joins the lines of a message.",
    options: with_common!(),
    build: |build| {
        let format = format!("/{KLOG_LINE}/");
        klog(build, &[("@type", "multiline"), ("format_firstline", r"/^\w\d{4}/"), ("format1", format.as_str())])
    },
};

/// As in the original plugins, the config's own `time_format` doesn't count.
fn klog(build: &mut Build<'_>, entries: &[(&str, &str)]) -> Result<Box<dyn Parser>, Reported> {
    let mut section = build.section.clone();
    set_entry(&mut section, "time_format", "%m%d %H:%M:%S.%N");
    entries.iter().for_each(|(key, value)| set_entry(&mut section, key, value));
    parser_from(build, &section)
}

options! {
    struct CriOptions {
        /// A parser for the message. Its record and time then stand in for the line's.
        "<parse>" => inner: Option<Raw>,
        /// Adds `stream` and `logtag` to that record.
        "merge_cri_fields" => merges: Bool = "true",
    }
}

pub const CRI: ParserPlugin = ParserPlugin {
    name: "cri",
    help: "Reads a container's line as containerd and CRI-O write it, into `stream`, `logtag`, `message` and `time`. \
           Here `keep_time_key` is on by default.",
    options: &[CriOptions::TABLE, TimingOptions::TABLE, TIME_OPTIONS],
    build: |build| {
        let CriOptions { inner, merges: Bool(merges) } = build.options()?;
        if let Some(Raw(section)) = inner {
            return Ok(Box::new(Nested { inner: parser_from(build, &section)?, merges }));
        }
        let section = with_defaults(build.section.clone(), "time_format %Y-%m-%dT%H:%M:%S.%L%z\nkeep_time_key true");
        let TimingOptions { key, keep: Bool(keeps_time), .. } = TimingOptions::read(&section, build.diagnostics)?;
        let settings = TimeSettings::read(&section, TimeType::String, build.diagnostics)?;
        let reader = time_reader(&settings, &section, build.diagnostics)?;
        Ok(Cri { reader, time_key: keeps_time.then(|| key.unwrap_or_else(|| "time".into())) }.boxed())
    },
};

/// The time, the stream, the tag that tells a partial line from a full one, and the message.
fn split(store: &Store, line: Text) -> Result<[Text; 4], ParseError> {
    let mut parts = [line; 4];
    for index in 0..3 {
        let rest = parts[index];
        let end = store.text(rest).iter().position(u8::is_ascii_whitespace).ok_or(ParseError::NoMatch)?;
        (parts[index], parts[index + 1]) = (rest.slice(0..end), rest.skip(end + 1));
    }
    Ok(parts)
}

#[derive(Clone)]
struct Cri {
    reader: TimeReader,
    /// `None` if the time is not kept.
    time_key: Option<String>,
}

impl ParseOne for Cri {
    fn parse_one(&mut self, store: &mut Store, text: Text) -> Result<Parsed, ParseError> {
        let [stamp, stream, tag, message] = split(store, text)?.map(Value::Str);
        let time = self.reader.read(store, stamp).ok_or_else(|| bad_time(store, stamp))?;
        let fields = [("stream", stream), ("logtag", tag), ("message", message)];
        let fields = fields.map(|(key, value)| Field::new(store.add_text(key), value));
        let mut body = store.add_fields(fields);
        if let Some(key) = &self.time_key {
            set_key(store, &mut body, key, stamp);
        }
        Ok(Parsed { time: Some(time), body })
    }
}

struct Nested {
    inner: Box<dyn Parser>,
    merges: bool,
}

impl Parser for Nested {
    fn parse(&mut self, store: &mut Store, text: Text, records: &mut Vec<Parsed>) -> Result<(), ParseError> {
        let ([_, stream, tag, message], before) = (split(store, text)?, records.len());
        self.inner.parse(store, message, records)?;
        if self.merges {
            for record in &mut records[before..] {
                set_key(store, &mut record.body, "stream", Value::Str(stream));
                set_key(store, &mut record.body, "logtag", Value::Str(tag));
            }
        }
        Ok(())
    }

    fn duplicate(&self) -> Box<dyn Parser> {
        Box::new(Nested { inner: self.inner.duplicate(), merges: self.merges })
    }
}

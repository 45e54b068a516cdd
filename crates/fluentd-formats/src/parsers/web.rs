//! The logs of Apache and nginx.

use skidway_fluentd_base::{ParseError, Parsed, Parser, ParserPlugin, TIME_OPTIONS, TimeSettings, TimeType};
use skidway_options::{Options, Reported};
use skidway_plugin::Build;
use skidway_record::{Store, Text, Value};
use skidway_regex::Regex;

use super::common::{TimingOptions, bad_time, time_reader};
use super::convert::to_i;
use super::regexp::{self, Groups, RegexpOptions};
use super::time::TimeReader;
use super::{ParseOne, with_common};

const ACCESS_TIME: &str = "%d/%b/%Y:%H:%M:%S %z";

/// An access line. `client` is its first two words, `request` what follows the method, `quoted` one character of the
/// referer or agent, and `more` what may follow those.
fn access_line(client: &str, request: &str, quoted: &str, more: &str) -> String {
    let when_and_what = format!(r#"\[(?<time>[^\]]*+)\] "(?<method>\S+)(?:{request})?""#);
    let browser = format!(r#""(?<referer>{quoted}*)" "(?<agent>{quoted}*)"{more}"#);
    format!(r"^{client} (?<user>[^ ]*+) {when_and_what} (?<code>[^ ]*+) (?<size>[^ ]*)(?: {browser})?$")
}

const APACHE_CLIENT: &str = "(?<host>[^ ]*+) [^ ]*+";

fn access_parser(build: &mut Build<'_>, pattern: String) -> Result<Box<dyn Parser>, Reported> {
    regexp::build_with(build, &format!("expression {pattern}\ntime_format {ACCESS_TIME}"))
}

pub const APACHE: ParserPlugin = ParserPlugin {
    name: "apache",
    help: "Reads Apache's common or combined log, and keeps every field as text.",
    options: with_common!(RegexpOptions),
    build: |build| access_parser(build, access_line(APACHE_CLIENT, r" +(?<path>[^ ]*+) ++\S*", r#"[^"]"#, "")),
};

pub const NGINX: ParserPlugin = ParserPlugin {
    name: "nginx",
    help: "Reads nginx's access log, with or without the forwarded-for field.",
    options: with_common!(RegexpOptions),
    build: |build| {
        let (client, request) = ("(?<remote>[^ ]*+) (?<host>[^ ]*+)", r#" ++(?<path>[^"]*?)(?: ++\S*)?"#);
        access_parser(build, access_line(client, request, r#"[^"]"#, r#"(?:\s++"?(?<http_x_forwarded_for>[^"]*)"?)?"#))
    },
};

pub const APACHE_ERROR: ParserPlugin = ParserPlugin {
    name: "apache_error",
    help: "Reads Apache's error log.",
    options: with_common!(RegexpOptions),
    build: |build| {
        let [time, level, pid, client] = [("[^ ]*+ ", "time"), ("", "level"), ("pid ", "pid"), ("client ", "client")]
            .map(|(lead, name)| format!(r"\[{lead}(?<{name}>[^\]]*+)\]"));
        regexp::build_with(build, &format!("expression ^{time} {level}(?: {pid})?(?: {client})? (?<message>.*+)"))
    },
};

pub const APACHE2: ParserPlugin = ParserPlugin {
    name: "apache2",
    help: "Reads Apache's common or combined log, with integers for `code` and `size`, and null for what is missing.",
    options: &[TimingOptions::TABLE, TIME_OPTIONS],
    build: |build| {
        let quoted = r#"(?:\\"|[^"])"#;
        let pattern = access_line(APACHE_CLIENT, &format!(r" ++(?<path>{quoted}*?)(?: ++\S*)?"), quoted, "");
        let regex = Regex::new(&pattern).map_err(|error| build.error_at("@type", error))?;
        let settings = TimeSettings::read(build.section, TimeType::String, build.diagnostics)?;
        let settings = TimeSettings { kind: TimeType::String, format: Some(ACCESS_TIME.into()), ..settings };
        let reader = time_reader(&settings, build.section, build.diagnostics)?;
        let keeps_time = build.options::<TimingOptions>()?.keep.0;
        Ok(Apache2 { groups: Groups::new(regex).with_nulls(), reader, keeps_time }.boxed())
    },
};

#[derive(Clone)]
struct Apache2 {
    groups: Groups,
    reader: TimeReader,
    keeps_time: bool,
}

impl ParseOne for Apache2 {
    fn parse_one(&mut self, store: &mut Store, text: Text) -> Result<Parsed, ParseError> {
        const PLACE_OF_TIME: usize = 2;
        let mut body = self.groups.fields(store, text)?;
        let stamp = store.remove(&mut body, PLACE_OF_TIME);
        let time = self.reader.read(store, stamp.value).ok_or_else(|| bad_time(store, stamp.value))?;
        for index in 0..body.len() {
            let field = store.fields(body)[index];
            let Some(text) = store.str(field.value) else { continue };
            let value = match (store.text(field.key), text) {
                (b"method" | b"path", _) => continue,
                (_, b"-") => Value::Null,
                (b"code", _) => to_i(text).filter(|code| !matches!(code, Value::Int(0))).unwrap_or(Value::Null),
                (b"size", _) => to_i(text).unwrap_or(field.value),
                _ => continue,
            };
            store.fields_mut(body)[index].value = value;
        }
        if self.keeps_time {
            store.append(&mut body, stamp.key, stamp.value);
        }
        Ok(Parsed { time: Some(time), body })
    }
}

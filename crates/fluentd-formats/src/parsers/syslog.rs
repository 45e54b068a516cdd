//! Syslog messages of RFC 3164 and RFC 5424.

use memchr::{memchr, memchr_iter};
use skidway_fluentd_base::{Bool, ParseError, Parsed, ParserPlugin, TIME_OPTIONS, TimeSettings, TimeType};
use skidway_options::{Options, choice, options};
use skidway_record::{Fields, Store, Text, Time, Value};

use super::ParseOne;
use super::common::{TimingOptions, bad_time, time_reader};
use super::time::TimeReader;
use crate::delimiter::chomp;

choice! {
    enum Standard { Old = "rfc3164", New = "rfc5424", Either = "auto" }
}

choice! {
    enum Engine { Regexp = "regexp", String = "string" }
}

options! {
    struct SyslogOptions {
        /// The standard that the messages follow; `auto` tells by the version after the priority.
        "message_format" => standard: Standard = "rfc3164",
        /// Whether messages start with a priority such as `<14>`, which becomes `pri`.
        "with_priority" => has_priority: Bool = "false",
        /// The format of the time under RFC 5424. A time without a fraction always fits.
        "rfc5424_time_format" => new_time_format: String = "%Y-%m-%dT%H:%M:%S.%L%z",
        /// Under RFC 3164, `regexp` starts the message after the first colon, and `string` after the word that follows
        /// the host.
        "parser_engine" | "parser_type" => engine: Engine = "regexp",
        /// With the `string` engine, takes the word after the host for `ident` even if it has no colon.
        "support_colonless_ident" => colonless: Bool = "true",
    }
}

pub const PLUGIN: ParserPlugin = ParserPlugin {
    name: "syslog",
    help: "Reads syslog messages into `host`, `ident`, `pid` and `message`, and under RFC 5424 `msgid` and `extradata`.",
    options: &[SyslogOptions::TABLE, TimingOptions::TABLE, TIME_OPTIONS],
    build: |build| {
        let settings = TimeSettings::read(build.section, TimeType::String, build.diagnostics)?;
        let (timing, options) = (build.options::<TimingOptions>()?, build.options::<SyslogOptions>()?);
        let mut clock = |format: &str, fallback: Option<&str>| {
            let own = if settings.kind == TimeType::Mixed { &settings.fallbacks[..] } else { &[] };
            let fallbacks = own.iter().cloned().chain(fallback.map(String::from)).collect();
            let kind = if settings.kind == TimeType::String { TimeType::Mixed } else { settings.kind };
            let settings = TimeSettings { kind, format: Some(format.into()), fallbacks, ..settings.clone() };
            let reader = time_reader(&settings, build.section, build.diagnostics)?;
            Ok(Clock { reader, words: format.split_whitespace().count() })
        };
        let written = settings.format.as_deref();
        let new_format = written.filter(|_| options.standard == Standard::New).unwrap_or(&options.new_time_format);
        let syslog = Syslog {
            old: clock(written.unwrap_or("%b %d %H:%M:%S"), None)?,
            new: clock(new_format, Some("%Y-%m-%dT%H:%M:%S%z"))?,
            standard: options.standard,
            has_priority: options.has_priority.0,
            engine: options.engine,
            colonless: options.colonless.0,
            keeps_time: timing.keep.0,
            estimate: timing.estimate.0,
        };
        Ok(syslog.boxed())
    },
};

#[derive(Clone)]
struct Clock {
    reader: TimeReader,
    words: usize,
}

#[derive(Clone)]
struct Syslog {
    old: Clock,
    new: Clock,
    standard: Standard,
    has_priority: bool,
    engine: Engine,
    colonless: bool,
    keeps_time: bool,
    estimate: bool,
}

#[derive(Default)]
struct Message {
    priority: Option<i64>,
    time: Text,
    host: Text,
    ident: Option<Text>,
    pid: Option<Text>,
    msgid: Option<Text>,
    extradata: Option<Text>,
    message: Option<Text>,
}

/// What is left of a message.
struct Cursor<'a> {
    store: &'a Store,
    rest: Text,
}

impl<'a> Cursor<'a> {
    fn bytes(&self) -> &'a [u8] {
        self.store.text(self.rest)
    }

    fn take(&mut self, length: usize) -> Text {
        let taken = self.rest.slice(0..length);
        self.rest = self.rest.skip(length);
        taken
    }

    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> Text {
        self.take(self.bytes().iter().take_while(|byte| wanted(byte)).count())
    }

    /// Takes the text before the next blank, and passes that blank.
    fn word(&mut self) -> Option<Text> {
        let length = memchr(b' ', self.bytes())?;
        Some(self.take(length + 1).slice(0..length))
    }

    fn words(&mut self, count: usize) -> Option<Text> {
        let start = self.rest;
        for _ in 0..count.max(1) {
            self.take_while(|&byte| byte == b' ');
            self.word()?;
        }
        Some(start.slice(0..start.len() - self.rest.len() - 1))
    }

    /// Takes digits between these two marks, if they come next.
    fn enclosed_digits(&mut self, open: u8, close: u8) -> Option<Text> {
        let inside = self.bytes().strip_prefix(&[open])?;
        let length = inside.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (length > 0 && inside.get(length) == Some(&close)).then(|| self.take(length + 2).slice(1..length + 1))
    }

    fn priority(&mut self) -> Option<i64> {
        let digits = self.enclosed_digits(b'<', b'>').filter(|digits| digits.len() <= 3)?;
        str::from_utf8(self.store.text(digits)).ok()?.parse().ok()
    }
}

impl Syslog {
    /// Also tells which clock reads its time.
    fn split(&self, store: &Store, text: Text) -> Option<(Message, &Clock)> {
        let mut cursor = Cursor { store, rest: chomp(store, text) };
        let priority = if self.has_priority { Some(cursor.priority()?) } else { None };
        let has_version = self.has_priority && matches!(cursor.bytes(), [b'1'..=b'9', ..]);
        let is_new = self.standard == Standard::New || (self.standard == Standard::Either && has_version);
        if is_new && self.has_priority {
            cursor.word().filter(|version| store.text(*version).iter().all(u8::is_ascii_digit))?;
        }
        let clock = if is_new { &self.new } else { &self.old };
        let mut message = Message { priority, time: cursor.words(clock.words)?, ..Message::default() };
        message.host = cursor.word()?;
        match self.engine {
            _ if is_new => message.read_new(cursor)?,
            Engine::Regexp => message.read_to_colon(cursor),
            Engine::String => message.read_one_word(cursor, self.colonless),
        }
        Some((message, clock))
    }

    fn body(&self, store: &mut Store, message: &Message) -> Fields {
        let time = self.keeps_time.then(|| squeezed(store, message.time, self.engine == Engine::Regexp));
        let texts = [time, Some(message.host), message.ident, message.pid, message.msgid, message.extradata];
        let [time, host, ident, pid, msgid, extradata] = texts.map(|text| text.map(Value::Str));
        let mut fields = [
            ("pri", message.priority.map(Value::Int)),
            ("time", time),
            ("host", host),
            ("ident", ident),
            ("pid", pid),
            ("msgid", msgid),
            ("extradata", extradata),
            ("message", message.message.map(Value::Str)),
        ];
        // That engine writes the time last, and the priority after the header.
        if self.engine == Engine::String {
            fields[1..].rotate_left(1);
            fields[..if msgid.is_some() { 5 } else { 2 }].rotate_left(1);
        }
        let mark = store.begin();
        for (key, value) in fields.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            let key = store.add_text(key);
            store.push(key, value);
        }
        store.finish(mark)
    }
}

fn squeezed(store: &mut Store, text: Text, is_wanted: bool) -> Text {
    if !is_wanted {
        return text;
    }
    store.write_text(|store, out| {
        out.extend_from_slice(store.text(text));
        out.dedup_by(|a, b| *a == b' ' && *b == b' ');
    })
}

impl Message {
    fn read_to_colon(&mut self, mut cursor: Cursor<'_>) {
        self.ident = Some(cursor.take_while(|byte| !b" :[".contains(byte)));
        self.pid = cursor.enclosed_digits(b'[', b']');
        cursor.take(memchr(b':', cursor.bytes()).map_or(0, |colon| colon + 1));
        cursor.take_while(|&byte| byte == b' ');
        self.message = Some(cursor.rest);
    }

    fn read_one_word(&mut self, mut cursor: Cursor<'_>, colonless: bool) {
        self.message = Some(cursor.rest);
        let store = cursor.store;
        let Some(word) = cursor.word().filter(|word| colonless || store.text(*word).ends_with(b":")) else { return };
        let name = store.text(word).strip_suffix(b":").unwrap_or(store.text(word));
        let bracket = memchr(b'[', name).filter(|_| name.ends_with(b"]"));
        self.ident = Some(word.slice(0..bracket.unwrap_or(name.len())));
        self.pid = bracket.map(|bracket| word.slice(bracket + 1..name.len() - 1));
        self.message = Some(cursor.rest);
    }

    fn read_new(&mut self, mut cursor: Cursor<'_>) -> Option<()> {
        for field in [&mut self.ident, &mut self.pid, &mut self.msgid] {
            *field = Some(cursor.word().filter(|word| !word.is_empty())?);
        }
        let bytes = cursor.bytes();
        let ends_word = |at: &usize| bytes.get(at + 1).is_none_or(|&next| next == b' ');
        let last = match bytes.first()? {
            b'-' => Some(0).filter(ends_word),
            b'[' => memchr_iter(b']', bytes).filter(|at| bytes[at - 1] != b'\\').find(ends_word),
            _ => None,
        };
        self.extradata = Some(cursor.take(last? + 1));
        self.message = (!cursor.rest.is_empty()).then(|| cursor.rest.skip(1));
        Some(())
    }
}

impl ParseOne for Syslog {
    fn parse_one(&mut self, store: &mut Store, text: Text) -> Result<Parsed, ParseError> {
        let (message, clock) = self.split(store, text).ok_or(ParseError::NoMatch)?;
        let time = match store.text(message.time) {
            b"-" => self.estimate.then(Time::now),
            stamp => Some(clock.reader.read_text(stamp).ok_or_else(|| bad_time(store, Value::Str(message.time)))?),
        };
        Ok(Parsed { time, body: self.body(store, &message) })
    }
}

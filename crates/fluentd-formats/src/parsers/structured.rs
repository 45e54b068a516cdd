//! JSON and MessagePack, in which a text is a map or an array of maps.

use skidway_fluentd_base::{Framing, ParseError, Parsed, ParserPlugin};
use skidway_options::options;
use skidway_record::{Store, Text, Value, json, msgpack};

use super::common::{Common, invalid};
use super::{ParseMany, with_common};
use crate::keys::merge_repeats;

options! {
    struct JsonOptions {}
    no_effect: ["json_parser", "stream_buffer_size"],
}

pub const JSON: ParserPlugin = ParserPlugin {
    name: "json",
    help: "Reads a JSON object, or an array of them. Without `time_format`, the time is a count since 1970.",
    options: with_common!(JsonOptions),
    build: |build| {
        let has_format = build.section.get("time_format").is_some();
        let common = Common::read(build, if has_format { "time_key time" } else { "time_key time\ntime_type float" })?;
        Ok(Structured { is_json: true, common }.boxed())
    },
};

pub const MSGPACK: ParserPlugin = ParserPlugin {
    name: "msgpack",
    help: "Reads MessagePack maps, or arrays of them.",
    options: with_common!(),
    build: |build| Ok(Structured { is_json: false, common: Common::read(build, "")? }.boxed()),
};

#[derive(Clone)]
struct Structured {
    is_json: bool,
    common: Common,
}

impl Structured {
    #[inline]
    fn unpack(
        &mut self,
        store: &mut Store,
        value: Value,
        take: &mut impl FnMut(&mut Store, Result<Parsed, ParseError>),
    ) {
        let Value::Array(items) = value else {
            let record = self.record(store, value);
            return take(store, record);
        };
        if items.is_empty() {
            take(store, Err(ParseError::NoMatch));
        }
        for index in 0..items.len() {
            let record = self.record(store, store.fields(items)[index].value);
            take(store, record);
        }
    }

    #[inline]
    fn record(&mut self, store: &mut Store, value: Value) -> Result<Parsed, ParseError> {
        let mut body = value.as_map().ok_or(ParseError::NoMatch)?;
        merge_repeats(store, &mut body);
        self.common.finish(store, body)
    }
}

impl ParseMany for Structured {
    #[inline]
    fn each(&mut self, store: &mut Store, text: Text, mut take: impl FnMut(&mut Store, Result<Parsed, ParseError>)) {
        if self.is_json {
            return match json::parse_keeping_digits(store, text) {
                Ok(value) => self.unpack(store, value, &mut take),
                Err(error @ json::Error::TooDeep) => take(store, Err(invalid(error))),
                Err(_) => take(store, Err(ParseError::NoMatch)),
            };
        }
        let mut reader = msgpack::Reader::new(text);
        loop {
            match reader.value(store) {
                Ok(value) => self.unpack(store, value, &mut take),
                Err(error) => return take(store, Err(invalid(error))),
            }
            if reader.rest().is_empty() {
                return;
            }
        }
    }

    fn framing(&self) -> Framing {
        if self.is_json { Framing::Json } else { Framing::MessagePack }
    }
}

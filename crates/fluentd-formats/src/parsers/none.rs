use skidway_fluentd_base::{ParseError, Parsed, ParserPlugin};
use skidway_options::{Options, options};
use skidway_record::{Field, Store, Text, Time, Value};

use super::ParseOne;
use super::common::TimingOptions;

options! {
    struct NoneOptions {
        /// The field that gets the text.
        "message_key" => key: String = "message",
    }
}

pub const PLUGIN: ParserPlugin = ParserPlugin {
    name: "none",
    help: "Keeps the whole text as one field.",
    options: &[NoneOptions::TABLE, TimingOptions::TABLE],
    build: |build| {
        let (options, timing) = (build.options::<NoneOptions>(), build.options::<TimingOptions>());
        Ok(Whole { key: options?.key, estimate: timing?.estimate.0 }.boxed())
    },
};

#[derive(Clone)]
pub struct Whole {
    pub key: String,
    pub estimate: bool,
}

impl ParseOne for Whole {
    #[inline]
    fn parse_one(&mut self, store: &mut Store, text: Text) -> Result<Parsed, ParseError> {
        let key = store.add_text(&self.key);
        Ok(Parsed { time: self.estimate.then(Time::now), body: store.add_fields([Field::new(key, Value::Str(text))]) })
    }
}

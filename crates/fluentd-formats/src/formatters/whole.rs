//! Formatters that write one value: the record, or one of its fields.

use skidway_fluentd_base::{FormatterPlugin, write_to_s};
use skidway_options::{Options, options};
use skidway_record::json::Writer;
use skidway_record::{Record, Store, Value, msgpack};

use super::{EndOptions, Ended, lines};

options! {
    struct JsonOptions {}
    no_effect: ["json_parser"],
}

pub const JSON: FormatterPlugin = FormatterPlugin {
    name: "json",
    help: "Writes the record as a JSON object.",
    options: &[EndOptions::TABLE, JsonOptions::TABLE],
    build: |build| lines(build, |out, _, store, record| Writer::RUBY.map(out, store, record.body)),
};

pub const HASH: FormatterPlugin = FormatterPlugin {
    name: "hash",
    help: "Writes the record as Ruby shows a hash.",
    options: &[EndOptions::TABLE],
    build: |build| lines(build, |out, _, store, record| write_to_s(out, store, Value::Map(record.body))),
};

pub const MSGPACK: FormatterPlugin = FormatterPlugin {
    name: "msgpack",
    help: "Writes the record as a MessagePack map.",
    options: &[],
    build: |_| {
        let write =
            |out: &mut Vec<u8>, _: &str, store: &Store, record: &Record| msgpack::write::map(out, store, record.body);
        Ok(Box::new(Ended { write, end: b"" }))
    },
};

options! {
    struct SingleValueOptions {
        /// The field to write.
        "message_key" => key: String = "message",
    }
}

pub const SINGLE_VALUE: FormatterPlugin = FormatterPlugin {
    name: "single_value",
    help: "Writes one field as it is.",
    options: &[SingleValueOptions::TABLE, EndOptions::TABLE],
    build: |build| {
        let SingleValueOptions { key } = build.options()?;
        lines(build, move |out, _, store, record| {
            write_to_s(out, store, store.get(record.body, key.as_bytes()).unwrap_or(Value::Null));
        })
    },
};

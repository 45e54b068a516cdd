//! Formatters that write values with a delimiter between them.

use memchr::memmem;
use skidway_fluentd_base::{Array, Bool, FormatterPlugin, RecordKey, write_to_s};
use skidway_options::{Options, options};
use skidway_record::Value;

use super::{EndOptions, lines};

options! {
    struct CsvOptions {
        /// The fields to write, in order.
        "fields" => fields: Array<RecordKey>,
        /// What stands between them; `TAB` is a tab.
        "delimiter" => delimiter: String = ",",
        /// Quotes every value, not only those that need it.
        "force_quotes" => force_quotes: Bool = "true",
    }
}

pub const CSV: FormatterPlugin = FormatterPlugin {
    name: "csv",
    help: "Writes chosen fields as a row of CSV.",
    options: &[CsvOptions::TABLE, EndOptions::TABLE],
    build: |build| {
        let CsvOptions { fields: Array(mut fields), delimiter, force_quotes: Bool(force_quotes) } = build.options()?;
        fields.retain(|field| !field.0.key().is_empty());
        if fields.is_empty() {
            return Err(build.error_at("fields", "`fields` names no field"));
        }
        let delimiter = if matches!(delimiter.as_str(), r"\t" | "TAB") { vec![b'\t'] } else { delimiter.into_bytes() };
        let mut text = Vec::new();
        lines(build, move |out, _, store, record| {
            for (index, field) in fields.iter().enumerate() {
                out.extend_from_slice(if index > 0 { &delimiter } else { b"" });
                let value = field.get(store, record.body).unwrap_or(Value::Null);
                text.clear();
                write_to_s(&mut text, store, value);
                let is_special = |byte: &u8| b"\"\r\n".contains(byte) || delimiter.contains(byte);
                if force_quotes || text.iter().any(is_special) || (text.is_empty() && !matches!(value, Value::Null)) {
                    out.push(b'"');
                    write_replacing(out, &text, b"\"", b"\"\"");
                    out.push(b'"');
                } else {
                    out.extend_from_slice(&text);
                }
            }
        })
    },
};

options! {
    struct TsvOptions {
        /// The fields to write, in order.
        "keys" => keys: Array,
        /// What stands between them; a tab if not set.
        "delimiter" => delimiter: Option<String>,
    }
}

pub const TSV: FormatterPlugin = FormatterPlugin {
    name: "tsv",
    help: "Writes chosen fields as they are, with tabs between them.",
    options: &[TsvOptions::TABLE, EndOptions::TABLE],
    build: |build| {
        let TsvOptions { keys, delimiter } = build.options()?;
        let delimiter = or_tab(delimiter);
        lines(build, move |out, _, store, record| {
            for (index, key) in keys.0.iter().enumerate() {
                out.extend_from_slice(if index > 0 { &delimiter } else { b"" });
                write_to_s(out, store, store.get(record.body, key.as_bytes()).unwrap_or(Value::Null));
            }
        })
    },
};

options! {
    struct LtsvOptions {
        /// What stands between the fields; a tab if not set.
        "delimiter" => delimiter: Option<String>,
        /// What stands between a key and its value.
        "label_delimiter" => label_delimiter: String = ":",
        /// What a delimiter within a value becomes; a blank if not set.
        "replacement" => replacement: Option<String>,
    }
}

pub const LTSV: FormatterPlugin = FormatterPlugin {
    name: "ltsv",
    help: "Writes every field as `key:value`, with tabs between them.",
    options: &[LtsvOptions::TABLE, EndOptions::TABLE],
    build: |build| {
        let LtsvOptions { delimiter, label_delimiter, replacement } = build.options()?;
        let (delimiter, replacement, mut text) = (or_tab(delimiter), replacement.unwrap_or(" ".into()), Vec::new());
        lines(build, move |out, _, store, record| {
            for (index, field) in store.fields(record.body).iter().enumerate() {
                out.extend_from_slice(if index > 0 { &delimiter } else { b"" });
                write_replacing(out, store.text(field.key), &delimiter, replacement.as_bytes());
                out.extend_from_slice(label_delimiter.as_bytes());
                text.clear();
                write_to_s(&mut text, store, field.value);
                write_replacing(out, &text, &delimiter, replacement.as_bytes());
            }
        })
    },
};

fn or_tab(delimiter: Option<String>) -> Vec<u8> {
    delimiter.map_or(vec![b'\t'], String::into_bytes)
}

fn write_replacing(out: &mut Vec<u8>, mut text: &[u8], old: &[u8], new: &[u8]) {
    while !old.is_empty()
        && let Some(at) = memmem::find(text, old)
    {
        out.extend_from_slice(&text[..at]);
        out.extend_from_slice(new);
        text = &text[at + old.len()..];
    }
    out.extend_from_slice(text);
}

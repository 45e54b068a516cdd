//! The `parser` filter.

use skidway_fluentd_base::{Bool, PARSE, ParseError, Parsed, Parser, RecordKey, context, parser, text_of};
use skidway_options::{Options, options};
use skidway_plugin::{ERROR_LABEL, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Field, Fields, Record, Store, Text, Value};

use crate::keys::merge_repeats;

options! {
    struct ParserOptions {
        /// The field to parse.
        "key_name" => key: RecordKey,
        /// Merges the parsed fields into the record instead of replacing it. A record that doesn't parse goes on.
        "reserve_data" => reserve_data: Bool = "false",
        /// Keeps the event's time, whatever the parser finds.
        "reserve_time" => reserve_time: Bool = "false",
        /// With `reserve_data`, removes the field once it is parsed.
        "remove_key_name_field" => remove_key: Bool = "false",
        /// Goes before each parsed key.
        "inject_key_prefix" => prefix: Option<String>,
        /// Puts the parsed fields in a map under this key.
        "hash_value_field" => nest_under: Option<String>,
        /// Replaces bytes that are not UTF-8 with `?` before parsing.
        "replace_invalid_sequence" => scrub: Bool = "false",
        /// Sends a record that doesn't parse to `@ERROR`, or without that label and `reserve_data` to the dead letters.
        "emit_invalid_record_to_error" => report: Bool = "true",
    }
}

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "parser",
    help: "Parses a field, and replaces the record with the result or merges that into it.",
    options: &[ParserOptions::TABLE, PARSE],
    build: |build| {
        let (options, parser) = (build.options::<ParserOptions>(), parser(build, ""));
        let key_name = text_of(build.section, "key_name").unwrap_or_default().to_owned();
        let context = context(build);
        let has_error_label = &*context.label != ERROR_LABEL && context.labels.iter().any(|it| &**it == ERROR_LABEL);
        let (texts, results, records) = Default::default();
        let rules = Rules { options: options?, key_name, has_error_label };
        Ok(Box::new(ParserFilter { rules, parser: parser?, texts, results, records }))
    },
};

struct ParserFilter {
    rules: Rules,
    parser: Box<dyn Parser>,
    texts: Vec<Text>,
    results: Vec<(usize, Result<Parsed, ParseError>)>,
    /// The batch's records as they came, each with the position of its text or the value that is none.
    records: Vec<(Record, Result<usize, Value>)>,
}

struct Rules {
    options: ParserOptions,
    key_name: String,
    has_error_label: bool,
}

impl Filter for ParserFilter {
    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        let Self { rules, parser, texts, results, records } = self;
        texts.clear();
        records.extend(batch.records.drain(..).map(|record| {
            let text = rules.text(&mut batch.store, record.body).map(|text| texts.push(text));
            (record, text.map(|()| texts.len() - 1))
        }));
        parser.parse_all(&mut batch.store, texts, &mut |_, index, result| results.push((index, result)));
        let (mut results, mut copies) = (results.drain(..).peekable(), None);
        for (record, text) in records.drain(..) {
            if let Err(value) = text {
                rules.fail(batch, record, Failure::NoText(value), &mut copies);
            }
            while let Some((_, result)) = results.next_if(|(of, _)| text.is_ok_and(|index| index == *of)) {
                match result {
                    Ok(parsed) => rules.succeed(batch, record, parsed),
                    Err(ParseError::NoMatch) => rules.fail(batch, record, Failure::NoMatch, &mut copies),
                    Err(ParseError::Invalid(why)) => rules.fail(batch, record, Failure::Invalid(why), &mut copies),
                }
            }
        }
        context.retagged.extend(copies);
    }
}

enum Failure {
    NoText(Value),
    NoMatch,
    Invalid(String),
}

impl Rules {
    #[inline]
    fn text(&self, store: &mut Store, body: Fields) -> Result<Text, Value> {
        let value = self.options.key.get(store, body).unwrap_or(Value::Null);
        let (Value::Str(text) | Value::Bin(text)) = value else { return Err(value) };
        if !self.options.scrub.0 || str::from_utf8(store.text(text)).is_ok() {
            return Ok(text);
        }
        Ok(store.write_text(|store, out| {
            for chunk in store.text(text).utf8_chunks() {
                out.extend_from_slice(chunk.valid().as_bytes());
                out.extend((!chunk.invalid().is_empty()).then_some(b'?'));
            }
        }))
    }

    #[inline]
    fn succeed(&self, batch: &mut Batch, record: Record, parsed: Parsed) {
        let store = &mut batch.store;
        let time = parsed.time.filter(|_| !self.options.reserve_time.0).unwrap_or(record.time);
        let body = self.combine(store, record.body, parsed.body, self.options.remove_key.0);
        batch.records.push(Record { time, body, metadata: store.duplicate(record.metadata) });
    }

    /// The original stays as it is, for a text may give several records.
    #[inline]
    fn combine(&self, store: &mut Store, original: Fields, mut parsed: Fields, remove_key: bool) -> Fields {
        if let Some(prefix) = &self.options.prefix {
            let prefix = store.add_text(prefix);
            for index in 0..parsed.len() {
                let key = store.concat([prefix, store.fields(parsed)[index].key]);
                store.fields_mut(parsed)[index].key = key;
            }
        }
        if let Some(key) = &self.options.nest_under {
            let key = store.add_text(key);
            parsed = store.add_fields([Field::new(key, Value::Map(parsed))]);
        }
        if !self.options.reserve_data.0 {
            return parsed;
        }
        let mut kept = original;
        if remove_key {
            kept = store.duplicate(original);
            self.options.key.remove(store, &mut kept);
        }
        let mark = store.begin();
        store.push_all(kept);
        store.push_all(parsed);
        let mut body = store.finish(mark);
        merge_repeats(store, &mut body);
        body
    }

    /// `copies` gathers the records that go to `@ERROR` as well as on.
    fn fail(&self, batch: &mut Batch, record: Record, failure: Failure, copies: &mut Option<Batch>) {
        let (reserve, report) = (self.options.reserve_data.0, self.options.report.0);
        let is_mild = matches!(failure, Failure::NoMatch | Failure::NoText(Value::Null));
        if reserve && (is_mild || !report) {
            if report && self.has_error_label {
                let copies = copies.get_or_insert_with(|| Batch { label: Some(ERROR_LABEL.into()), ..batch.sibling() });
                copies.import(&batch.store, record);
            }
            let body = self.combine(&mut batch.store, record.body, Fields::EMPTY, false);
            batch.records.push(Record { body, metadata: batch.store.duplicate(record.metadata), ..record });
        } else if report {
            let key = &self.key_name;
            let reason = match failure {
                Failure::NoText(Value::Null) => format!("`{key}` does not exist"),
                Failure::NoText(_) => format!("`{key}` is not text, so it can't be parsed"),
                Failure::NoMatch => format!("pattern not matched with the text of `{key}`"),
                Failure::Invalid(why) => why,
            };
            batch.reject(record, reason);
        }
    }
}

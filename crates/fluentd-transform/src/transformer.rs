//! The `record_transformer` filter.

use skidway_fluentd_base::{Array, Bool, Raw, RecordKey};
use skidway_options::{Diagnostics, Options, Place, Reported, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Fields, Record, Store, Time, Value, json};
use skidway_ruby_expr::{Scope, Script, leading_float};

use crate::placeholders::Placeholders;
use crate::record_section::{Line, Sources, enclosed, lines, lone_code};
use crate::shape::{Filling, Shape, item};

options! {
    struct TransformerOptions {
        /// `KEY VALUE` lines to set. Both may hold `${...}`, and a value may be a JSON object or array.
        "<record>" => records: Vec<Raw>,
        /// Whether `${...}` holds Ruby. Otherwise it holds `tag`, `tag_parts[N]`, `tag_prefix[N]`, `tag_suffix[N]`,
        /// `hostname`, `time` or `record["KEY"]`.
        "enable_ruby" => enable_ruby: Bool = "false",
        /// Whether a value that is a single `${...}` keeps its type. Otherwise it becomes text.
        "auto_typecast" => auto_typecast: Bool = "true",
        /// Starts from an empty record instead of the one that came in.
        "renew_record" => renew_record: Bool = "false",
        /// With `renew_record`, the keys to carry over.
        "keep_keys" => keep_keys: Option<Array>,
        /// A key of the new record whose value, in seconds since 1970, becomes the record's time.
        "renew_time_key" => renew_time_key: Option<String>,
        /// The keys or record accessors to remove at the end.
        "remove_keys" => remove_keys: Option<Array<RecordKey>>,
    }
    last_wins: true,
}

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "record_transformer",
    help: "Sets fields from fixed text, placeholders or Ruby expressions, and removes others.",
    options: &[TransformerOptions::TABLE],
    build,
};

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let options: TransformerOptions = build.options()?;
    if options.keep_keys.is_some() && !options.renew_record.0 {
        return Err(build.error_at("keep_keys", "`renew_record` must be true to use `keep_keys`"));
    }
    let mut reader = ShapeReader {
        options: &options,
        diagnostics: build.diagnostics,
        text: String::new(),
        sources: Sources::default(),
        placeholders: Placeholders::new(build.instance.log.clone()),
        timed: None,
    };
    let entries = lines(&options.records).iter().map(|line| reader.entry(line)).collect();
    let ShapeReader { text, sources, placeholders, timed, .. } = reader;
    let reform = Reform {
        kept: options.renew_record.0.then(|| options.keep_keys.unwrap_or_default().0),
        entries,
        time_key: options.renew_time_key,
        timed,
        removed: options.remove_keys.map(|keys| keys.0).unwrap_or_default(),
    };
    Ok(Box::new(Transformer { script: sources.compile(build, Scope::RecordTransformer)?, placeholders, text, reform }))
}

/// Sorts the lines of `<record>` into what is fixed and what is computed.
struct ShapeReader<'a> {
    options: &'a TransformerOptions,
    diagnostics: &'a mut Diagnostics,
    text: String,
    sources: Sources,
    placeholders: Placeholders,
    timed: Option<usize>,
}

impl ShapeReader<'_> {
    fn entry(&mut self, &Line { key, value, place }: &Line<'_>) -> (Shape, Shape) {
        let TransformerOptions { enable_ruby: Bool(is_ruby), auto_typecast: Bool(keeps_type), .. } = *self.options;
        let key_shape = self.string(key, false, place);
        if is_ruby
            && keeps_type
            && self.options.renew_time_key.as_deref() == Some(key)
            && let Some(code) = lone_code(value)
        {
            // A `Time` becomes text in a record, so its seconds are asked for beside it.
            let code = format!("_value = {}; [_value, (_value.to_f if _value.is_a?(Time))]", enclosed(code));
            return (key_shape, Shape::FirstOf(*self.timed.insert(self.sources.add(code, value, place))));
        }
        if value.starts_with(['{', '[']) {
            let mut store = Store::default();
            let text = store.add_text(value);
            match json::parse(&mut store, text) {
                Ok(parsed) => return (key_shape, self.json(&store, parsed, place)),
                Err(error) => self.diagnostics.warn(place, format!("the value of `{key}` is taken as text: {error}")),
            }
        }
        (key_shape, self.string(value, keeps_type, place))
    }

    fn json(&mut self, store: &Store, value: Value, place: &Place) -> Shape {
        let string = |text| String::from_utf8_lossy(store.text(text));
        match value {
            Value::Str(text) => self.string(&string(text), self.options.auto_typecast.0, place),
            Value::Array(items) => {
                Shape::Array(store.fields(items).iter().map(|item| self.json(store, item.value, place)).collect())
            }
            Value::Map(map) => {
                let entries = store
                    .fields(map)
                    .iter()
                    .map(|field| (self.string(&string(field.key), false, place), self.json(store, field.value, place)));
                Shape::Map(entries.collect())
            }
            scalar => Shape::Scalar(scalar),
        }
    }

    fn string(&mut self, text: &str, keeps_type: bool, place: &Place) -> Shape {
        let computed = if !self.options.enable_ruby.0 {
            self.placeholders.add(text, keeps_type, |unknown| {
                let advice = if unknown.starts_with('$') { "; Ruby needs `enable_ruby true`" } else { "" };
                self.diagnostics.warn(place, format!("`{unknown}` is no placeholder, and stands for nothing{advice}"));
            })
        } else if let Some(code) = lone_code(text).filter(|_| keeps_type) {
            Some(self.sources.add(code.into(), text, place))
        } else {
            let is_code = ["${", "#{", "\\"].iter().any(|sign| text.contains(sign));
            is_code.then(|| self.sources.add(format!("%Q[{}]", text.replace("${", "#{")), text, place))
        };
        computed.map(Shape::Computed).unwrap_or_else(|| {
            self.text.push_str(text);
            Shape::Text(self.text.len() - text.len()..self.text.len())
        })
    }
}

/// Either the script or the placeholders compute values; the other is empty.
struct Transformer {
    script: Script,
    placeholders: Placeholders,
    text: String,
    reform: Reform,
}

struct Reform {
    /// `None` keeps every key.
    kept: Option<Vec<String>>,
    entries: Vec<(Shape, Shape)>,
    time_key: Option<String>,
    /// The computed pair whose second item is the seconds of `time_key`, if that is a `Time`.
    timed: Option<usize>,
    removed: Vec<RecordKey>,
}

impl Filter for Transformer {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let Transformer { script, placeholders, text, reform } = self;
        let text = batch.store.add_text(text);
        placeholders.begin_batch(&mut batch.store, &batch.tag);
        let failures = script.run(batch, |store, _, record, values| {
            let computed = if placeholders.is_empty() { values } else { placeholders.expand(store, record)? };
            reform.apply(store, record, Filling { text, computed })
        });
        batch.rejected.extend(failures.take_from(&mut batch.records));
    }
}

impl Reform {
    #[inline]
    fn apply(&self, store: &mut Store, record: &mut Record, filling: Filling<'_>) -> Result<(), String> {
        if let Some(keys) = &self.kept {
            record.body = pick(store, record.body, keys);
        }
        filling.merge(store, &mut record.body, &self.entries);
        if let Some(key) = &self.time_key
            && let Some(value) = store.get(record.body, key.as_bytes())
        {
            let of_time = self.timed.and_then(|index| item(store, filling.computed[index], 1).as_f64());
            let time = of_time.or_else(|| seconds(store, value)).and_then(Time::from_f64);
            record.time = time.ok_or_else(|| format!("`{key}`, the `renew_time_key`, holds no number of seconds"))?;
        }
        self.removed.iter().for_each(|key| key.remove(store, &mut record.body));
        Ok(())
    }
}

/// Ruby's `to_f`.
fn seconds(store: &Store, value: Value) -> Option<f64> {
    match value {
        Value::Null => Some(0.0),
        Value::Str(text) | Value::Bin(text) => {
            let text = store.text(text);
            leading_float(text).or_else(|| std::str::from_utf8(text).ok()?.parse().ok())
        }
        _ => value.as_f64(),
    }
}

/// A new map of the fields with these keys, in the order of the keys.
pub fn pick(store: &mut Store, map: Fields, keys: &[String]) -> Fields {
    let mut picked = Fields::EMPTY;
    for key in keys.iter().map(String::as_bytes) {
        if let Some(index) = store.position(map, key).filter(|_| store.position(picked, key).is_none()) {
            let field = store.fields(map)[index];
            store.append(&mut picked, field.key, field.value);
        }
    }
    picked
}

#[cfg(test)]
mod tests {
    use skidway_fluentd_base::testing::build;
    use skidway_plugin::testing::{apply, bodies};
    use skidway_record::{Value, json};

    use super::PLUGIN;

    /// The records that go on, and those that are set aside with their reasons.
    fn transform(record_lines: &str, records: &[&str]) -> (Vec<String>, Vec<(String, String)>) {
        let mut filter = build(&PLUGIN, &format!("enable_ruby true\n<record>\n{record_lines}\n</record>")).unwrap();
        let batch = apply(&mut *filter, records);
        let rejected = batch.rejected.iter();
        let rejected =
            rejected.map(|each| (json::to_string(&batch.store, Value::Map(each.record.body)), each.reason.clone()));
        (bodies(&batch), rejected.collect())
    }

    #[test]
    fn a_failure_undoes_what_earlier_expressions_did() {
        let record = r#"{"a":{"b":1},"n":0}"#;
        let (passed, rejected) = transform("x ${record['a'].delete('b')}\ny ${1 / record['n']}", &[record]);
        assert!(passed.is_empty());
        assert_eq!(rejected, [(record.into(), "`${1 / record['n']}` failed: ZeroDivisionError: divided by 0".into())]);
    }

    #[test]
    fn a_lookup_in_unparsed_json_says_where_the_field_is() {
        for code in ["record['message']['user']['id']", "record.dig('message', 'user', 'id')"] {
            let (_, rejected) = transform(&format!("id ${{{code}}}"), &[r#"{"message":"{}","app":{"user":{}}}"#]);
            let hint = "record['message'] is still a string of JSON: the parsed field is record['app']['user']";
            assert!(rejected[0].1.ends_with(hint), "{rejected:?}");
        }
        let (_, rejected) = transform("id ${record['message']['user']['id']}", &[r#"{"user":{"id":1}}"#]);
        assert!(rejected[0].1.ends_with("there is a field of that name at record['user']"), "{rejected:?}");
    }

    #[test]
    fn records_that_only_ruby_can_compute_keep_their_order() {
        let records = [r#"{"s":"a"}"#, r#"{"s":"ǆ"}"#, r#"{"s":1}"#, r#"{"s":"b"}"#];
        let (passed, rejected) = transform("s ${record['s'].capitalize}", &records);
        assert_eq!(passed, [r#"{"s":"A"}"#, r#"{"s":"ǅ"}"#, r#"{"s":"B"}"#]);
        assert_eq!(rejected[0].0, records[2]);
    }

    #[test]
    fn a_string_past_the_limit_costs_one_record() {
        let (passed, rejected) = transform("s ${'ab' * record['n']}", &[r#"{"n":99999999999}"#, r#"{"n":2}"#]);
        assert_eq!(passed, [r#"{"n":2,"s":"abab"}"#]);
        assert!(rejected[0].1.contains("64 MiB"), "{rejected:?}");
    }
}

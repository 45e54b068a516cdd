//! The `parser` filter.

use skidway_options::{Located, Options, Reported, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin, Log};
use skidway_record::{Batch, Record, Store, Text, Value, Verdict};
use skidway_select::Accessor;

use crate::{LimitError, Parsed, Parser, Parsers, find};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "parser",
    help: "Parses the text of one field, and makes the result the record. A record that no parser fits stays as it is.",
    options: &[FilterOptions::TABLE],
    build,
};

options! {
    struct FilterOptions {
        /// The field to parse: a key, or an accessor such as `$event['raw']`.
        "key_name" => key_name: String,
        /// The name of a parser. Of several, the first that fits is used.
        "parser" => parsers: Vec<Located<String>>,
        /// Keep the record's other fields, after the parsed ones.
        "reserve_data" => reserve_data: bool = "off",
        /// Keep the field that was parsed. With an accessor, `reserve_data` keeps it too.
        "preserve_key" => preserve_key: bool = "off",
    }
    no_effect: ["unescape_key"],
}

#[derive(Clone)]
struct ParserFilter {
    source: Accessor,
    parsers: Vec<Parser>,
    keep_source: bool,
    keep_others: bool,
    log: Log,
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let options: FilterOptions = build.options()?;
    let is_accessor = options.key_name.starts_with('$');
    let source = if is_accessor {
        Accessor::from_path(&options.key_name)
            .map_err(|why| build.error_at("key_name", format!("bad `key_name`: {why}")))
    } else {
        Ok(Accessor::from_key(&options.key_name))
    };
    let parsers = parsers(build, &options.parsers)?;
    Ok(Box::new(ParserFilter {
        source: source?,
        parsers,
        keep_source: options.preserve_key || (is_accessor && options.reserve_data),
        keep_others: options.reserve_data,
        log: build.instance.log.clone(),
    }))
}

/// Fluent Bit runs as long as one of the parsers exists, so then the others are only warned about.
fn parsers(build: &mut Build<'_>, names: &[Located<String>]) -> Result<Vec<Parser>, Reported> {
    if names.is_empty() {
        return Err(build.error_at("parser", format!("{} needs `parser`", build.section.name)));
    }
    let known = build.environment.definitions::<Parsers>();
    let (found, missing): (Vec<_>, Vec<_>) =
        names.iter().partition(|name| known.names().any(|known| known == name.value));
    let wanted = if found.is_empty() {
        missing
    } else {
        missing.iter().for_each(|name| build.diagnostics.warn(&name.place, known.unknown(name)));
        found
    };
    let parsers: Vec<_> = wanted.iter().map(|name| find(build, name, &name.place)).collect();
    parsers.into_iter().collect()
}

impl Filter for ParserFilter {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        batch.edit(|store, record| {
            let Some(Value::Str(text) | Value::Bin(text)) = self.source.get(store, record.body) else {
                return Verdict::Keep;
            };
            match self.first_fit(store, text) {
                Ok(Some(parsed)) => self.replace(store, record, parsed),
                Ok(None) => {}
                Err(error) => return Verdict::Reject(error.to_string()),
            }
            Verdict::Keep
        });
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

impl ParserFilter {
    fn first_fit(&self, store: &mut Store, text: Text) -> Result<Option<Parsed>, LimitError> {
        self.parsers.iter().find_map(|parser| parser.parse(store, text, &self.log).transpose()).transpose()
    }

    fn replace(&self, store: &mut Store, record: &mut Record, Parsed { mut body, time }: Parsed) {
        if self.keep_source || self.keep_others {
            let source = store.position(record.body, self.source.key().as_bytes());
            for index in 0..record.body.len() {
                if if Some(index) == source { self.keep_source } else { self.keep_others } {
                    let field = store.fields(record.body)[index];
                    store.append(&mut body, field.key, field.value);
                }
            }
        }
        record.body = body;
        record.time = time.unwrap_or(record.time);
    }
}

#[cfg(test)]
mod tests {
    use skidway_options::{Diagnostics, Section};
    use skidway_plugin::testing::{apply, bodies, build, build_in, environment};

    use super::*;

    #[test]
    fn the_two_options_choose_what_stays() {
        for (options, expected) in [
            ("key_name log", r#"{"n":1}"#),
            ("key_name log\nreserve_data on", r#"{"n":1,"a":0,"z":0}"#),
            ("key_name log\npreserve_key on", r#"{"n":1,"log":"{\"n\":1}"}"#),
            ("key_name log\nreserve_data on\npreserve_key on", r#"{"n":1,"a":0,"log":"{\"n\":1}","z":0}"#),
            ("key_name $log\nreserve_data on", r#"{"n":1,"a":0,"log":"{\"n\":1}","z":0}"#),
            ("key_name $log\npreserve_key on", r#"{"n":1,"log":"{\"n\":1}"}"#),
        ] {
            let mut filter = build(&PLUGIN, &format!("parser json\n{options}")).unwrap();
            assert_eq!(bodies(&apply(&mut *filter, &[r#"{"a":0,"log":"{\"n\":1}","z":0}"#])), [expected]);
        }
    }

    #[test]
    fn only_the_record_past_a_limit_is_set_aside() {
        let mut environment = environment();
        let slow = Section::from_lines("parser", "name slow\nformat regex\nregex ^(?<a>(a+)+)$");
        environment.definitions::<Parsers>().add(&slow, &mut Diagnostics::default());
        let mut filter = build_in(&mut environment, &PLUGIN, "key_name log\nparser json\nparser slow").unwrap();
        let endless = format!(r#"{{"log":"{}!"}}"#, "a".repeat(60));
        let deep = format!(r#"{{"log":"{{\"a\":{}"}}"#, "[".repeat(600));

        let batch = apply(&mut *filter, &[&endless, r#"{"log":"aa"}"#, &deep]);

        assert_eq!(bodies(&batch), [r#"{"a":"aa"}"#]);
        assert!(batch.rejected[0].reason.contains("backtracks too much"));
        assert!(batch.rejected[1].reason.contains("512 levels"));
    }

    #[test]
    fn one_known_parser_is_needed() {
        let errors = build(&PLUGIN, "key_name log\nparser ngnix").err().unwrap();
        assert!(errors.contains("there is no parser `ngnix`; did you mean `nginx`?"), "{errors}");
        assert!(build(&PLUGIN, "key_name log").err().unwrap().contains("needs `parser`"));
        assert!(build(&PLUGIN, "key_name log\nparser ngnix\nparser json").is_ok());
    }
}

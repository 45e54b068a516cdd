//! The `record_modifier` filter, and what its output shares with it.

use skidway_fluentd_base::{Array, Nested, Raw, RecordKey, set_key};
use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Value};
use skidway_ruby_expr::{Failures, Scope, Script};

use crate::charset::Conversion;
use crate::record_section::{Line, Sources, enclosed, lines, lone_code};
use crate::replace::{ReplaceOptions, Replacer};
use crate::transformer::pick;

options! {
    pub struct ModifierOptions {
        /// `KEY VALUE` lines to set, in order. A value may hold Ruby in `${...}`.
        "<record>" => records: Vec<Raw>,
        /// Ruby that runs once at the start, to set instance variables for the expressions. It needs Ruby installed.
        "prepare_value" => prepare_value: Option<String>,
        /// The keys to remove. The filter also takes record accessors.
        "remove_keys" => remove_keys: Option<Array<RecordKey>>,
        /// The only keys to keep, beside those of `<record>`.
        "whitelist_keys" => whitelist_keys: Option<Array>,
        /// Replaces what a pattern matches in a field; may repeat.
        "<replace>" => replaces: Vec<Nested<ReplaceOptions>>,
        /// `FROM:TO` converts every string value between these encodings. A single name changes no bytes.
        "char_encoding" => char_encoding: Option<Conversion>,
    }
    last_wins: true,
}

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "record_modifier",
    help: "Sets fields from fixed text or Ruby expressions, removes others, and replaces text in them.",
    options: &[ModifierOptions::TABLE],
    build: |build| {
        let options = build.options()?;
        Ok(Box::new(Modifier::new(build, options)?))
    },
};

pub struct Modifier {
    /// The lines of `<record>` up to the last that is computed.
    script: Script,
    /// The lines after that.
    fixed: Vec<(String, String)>,
    removed: Vec<RecordKey>,
    kept: Option<Vec<String>>,
    replacer: Replacer,
    conversion: Option<Conversion>,
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

pub fn is_computed(value: &str) -> bool {
    value.contains("${")
}

/// The Ruby that gives a value of the config.
pub fn code_of(value: &str) -> String {
    match lone_code(value) {
        Some(code) => enclosed(code),
        None if is_computed(value) => format!("\"{}\"", value.replace("${", "#{")),
        None => quoted(value),
    }
}

impl Modifier {
    pub fn new(build: &mut Build<'_>, options: ModifierOptions) -> Result<Modifier, Reported> {
        if options.remove_keys.is_some() && options.whitelist_keys.is_some() {
            return Err(build.error_at("whitelist_keys", "`remove_keys` and `whitelist_keys` exclude each other"));
        }
        let lines = lines(&options.records);
        let computed_count = lines.iter().rposition(|line| is_computed(line.value)).map_or(0, |last| last + 1);
        let (computed, fixed) = lines.split_at(computed_count);
        let mut sources = Sources::default();
        for &Line { key, value, place } in computed {
            sources.add(format!("record[{}] = {}; nil", quoted(key), code_of(value)), value, place);
        }
        let prepare_value = options.prepare_value.as_deref().filter(|_| !computed.is_empty());
        let own_keys = lines.iter().map(|line| line.key.to_owned());
        Ok(Modifier {
            script: sources.compile(build, Scope::RecordModifier { prepare_value })?,
            fixed: fixed.iter().map(|line| (line.key.into(), line.value.into())).collect(),
            removed: options.remove_keys.map(|keys| keys.0).unwrap_or_default(),
            kept: options.whitelist_keys.map(|Array(keys)| keys.into_iter().chain(own_keys).collect()),
            replacer: Replacer::new(options.replaces.into_iter().map(|nested| nested.value).collect()),
            conversion: options.char_encoding,
        })
    }

    pub fn modify(&mut self, batch: &mut Batch) -> Failures {
        let Modifier { script, fixed, removed, kept, replacer, conversion } = self;
        let fixed: Vec<_> = fixed.iter().map(|(key, value)| (key, batch.store.add_str(value))).collect();
        script.run(batch, |store, _, record, _| {
            let body = &mut record.body;
            fixed.iter().for_each(|&(key, value)| set_key(store, body, key, value));
            removed.iter().for_each(|key| key.remove(store, body));
            if let Some(keys) = kept {
                *body = pick(store, *body, keys);
            }
            replacer.apply(store, *body)?;
            let converted = conversion.and_then(|conversion| conversion.apply(store, Value::Map(*body)));
            *body = converted.and_then(Value::as_map).unwrap_or(*body);
            Ok(())
        })
    }
}

impl Filter for Modifier {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let failures = self.modify(batch);
        batch.rejected.extend(failures.take_from(&mut batch.records));
    }
}

#[cfg(test)]
mod tests {
    use skidway_fluentd_base::testing::build;
    use skidway_plugin::testing::{apply, bodies};

    use super::PLUGIN;

    #[test]
    fn a_record_that_would_contain_itself_is_set_aside() {
        let mut filter = build(&PLUGIN, "<record>\ncopy ${record['ok'] ? record.dup : record}\n</record>").unwrap();
        let batch = apply(&mut *filter, &["{}", r#"{"ok":true}"#]);
        assert_eq!(bodies(&batch), [r#"{"ok":true,"copy":{"ok":true}}"#]);
        assert!(batch.rejected[0].reason.contains("contains itself"), "{}", batch.rejected[0].reason);
    }

    #[test]
    fn options_that_cannot_work_are_refused() {
        for (lines, message) in [
            ("remove_keys a\nwhitelist_keys b", "exclude each other"),
            ("char_encoding klingon:utf-8", "klingon"),
            ("<record>\na ${record[(}\n</record>", "${record[(}"),
        ] {
            assert!(build(&PLUGIN, lines).is_err_and(|error| error.contains(message)), "{lines}");
        }
    }
}

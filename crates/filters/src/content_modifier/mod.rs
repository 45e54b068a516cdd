mod action;
mod convert;
mod hash;

use skidway_options::{Options, Reported, choice, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin, Level, Log};
use skidway_record::{Batch, Fields, Store, Value, Verdict};
use skidway_regex::Regex;

use self::action::{Action, Failure};
use self::convert::Type;
use crate::constant::Constant;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "content_modifier",
    help: "Changes one key of the records' body or metadata, or of their OpenTelemetry resource or scope.",
    options: &[ContentModifierOptions::TABLE],
    build,
};

choice! {
    enum Verb {
        Insert = "insert",
        Upsert = "upsert",
        Delete = "delete",
        Rename = "rename",
        Hash = "hash",
        Extract = "extract",
        Convert = "convert",
    }
}

choice! {
    enum Context {
        Body = "body" | "message" | "record",
        Metadata = "attributes" | "metadata",
        LogAttributes = "otel_log_attributes",
        ResourceAttributes = "otel_resource_attributes",
        ScopeAttributes = "otel_scope_attributes",
        ScopeName = "otel_scope_name",
        ScopeVersion = "otel_scope_version",
    }
}

options! {
    struct ContentModifierOptions {
        /// `insert` adds `value` unless the key is there, and `upsert` in any case. `delete` removes the key, and
        /// `rename` names it `value`. `hash` replaces its value with the SHA-256 of it in hex. `extract` sets a key
        /// for each named group of `pattern`, and `convert` changes the type; where these two can't, the record goes
        /// on unchanged.
        "action" => verb: Verb,
        /// The map that holds the key. Records have a resource and a scope only if their input gave them one, or
        /// after `opentelemetry_envelope`.
        "context" => context: Context = "body",
        /// The key, at the top level of that map. `otel_scope_name` and `otel_scope_version` need none.
        "key" => key: Option<String>,
        /// The string for `insert` and `upsert`, or the new key for `rename`.
        "value" => value: Option<String>,
        /// The regular expression for `extract`.
        "pattern" => pattern: Option<Regex>,
        /// The type for `convert`.
        "converted_type" => converted_type: Option<Type>,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let options: ContentModifierOptions = build.options()?;
    let (key, action) = (lower_key(build, &options), lower_action(build, &options));
    let (root, path): (_, &[&str]) = match options.context {
        Context::Body => (Root::Body, &[]),
        Context::Metadata => (Root::Metadata, &[]),
        Context::LogAttributes => (Root::Metadata, &["otlp", "attributes"]),
        Context::ResourceAttributes => (Root::Group, &["resource", "attributes"]),
        Context::ScopeAttributes => (Root::Group, &["scope", "attributes"]),
        Context::ScopeName | Context::ScopeVersion => (Root::Group, &["scope"]),
    };
    let path = path.iter().map(Constant::new).collect();
    Ok(Box::new(ContentModifier { root, path, key: key?, action: action?, log: build.instance.log.clone() }))
}

fn lower_key(build: &mut Build<'_>, options: &ContentModifierOptions) -> Result<Constant, Reported> {
    let fixed = match (options.context, &options.key) {
        (Context::ScopeName, _) => "name",
        (Context::ScopeVersion, _) => "version",
        (_, Some(key)) => return Ok(Constant::new(key)),
        (_, None) => return Err(build.error_at("action", "this action needs `key`")),
    };
    if matches!(options.verb, Verb::Rename | Verb::Extract | Verb::Convert) {
        return Err(build.error_at("action", format!("a scope's {fixed} takes only insert, upsert, delete and hash")));
    }
    if options.key.as_ref().is_some_and(|key| !key.eq_ignore_ascii_case(fixed)) {
        return Err(build.error_at("key", format!("in this context the key can only be `{fixed}`")));
    }
    Ok(Constant::new(fixed))
}

fn lower_action(build: &mut Build<'_>, options: &ContentModifierOptions) -> Result<Action, Reported> {
    let value = options.value.as_ref().map(Constant::new).ok_or("value");
    let action = match options.verb {
        Verb::Insert => value.map(Action::Insert),
        Verb::Upsert => value.map(Action::Upsert),
        Verb::Rename => value.map(Action::Rename),
        Verb::Delete => Ok(Action::Delete),
        Verb::Hash => Ok(Action::Hash),
        Verb::Convert => options.converted_type.map(Action::Convert).ok_or("converted_type"),
        Verb::Extract => {
            if options.pattern.as_ref().is_some_and(|regex| regex.named_groups().is_empty()) {
                build.warn_at("pattern", "without a named group such as (?<name>...), nothing is extracted");
            }
            options.pattern.clone().map(Action::extract).ok_or("pattern")
        }
    };
    action.map_err(|missing| build.error_at("action", format!("this action needs `{missing}`")))
}

#[derive(Clone, Copy)]
enum Root {
    Body,
    Metadata,
    Group,
}

#[derive(Clone)]
struct ContentModifier {
    root: Root,
    /// The keys that lead from the root to the map that is changed.
    path: Vec<Constant>,
    key: Constant,
    action: Action,
    log: Log,
}

impl ContentModifier {
    /// Follows the path from `depth` on, and makes the maps that are missing on it.
    fn edit(&mut self, store: &mut Store, map: &mut Fields, depth: usize) -> Result<(), Failure> {
        let Some(step) = self.path.get(depth) else { return self.action.apply(store, map, &self.key) };
        let index = store.position(*map, step.bytes()).unwrap_or_else(|| {
            store.append(map, step.text(), Value::Map(Fields::EMPTY));
            map.len() - 1
        });
        let Value::Map(shared) = store.fields(*map)[index].value else { return Ok(()) };
        let mut inner = store.duplicate(shared);
        let edited = self.edit(store, &mut inner, depth + 1);
        store.fields_mut(*map)[index].value = Value::Map(inner);
        edited
    }
}

impl Filter for ContentModifier {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let constants = self.path.iter_mut().chain([&mut self.key]).chain(self.action.constants());
        constants.for_each(|constant| constant.store_in(&mut batch.store));
        let (root, mut has_unconverted) = (self.root, false);
        let mut edit = |store: &mut Store, map: &mut Fields| match self.edit(store, map, 0) {
            Err(Failure::Search(error)) => Verdict::Reject(error.to_string()),
            edited => {
                has_unconverted |= edited.is_err();
                Verdict::Keep
            }
        };
        match (root, &mut batch.group) {
            (Root::Body, _) => batch.edit(|store, record| edit(store, &mut record.body)),
            (Root::Metadata, _) => batch.edit(|store, record| edit(store, &mut record.metadata)),
            (Root::Group, Some(group)) => {
                let verdict = edit(&mut batch.store, &mut group.attributes);
                batch.edit(|_, _| verdict.clone());
            }
            (Root::Group, None) => {}
        }
        if has_unconverted {
            let key = String::from_utf8_lossy(self.key.bytes());
            self.log.sparingly(Level::Warn, format_args!("a value of `{key}` can't be converted, and stays as it is"));
        }
    }

    fn edits_group(&self) -> bool {
        matches!(self.root, Root::Group)
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing;
    use skidway_record::json;

    use super::*;
    use crate::testing::{RUNAWAY, refusal, run};

    #[test]
    fn a_nested_map_that_records_share_is_changed_once_for_each() {
        let mut batch = testing::batch(&[r#"{"otlp":{"attributes":{"k":""}}}"#, "{}"]);
        let shared = batch.records[0].body;
        batch.records.iter_mut().for_each(|record| record.metadata = batch.store.duplicate(shared));
        let mut rename = testing::build(&PLUGIN, "action rename\ncontext otel_log_attributes\nkey k\nvalue n").unwrap();
        rename.apply(&mut batch, &mut FilterContext::default());

        let json = |map| json::to_string(&batch.store, Value::Map(map));
        assert_eq!(json(batch.records[1].metadata), r#"{"otlp":{"attributes":{"n":""}}}"#);
        assert_eq!(json(shared), r#"{"otlp":{"attributes":{"k":""}}}"#);
    }

    #[test]
    fn a_runaway_search_costs_only_its_record() {
        let record = format!(r#"{{"v":"{}"}}"#, RUNAWAY.1);
        let lines = "action extract\nkey v\npattern ^(?<x>a|aa)+\\k<x>$";
        let batch = testing::apply(&mut *testing::build(&PLUGIN, lines).unwrap(), &[&record, "{}"]);
        assert_eq!((batch.records.len(), batch.rejected.len()), (1, 1));
    }

    #[test]
    fn a_group_may_replace_the_key_that_it_came_from() {
        let lines = "action extract\nkey v\npattern (?<v>\\d)(?<w>\\d)";
        assert_eq!(run(&PLUGIN, lines, &[r#"{"v":"a12","W":0}"#]), [r#"{"W":0,"v":"1","w":"2"}"#]);
    }

    #[test]
    fn what_an_action_lacks_is_named() {
        for (lines, cause) in [
            ("action insert", "needs `key`"),
            ("action insert", "needs `value`"),
            ("action extract\nkey a", "needs `pattern`"),
            ("action convert\nkey a", "needs `converted_type`"),
            ("action rename\ncontext otel_scope_name\nvalue b", "takes only insert"),
            ("action delete\ncontext otel_scope_version\nkey a", "can only be `version`"),
        ] {
            assert!(refusal(&PLUGIN, lines).contains(cause), "{lines}");
        }
    }
}

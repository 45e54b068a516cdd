//! Fluentd's `<entry>` section and `systemd_entry` filter.

use skidway_fluentd_base::{Array, Bool, Hash, write_to_s};
use skidway_options::options;
use skidway_plugin::{Filter, FilterContext};
use skidway_record::{Batch, Fields, Store, Text, Value};

use crate::entry::merge_repeats;

options! {
    pub struct RenameOptions {
        /// New names for fields, each one name or an array. Values that come to the same name are joined with blanks.
        "field_map" => map: Hash<Array> = "",
        /// Whether the fields that `field_map` doesn't name are left out.
        "field_map_strict" => is_strict: Bool = "false",
        /// Whether the other fields lose the underscores at the start of their names.
        "fields_strip_underscores" => strips_underscores: Bool = "false",
        /// Whether the other fields get names in lower case.
        "fields_lowercase" => lowers_case: Bool = "false",
    }
}

pub struct Renaming {
    options: RenameOptions,
    /// Each new name, with the fields that make it.
    targets: Vec<(String, Vec<String>)>,
}

impl Renaming {
    pub fn new(options: RenameOptions) -> Renaming {
        let mut targets: Vec<(String, Vec<String>)> = Vec::new();
        for (old, Array(names)) in &options.map.0 {
            for name in names {
                match targets.iter_mut().find(|(known, _)| known == name) {
                    Some((_, sources)) => sources.push(old.clone()),
                    None => targets.push((name.clone(), vec![old.clone()])),
                }
            }
        }
        Renaming { options, targets }
    }

    pub fn rename(&self, store: &mut Store, body: Fields) -> Fields {
        let mark = store.begin();
        for (name, sources) in &self.targets {
            let mut merged = None;
            for source in sources {
                if let Some(value) = store.get(body, source.as_bytes()).filter(|value| !matches!(value, Value::Null)) {
                    merged = Some(merged.map_or(value, |before| join(store, [before, value].iter())));
                }
            }
            if let Some(value) = merged {
                let key = store.add_text(name);
                store.push(key, value);
            }
        }
        for place in (0..body.len()).filter(|_| !self.options.is_strict.0) {
            let field = store.fields(body)[place];
            if !self.options.map.0.iter().any(|(old, _)| old.as_bytes() == store.text(field.key)) {
                let key = self.new_name(store, field.key);
                store.push(key, field.value);
            }
        }
        let renamed = store.finish(mark);
        // Fluentd puts each later value before the earlier ones.
        merge_repeats(store, renamed, 0, |store, all| join(store, all.iter().rev()))
    }

    fn new_name(&self, store: &mut Store, mut name: Text) -> Text {
        if self.options.strips_underscores.0 {
            name = name.skip(store.text(name).iter().take_while(|byte| **byte == b'_').count());
        }
        if !self.options.lowers_case.0 {
            return name;
        }
        store.write_text(|store, out| match str::from_utf8(store.text(name)) {
            Ok(text) if !text.is_ascii() => out.extend_from_slice(text.to_lowercase().as_bytes()),
            _ => out.extend(store.text(name).iter().map(u8::to_ascii_lowercase)),
        })
    }
}

/// As Ruby joins with a blank: the items of an array count one by one.
fn join<'a>(store: &mut Store, values: impl Iterator<Item = &'a Value>) -> Value {
    fn write(out: &mut Vec<u8>, store: &Store, value: Value) {
        match value {
            Value::Null => {}
            Value::Array(items) => store.fields(items).iter().for_each(|item| write(out, store, item.value)),
            _ => {
                write_to_s(out, store, value);
                out.push(b' ');
            }
        }
    }
    Value::Str(store.write_text(|store, out| {
        values.for_each(|value| write(out, store, *value));
        out.pop();
    }))
}

impl Filter for Renaming {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        for record in &mut batch.records {
            record.body = self.rename(&mut batch.store, record.body);
        }
    }
}

use skidway_options::{Located, Options, Reported, choice, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin, Level, Log};
use skidway_record::{Batch, Field, Fields, Store, Text, Value};

use crate::constant::Constant;
use crate::key_pattern::KeyPattern;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "nest",
    help: "Moves top-level fields into a map, or the fields of a map to the top level. They go to the record's end.",
    options: &[NestOptions::TABLE],
    build,
};

choice! {
    enum Operation { Nest = "nest", Lift = "lift" }
}

options! {
    struct NestOptions {
        /// `nest` moves fields into a new map, and `lift` out of one.
        "operation" => operation: Operation,
        /// The keys to nest. It has no part in `lift`, which takes the whole map.
        "wildcard" => patterns: Vec<KeyPattern>,
        /// The key of the new map.
        "nest_under" => nest_under: Option<Located<String>>,
        /// The key of the map to lift. Either of the two names serves for either operation.
        "nested_under" => nested_under: Option<Located<String>>,
        /// Goes before each key that is moved.
        "add_prefix" => add_prefix: Option<String>,
        /// Is cut from each moved key that starts with it. It can't be used together with `add_prefix`.
        "remove_prefix" => remove_prefix: Option<String>,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let NestOptions { operation, patterns, nest_under, nested_under, add_prefix, remove_prefix } = build.options()?;
    let prefix = match (add_prefix, remove_prefix) {
        (None, None) => Ok(Prefix::Same),
        (Some(prefix), None) => Ok(Prefix::Add(Constant::new(prefix), Box::default())),
        (None, Some(prefix)) => Ok(Prefix::Remove(prefix)),
        _ => Err(build.error_at("remove_prefix", "`add_prefix` and `remove_prefix` can't be used together")),
    };
    let Some(key) = nest_under.into_iter().chain(nested_under).max_by_key(|key| key.order) else {
        let option = if operation == Operation::Nest { "nest_under" } else { "nested_under" };
        return Err(build.error_at("operation", format!("this operation needs `{option}`")));
    };
    let (key, prefix) = (key.value, prefix?);
    Ok(match operation {
        Operation::Nest => {
            if patterns.is_empty() {
                build.warn_at("operation", "without a `wildcard`, nothing is nested");
            }
            Box::new(Nest { patterns, key: Constant::new(key), prefix, moved: Vec::new() })
        }
        Operation::Lift => Box::new(Lift { key, prefix, maps: Vec::new(), log: build.instance.log.clone() }),
    })
}

/// What happens to the keys that move.
#[derive(Clone)]
enum Prefix {
    Same,
    /// With the keys last made in this batch.
    Add(Constant, Box<[Text; 32]>),
    Remove(String),
}

impl Prefix {
    fn store_in(&mut self, store: &mut Store) {
        if let Prefix::Add(prefix, made) = self {
            prefix.store_in(store);
            made.fill(Text::EMPTY);
        }
    }

    /// Records mostly have the keys of the one before, so the key at `place` is seldom made anew.
    #[inline]
    fn apply(&mut self, store: &mut Store, key: Text, place: usize) -> Text {
        match self {
            Prefix::Add(prefix, made) => {
                let made = &mut made[place % made.len()];
                if made.is_empty() || !store.is(made.skip(prefix.text().len()), store.text(key)) {
                    *made = store.concat([prefix.text(), key]);
                }
                *made
            }
            Prefix::Remove(prefix) if store.text(key).starts_with(prefix.as_bytes()) => key.skip(prefix.len()),
            _ => key,
        }
    }
}

#[derive(Clone)]
struct Nest {
    patterns: Vec<KeyPattern>,
    key: Constant,
    prefix: Prefix,
    moved: Vec<Field>,
}

impl Nest {
    fn edit(&mut self, store: &mut Store, body: &mut Fields) {
        store.retain(body, |store, field| {
            let moves = self.patterns.iter().any(|pattern| pattern.fits(store.text(field.key)));
            self.moved.extend(moves.then_some(field));
            !moves
        });
        if !self.moved.is_empty() {
            for (place, field) in self.moved.iter_mut().enumerate() {
                field.key = self.prefix.apply(store, field.key, place);
            }
            let map = store.add_fields(self.moved.drain(..));
            store.append(body, self.key.text(), Value::Map(map));
        }
    }
}

impl Filter for Nest {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        self.key.store_in(&mut batch.store);
        self.prefix.store_in(&mut batch.store);
        batch.records.iter_mut().for_each(|record| self.edit(&mut batch.store, &mut record.body));
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

#[derive(Clone)]
struct Lift {
    key: String,
    prefix: Prefix,
    /// There may be several, as a record may hold a key twice.
    maps: Vec<Fields>,
    log: Log,
}

impl Lift {
    /// Tells whether the key holds something other than a map.
    fn edit(&mut self, store: &mut Store, body: &mut Fields) -> bool {
        let mut is_misfit = false;
        store.retain(body, |store, field| {
            if !store.is(field.key, self.key.as_bytes()) {
                return true;
            }
            let map = field.value.as_map();
            self.maps.extend(map);
            is_misfit |= map.is_none();
            map.is_none()
        });
        for map in self.maps.drain(..) {
            for index in 0..map.len() {
                let Field { key, value } = store.fields(map)[index];
                let key = self.prefix.apply(store, key, index);
                store.append(body, key, value);
            }
        }
        is_misfit
    }
}

impl Filter for Lift {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        self.prefix.store_in(&mut batch.store);
        let mut has_misfits = false;
        for record in &mut batch.records {
            has_misfits |= self.edit(&mut batch.store, &mut record.body);
        }
        if has_misfits {
            self.log.sparingly(Level::Warn, format_args!("`{}` is not lifted where it is not a map", self.key));
        }
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{refusal, run};

    #[test]
    fn a_key_shorter_than_the_prefix_is_left_whole() {
        let lines = "operation nest\nwildcard *\nnest_under m\nremove_prefix abc";
        assert_eq!(run(&PLUGIN, lines, &[r#"{"a":1,"abc":2,"abcd":3}"#]), [r#"{"m":{"a":1,"":2,"d":3}}"#]);
    }

    #[test]
    fn an_incomplete_or_contradictory_config_is_refused() {
        let errors = refusal(&PLUGIN, "operation lift\nadd_prefix a\nremove_prefix b");
        assert!(errors.contains("needs `nested_under`") && errors.contains("can't be used together"));
    }
}

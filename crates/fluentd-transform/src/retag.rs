//! The `record_modifier` output, which sends the changed records on under a new tag.

use std::mem::{swap, take};

use foldhash::HashMap;
use skidway_fluentd_base::{Array, Destination, OutputPlugin, context};
use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Filter, FilterContext};
use skidway_record::{Batch, Label, Record, Tag, Text};
use skidway_ruby_expr::{Scope, Script};

use crate::modifier::{Modifier, ModifierOptions, code_of, is_computed};
use crate::record_section::Sources;

options! {
    struct TagOptions {
        /// The new tag. It may hold Ruby in `${...}`, which sees the changed record.
        "tag" => tag: String,
    }
    last_wins: true,
}

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "record_modifier",
    help: "Changes records as the filter of this name does, and emits them again under a new tag.",
    options: &[TagOptions::TABLE, ModifierOptions::TABLE],
    build,
};

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (tag, options) = (build.options::<TagOptions>(), build.options::<ModifierOptions>());
    let (tag, options) = (tag?.tag, options?);
    if options.remove_keys.iter().flat_map(|Array(keys)| keys).any(|key| key.0.is_nested()) {
        build.warn_at("remove_keys", "Fluentd takes record accessors in the filter only; here they work too");
    }
    let tag = if is_computed(&tag) {
        let mut sources = Sources::default();
        sources.add(code_of(&tag), &tag, build.section.place_of("tag"));
        let scope = Scope::RecordModifier { prepare_value: options.prepare_value.as_deref() };
        NewTag::Computed(Box::new(sources.compile(build, scope)?))
    } else {
        NewTag::Fixed(tag.into())
    };
    let label = context(build).label.clone();
    Ok(Destination::consumer(Box::new(Retag { modifier: Modifier::new(build, options)?, tag, label })))
}

enum NewTag {
    Fixed(Tag),
    Computed(Box<Script>),
}

struct Retag {
    modifier: Modifier,
    tag: NewTag,
    label: Label,
}

impl Filter for Retag {
    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        let mut originals = batch.records.clone();
        let failures = self.modifier.modify(batch);
        failures.clone().take_from(&mut batch.records);
        batch.rejected.extend(failures.take_from(&mut originals));
        let batches = match &mut self.tag {
            NewTag::Fixed(tag) => vec![all_under(batch, tag)],
            NewTag::Computed(script) => by_computed_tag(batch, script, originals),
        };
        let batches = batches.into_iter().filter(|batch| !batch.records.is_empty());
        context.retagged.extend(batches.map(|batch| Batch { label: Some(self.label.clone()), ..batch }));
    }
}

fn all_under(batch: &mut Batch, tag: &Tag) -> Batch {
    let mut moved = batch.sibling();
    if batch.rejected.is_empty() {
        swap(&mut moved, batch);
    } else {
        take(&mut batch.records).into_iter().for_each(|record| moved.import(&batch.store, record));
    }
    Batch { tag: tag.clone(), ..moved }
}

/// A record whose tag fails is set aside as it came in, which `originals` shows.
fn by_computed_tag(batch: &mut Batch, script: &mut Script, mut originals: Vec<Record>) -> Vec<Batch> {
    let mut tags: Vec<Option<Text>> = vec![None; batch.records.len()];
    let failures = script.run(batch, |_, place, _, values| {
        tags[place] = values[0].as_str().filter(|tag| !tag.is_empty());
        tags[place].map(drop).ok_or_else(|| "the new tag is empty or no string".into())
    });
    batch.rejected.extend(failures.take_from(&mut originals));
    let (records, mut batches, mut places) = (take(&mut batch.records), Vec::new(), HashMap::default());
    for (record, tag) in records.into_iter().zip(tags) {
        let Some(tag) = tag.map(|tag| batch.store.text(tag)) else { continue };
        let place = *places.entry(tag).or_insert_with(|| {
            batches.push(Batch { tag: String::from_utf8_lossy(tag).into(), ..batch.sibling() });
            batches.len() - 1
        });
        batches[place].import(&batch.store, record);
    }
    batches
}

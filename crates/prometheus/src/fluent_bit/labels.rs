//! The `labels` processor.

use ring::digest::{SHA256, digest};
use skidway_options::{Options, options};
use skidway_otlp::schema::{gauge, key_value};
use skidway_otlp::values::write_label;
use skidway_otlp::{Message, Wire, Writer, metrics};
use skidway_plugin::{Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Fields, Signal, Store};
use skidway_select::{Scope, Template};

use super::decode::label_value;
use super::{Pair, rewrite_requests};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "labels",
    help: "Under `metrics`, changes the labels of every series. Its options apply in the order given here, and find a \
           label in any letter case. A value may hold `$TAG` and `$TAG[n]`.",
    options: &[Edits::TABLE],
    build: |build| Ok(Box::new(build.options::<Edits>()?)),
};

options! {
    struct Edits {
        /// A label to take out.
        "delete" => deletes: Vec<String>,
        /// Sets a label where it is present.
        "update" => updates: Vec<Pair<Template>>,
        /// Sets a label, or adds it.
        "upsert" => upserts: Vec<Pair<Template>>,
        /// Adds a label, unless a metric of the batch has it.
        "insert" => inserts: Vec<Pair<Template>>,
        /// A label whose value becomes its SHA-256, in hexadecimal.
        "hash" => hashes: Vec<String>,
    }
}

enum Edit {
    Delete,
    Update(Vec<u8>),
    Upsert(Vec<u8>),
    Prepend(Vec<u8>),
    Hash,
}

enum Label<'a> {
    /// A `KeyValue` as it came, whose value may be of any type.
    Kept(Message<'a>),
    Set(&'a [u8], Vec<u8>),
}

impl<'a> Label<'a> {
    fn name(&self) -> &'a [u8] {
        match self {
            Label::Kept(entry) => entry.bytes(key_value::KEY),
            Label::Set(name, _) => name,
        }
    }

    fn hashed(&self) -> Vec<u8> {
        let value = match self {
            Label::Kept(entry) => label_value(*entry).into_bytes(),
            Label::Set(_, value) => value.clone(),
        };
        let hex = |hash: &[u8]| hash.iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect();
        if value.is_empty() { value } else { hex(digest(&SHA256, &value).as_ref()) }
    }
}

impl Edits {
    /// What is to be done to each point of this request.
    fn plan(&self, tag: &str, request: Message<'_>) -> Vec<(&str, Edit)> {
        let text = |template: &Template| {
            let mut text = Vec::new();
            template.render(Scope::new(tag, &Store::default(), Fields::EMPTY), &mut text);
            text
        };
        let is_new = |name: &str, plan: &[(&str, Edit)]| {
            let mut earlier = plan.iter().filter(|(other, _)| other.eq_ignore_ascii_case(name));
            match earlier.rfind(|(_, edit)| !matches!(edit, Edit::Update(_))) {
                Some((_, edit)) => matches!(edit, Edit::Delete),
                None => !has_label(request, name),
            }
        };
        let mut plan: Vec<_> = self.deletes.iter().map(|name| (name.as_str(), Edit::Delete)).collect();
        plan.extend(self.updates.iter().map(|Pair(name, value)| (name.as_str(), Edit::Update(text(value)))));
        for Pair(name, value) in &self.upserts {
            plan.push((name, if is_new(name, &plan) { Edit::Prepend } else { Edit::Upsert }(text(value))));
        }
        for Pair(name, value) in &self.inserts {
            if is_new(name, &plan) {
                plan.push((name, Edit::Upsert(text(value))));
            }
        }
        plan.extend(self.hashes.iter().map(|name| (name.as_str(), Edit::Hash)));
        plan
    }
}

fn has_label(request: Message<'_>, name: &str) -> bool {
    metrics::all(request).filter_map(metrics::data).any(|(form, data)| {
        let field = metrics::attributes_field(form).unwrap_or_default();
        let mut entries = metrics::points(data).flat_map(|point| point.messages(field));
        entries.any(|entry| entry.bytes(key_value::KEY).eq_ignore_ascii_case(name.as_bytes()))
    })
}

fn write_point(writer: &mut Writer<'_>, point: Message<'_>, attributes: u32, plan: &[(&str, Edit)]) {
    let (mut labels, mut front): (Vec<_>, _) = (point.messages(attributes).map(Label::Kept).collect(), 0);
    for (name, edit) in plan {
        let is_named = |label: &Label<'_>| label.name().eq_ignore_ascii_case(name.as_bytes());
        match (edit, labels.iter_mut().find(|label| is_named(label))) {
            (Edit::Delete, _) => labels.retain(|label| !is_named(label)),
            (Edit::Hash, Some(label)) => *label = Label::Set(label.name(), label.hashed()),
            (Edit::Update(value) | Edit::Upsert(value) | Edit::Prepend(value), Some(label)) => {
                *label = Label::Set(label.name(), value.clone());
            }
            (Edit::Upsert(value), None) => labels.push(Label::Set(name.as_bytes(), value.clone())),
            (Edit::Prepend(value), None) => {
                labels.insert(front, Label::Set(name.as_bytes(), value.clone()));
                front += 1;
            }
            (Edit::Update(_) | Edit::Hash, None) => {}
        }
    }
    point.fields().filter(|field| field.0 != attributes).for_each(|(number, wire)| writer.field(number, wire));
    for label in labels {
        match label {
            Label::Kept(entry) => writer.field(attributes, Wire::Bytes(entry.0)),
            Label::Set(name, value) => write_label(writer, attributes, name, &value),
        }
    }
}

impl Filter for Edits {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let tag = batch.tag.clone();
        rewrite_requests(batch, |writer, request| {
            let plan = self.plan(&tag, request);
            metrics::rewrite(writer, request, &|_| true, &|writer, point, attributes| {
                writer.message(gauge::POINTS, |writer| write_point(writer, point, attributes, &plan));
            });
        });
    }

    fn takes(&self, signal: Signal) -> bool {
        signal == Signal::Metrics
    }
}

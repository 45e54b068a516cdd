//! Fluent Bit's plugins for metrics.

mod decode;
mod encode;
pub mod exporter;
pub mod labels;
pub mod log_to_metrics;
pub mod own_metrics;
pub mod selector;
#[cfg(test)]
mod tests;

use skidway_options::{OptionValue, Words};
use skidway_otlp::{Message, Writer};
use skidway_record::{Batch, Signal, Tag};

/// A name, and the rest of the line.
struct Pair<T = String>(String, T);

impl<T: OptionValue> OptionValue for Pair<T> {
    fn kind() -> String {
        "NAME VALUE".into()
    }

    fn parse(text: &str) -> Result<Pair<T>, String> {
        let words = Words(text.to_owned());
        match (words.first(1), &words.all()[..]) {
            (_, [name, value]) => Ok(Pair(name.clone(), T::parse(value)?)),
            ((_, rest), [name, _, ..]) => Ok(Pair(name.clone(), T::parse(rest)?)),
            _ => Err("it takes a name, a space and a value".into()),
        }
    }
}

fn batch_of(tag: &Tag, request: &[u8]) -> Batch {
    let mut batch = Batch { signal: Signal::Metrics, ..Batch::new(tag.clone()) };
    batch.push_otlp(request);
    batch
}

/// Replaces each request of a batch of metrics with what `rewrite` makes of it.
fn rewrite_requests(batch: &mut Batch, rewrite: impl Fn(&mut Writer<'_>, Message<'_>)) {
    let (mut new, mut request) = (batch.sibling(), Vec::new());
    for record in &batch.records {
        request.clear();
        rewrite(&mut Writer::new(&mut request), Message(record.otlp(&batch.store)));
        new.push_otlp(&request);
    }
    *batch = new;
}

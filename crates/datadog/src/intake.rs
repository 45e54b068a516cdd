//! Datadog's logs intake, which takes a JSON array.

use skidway_http::HeaderMap;
use skidway_plugin::{Level, Log, Result};
use skidway_push::{Item, Items, Limits, Service};
use skidway_record::{Batch, Record};

pub const PATH: &str = "/api/v2/logs";
const MAX_REQUEST: usize = 5_000_000;
/// Datadog takes a larger log, and cuts it.
const MAX_WHOLE_LOG: usize = 1_000_000;

/// Makes a product's logs of records.
pub trait Logs: Clone + Send + 'static {
    fn start(&mut self) {}

    /// Gives `take` the JSON of each of the record's logs: one, but for a chunk that Fluentd left.
    fn encode(&mut self, batch: &Batch, record: &Record, take: &mut dyn FnMut(&[u8])) -> Result<(), String>;
}

#[derive(Clone)]
pub struct Intake<L> {
    pub logs: L,
    pub log: Log,
}

impl<L: Logs> Service for Intake<L> {
    type Key = ();

    /// The opening bracket is the one byte that isn't counted with a log.
    const LIMITS: Limits = Limits { size: MAX_REQUEST - 1, items: 1000 };

    fn start(&mut self) -> Result<()> {
        self.logs.start();
        Ok(())
    }

    fn encode(&mut self, batch: &Batch, record: &Record, items: &mut Items<()>) -> Result<(), String> {
        let mut result = Ok(());
        self.logs.encode(batch, record, &mut |text| {
            if text.len() >= Self::LIMITS.size {
                result = Err(format!("a log of {} bytes is past Datadog's limit of 5 MB a request", text.len()));
                return;
            }
            if text.len() > MAX_WHOLE_LOG {
                self.log.sparingly(Level::Warn, format_args!("Datadog will cut a log of {} bytes to 1 MB", text.len()));
            }
            items.push((), |out| out.extend_from_slice(text));
        })?;
        result
    }

    fn request(&self, items: &[Item<()>], text: &[u8], body: &mut Vec<u8>, _: &mut HeaderMap) {
        for (index, item) in items.iter().enumerate() {
            body.push(if index == 0 { b'[' } else { b',' });
            body.extend_from_slice(&text[item.text.clone()]);
        }
        body.push(b']');
    }
}

/// Appends `name:value` to a list with commas.
pub fn add_tag(tags: &mut Vec<u8>, name: &str, value: &[u8]) {
    tags.extend((!tags.is_empty()).then_some(b','));
    tags.extend_from_slice(name.as_bytes());
    tags.push(b':');
    // A comma would start a tag of the record's own choice.
    tags.extend(value.iter().map(|&byte| if byte == b',' { b'_' } else { byte }));
}

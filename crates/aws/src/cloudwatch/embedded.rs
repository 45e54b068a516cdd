//! The records of the `cpu` and `mem` inputs in the embedded metric format, from which CloudWatch makes metrics.

use serde_json::json;
use skidway_record::json::Writer;
use skidway_record::{Record, Store};

const CPU: &[&str] = &["cpu_p", "user_p", "system_p"];
const MEMORY: &[&str] = &["Mem.total", "Mem.used", "Mem.free", "Swap.total", "Swap.used", "Swap.free"];

/// The names that a record starts with, and the JSON that declares them as metrics.
#[derive(Clone)]
pub struct Declarations([(&'static [&'static str], String); 2]);

impl Declarations {
    /// `dimensions` are lists with semicolons between them.
    pub fn new(namespace: &str, dimensions: &str) -> Declarations {
        let lists = dimensions.split(';').filter(|list| !list.trim().is_empty());
        let lists = Vec::from_iter(lists.map(|list| Vec::from_iter(list.split(',').map(str::trim))));
        Declarations([(CPU, "Percent"), (MEMORY, "Bytes")].map(|(names, unit)| {
            let metrics = Vec::from_iter(names.iter().map(|name| json!({"Name": name, "Unit": unit})));
            (names, json!([{"Namespace": namespace, "Dimensions": lists, "Metrics": metrics}]).to_string())
        }))
    }

    /// Writes any record as JSON. An output isn't told a record's input, so those two are known by their fields.
    pub fn write(&self, out: &mut Vec<u8>, writer: Writer, store: &Store, record: &Record) {
        let keys = store.fields(record.body).iter().map(|field| store.text(field.key));
        let starts_with = |names: &[&str]| keys.clone().take(names.len()).eq(names.iter().map(|name| name.as_bytes()));
        out.push(b'{');
        if let Some((_, declaration)) = self.0.iter().find(|(names, _)| starts_with(names))
            && store.position(record.body, b"_aws").is_none()
        {
            let millis = record.time.seconds().saturating_mul(1000);
            out.extend(format!(r#""_aws":{{"Timestamp":{millis},"CloudWatchMetrics":{declaration}}},"#).bytes());
        }
        writer.finish_map(out, store, record.body);
    }
}

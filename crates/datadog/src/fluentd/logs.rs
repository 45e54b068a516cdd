//! The logs that Fluentd's plugin makes of records.

use std::process::{Command, Stdio};

use jiff::tz::TimeZone;
use skidway_fluentd_base::leftovers::formatted;
use skidway_fluentd_base::{Bool, Strftime, hostname, write_to_s};
use skidway_options::options;
use skidway_push::Draft;
use skidway_record::json::Writer;
use skidway_record::{Batch, Record, Store, Value, msgpack};

use crate::intake::{Logs, add_tag};

/// Each map, a key in it, and the tag that its value makes.
const CONTAINER_TAGS: [(&str, &str, &str); 6] = [
    ("kubernetes", "container_image", "image_name"),
    ("kubernetes", "container_name", "container_name"),
    ("kubernetes", "namespace_name", "kube_namespace"),
    ("kubernetes", "pod_name", "pod_name"),
    ("kubernetes", "docker_id", "container_id"),
    ("docker", "container_id", "container_id"),
];

options! {
    #[derive(Clone)]
    pub struct LogOptions {
        /// The value of `service`. For this and the next four, a record's own value wins.
        "service" => service: Option<String>,
        /// The value of `ddsource`.
        "dd_source" => source: Option<String>,
        /// The value of `ddsourcecategory`.
        "dd_sourcecategory" => category: Option<String>,
        /// The value of `hostname`, if it isn't what `hostname -f` says.
        "dd_hostname" => hostname: Option<String>,
        /// The value of `ddtags`. Tags from the fields `kubernetes` and `docker` are added to it.
        "dd_tags" => tags: Option<String>,
        /// Whether those two fields are then left out.
        "delete_extracted_tag_attributes" => drops_containers: Bool = "false",
        /// The key that gets the time, unless the record has it; none with `nil`.
        "timestamp_key" => time_key: String = "@timestamp",
        /// Whether the record's tag is sent too.
        "include_tag_key" => has_tag: Bool = "false",
        /// The key that gets it.
        "tag_key" => tag_key: String = "tag",
    }
}

#[derive(Clone)]
pub struct Encoder {
    options: LogOptions,
    is_json: bool,
    time_format: Option<Strftime>,
    draft: Draft,
    text: Vec<u8>,
}

impl Logs for Encoder {
    fn start(&mut self) {
        self.options.hostname.get_or_insert_with(|| full_hostname().unwrap_or_else(hostname));
    }

    fn encode(&mut self, batch: &Batch, record: &Record, take: &mut dyn FnMut(&[u8])) -> Result<(), String> {
        if let Some(chunk) = formatted(&batch.store, record) {
            return split_leftover(chunk, take).ok_or_else(|| "the chunk that Fluentd left is torn".into());
        }
        self.draft.copy_without(&batch.store, record.body, &[]);
        self.add_attributes(&batch.tag, record);
        self.add_container_tags();
        let Encoder { draft, text, .. } = self;
        text.clear();
        if self.is_json {
            Writer::RUBY.map(text, &draft.store, draft.map);
        } else {
            write_to_s(text, &draft.store, Value::Map(draft.map));
        }
        take(text);
        Ok(())
    }
}

impl Encoder {
    pub fn new(options: LogOptions, is_json: bool) -> Encoder {
        let has_time = !matches!(&*options.time_key, "" | "nil" | "null" | "false");
        let time_format = has_time.then(|| Strftime::new("%Y-%m-%dT%H:%M:%S.%3NZ", TimeZone::UTC));
        Encoder { options, is_json, time_format, draft: Draft::default(), text: Vec::new() }
    }

    fn add_attributes(&mut self, tag: &str, record: &Record) {
        let Encoder { options, draft, .. } = self;
        let lacks = |draft: &Draft, key: &str| {
            matches!(draft.store.get(draft.map, key.as_bytes()), None | Some(Value::Null | Value::Bool(false)))
        };
        for (key, text) in [
            ("ddsourcecategory", &options.category),
            ("ddsource", &options.source),
            ("ddtags", &options.tags),
            ("service", &options.service),
            ("hostname", &options.hostname),
        ] {
            if let Some(text) = text.as_ref().filter(|_| lacks(draft, key)) {
                let value = draft.store.add_str(text);
                draft.set(key, value);
            }
        }
        if options.has_tag.0 {
            let value = draft.store.add_str(tag);
            draft.set(&options.tag_key, value);
        }
        if let Some(format) = self.time_format.as_mut().filter(|_| lacks(draft, &options.time_key)) {
            let text = draft.store.write_text(|_, out| format.write(out, record.time));
            draft.set(&options.time_key, Value::Str(text));
        }
    }

    fn add_container_tags(&mut self) {
        let Encoder { draft, text: tags, .. } = self;
        let (store, own) = (&draft.store, draft.store.get(draft.map, b"ddtags").unwrap_or(Value::Null));
        tags.clear();
        write_to_s(tags, store, own);
        let own_length = tags.len();
        for (map, key, name) in CONTAINER_TAGS {
            let map = store.get(draft.map, map.as_bytes()).and_then(Value::as_map);
            if let Some(value) = map.and_then(|map| store.str(store.get(map, key.as_bytes())?)) {
                add_tag(tags, name, value);
            }
        }
        if tags.len() > own_length {
            let value = draft.store.add_str(tags);
            draft.set("ddtags", value);
        }
        if self.options.drops_containers.0 {
            ["kubernetes", "docker"].into_iter().for_each(|key| draft.store.remove_key(&mut draft.map, key.as_bytes()));
        }
    }
}

/// Datadog knows a host by this name, so it must be the one that Fluentd sent.
fn full_hostname() -> Option<String> {
    let output = Command::new("hostname").arg("-f").stdin(Stdio::null()).output().ok()?;
    Some(String::from_utf8(output.stdout).ok()?.trim().to_owned()).filter(|name| !name.is_empty())
}

/// A chunk that Fluentd left holds MessagePack arrays, each with the text of one log.
fn split_leftover(chunk: &[u8], take: &mut dyn FnMut(&[u8])) -> Option<()> {
    let (mut store, mut logs) = (Store::default(), Vec::new());
    let mut reader = msgpack::Reader::new(store.add_text(chunk));
    while !reader.rest().is_empty() {
        reader.enter_array(&store).ok()?.filter(|length| *length == 1)?;
        let (Value::Str(log) | Value::Bin(log)) = reader.value(&mut store).ok()? else { return None };
        logs.push(log);
    }
    logs.into_iter().for_each(|log| take(store.text(log)));
    Some(())
}

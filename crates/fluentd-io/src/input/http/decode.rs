//! From a request to a batch.

use std::borrow::Cow;

use skidway_fluentd_base::{Bool, Parsed, Parser, TimeSettings, TimeType, flat, parser, section_or, set_key, text_of};
use skidway_fluentd_formats::TimeReader;
use skidway_forward::frame::{self, MAX_VALUES};
use skidway_http::StatusCode;
use skidway_http::header::CONTENT_TYPE;
use skidway_http::server::{Refusal, Request};
use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Level, Log};
use skidway_record::{Batch, Field, Fields, Record, Store, Text, Time, Value, json, msgpack};

use super::form::{self, Parameter};
use crate::time::BAD_TIME;

const MAX_QUERY_PARAMETERS: usize = 256;

options! {
    pub struct Additions {
        /// Text to put before the tag, with a dot between.
        "add_tag_prefix" => tag_prefix: Option<String>,
        /// Whether each header is added, under a key such as `HTTP_USER_AGENT`.
        "add_http_headers" => headers: Bool = "false",
        /// Whether each parameter of the query, up to 256, is added under a key such as `QUERY_PAGE`.
        "add_query_params" => query: Bool = "false",
        /// Whether `REMOTE_ADDR` gets the sender's address, or the first in `X-Forwarded-For`.
        "add_remote_addr" => address: Bool = "false",
    }
}

options! {
    struct TimeKey {
        /// The key that holds the event's time.
        "time_key" => name: String = "time",
        /// Whether the record keeps it.
        "keep_time_key" => is_kept: Bool = "false",
    }
}

pub struct Decoder {
    additions: Additions,
    payload: Payload,
    log: Log,
}

enum Payload {
    /// JSON or MessagePack. Without a reader, a time is a number of seconds.
    Structured(TimeKey, Option<Box<TimeReader>>),
    Text(Box<dyn Parser>),
}

/// The parameters that mean something, in the order in which they count.
#[derive(Default)]
struct Parameters<'a>([Option<Cow<'a, [u8]>>; 4]);

const NAMES: [&[u8]; 4] = [b"msgpack", b"json", b"ndjson", b"time"];

impl<'a> Parameters<'a> {
    fn update(&mut self, found: impl IntoIterator<Item = Parameter<'a>>) {
        let mut is_set = [false; 4];
        for (name, value) in found {
            if let Some(index) = NAMES.iter().position(|known| **known == *name).filter(|index| !is_set[*index]) {
                (self.0[index], is_set[index]) = (Some(value), true);
            }
        }
    }

    fn read_body(&mut self, content_type: &str, body: &'a [u8]) {
        let (kind, details) = content_type.split_once(';').unwrap_or((content_type, ""));
        let whole = |name: &'static [u8]| [(name.into(), body.into())];
        match &*kind.trim().to_ascii_lowercase() {
            "application/x-www-form-urlencoded" => self.update(form::urlencoded(body)),
            "multipart/form-data" => {
                let boundary = details.split(';').find_map(|detail| detail.trim().strip_prefix("boundary="));
                self.update(boundary.into_iter().flat_map(|boundary| form::multipart(body, boundary)));
            }
            "application/msgpack" => self.update(whole(b"msgpack")),
            "application/x-ndjson" | "application/csp-report" => self.update(whole(b"json")),
            kind if kind.starts_with("application/json") => self.update(whole(b"json")),
            _ => {}
        }
    }
}

impl Decoder {
    pub fn read(build: &mut Build<'_>) -> Result<Decoder, Reported> {
        let (additions, parse) = (build.options::<Additions>()?, section_or(build.section, "<parse>", flat::parse));
        if additions.tag_prefix.as_deref() == Some("") {
            return Err(build.error_at("add_tag_prefix", "`add_tag_prefix` must not be empty"));
        }
        let payload = if text_of(&parse, "@type").is_none_or(|name| name == "in_http" || name == "default") {
            let settings = TimeSettings::read(&parse, TimeType::String, build.diagnostics)?;
            let reader = parse.get("time_type").or(parse.get("time_format")).map(|_| TimeReader::new(&settings));
            let reader = reader.transpose().map_err(|why| build.error(&parse.place, why))?;
            Payload::Structured(TimeKey::read(&parse, build.diagnostics)?, reader.map(Box::new))
        } else {
            Payload::Text(parser(build, "")?)
        };
        Ok(Decoder { additions, payload, log: build.instance.log.clone() })
    }

    /// All the records, or why there are none.
    pub fn decode(&mut self, request: &mut Request) -> Result<Batch, Refusal> {
        self.batch(request).inspect_err(|Refusal { status, reason }| {
            let from = skidway_net::sender_name(request.peer);
            self.log.sparingly(Level::Warn, format_args!("answered {status} to {from}: {reason}"));
        })
    }

    fn batch(&mut self, request: &mut Request) -> Result<Batch, Refusal> {
        let (body, head) = (request.body.take()?, &request.head);
        let path = head.uri.path().get(1..).unwrap_or_default().trim_end_matches('/').replace('/', ".");
        let tag = self.additions.tag_prefix.as_ref().map_or(path.clone(), |prefix| format!("{prefix}.{path}"));
        let (mut batch, mut parameters, mut parsed) = (Batch::new(tag.into()), Parameters::default(), Vec::new());
        let store = &mut batch.store;
        parameters.update(form::urlencoded(head.uri.query().unwrap_or_default().as_bytes()));
        if let Payload::Text(parser) = &mut self.payload {
            let text = store.add_text(&body);
            parser.parse(store, text, &mut parsed).map_err(Refusal::bad)?;
        } else {
            let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
            parameters.read_body(content_type.unwrap_or_default(), &body);
            read_structured(&parameters, store, &mut parsed).map_err(Refusal::bad)?;
        }
        let added = self.additions.fields(request, store)?;
        if added.len() * parsed.len() > MAX_VALUES {
            let reason = format!("its records would get more than the limit of {MAX_VALUES} added values");
            return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, reason));
        }
        let now = Time::now();
        let common = parameters.0[3].as_ref().map(|text| decimal_time(text).unwrap_or(now));
        for Parsed { time, mut body } in parsed {
            let time = match common.or(time) {
                Some(time) => time,
                None => self.payload.take_time(store, &mut body).map_err(Refusal::bad)?.unwrap_or(now),
            };
            added.iter().for_each(|(key, value)| set_key(store, &mut body, key, *value));
            batch.records.push(Record::new(time, body));
        }
        Ok(batch)
    }
}

impl Payload {
    fn take_time(&mut self, store: &mut Store, body: &mut Fields) -> Result<Option<Time>, String> {
        let Payload::Structured(key, reader) = self else { return Ok(None) };
        let found = store.get(*body, key.name.as_bytes());
        if found.is_some() && !key.is_kept.0 {
            store.remove_key(body, key.name.as_bytes());
        }
        match (found, reader) {
            (None | Some(Value::Null | Value::Bool(false)), _) => Ok(None),
            (Some(value), Some(reader)) => reader.read(store, value).map(Some).ok_or_else(|| BAD_TIME.into()),
            (Some(value), None) => skidway_formats::events::read_time(store, value).map(Some).ok_or_else(|| {
                format!("`{}` must be a number of seconds, unless <parse> has a `time_format`", key.name)
            }),
        }
    }
}

/// Seconds with a fraction, read without rounding. 0 is no time.
fn decimal_time(text: &[u8]) -> Option<Time> {
    let text = str::from_utf8(text).ok()?.trim();
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    let time = Time::new(seconds.parse().ok()?, format!("{fraction:0<9.9}").parse().ok()?);
    (time != Time::default()).then_some(time)
}

fn read_structured(parameters: &Parameters<'_>, store: &mut Store, parsed: &mut Vec<Parsed>) -> Result<(), String> {
    let mut take = |store: &Store, value: Value| {
        let single = [Field::item(value)];
        for item in if let Value::Array(items) = value { store.fields(items) } else { &single } {
            parsed.push(Parsed { time: None, body: item.value.as_map().ok_or("each record must be a map")? });
        }
        Ok::<_, String>(())
    };
    match &parameters.0 {
        [Some(packed), ..] => {
            frame::check_count(packed).map_err(|error| error.to_string())?;
            let mut reader = msgpack::Reader::new(store.add_text(packed));
            while !reader.rest().is_empty() {
                let value = reader.value(store).map_err(|error| error.to_string())?;
                take(store, value)?;
            }
        }
        [_, Some(text), ..] | [_, _, Some(text), _] => {
            let mut rest: Text = store.add_text(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).trim_ascii());
            let mut count = 0;
            while !rest.is_empty() {
                let (value, len) = json::parse_prefix_keeping_digits(store, rest).map_err(|error| error.to_string())?;
                count += 1;
                if store.value_count().max(count) > json::MAX_VALUES {
                    return Err(json::Error::TooManyValues.to_string());
                }
                take(store, value)?;
                rest = rest.skip(len);
            }
        }
        _ => return Err("'json', 'ndjson' or 'msgpack' parameter is required".into()),
    }
    Ok(())
}

impl Additions {
    /// What each record gets.
    fn fields(&self, Request { head, peer, .. }: &Request, store: &mut Store) -> Result<Vec<(String, Value)>, Refusal> {
        let key = |prefix: &str, name: &str| format!("{prefix}_{}", name.replace('-', "_").to_uppercase());
        let (mut query, mut headers) = (Vec::new(), Vec::new());
        for name in head.headers.keys().filter(|_| self.headers.0) {
            let values: Vec<_> = head.headers.get_all(name).iter().map(|it| Field::item(store.add_str(it))).collect();
            let value = if let [only] = values[..] { only.value } else { Value::Array(store.add_fields(values)) };
            headers.push((key("HTTP", name.as_str()), value));
        }
        for (name, value) in form::urlencoded(head.uri.query().filter(|_| self.query.0).unwrap_or_default().as_bytes())
        {
            let key = key("QUERY", &String::from_utf8_lossy(&name));
            if query.len() == MAX_QUERY_PARAMETERS {
                return Err(Refusal::bad(format!("the query is past the limit of {MAX_QUERY_PARAMETERS} parameters")));
            } else if query.iter().all(|(known, _)| *known != key) {
                query.push((key, store.add_str(value)));
            }
        }
        let address = self.address.0.then(|| {
            let claimed = head.headers.get("x-forwarded-for").and_then(|list| list.to_str().ok()?.split(',').next());
            let address = claimed.map(str::to_owned).or(peer.map(|peer| peer.ip().to_string()));
            ("REMOTE_ADDR".to_owned(), store.add_str(address.unwrap_or_default()))
        });
        Ok(headers.into_iter().chain(query).chain(address).collect())
    }
}

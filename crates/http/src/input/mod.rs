//! The `http` input.

mod body;
mod options;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use foldhash::HashMap;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::http::request::Parts;
use hyper::{HeaderMap, Method, StatusCode};
use skidway_net::{Emitter, Listener, receipt};
use skidway_plugin::{Context, Input, InputContext, Log, Outcome, Result};
use skidway_record::{Batch, Fields, Record, Store, Tag, Time};
use skidway_select::Accessor;

use self::body::Kind;
pub use self::options::PLUGIN;
use crate::server::{Handler, Refusal, Request, Response, ServerSpec};

/// What becomes of a request.
struct Spec {
    tag: Tag,
    tag_key: Option<Accessor>,
    /// The field for the sender's address, if that is wanted.
    address_key: Option<String>,
    success: StatusCode,
    success_headers: HeaderMap,
    answers_health: bool,
}

struct Http {
    server: ServerSpec,
    spec: Arc<Spec>,
    listener: Option<Listener>,
    log: Log,
}

impl Input for Http {
    fn start(&mut self) -> Result<()> {
        self.listener = Some(self.server.listen.bind(&self.log)?);
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let listener = self.listener.take().context("the input was not started")?;
        self.server.serve(listener, context, &self.log, self.spec.clone())
    }
}

impl Handler for Arc<Spec> {
    async fn handle(&self, Request { head, mut body, .. }: Request, emitter: &Emitter) -> Result<Response, Refusal> {
        if self.answers_health && head.method == Method::GET && head.uri.path() == "/health" {
            return Ok(self.health());
        }
        if head.method != Method::POST {
            return Err(Refusal::bad("invalid HTTP method"));
        }
        let content_type =
            head.headers.get(CONTENT_TYPE).ok_or_else(|| Refusal::bad("header 'Content-Type' is not set"))?;
        let kind = Kind::of(content_type.as_bytes()).ok_or_else(|| {
            Refusal::bad("invalid 'Content-Type'; use application/json or application/x-www-form-urlencoded")
        })?;
        let (spec, (ack, receipt)) = (self.clone(), receipt());
        let job = move |context: &InputContext| {
            let (store, maps) = kind.decode(body.take()?).map_err(Refusal::bad)?;
            spec.sort(&head, store, maps, |batch| context.emit(batch, ack.share()));
            ack.settle();
            Ok::<_, Refusal>(())
        };
        emitter.run(job).await?;
        match receipt.await {
            Outcome::Settled => Ok(self.success(self.success, String::new())),
            Outcome::Failed => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the records could not be stored")),
        }
    }
}

impl Spec {
    fn success(&self, status: StatusCode, body: String) -> Response {
        let mut response = Response::new(body.into());
        (*response.status_mut(), *response.headers_mut()) = (status, self.success_headers.clone());
        response
    }

    fn health(&self) -> Response {
        let body = format!("{{\n  \"status\": \"ok\",\n  \"timestamp\": \"{:.9}\"\n}}\n", jiff::Timestamp::now());
        let mut response = self.success(StatusCode::OK, body);
        response.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        response
    }

    /// Gives a batch for each tag, in the order of their first records.
    fn sort(&self, head: &Parts, mut store: Store, mut maps: Vec<Fields>, mut emit: impl FnMut(Batch)) {
        if let Some((key, address)) = self.address_key.as_ref().zip(forwarded_for(&head.headers)) {
            add_to_all(&mut store, &mut maps, key, address);
        }
        let (time, path) = (Time::now(), head.uri.path().as_bytes().get(1..).unwrap_or_default());
        let tag = |name: &[u8]| if name.is_empty() { self.tag.clone() } else { tag_from(name) };
        let Some(tag_key) = &self.tag_key else {
            let records: Vec<_> = maps.into_iter().map(|map| Record::new(time, map)).collect();
            if !records.is_empty() {
                emit(Batch { records, ..Batch::with_store(tag(path), store) });
            }
            return;
        };
        let (mut places, mut groups) = (HashMap::default(), Vec::new());
        for map in maps {
            let own = tag_key.get(&store, map).and_then(|value| store.str(value)).filter(|name| !name.is_empty());
            let place = *places.entry(own).or_insert_with(|| {
                groups.push((own.unwrap_or(path), Vec::new()));
                groups.len() - 1
            });
            groups[place].1.push(map);
        }
        for (name, maps) in groups {
            let mut batch = Batch::new(tag(name));
            maps.into_iter().for_each(|map| batch.import(&store, Record::new(time, map)));
            emit(batch);
        }
    }
}

fn tag_from(name: &[u8]) -> Tag {
    let kept = |&byte: &u8| if byte.is_ascii_alphanumeric() || byte == b'.' { char::from(byte) } else { '_' };
    name.iter().map(kept).collect::<String>().into()
}

/// The first sender that `X-Forwarded-For` names.
fn forwarded_for(headers: &HeaderMap) -> Option<&[u8]> {
    let first = headers.get("x-forwarded-for")?.as_bytes().split(|byte| *byte == b',').next()?.trim_ascii();
    // Each record gets a copy, so nothing longer than a host's name is taken.
    (1..=255).contains(&first.len()).then_some(first)
}

fn add_to_all(store: &mut Store, maps: &mut [Fields], key: &str, text: &[u8]) {
    let (name, value) = (store.add_text(key), store.add_str(text));
    for map in maps {
        if store.position(*map, key.as_bytes()).is_none() {
            store.append(map, name, value);
        }
    }
}

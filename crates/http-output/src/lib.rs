//! The `http` output. It stands apart from the client, on which the signing of its requests is built too.

mod options;
#[cfg(test)]
mod tests;

use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderName, HeaderValue};
use hyper::http::uri::PathAndQuery;
use hyper::{HeaderMap, Method, StatusCode};
use skidway_aws_auth::Signer;
use skidway_formats::events::{self, Shape};
use skidway_formats::{gelf, json};
use skidway_http::Bytes;
use skidway_net::compression::Compression;
use skidway_options::Secret;
use skidway_plugin::{
    Chunk, Context, Level, Log, Output, OutputPlugin, RecordFailure, Result, SendError, bail, ensure,
};
use skidway_record::{Record, Store, Value};
use skidway_select::Accessor;

use self::options::PLUGIN;
use skidway_http::client::{Client, ClientSpec, Request, Response, judge, lend};
use skidway_http::headers::{self, Header};
use skidway_http::oauth2::{Grant, Tokens};

pub const OUTPUTS: &[OutputPlugin] = &[PLUGIN];

const MAX_RECORD_HEADERS: usize = 1000;

#[derive(Clone)]
struct Spec {
    client: ClientSpec,
    method: Method,
    target: PathAndQuery,
    payload: Payload,
    compression: Option<Compression>,
    headers: Vec<Header>,
    tag_header: Option<HeaderName>,
    allows_duplicates: bool,
    grant: Option<Grant>,
    signer: Option<Signer>,
    quotes_answers: bool,
    /// To keep it out of quotes.
    password: Option<Secret>,
}

#[derive(Clone)]
enum Payload {
    /// With its content type.
    Json(json::Encoder, HeaderValue),
    Gelf(gelf::Encoder),
    Msgpack,
    PerRecord {
        body: Accessor,
        headers: Accessor,
    },
}

struct Http {
    spec: Spec,
    client: Client,
    tokens: Option<Tokens>,
    body: Vec<u8>,
    packed: Vec<u8>,
    log: Log,
}

impl Output for Http {
    fn start(&mut self) -> Result<()> {
        self.client.check()
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        self.body.clear();
        let mut failures = Vec::new();
        let content_type = match &mut self.spec.payload {
            Payload::Json(encoder, content_type) => {
                encoder.chunk(&mut self.body, chunk);
                content_type.clone()
            }
            Payload::Gelf(encoder) => {
                for (index, (store, record)) in chunk.records().enumerate() {
                    match encoder.record(&mut self.body, chunk.tag(), store, record) {
                        Ok(()) => self.body.push(b'\n'),
                        Err(error) => failures.push(RecordFailure { index, retry: false, reason: error.to_string() }),
                    }
                }
                HeaderValue::from_static("application/json")
            }
            Payload::Msgpack => {
                events::write_all(&mut self.body, chunk.group(), chunk.records(), Shape::WithMetadata);
                HeaderValue::from_static("application/msgpack")
            }
            Payload::PerRecord { body, headers } => {
                let (body, headers) = (body.clone(), headers.clone());
                return self.send_each(chunk, &body, &headers);
            }
        };
        if failures.len() < chunk.record_count() {
            self.post(chunk.tag(), vec![Header { name: CONTENT_TYPE, value: content_type }])?;
        }
        SendError::unless_empty(failures)
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Box::new(Http::new(self.spec.clone(), self.log.clone())))
    }
}

impl Http {
    fn new(spec: Spec, log: Log) -> Http {
        let (client, tokens) = (Client::new(spec.client.clone()), spec.grant.clone().map(Tokens::new));
        Http { spec, client, tokens, body: Vec::new(), packed: Vec::new(), log }
    }

    /// One request for each record. After a failure that may pass, the rest wait too, and so keep their order.
    fn send_each(&mut self, chunk: &Chunk<'_>, body: &Accessor, headers: &Accessor) -> Result<(), SendError> {
        let mut failures = Vec::new();
        for (index, (store, record)) in chunk.records().enumerate() {
            let request = own_request(store, record, body, headers).map_err(SendError::Refused);
            match request.and_then(|(body, headers)| {
                body.clone_into(&mut self.body);
                self.post(chunk.tag(), headers)
            }) {
                Ok(()) => {}
                Err(SendError::Refused(error) | SendError::TooLarge(error)) => {
                    failures.push(RecordFailure { index, retry: false, reason: format!("{error:#}") });
                }
                Err(SendError::Retry(error)) if index > 0 => {
                    let again = |index| RecordFailure { index, retry: true, reason: format!("{error:#}") };
                    failures.extend((index..chunk.record_count()).map(again));
                    break;
                }
                Err(other) => return Err(other),
            }
        }
        SendError::unless_empty(failures)
    }

    /// Sends what is in `body`.
    fn post(&mut self, tag: &str, first_headers: Vec<Header>) -> Result<(), SendError> {
        let mut headers = self.headers(tag, first_headers)?;
        let body = match self.spec.compression {
            Some(compression) => {
                self.packed.clear();
                compression.compress(&self.body, &mut self.packed)?;
                &mut self.packed
            }
            None => &mut self.body,
        };
        let (spec, client) = (&self.spec, &mut self.client);
        let mut send = |headers: &HeaderMap, body: Bytes| {
            let (method, target) = (spec.method.clone(), spec.target.clone());
            let request = Request { method, target, headers: headers.clone(), body };
            match &spec.signer {
                Some(signer) => signer.send(client, request),
                None => client.send(request),
            }
        };
        let response = lend(body, |body| match &mut self.tokens {
            None => send(&headers, body),
            Some(tokens) => {
                headers.insert(AUTHORIZATION, tokens.authorization()?);
                let response = send(&headers, body.clone())?;
                if response.status != StatusCode::UNAUTHORIZED {
                    return Ok(response);
                }
                tokens.forget();
                headers.insert(AUTHORIZATION, tokens.authorization()?);
                send(&headers, body)
            }
        })?;
        judge(response.status, || self.describe(&response, &headers))?;
        let level = if self.spec.quotes_answers && !response.body.is_empty() { Level::Info } else { Level::Debug };
        if self.log.enabled(level) {
            self.log.sparingly(level, self.describe(&response, &headers));
        }
        Ok(())
    }

    fn headers(&self, tag: &str, first: Vec<Header>) -> Result<HeaderMap> {
        let tag = self.spec.tag_header.clone().map(|name| Header { name, value: headers::value(tag.as_bytes()) });
        let mut all = HeaderMap::new();
        for Header { name, value } in first.into_iter().chain(tag).chain(self.spec.headers.iter().cloned()) {
            if self.spec.allows_duplicates && name != HOST {
                all.try_append(name, value)?;
            } else {
                all.try_insert(name, value)?;
            }
        }
        Ok(all)
    }

    fn describe(&self, response: &Response, sent: &HeaderMap) -> String {
        let summary = format!("{} answered {}", self.client.address(), response.status);
        if !self.spec.quotes_answers || response.body.is_empty() {
            return summary;
        }
        let (answer, password) = (String::from_utf8_lossy(&response.body), self.spec.password.as_ref());
        format!("{summary}: {}", headers::quote(&answer, sent, &self.spec.target, password.map(Secret::expose)))
    }
}

/// The body and the headers that a record names for itself.
fn own_request<'a>(
    store: &'a Store,
    record: &Record,
    body: &Accessor,
    headers: &Accessor,
) -> Result<(&'a [u8], Vec<Header>)> {
    let Some(Value::Str(body) | Value::Bin(body)) = body.get(store, record.body) else {
        bail!("the record has no text under `body_key`");
    };
    let map = headers.get(store, record.body).and_then(Value::as_map);
    let map = map.context("the record has no map under `headers_key`")?;
    ensure!(map.len() <= MAX_RECORD_HEADERS, "the record is past the limit of {MAX_RECORD_HEADERS} headers");
    let mut found = Vec::new();
    for field in store.fields(map) {
        let Some(text) = store.str(field.value).filter(|text| !text.is_empty()) else { continue };
        let name =
            HeaderName::from_bytes(store.text(field.key)).context("a key under `headers_key` is no header's name")?;
        if name != HOST && !headers::is_framing(&name) {
            found.push(Header { name, value: headers::value(text) });
        }
    }
    Ok((store.text(body), found))
}

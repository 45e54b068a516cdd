//! The `opentelemetry` input.

mod logs;
mod options;
mod protocol;

use std::fmt::Display;
use std::sync::Arc;

use skidway_http::header::{CONTENT_TYPE, HeaderValue};
use skidway_http::server::{Handler, Refusal, Request, Response, ServerSpec};
use skidway_http::{HeaderMap, Method, StatusCode};
use skidway_net::compression::InflateError;
use skidway_net::{Emitter, Listener, MAX_REQUEST, receipt};
use skidway_otlp::json::{EmptyLists, to_protobuf};
use skidway_otlp::{Error, Message, request_schema};
use skidway_plugin::{Context, Input, InputContext, Log, Outcome, Result};
use skidway_record::{Batch, Field, Record, Signal, Store, Tag, Text, Time, Value, json};

pub use self::options::PLUGIN;
use self::protocol::Protocol;
use crate::grpc::{self, FrameError};

/// What becomes of a request.
struct Spec {
    /// `None` tags each signal by its path.
    tag: Option<Tag>,
    keys: logs::Keys,
    raw_traces: bool,
    success: StatusCode,
}

struct OpenTelemetry {
    server: ServerSpec,
    spec: Arc<Spec>,
    listener: Option<Listener>,
    log: Log,
}

impl Input for OpenTelemetry {
    fn start(&mut self) -> Result<()> {
        self.listener = Some(self.server.listen.bind(&self.log)?);
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let listener = self.listener.take().context("the input was not started")?;
        self.server.serve(listener, context, &self.log, Exports(self.spec.clone()))
    }
}

struct Exports(Arc<Spec>);

impl Handler for Exports {
    async fn handle(&self, Request { head, mut body, .. }: Request, emitter: &Emitter) -> Result<Response, Refusal> {
        let signal = signal_of(head.uri.path()).ok_or_else(|| {
            Refusal::new(StatusCode::NOT_FOUND, "invalid endpoint; use /v1/logs, /v1/metrics or /v1/traces")
        })?;
        if head.method != Method::POST {
            return Err(Refusal::bad("invalid HTTP method"));
        }
        let protocol = Protocol::of(head.headers.get(CONTENT_TYPE)).ok_or_else(|| {
            Refusal::bad("invalid 'Content-Type'; use application/x-protobuf, application/json or application/grpc")
        })?;
        let (spec, (ack, receipt)) = (self.0.clone(), receipt());
        let job = move |context: &InputContext| {
            let request = if protocol == Protocol::Grpc { unframe(body.take()?, &head.headers)? } else { body.take()? };
            spec.decode(signal, protocol == Protocol::Json, request, |batch| context.emit(batch, ack.share()))?;
            ack.settle();
            Ok::<_, Refusal>(())
        };
        emitter.run(job).await?;
        match receipt.await {
            Outcome::Settled => Ok(protocol.success(self.0.success)),
            Outcome::Failed => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "the records could not be stored")),
        }
    }

    fn refuse(&self, refusal: Refusal, content_type: Option<&HeaderValue>) -> Response {
        Protocol::of(content_type).unwrap_or(Protocol::Json).refuse(refusal)
    }
}

/// Fluent Bit also serves each gRPC service under a misspelled name.
fn signal_of(path: &str) -> Option<Signal> {
    let service = path.strip_prefix("/opentelemetry.proto.collector.").and_then(|rest| rest.strip_suffix("/Export"));
    match service.unwrap_or(path) {
        "/v1/logs" | "logs.v1.LogsService" | "log.v1.LogService" => Some(Signal::Logs),
        "/v1/metrics" | "metrics.v1.MetricsService" | "metric.v1.MetricService" => Some(Signal::Metrics),
        "/v1/traces" | "trace.v1.TraceService" | "traces.v1.TracesService" => Some(Signal::Traces),
        _ => None,
    }
}

fn unframe(body: Vec<u8>, headers: &HeaderMap) -> Result<Vec<u8>, Refusal> {
    let encoding = headers.get(grpc::ENCODING).and_then(|name| name.to_str().ok());
    grpc::unframe(body, encoding, MAX_REQUEST).map_err(|error| match error {
        FrameError::Inflate(InflateError::TooLarge(_)) => bad_body(StatusCode::PAYLOAD_TOO_LARGE, error),
        FrameError::UnknownEncoding => bad_body(StatusCode::UNSUPPORTED_MEDIA_TYPE, error),
        _ => bad_body(StatusCode::BAD_REQUEST, error),
    })
}

fn bad_body(status: StatusCode, why: impl Display) -> Refusal {
    Refusal::new(status, format!("bad body: {why}"))
}

fn refusal(error: Error) -> Refusal {
    let is_large = matches!(error, Error::TooManyValues | Error::Json(json::Error::TooManyValues));
    bad_body(if is_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST }, error)
}

impl Spec {
    /// Emits nothing of a request that it refuses.
    fn decode(&self, signal: Signal, is_json: bool, body: Vec<u8>, mut emit: impl FnMut(Batch)) -> Result<(), Refusal> {
        let (tag, schema) = (self.tag(signal), request_schema(signal));
        let request = match (signal, is_json) {
            (Signal::Traces, true) if self.raw_traces => return as_one_record(tag, body).map(emit).map_err(refusal),
            (Signal::Logs, true) => to_protobuf(schema, body, EmptyLists::Marked),
            (_, true) => to_protobuf(schema, body, EmptyLists::LeftOut),
            (_, false) => schema.check(&body).map(|()| body),
        };
        let request = request.map_err(refusal)?;
        if signal == Signal::Logs {
            logs::check_size(Message(&request)).map_err(|why| bad_body(StatusCode::PAYLOAD_TOO_LARGE, why))?;
            logs::Decoder { keys: &self.keys, is_json, now: Time::now() }.batches(&tag, Message(&request), emit);
        } else if !request.is_empty() {
            let mut batch = Batch { signal, ..Batch::new(tag) };
            batch.push_otlp(&request);
            emit(batch);
        }
        Ok(())
    }

    fn tag(&self, signal: Signal) -> Tag {
        self.tag.clone().unwrap_or_else(|| match signal {
            Signal::Logs => "v1_logs".into(),
            Signal::Metrics => "v1_metrics".into(),
            Signal::Traces => "v1_traces".into(),
        })
    }
}

/// The JSON object as a log record. Broken JSON goes as text in the field `trace`.
fn as_one_record(tag: Tag, body: Vec<u8>) -> Result<Batch, Error> {
    let (whole, mut store) = (Text::at(0..body.len()), Store::from_block(body));
    let fields = match json::parse(&mut store, whole) {
        Err(json::Error::Incomplete | json::Error::Invalid(_)) if store.text(whole).trim_ascii().starts_with(b"{") => {
            let field = Field::new(store.add_text("trace"), Value::Str(whole));
            store.add_fields([field])
        }
        parsed => parsed?.as_map().ok_or(Error::NoRequest("resourceSpans"))?,
    };
    Ok(Batch { records: vec![Record::new(Time::now(), fields)], ..Batch::with_store(tag, store) })
}

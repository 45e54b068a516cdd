//! The `opentelemetry` output.

mod answer;
mod logs;
mod options;
mod record;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use skidway_aws_auth::Signer;
use skidway_http::client::{ClientSpec, Request, lend};
use skidway_http::header::AUTHORIZATION;
use skidway_http::headers::{Target, quote};
use skidway_http::http2::{Client, Version};
use skidway_http::oauth2::{Grant, Tokens};
use skidway_http::{Bytes, HeaderMap, Method, StatusCode};
use skidway_net::compression::Compression;
use skidway_options::Secret;
use skidway_otlp::{Message, Writer, metrics};
use skidway_plugin::{Batching, Chunk, Level, Log, Output, RecordFailure, Result, SendError, Stop, anyhow};
use skidway_record::Signal;

use self::answer::{Answer, Verdict};
pub use self::options::PLUGIN;
use crate::grpc;

const MAX_RESPONSE: usize = 64 << 10;
/// The longest wait that a receiver can ask for.
const MAX_WAIT: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Spec {
    client: ClientSpec,
    version: Version,
    is_grpc: bool,
    /// In the order of [`Signal::ALL`].
    targets: [Target; 3],
    headers: HeaderMap,
    compression: Option<Compression>,
    logs: logs::Encoder,
    batch_size: usize,
    labels: Vec<(String, String)>,
    grant: Option<Grant>,
    signer: Option<Signer>,
    quotes_answers: bool,
    /// To keep it out of quotes.
    password: Option<Secret>,
    stop: Stop,
    /// For all workers: whether the receiver has taken each signal in this run.
    served: Arc<[AtomicBool; 3]>,
    /// For all workers: whether the user knows that fields are left out.
    knows_of_drops: Arc<AtomicBool>,
}

struct OpenTelemetry {
    spec: Spec,
    client: Client,
    tokens: Option<Tokens>,
    /// When the wait ends that the receiver has asked for.
    not_before: Instant,
    body: Vec<u8>,
    packed: Vec<u8>,
    log: Log,
}

impl Output for OpenTelemetry {
    fn start(&mut self) -> Result<()> {
        self.client.check()
    }

    fn takes(&self, _signal: Signal) -> bool {
        true
    }

    fn batching(&self) -> Batching {
        Batching { mixes_tags: true, max_records: self.spec.batch_size, ..Batching::default() }
    }

    /// It takes more than one request only under `logs_max_resources`.
    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        self.warn_of_drops(chunk);
        let (mut failures, mut done, total) = (Vec::new(), 0, chunk.record_count());
        while done < total {
            let end = done + self.encode(&chunk.split_at(done).1);
            let mut fail = |end, retry, reason: String| {
                failures.extend((done..end).map(|index| RecordFailure { index, retry, reason: reason.clone() }));
            };
            match self.export(chunk.signal()) {
                Ok(None) => {}
                Ok(Some(rejection)) => fail(end, false, rejection),
                Err(SendError::Retry(error) | SendError::Refused(error) | SendError::TooLarge(error)) if done > 0 => {
                    fail(total, true, format!("{error:#}"));
                    break;
                }
                Err(error) => return Err(error),
            }
            done = end;
        }
        SendError::unless_empty(failures)
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Box::new(OpenTelemetry::new(self.spec.clone(), self.log.clone())))
    }
}

impl OpenTelemetry {
    fn new(spec: Spec, log: Log) -> OpenTelemetry {
        let (client, tokens) = (Client::new(&spec.client, spec.version), spec.grant.clone().map(Tokens::new));
        OpenTelemetry { spec, client, tokens, not_before: Instant::now(), body: Vec::new(), packed: Vec::new(), log }
    }

    fn warn_of_drops(&self, chunk: &Chunk<'_>) {
        let Spec { logs, knows_of_drops, .. } = &self.spec;
        if chunk.signal() == Signal::Logs
            && !knows_of_drops.load(Relaxed)
            && let Some(key) = chunk.records().find_map(|(store, record)| logs.mapping.dropped_field(store, record))
            && !knows_of_drops.swap(true, Relaxed)
        {
            self.log.warn(format_args!(
                "fields beside a log's body, such as `{}`, are not sent; set `logs_body_key_attributes` to `on` to \
                 send them, or to `off` to end this warning",
                String::from_utf8_lossy(key).escape_debug()
            ));
        }
    }

    /// Puts a request in `body`, and tells how many records it holds.
    fn encode(&mut self, chunk: &Chunk<'_>) -> usize {
        let (body, labels) = (&mut self.body, &self.spec.labels);
        body.clear();
        match chunk.signal() {
            Signal::Logs => return self.spec.logs.write(body, chunk),
            Signal::Metrics if !labels.is_empty() => {
                chunk.otlp().for_each(|request| metrics::add_labels(&mut Writer::new(body), Message(request), labels));
            }
            _ => chunk.otlp().for_each(|request| body.extend_from_slice(request)),
        }
        chunk.record_count()
    }

    /// Sends what is in `body`. Gives a reason if all its records are to be given up, as when the receiver has kept
    /// only a part: OTLP forbids sending such a request again, and doesn't tell which part is missing.
    fn export(&mut self, signal: Signal) -> Result<Option<String>, SendError> {
        if self.spec.stop.wait_until(self.not_before) && Instant::now() < self.not_before {
            return Err(SendError::Retry(anyhow!("{} has asked for a longer wait", self.client.address())));
        }
        let (Answer { verdict, words, .. }, description) = self.exchange(signal)?;
        match verdict {
            Verdict::Stored => {
                let level = if self.spec.quotes_answers && !words.is_empty() { Level::Info } else { Level::Debug };
                self.log.sparingly(level, description);
                Ok(None)
            }
            Verdict::Rejected(count) => {
                Ok(Some(format!("{count} of its request's items were rejected, and any others stored; {description}")))
            }
            Verdict::Retry(wait) => {
                self.client.hang_up();
                self.not_before = Instant::now() + wait.unwrap_or_default().min(MAX_WAIT);
                Err(SendError::Retry(anyhow!(description)))
            }
            Verdict::Absent if self.serves_only_others(signal) => {
                Ok(Some(format!("the receiver takes other signals, but not this one: {description}")))
            }
            Verdict::Absent => {
                self.client.hang_up();
                Err(SendError::Retry(anyhow!(description)))
            }
            Verdict::TooLarge => Err(SendError::TooLarge(anyhow!(description))),
            Verdict::Refused => Err(SendError::Refused(anyhow!(description))),
        }
    }

    fn exchange(&mut self, signal: Signal) -> Result<(Answer, String)> {
        let mut body = std::mem::take(self.pack()?);
        let result = lend(&mut body, |body| self.post(signal, body));
        *self.buffer_to_send() = body;
        if let Ok((Answer { verdict: Verdict::Stored | Verdict::Rejected(_), .. }, _)) = result {
            self.spec.served[signal as usize].store(true, Relaxed);
        }
        result
    }

    /// Whether waiting for the receiver to take this signal would hold up one that it does take.
    fn serves_only_others(&mut self, signal: Signal) -> bool {
        let served = self.spec.served.clone();
        let is_served = |signal: Signal| served[signal as usize].load(Relaxed);
        // The others may all be queued behind this request, so an empty one asks for them. Logs are worth the wait.
        for other in Signal::ALL.into_iter().filter(|&other| other != signal && signal != Signal::Logs) {
            if !Signal::ALL.into_iter().any(is_served) {
                self.body.clear();
                _ = self.exchange(other);
            }
        }
        !is_served(signal) && Signal::ALL.into_iter().any(is_served)
    }

    fn pack(&mut self) -> std::io::Result<&mut Vec<u8>> {
        self.packed.clear();
        match self.spec.compression {
            compression if self.spec.is_grpc => grpc::frame(&mut self.packed, &self.body, compression)?,
            Some(compression) => compression.compress(&self.body, &mut self.packed)?,
            None => {}
        }
        Ok(self.buffer_to_send())
    }

    fn buffer_to_send(&mut self) -> &mut Vec<u8> {
        if self.spec.is_grpc || self.spec.compression.is_some() { &mut self.packed } else { &mut self.body }
    }

    /// The answer, and a description of it that may be logged.
    fn post(&mut self, signal: Signal, body: Bytes) -> Result<(Answer, String)> {
        let Target(target) = &self.spec.targets[signal as usize];
        let mut request =
            Request { method: Method::POST, target: target.clone(), headers: self.spec.headers.clone(), body };
        if let Some(tokens) = &mut self.tokens {
            request.headers.insert(AUTHORIZATION, tokens.authorization()?);
        }
        if let Some(signer) = &self.spec.signer {
            signer.sign(&mut request, self.client.address())?;
        }
        let sent = request.headers.clone();
        let response = self.client.send(request)?;
        self.spec.signer.iter().for_each(|signer| signer.note(&response));
        let answer = if self.spec.is_grpc { Answer::of_grpc(&response) } else { Answer::of_http(&response) };
        let is_stranger = response.status == StatusCode::UNAUTHORIZED
            || answer.summary == grpc::code::name(grpc::code::UNAUTHENTICATED);
        if let Some(tokens) = self.tokens.as_mut().filter(|_| is_stranger) {
            tokens.forget();
        }
        let mut description = format!("{} answered {}", self.client.address(), answer.summary);
        if self.spec.quotes_answers && !answer.words.is_empty() {
            let password = self.spec.password.as_ref().map(Secret::expose);
            description = format!("{description}: {}", quote(&answer.words, &sent, target, password));
        }
        Ok((answer, description))
    }
}

//! The `prometheus_exporter` output.

mod latest;

use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use skidway_http::StatusCode;
use skidway_http::server::{Handler, Refusal, Request, Response, ServerSpec};
use skidway_net::{Emitter, ListenAddress, ListenSpec, ServerTlsOptions, unless_zero};
use skidway_options::{Options, Reported, options};
use skidway_otlp::Message;
use skidway_plugin::metrics::Labels;
use skidway_plugin::{
    Ack, Batching, Build, Chunk, InputContext, Intake, Log, Output, OutputPlugin, Result, SendError, Stop,
};
use skidway_record::{Batch, Signal};
use skidway_watch::View;

pub use self::latest::{Latest, Limit, text};
use super::Pair;
use crate::page::response;
use crate::series::Refusals;

/// What each exporter serves, by its host and port. A reload starts the new one beside the old, which hands it on.
static SERVED: Mutex<Vec<(Address, Weak<Mutex<Latest>>)>> = Mutex::new(Vec::new());

type Address = (String, u16);

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "prometheus_exporter",
    help: "Serves the latest metrics that it was given at `/metrics`, for Prometheus to scrape.",
    options: &[ExporterOptions::TABLE, ServerTlsOptions::TABLE],
    build,
};

options! {
    struct ExporterOptions {
        /// The local address to listen on.
        "host" | "listen" => host: String = "0.0.0.0",
        /// The port to listen on.
        "port" => port: u16 = "2021",
        /// A label for each series that has none of that name.
        "add_label" => labels: Vec<Pair>,
        /// Whether each sample shows when it was collected.
        "add_timestamp" => shows_times: bool = "false",
        /// The most series to serve, with each bucket of a histogram as one. A source that would pass it is left out
        /// and counted.
        "max_series" => max_series: usize = "500000",
        /// Whether scrapers may use HTTP/2.
        "http2" | "http_server.http2" => http2: bool = "on",
        /// How long a connection may go without a request; with 0, until its place is needed.
        "http_server.idle_timeout" => idle_timeout: Duration = "10s",
        /// How many connections may be open at once; with 0, 4096.
        "http_server.max_connections" => max_connections: usize = "0",
    }
    no_effect: ["http_server.buffer_chunk_size", "http_server.buffer_max_size", "http_server.workers", "ipv6", "net.*"],
    last_wins: true,
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (options, tls) = (build.options::<ExporterOptions>(), build.options::<ServerTlsOptions>());
    let (options, tls) = (options?, tls?.lower(build)?);
    let address = ListenAddress::Ip { host: options.host.trim_matches(['[', ']']).to_owned(), port: options.port };
    let mut listen = ListenSpec { tls, idle_timeout: unless_zero(options.idle_timeout), ..ListenSpec::new(address) };
    if options.max_connections > 0 {
        listen.max_connections = options.max_connections;
    }
    let log = build.instance.log.clone();
    let site = Site {
        latest: Arc::default(),
        labels: options.labels.into_iter().map(|Pair(name, value)| (name, value)).collect(),
        shows_times: options.shows_times,
    };
    let server = ServerSpec { listen, http2: options.http2, max_body: crate::page::MAX_REQUEST_BODY };
    let limit = Limit { max_series: options.max_series, refusals: Refusals::new(&log) };
    Ok(Box::new(Exporter {
        address: (options.host, options.port),
        limit,
        server,
        site,
        stop: Stop::default(),
        thread: None,
        log,
    }))
}

fn latest_at(address: &Address) -> Arc<Mutex<Latest>> {
    let mut all = SERVED.lock();
    all.retain(|(_, latest)| latest.strong_count() > 0);
    all.iter().filter(|(other, _)| other == address).find_map(|(_, latest)| latest.upgrade()).unwrap_or_else(|| {
        let latest = Arc::default();
        all.push((address.clone(), Arc::downgrade(&latest)));
        latest
    })
}

struct Exporter {
    address: Address,
    limit: Limit,
    server: ServerSpec,
    site: Site,
    stop: Stop,
    thread: Option<JoinHandle<()>>,
    log: Log,
}

impl Output for Exporter {
    fn start(&mut self) -> Result<()> {
        let listener = self.server.listen.bind(&self.log)?;
        self.site.latest = latest_at(&self.address);
        let context = InputContext { intake: Arc::new(NoRecords), stop: self.stop.clone() };
        let (server, site, log) = (self.server.clone(), self.site.clone(), self.log.clone());
        self.thread = Some(thread::Builder::new().name("exporter".into()).spawn(move || {
            if let Err(error) = server.serve(listener, &context, &log, site) {
                log.error(format_args!("the metrics are no longer served: {error:#}"));
            }
        })?);
        Ok(())
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let view = View::current();
        for (batch, record) in chunk.batch_records() {
            let request = Message(record.otlp(&batch.store));
            self.site.latest.lock().take(&batch.tag, request, &self.limit, &view, Instant::now());
        }
        Ok(())
    }

    fn takes(&self, signal: Signal) -> bool {
        signal == Signal::Metrics
    }

    fn batching(&self) -> Batching {
        Batching { mixes_tags: true, ..Batching::default() }
    }

    fn close(&mut self) {
        self.stop.request(0);
        self.thread.take().map(JoinHandle::join);
    }
}

/// The server is that of inputs, but a scrape brings nothing in.
struct NoRecords;

impl Intake for NoRecords {
    fn emit(&self, _: Batch, _: Ack) {}

    fn progress(&self, _done: u64, _total: Option<u64>) {}
}

#[derive(Clone)]
struct Site {
    latest: Arc<Mutex<Latest>>,
    labels: Labels,
    shows_times: bool,
}

impl Handler for Site {
    async fn handle(&self, request: Request, emitter: &Emitter) -> Result<Response, Refusal> {
        match request.head.uri.path() {
            "/" => Ok(Response::new("Fluent Bit Prometheus Exporter\n".into())),
            "/metrics" => {
                let Site { latest, labels, shows_times } = self.clone();
                let page = emitter.run(move |_| {
                    let scopes = latest.lock().scopes(Instant::now());
                    text(&scopes, &labels, shows_times)
                });
                Ok(response(page.await.into_bytes()))
            }
            _ => Err(Refusal::new(StatusCode::NOT_FOUND, "the metrics are at /metrics")),
        }
    }
}

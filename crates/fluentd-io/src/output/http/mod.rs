//! The `http` output.

mod endpoint;
mod ids;
mod options;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use skidway_aws_auth::Signer;
use skidway_fluentd_base::{ChunkKey, ChunkKeys, Ending, Format, Part, Placeholders};
use skidway_http::client::{Client, ClientSpec, Request, judge, lend};
use skidway_http::header::HeaderName;
use skidway_http::{HeaderMap, Method, StatusCode, headers};
use skidway_net::compression::Compression;
use skidway_net::{Address, ClientTls, Connector, NetSpec, Proxy};
use skidway_plugin::metrics::Loss;
use skidway_plugin::{Chunk, Entry, Error, Failures, Level, Log, Output, Result, SendError, anyhow};

use self::endpoint::Endpoint;
use self::ids::ChunkIds;
pub use self::options::PLUGIN;

const MAX_RESPONSE: usize = 64 << 10;

#[derive(Clone)]
struct Spec {
    endpoint: Endpoint,
    tls: Option<ClientTls>,
    net: NetSpec,
    proxy: Option<Proxy>,
    signer: Option<Signer>,
    method: Method,
    headers: HeaderMap,
    templates: Vec<(HeaderName, Placeholders)>,
    keys: ChunkKeys,
    ids: Arc<ChunkIds>,
    compresses: bool,
    retried: Vec<u16>,
    keeps_refused: bool,
    /// The refused records that were not kept, by all workers.
    dropped: Arc<AtomicUsize>,
    log: Log,
}

struct Http {
    spec: Spec,
    format: Format,
    /// For the host of the last request.
    client: Option<Client>,
    /// Why the one host gave no answer, so that the other parts of the chunk don't each wait for it.
    silence: Option<String>,
    body: Vec<u8>,
    packed: Vec<u8>,
}

impl Output for Http {
    fn start(&mut self) -> Result<()> {
        self.spec.client(Address::Tcp { host: String::new(), port: 0 }).check()
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let (parts, mut failures) = (self.spec.keys.split(chunk), Failures::default());
        self.silence = None;
        match &parts[..] {
            [Part { key, records }] => self.post(key, records, &mut failures)?,
            _ => parts.iter().for_each(|part| self.deliver(&part.key, &part.records, &mut failures)),
        }
        failures.into_result_for(chunk)
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Box::new(Http::new(self.spec.clone(), self.format.duplicate())))
    }

    fn close(&mut self) {
        if let count @ 1.. = self.spec.dropped.swap(0, Ordering::Relaxed) {
            self.spec.log.error(format_args!("records dropped for `error_response_as_unrecoverable false`: {count}"));
        }
    }
}

impl Http {
    fn new(spec: Spec, format: Format) -> Http {
        Http { spec, format, client: None, silence: None, body: Vec::new(), packed: Vec::new() }
    }

    /// Halves what is refused, as the engine does with a whole chunk.
    fn deliver(&mut self, key: &ChunkKey, entries: &[Entry<'_>], failures: &mut Failures) {
        if let Some(reason) = &self.silence {
            return failures.add(entries, true, reason);
        }
        match self.post(key, entries, failures) {
            Err(SendError::Refused(_) | SendError::TooLarge(_)) if entries.len() > 1 => {
                entries.chunks(entries.len().div_ceil(2)).for_each(|half| self.deliver(key, half, failures));
            }
            Err(SendError::Refused(why) | SendError::TooLarge(why)) => {
                failures.add(entries, false, &format!("{why:#}"))
            }
            Err(SendError::Retry(why)) => failures.add(entries, true, &format!("{why:#}")),
            _ => {}
        }
    }

    fn post(&mut self, key: &ChunkKey, entries: &[Entry<'_>], failures: &mut Failures) -> Result<(), SendError> {
        let count = self.encode(entries, failures)?;
        if count == 0 {
            return Ok(());
        }
        let (id, hash) = self.spec.ids.take(key, &self.body);
        let (address, target) = match (self.spec.endpoint.address(key, &id), self.spec.endpoint.target(key, &id)) {
            (Ok(address), Ok(target)) => (address, target.0),
            (Err(why), _) | (_, Err(why)) => {
                failures.add(entries, false, &format!("bad endpoint: {why}"));
                return Ok(());
            }
        };
        let (spec, mut headers) = (&mut self.spec, HeaderMap::new());
        headers.clone_from(&spec.headers);
        for (name, template) in &mut spec.templates {
            headers.insert(name.clone(), headers::value(&template.render(key, &id, Vec::extend_from_slice)));
        }
        self.client.take_if(|client| *client.address() != address);
        let client = self.client.get_or_insert_with(|| spec.client(address));
        let body = if spec.compresses { &mut self.packed } else { &mut self.body };
        let response = lend(body, |body| {
            let request = Request { method: spec.method.clone(), target, headers, body };
            match &spec.signer {
                Some(signer) => signer.send(client, request),
                None => client.send(request),
            }
        });
        let note = |why: &Error| self.silence = spec.endpoint.has_fixed_host().then(|| format!("{why:#}"));
        let response = response.inspect_err(note).map_err(SendError::Retry);
        let verdict = response.and_then(|response| spec.judge(response.status, client.address(), count));
        if matches!(verdict, Err(SendError::Retry(_))) {
            spec.ids.keep(id, hash);
        }
        verdict
    }

    /// Counts the records in the body.
    fn encode(&mut self, entries: &[Entry<'_>], failures: &mut Failures) -> Result<usize> {
        let (is_array, failed) = (self.format.ending == Ending::Comma, failures.count());
        self.body.clear();
        self.body.extend(is_array.then_some(b'['));
        self.format.write(&mut self.body, entries, failures);
        if is_array {
            self.body.pop();
            self.body.push(b']');
        }
        if self.spec.compresses {
            self.packed.clear();
            Compression::Gzip.compress(&self.body, &mut self.packed)?;
        }
        Ok(entries.len() - (failures.count() - failed))
    }
}

impl Spec {
    fn client(&self, address: Address) -> Client {
        let is_exempt = |proxy: &Proxy| matches!(&address, Address::Tcp { host, .. } if proxy.exempts(host));
        let proxy = self.proxy.clone().filter(|proxy| !is_exempt(proxy));
        let connector = Connector { address, tls: self.tls.clone(), net: self.net.clone(), proxy: None };
        Client::new(ClientSpec { connector, proxy, response_timeout: None, max_response: MAX_RESPONSE })
    }

    fn judge(&self, status: StatusCode, address: &Address, count: usize) -> Result<(), SendError> {
        let describe = || format!("{address} answered {status}");
        match judge(status, describe) {
            Err(_) if self.retried.contains(&status.as_u16()) => Err(SendError::Retry(anyhow!(describe()))),
            Err(SendError::Refused(why)) if !self.keeps_refused => {
                Loss::Refused.count(&self.log, count);
                let total = self.dropped.fetch_add(count, Ordering::Relaxed) + count;
                self.log.sparingly(Level::Error, format_args!("{why}; records dropped: {count}, and {total} in all"));
                Ok(())
            }
            verdict => verdict,
        }
    }
}

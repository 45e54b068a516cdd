//! The listener.

use std::sync::Arc;

use skidway_http::StatusCode;
use skidway_http::server::{Handler, Refusal, Request, Response};
use skidway_http::service::Service;
use skidway_net::{Emitter, ListenAddress, ListenSpec};
use skidway_plugin::{Context, Input, InputContext, Log, Result};

use crate::access::Token;
use crate::call::{Call, refusal};
use crate::inside;

const MAX_CONNECTIONS: usize = 256;
const MAX_BODY: usize = 64 << 10;

/// Answers the paths that it knows.
type Api = dyn Fn(&Call) -> Option<Response> + Send + Sync;

pub struct Server {
    service: Service<Site>,
    log: Log,
    /// Whether the run goes on without it if it can't listen.
    pub is_optional: bool,
}

#[derive(Clone)]
struct Site {
    api: Arc<Api>,
    token: Option<Token>,
    /// What the config calls this machine.
    host: Arc<str>,
}

impl Server {
    pub(crate) fn new(
        (host, port): (&str, u16),
        token: Option<Token>,
        log: Log,
        api: impl Fn(&Call) -> Option<Response> + Send + Sync + 'static,
    ) -> Server {
        let usual = ListenSpec::new(ListenAddress::Ip { host: host.trim_matches(['[', ']']).to_owned(), port });
        let listen = ListenSpec { max_connections: MAX_CONNECTIONS, ..usual };
        let site = Site { api: Arc::new(api), token, host: host.into() };
        Server { service: Service::new(listen, MAX_BODY, site, log.clone()), log, is_optional: false }
    }
}

impl Input for Server {
    fn start(&mut self) -> Result<()> {
        match self.service.start().context("the monitoring server") {
            Err(error) if self.is_optional => self.log.warn(format_args!("{error:#}; the run goes on without it")),
            result => result?,
        }
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        self.service.run(context)
    }
}

impl Handler for Site {
    async fn handle(&self, request: Request, emitter: &Emitter) -> Result<Response, Refusal> {
        let (call, api) = (Call::new(request, self.token.as_ref(), &self.host), self.api.clone());
        // Probes don't wait while dead letters are read or records compared.
        let is_slow = call.path.starts_with(inside::PREFIX);
        let answer = move || api(&call).unwrap_or_else(|| refusal(StatusCode::NOT_FOUND, "Not found"));
        Ok(if is_slow { emitter.run(move |_| answer()).await } else { answer() })
    }
}

//! A server that gives no records, run as an input: so it keeps its socket and connections through a reload.

use std::time::Duration;

use skidway_net::{ListenSpec, Listener};
use skidway_plugin::{Input, InputContext, Log, Result};

use crate::server::{Handler, ServerSpec};

/// Longer than the usual gap between two scrapes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(90);

pub struct Service<H> {
    spec: ServerSpec,
    handler: H,
    listener: Option<Listener>,
    log: Log,
}

impl<H> Service<H> {
    pub fn new(listen: ListenSpec, max_body: usize, handler: H, log: Log) -> Service<H> {
        let listen = ListenSpec { idle_timeout: Some(IDLE_TIMEOUT), ..listen };
        Service { spec: ServerSpec { listen, http2: false, max_body }, handler, listener: None, log }
    }
}

impl<H: Handler + Clone> Input for Service<H> {
    fn start(&mut self) -> Result<()> {
        self.listener = Some(self.spec.listen.bind(&self.log)?);
        Ok(())
    }

    /// Ends at once if the start has failed.
    fn run(&mut self, context: &InputContext) -> Result<()> {
        let Some(listener) = self.listener.take() else { return Ok(()) };
        self.spec.serve(listener, context, &self.log, self.handler.clone())
    }
}

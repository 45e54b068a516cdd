//! The `forward` input.

mod connection;
mod decode;
mod json;
mod options;

use std::sync::Arc;
use std::thread;

use skidway_net::{Datagrams, ListenSpec, Listener};
use skidway_plugin::{Context, Input, InputContext, Log, Result, Stop};
use skidway_record::Tag;

pub(crate) use self::options::PLUGIN;
use crate::handshake::Security;

#[derive(Clone, Debug)]
pub struct Spec {
    pub listen: ListenSpec,
    pub security: Option<Security>,
    /// In place of the sender's tag.
    pub tag: Option<Tag>,
    /// Goes before either tag.
    pub tag_prefix: String,
    /// The key under which each record gets the sender's IP address.
    pub source_address_key: Option<String>,
    /// As that, for its host name.
    pub source_name_key: Option<String>,
    /// Whether messages may be JSON, a time of nil or 0 is the present, a nil record is none, and metadata is left out.
    pub is_lenient: bool,
    /// A larger message becomes a dead letter, and its connection goes on.
    pub sets_aside_above: usize,
    /// The largest message as it is sent.
    pub max_message: usize,
    /// The largest block of packed events, after decompression.
    pub max_packed: usize,
    /// Whether a connection is closed after its first messages.
    pub closes_early: bool,
    /// Whether datagrams to the same port are answered, as Fluentd's UDP heartbeat expects.
    pub answers_heartbeats: bool,
}

pub struct ForwardInput {
    spec: Arc<Spec>,
    log: Log,
    stop: Stop,
    listener: Option<Listener>,
    heartbeats: Option<Datagrams>,
}

impl ForwardInput {
    pub fn new(spec: Spec, log: Log, stop: Stop) -> ForwardInput {
        ForwardInput { spec: Arc::new(spec), log, stop, listener: None, heartbeats: None }
    }
}

impl Input for ForwardInput {
    fn start(&mut self) -> Result<()> {
        self.listener = Some(self.spec.listen.bind(&self.log)?);
        if self.spec.answers_heartbeats {
            self.heartbeats = Some(self.spec.listen.bind_datagrams(&self.stop, &self.log)?);
        }
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        if let Some(socket) = self.heartbeats.take() {
            let (stop, log) = (self.stop.clone(), self.log.clone());
            thread::Builder::new().name("heartbeats".into()).spawn(move || {
                if let Err(error) = answer_heartbeats(&socket, &stop) {
                    log.error(format_args!("heartbeats are no longer answered: {error}"));
                }
            })?;
        }
        let (listener, spec) = (self.listener.take().context("the input has not started")?, self.spec.clone());
        listener.serve(context, async move |connection| connection::serve(connection, &spec).await)
    }
}

fn answer_heartbeats(socket: &Datagrams, stop: &Stop) -> std::io::Result<()> {
    while !stop.is_set() {
        socket.wait()?;
        if let Some((_, Some(sender))) = socket.try_receive(&mut [0])? {
            // The sender asks again if the answer is lost.
            let _ = socket.socket().send_to(&[0], &sender.into());
        }
    }
    Ok(())
}

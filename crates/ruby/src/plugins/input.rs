//! A Ruby input.

use std::io::Write;
use std::mem::take;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use skidway_plugin::{Ack, Input, InputContext, Result};
use skidway_record::{Batch, Label};

use super::emission::gather;
use super::{shutdown_request, start_request};
use crate::process::{Error, Event, SETUP_TIME};
use crate::worker::{FIRST_PAUSE, MAX_PAUSE, Worker};

pub(super) struct RubyInput {
    worker: Worker,
    label: Label,
    /// What it has emitted and the pipeline hasn't had yet.
    batches: Vec<Batch>,
    /// The way to ask the running process to shut down, until that is done.
    hotline: Arc<Mutex<Option<UnixStream>>>,
}

impl RubyInput {
    pub fn new(worker: Worker, label: Label) -> RubyInput {
        RubyInput { worker, label, batches: Vec::new(), hotline: Arc::default() }
    }

    /// Passes on what the process emits, until it has shut down. While the pipeline blocks, so does `router.emit`.
    fn relay(&mut self, context: &InputContext) -> Result<()> {
        *self.hotline.lock() = Some(self.worker.process()?.second_channel()?);
        if context.stop.is_set() {
            ask_to_shut_down(&self.hotline);
        }
        let mut end = None;
        loop {
            take(&mut self.batches).into_iter().for_each(|batch| context.emit(batch, Ack::none()));
            if let Some(end) = end {
                return Ok(end?);
            }
            for event in self.worker.process()?.receive()? {
                match event {
                    Event::Frame(frame) if frame.is("emit") => gather(&mut self.batches, &frame, &self.label),
                    Event::Frame(_) => end = Some(Ok(())),
                    Event::Ended(how) => end = Some(Err(Error::Died(how))),
                }
            }
        }
    }
}

impl Input for RubyInput {
    fn start(&mut self) -> Result<()> {
        let mut keep = |frame| gather(&mut self.batches, &frame, &self.label);
        let started = self.worker.process()?.call(&start_request(), SETUP_TIME, &mut keep);
        // Another try gets a new process.
        started.inspect_err(|_| self.worker.discard())?;
        Ok(())
    }

    /// Its code may have changed.
    fn outlives_reload(&self) -> bool {
        false
    }

    fn starts_alone(&self) -> bool {
        true
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let hotline = self.hotline.clone();
        context.stop.on_request(move || ask_to_shut_down(&hotline));
        let (mut pause, mut since) = (FIRST_PAUSE, Instant::now());
        let mut result = self.relay(context);
        while let Err(error) = result {
            self.worker.discard();
            self.worker.log.error(format_args!("{error:#}; the input starts again"));
            pause = if since.elapsed() > MAX_PAUSE { FIRST_PAUSE } else { MAX_PAUSE.min(pause * 2) };
            if context.stop.wait_until(Instant::now() + pause) {
                break;
            }
            since = Instant::now();
            result = self.start().and_then(|()| self.relay(context));
        }
        take(&mut self.batches).into_iter().for_each(|batch| context.emit(batch, Ack::none()));
        self.worker.discard();
        Ok(())
    }
}

fn ask_to_shut_down(hotline: &Mutex<Option<UnixStream>>) {
    if let Some(mut channel) = hotline.lock().take() {
        // A process that is gone shows as such to the thread that relays.
        let _ = channel.write_all(&shutdown_request());
    }
}

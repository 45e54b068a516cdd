//! Skidway's own messages as records, for `<label @FLUENT_LOG>`.

use std::cell::Cell;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use skidway_plugin::{Ack, Input, InputContext, Level, Log, Result};
use skidway_record::{Batch, Field, Record, Time};

pub(crate) const LABEL: &str = "@FLUENT_LOG";
/// Writing a message never waits: beyond this many, they are only in the log itself.
const MAX_WAITING: usize = 1024;

thread_local! {
    /// Set on the thread that takes the messages through their filters, so that what those say makes no loop.
    static IS_FEEDING: Cell<bool> = const { Cell::new(false) };
}

/// `None` wakes the input at the end of the run.
type Message = Option<(Level, Time, String)>;

pub(crate) struct OwnLog {
    /// The logs of the outputs that get these records, whose messages would make a loop too.
    muted: Vec<String>,
    sender: SyncSender<Message>,
    messages: Receiver<Message>,
}

impl OwnLog {
    pub fn new(muted: Vec<String>) -> OwnLog {
        let (sender, messages) = sync_channel(MAX_WAITING);
        OwnLog { muted, sender, messages }
    }
}

impl Input for OwnLog {
    fn start(&mut self) -> Result<()> {
        let (muted, sender) = (self.muted.clone(), self.sender.clone());
        Log::listen(move |level, name, message| {
            if !IS_FEEDING.get() && !muted.iter().any(|muted| muted == name) {
                let _ = sender.try_send(Some((level, Time::now(), format!("[{name}] {message}"))));
            }
        });
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        IS_FEEDING.set(true);
        let waker = self.sender.clone();
        context.stop.on_request(move || _ = waker.try_send(None));
        // A full queue has no room for the waker's message, so the flag is looked at too.
        let next = || if context.stop.is_set() { self.messages.try_recv().ok() } else { self.messages.recv().ok() };
        while let Some(Some((level, time, message))) = next() {
            let mut batch = Batch::new(format!("fluent.{level:?}").to_lowercase().into());
            let field = Field::new(batch.store.add_text("message"), batch.store.add_str(message));
            batch.records.push(Record::new(time, batch.store.add_fields([field])));
            context.emit(batch, Ack::none());
        }
        Ok(())
    }
}

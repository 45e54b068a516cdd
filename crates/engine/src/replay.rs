//! Sends dead letters on from the stages that set them aside.

use std::collections::BTreeMap;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use skidway_buffer::{DeadLetterStore, Filed, Position};
use skidway_plugin::{Ack, Context, Input, InputContext, Log, Outcome, Result, StateFolder};

use crate::dead_letters::DeadLetters;
use crate::hub::Hub;
use crate::routing::Entrance;
use crate::units::{bytes, records};

/// Tells which letters a command is for.
pub type Choice = Box<dyn Fn(&Filed) -> bool + Send>;

pub struct Replay {
    pub takes: Choice,
    /// The name of an output that gets the records as they are, wherever they failed.
    pub to: Option<String>,
}

pub(crate) struct Replayer {
    replay: Replay,
    /// As it was at the start, so that what fails again isn't taken again.
    store: DeadLetterStore,
    hub: Arc<Hub>,
    anew: Arc<DeadLetters>,
    log: Log,
    /// Letters whose records are delivered or stored anew, and which are not erased yet.
    settled: Arc<Mutex<Vec<Range<Position>>>>,
    taken: usize,
    /// How many records had no way on, for each reason.
    left: BTreeMap<String, usize>,
}

impl Replayer {
    pub fn open(
        replay: Replay,
        state: &StateFolder,
        hub: Arc<Hub>,
        anew: Arc<DeadLetters>,
        log: Log,
    ) -> Result<Replayer> {
        let folder = state.existing().context("there is no state folder")?;
        let store = DeadLetterStore::open(&folder, DeadLetterStore::DEFAULT_CAPACITY);
        let store = store.context("can't open the dead letters")?;
        Ok(Replayer { replay, store, hub, anew, log, settled: Arc::default(), taken: 0, left: BTreeMap::new() })
    }

    fn send(&mut self, Filed { place, letters }: Filed) {
        let (settled, count) = (self.settled.clone(), letters.reasons.len());
        let ack = Ack::new(move |outcome| settled.lock().extend((outcome == Outcome::Settled).then_some(place)));
        let entrance =
            self.replay.to.as_deref().map_or(Entrance::Stage(&letters.stage, &letters.trail), Entrance::Output);
        match self.hub.resume(entrance, letters.batch, ack) {
            Ok(()) => self.taken += count,
            Err(reason) => *self.left.entry(reason).or_default() += count,
        }
    }

    fn erase_settled(&mut self) -> Result<()> {
        let places = take(&mut *self.settled.lock());
        self.store.erase(&places).context("can't remove the dead letters that were sent on")
    }
}

impl Input for Replayer {
    fn run(&mut self, context: &InputContext) -> Result<()> {
        let mut at = 0;
        while at < self.store.end() && !context.stop.is_set() {
            let stretch = self.store.read(at).context("can't read the dead letters")?;
            if stretch.damaged > 0 {
                self.log.warn(format_args!("skipped {} of torn or damaged dead letters", bytes(stretch.damaged)));
            }
            at = stretch.next;
            for filed in stretch.items {
                if (self.replay.takes)(&filed) {
                    self.send(filed);
                }
            }
            self.erase_settled()?;
            context.intake.progress(at, None);
        }
        context.stop.set_status((at < self.store.end() || !self.left.is_empty()).into());
        Ok(())
    }

    fn ends_run(&self) -> bool {
        true
    }

    fn close(&mut self) -> Result<()> {
        let (taken, tally) = (records(self.taken), self.anew.tally());
        match tally.stored + tally.lost {
            0 => self.log.info(format_args!("replayed {taken}")),
            failed => self.log.error(format_args!("tried {taken} again, and set aside {} anew", records(failed))),
        }
        for (reason, &count) in &self.left {
            self.log.error(format_args!("left {}, as {reason}; --to can name an output for them", records(count)));
        }
        self.erase_settled()?;
        self.store.free_erased().context("can't free the room of the dead letters that were sent on")
    }
}

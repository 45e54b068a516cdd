//! What a plugin gives its `router`.

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};
use skidway_fluentd_base::context;
use skidway_plugin::{Ack, Build, Emitter, Result};
use skidway_record::{Batch, Label};

use crate::process::{Credit, Divert, Diverted};
use crate::wire::{self, Frame};

/// Adds the events of a frame to the last batch if they belong there, else to a new one. Error events are rejected.
pub(super) fn gather(batches: &mut Vec<Batch>, frame: &Frame, own_label: &Label) {
    let label = frame.store.str(frame.item(1)).unwrap_or(own_label.as_bytes());
    let tag = frame.store.str(frame.item(2)).unwrap_or_default();
    let fits = |last: &Batch| {
        last.tag.as_bytes() == tag
            && last.label.as_ref().is_some_and(|it| it.as_bytes() == label)
            && last.size() < 1 << 20
    };
    if !batches.last().is_some_and(fits) {
        let label = Some(String::from_utf8_lossy(label).into());
        batches.push(Batch { label, ..Batch::new(String::from_utf8_lossy(tag).into()) });
    }
    let (Some(batch), reason) = (batches.last_mut(), frame.string(3)) else { return };
    for mut record in wire::events(frame.list(4)) {
        record.body = batch.store.import_fields(&frame.store, record.body);
        match &reason {
            Some(reason) => batch.reject(record, reason),
            None => batch.records.push(record),
        }
    }
}

/// Carries what the threads of a filter or an output emit.
///
/// The reader of the channel never waits, since replies come the same way. The threads do, for a [`Credit`].
pub(super) struct Background {
    pub label: Label,
    pub emitter: Emitter,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    filled: Condvar,
    passed_on: Condvar,
}

#[derive(Default)]
struct Queue {
    waiting: Vec<Batch>,
    /// A batch stays here until the pipeline has it, since the pipeline may close first.
    under_way: VecDeque<Batch>,
    is_held: bool,
    /// Set when the plugin is gone, as after a reload.
    is_closed: bool,
    /// Granted once the pipeline has had every batch.
    credit: Option<Credit>,
}

impl Background {
    pub fn new(build: &mut Build<'_>) -> Background {
        let emitter = build.environment.emitter.clone();
        Background { label: context(build).label.clone(), emitter, shared: Arc::default() }
    }

    pub fn divert(&self) -> Divert {
        let (shared, label) = (self.shared.clone(), self.label.clone());
        Arc::new(move |diverted| {
            match diverted {
                Diverted::Events(frame) => gather(&mut shared.queue.lock().waiting, &frame, &label),
                Diverted::Plea(credit) => shared.queue.lock().credit = Some(credit),
            }
            shared.filled.notify_one();
        })
    }

    pub fn start(&self) -> Result<()> {
        let (shared, emitter) = (self.shared.clone(), self.emitter.clone());
        thread::Builder::new().name("ruby router".into()).spawn(move || {
            while let Some(batch) = shared.next() {
                emitter.emit(batch, Ack::none());
                shared.queue.lock().under_way.pop_front();
                shared.passed_on.notify_one();
            }
        })?;
        Ok(())
    }

    /// Waits until the pipeline has had all that was emitted.
    pub fn flush(&self, timeout: Duration) {
        let is_left = |queue: &mut Queue| !(queue.waiting.is_empty() && queue.under_way.is_empty());
        self.shared.passed_on.wait_while_for(&mut self.shared.queue.lock(), is_left, timeout);
    }

    /// From now on, batches wait for [`take_all`](Background::take_all).
    pub fn hold(&self) {
        self.shared.queue.lock().is_held = true;
    }

    /// What the pipeline hasn't had yet.
    pub fn take_all(&self) -> Vec<Batch> {
        let queue = &mut *self.shared.queue.lock();
        queue.under_way.drain(..).chain(queue.waiting.drain(..)).collect()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.shared.queue.lock().is_closed = true;
        self.shared.filled.notify_one();
    }
}

impl Shared {
    fn next(&self) -> Option<Batch> {
        let mut queue = self.queue.lock();
        loop {
            let waiting = std::mem::take(&mut queue.waiting);
            queue.under_way.extend(waiting);
            if let Some(batch) = queue.under_way.front().filter(|_| !queue.is_held) {
                return Some(batch.clone());
            }
            if queue.is_closed {
                return None;
            }
            let is_empty = queue.under_way.is_empty();
            match queue.credit.take_if(|_| is_empty) {
                Some(credit) => MutexGuard::unlocked(&mut queue, || credit.grant()),
                None => self.filled.wait(&mut queue),
            }
        }
    }
}

//! All tasks of a pipeline, as one filter that consumes records after the others.

mod restore;

use std::mem::{replace, take};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::Result;
use skidway_plugin::{Ack, Emitter, Environment, Filter, FilterContext, Level, Log, Release, Reload};
use skidway_record::{Batch, Record};
use skidway_sql::ast::Purpose;
use skidway_sql::{Row, Setting};

pub use self::restore::has_saved_state;
use crate::query::MAX_SIZE;
use crate::saver::Saver;
use crate::task::Task;
use crate::wiring::{Feed, source_of};
use crate::{Mode, Query, Rows, Wiring, state};

/// How long counts, and the tokens of their records, may wait to be saved.
const SAVE_DELAY: Duration = Duration::from_secs(1);
/// Saving is put off by this many times what it took, which bounds its share of the CPU.
const SAVE_PAUSE: u32 = 20;
const AWAITED_SAVE_PAUSE: u32 = 3;

pub struct Processor {
    tasks: Vec<Task>,
    wiring: Wiring,
    log: Log,
    emitter: Emitter,
    saver: Arc<Saver>,
    saver_thread: Option<JoinHandle<()>>,
    /// Results that have yet to be handed to the engine.
    ready: Vec<(Batch, Ack)>,
    /// Tasks that have more windows to emit at the end than one release takes.
    unfinished: Vec<usize>,
    /// A time in the past, which is the deadline for those two.
    built: Instant,
    /// The tokens of records that are counted and not yet saved.
    unsaved: Vec<Ack>,
    save_at: Option<Instant>,
    save_cost: Duration,
    /// Once set, windows are emitted and not saved.
    is_finishing: bool,
    is_ending: bool,
}

impl Processor {
    pub fn new(mut wiring: Wiring, environment: &Environment, log: Log) -> Processor {
        let mode =
            |feed: &Feed| Mode::Task { has_several_inputs: wiring.input_count > 1 && matches!(feed, Feed::Tag { .. }) };
        let tasks =
            take(&mut wiring.definitions).into_iter().zip(&wiring.feeds).map(|(it, feed)| Task::new(it, mode(feed)));
        Processor {
            tasks: tasks.collect(),
            wiring,
            emitter: environment.emitter.clone(),
            saver: Saver::new(environment.state.clone(), log.clone()),
            saver_thread: None,
            log,
            ready: Vec::new(),
            unfinished: Vec::new(),
            built: Instant::now(),
            unsaved: Vec::new(),
            save_at: None,
            save_cost: Duration::ZERO,
            is_finishing: false,
            is_ending: false,
        }
    }

    fn feed(&mut self, batch: &Batch, ack: &Ack) {
        let now = Instant::now();
        for index in 0..self.tasks.len() {
            if !self.wiring.feeds[index].takes(batch) {
                continue;
            }
            let (task, setting) = (&mut self.tasks[index], Setting::new(&batch.tag));
            let condition = &task.query.select().condition;
            let takes = |record: &Record| Row::of(&setting, &batch.store, record).meets(condition);
            if let Some(snapshot) = &mut task.snapshot {
                snapshot.add(batch, takes);
            } else if matches!(task.purpose, Purpose::FlushSnapshot(_)) {
                if batch.records.iter().any(takes) {
                    self.flush_snapshot(index, ack);
                }
            } else if task.query.select().window.is_some() {
                self.keep_token(index, batch, ack, now);
                self.work(index, |query, rows| query.feed(batch, ack.is_repeated(), now, rows));
            } else {
                let mut rows = task.rows();
                task.query.feed(batch, ack.is_repeated(), now, &mut rows);
                rows.into_batches().for_each(|rows| self.send(index, Batch { file: batch.file, ..rows }, ack.share()));
            }
        }
    }

    fn flush_snapshot(&mut self, index: usize, ack: &Ack) {
        let Task { purpose: Purpose::FlushSnapshot(stream), stream: Some((_, tag)), .. } = &self.tasks[index] else {
            return;
        };
        let (name, tag) = (stream.name.clone(), tag.clone());
        let named =
            self.tasks.iter_mut().filter(|it| matches!(&it.purpose, Purpose::CreateSnapshot(it) if it.name == name));
        let batches: Vec<_> = named.filter_map(|task| task.snapshot.as_mut()?.take(&tag)).collect();
        batches.into_iter().for_each(|batch| self.send(index, batch, ack.share()));
    }

    /// Holds the token of a batch that windows count until those are saved, or else emitted.
    fn keep_token(&mut self, index: usize, batch: &Batch, ack: &Ack, now: Instant) {
        if ack.is_repeated() {
            return;
        }
        self.tasks[index].has_state = true;
        self.save_by(now + (self.save_cost * SAVE_PAUSE).max(SAVE_DELAY));
        if !ack.is_heard() {
            return;
        }
        if self.saver.takes_tokens() {
            self.unsaved.push(ack.share());
        } else {
            self.tasks[index].hold(batch, ack.share());
        }
        if ack.is_awaited() {
            self.save_by(now + self.save_cost * AWAITED_SAVE_PAUSE);
        }
    }

    fn save_by(&mut self, time: Instant) {
        self.save_at = Some(self.save_at.map_or(time, |planned| planned.min(time)));
    }

    /// Lets a windowed query act, and sends on its rows.
    fn work(&mut self, index: usize, act: impl FnOnce(&mut Query, &mut Rows)) {
        let task = &mut self.tasks[index];
        let mut rows = task.rows();
        act(&mut task.query, &mut rows);
        if rows.has_partial {
            let message = format_args!("its groups take over {} MiB, so rows are emitted early", MAX_SIZE >> 20);
            task.log.sparingly(Level::Warn, message);
        }
        let must_be_kept = rows.must_be_kept;
        let batches: Vec<_> = rows.into_batches().collect();
        let mut held = Ack::none();
        task.pass_on_held((!batches.is_empty()).then_some(&mut held));
        for batch in batches {
            let task = &self.tasks[index];
            let guard = || self.saver.guard(state::encode_rows(task.name(), task.is_private(), &batch));
            let mut ack = if must_be_kept { guard() } else { Ack::repeated() };
            ack.merge(held.share());
            self.send(index, batch, ack);
        }
        held.settle();
        if must_be_kept {
            self.save_by(Instant::now() + (self.save_cost * SAVE_PAUSE).max(SAVE_DELAY));
        }
    }

    fn send(&mut self, index: usize, mut batch: Batch, ack: Ack) {
        batch.source = source_of(index);
        match &self.tasks[index] {
            task if task.stream.is_none() => task.show(&batch),
            task if task.is_private() => self.feed(&batch, &ack),
            _ => return self.ready.push((batch, ack)),
        }
        ack.settle();
    }

    /// Emits late records, which aren't saved, and with no disk the windows that a source can't wait for.
    fn emit_unsavable(&mut self) {
        // These rows may feed other tasks, which then have the same to do.
        while let Some(index) = self.tasks.iter().position(|task| task.query.has_late() || task.must_let_go()) {
            if self.tasks[index].must_let_go() {
                let message = format_args!("with no state folder, rows are emitted early to acknowledge their records");
                self.tasks[index].log.sparingly(Level::Warn, message);
                self.work(index, |query, rows| query.empty(Some("partial"), rows));
            } else {
                self.work(index, Query::emit_late);
            }
        }
    }

    fn save(&mut self) {
        if self.tasks.iter().any(Task::holds_tokens) && self.saver.takes_tokens() {
            self.unsaved.extend(self.tasks.iter_mut().flat_map(Task::take_held));
        }
        self.emit_unsavable();
        let start = Instant::now();
        let is_needed = |task: &&Task| task.has_state && !(self.is_finishing && task.query.oldest().is_none());
        let saved = self.tasks.iter().filter(is_needed).filter_map(|it| Some((it.text.clone(), it.query.save(start)?)));
        self.saver.submit(saved.collect(), take(&mut self.unsaved));
        (self.save_at, self.save_cost) = (None, start.elapsed());
    }

    /// Emits the windows of the tasks that no other has more for. Their rows reach the rest before the next round.
    fn finish_round(&mut self) {
        while self.ready.is_empty() {
            let open: Vec<_> = (0..self.tasks.len()).filter(|&it| self.tasks[it].query.oldest().is_some()).collect();
            let is_free = |&task: &usize| !open.iter().any(|&it| it != task && self.wiring.depends_on(task, it));
            let free: Vec<_> = open.iter().copied().filter(is_free).collect();
            if free.is_empty() {
                return;
            }
            self.unfinished = free;
            self.finish_some();
        }
    }

    /// Emits the next windows of the unfinished tasks, until there are rows for the engine.
    fn finish_some(&mut self) {
        let mark = self.is_ending.then_some("partial");
        while self.ready.is_empty() && !self.unfinished.is_empty() {
            for index in take(&mut self.unfinished) {
                self.work(index, |query, rows| query.empty_some(mark, rows));
                self.unfinished.extend(self.tasks[index].query.oldest().map(|_| index));
            }
        }
    }

    /// When windows are next looked at, or saved.
    fn next_tick(&self) -> Option<Instant> {
        let windows = self.tasks.iter().filter_map(|task| task.query.deadline());
        windows.chain(self.save_at).min().filter(|_| !self.is_ending && !self.is_finishing)
    }

    /// Saves the windows for the next start. If that can't be done, they are emitted.
    fn suspend(&mut self) {
        self.is_ending = true;
        // After a reload, files go on where they were, even those that a start reads from the top.
        if Reload::is_leaving(&self.log) {
            for task in self.tasks.iter_mut().filter(|task| task.query.oldest().is_some()) {
                task.query.keep_repeated();
                task.has_state = true;
            }
        }
        self.save();
        let needs_disk = self.tasks.iter().any(|task| task.has_state);
        if needs_disk && !(self.saver.folder.create().is_some() && self.saver.flush()) {
            self.is_finishing = true;
            self.unsaved = self.saver.take_tokens();
        }
    }
}

impl Filter for Processor {
    fn start(&mut self) -> Result<()> {
        self.restore()?;
        let saver = self.saver.clone();
        self.saver_thread = Some(thread::Builder::new().name("windows".into()).spawn(move || saver.run())?);
        Ok(())
    }

    fn starts_alone(&self) -> bool {
        true
    }

    /// Rows go with the batch that brought them about, so that its input waits while their outputs are behind.
    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        self.feed(batch, &context.ack);
        let Some(is_repeated) = self.ready.first().map(|(_, ack)| ack.is_repeated()) else { return };
        if context.ack.is_repeated() != is_repeated {
            replace(&mut context.ack, Ack::none()).settle();
        }
        // These share one token, which tells the tasks that read them whether to save them. The rest are released.
        let alike = self.ready.iter().take_while(|(_, ack)| ack.is_repeated() == is_repeated).count();
        for (rows, ack) in self.ready.drain(..alike) {
            context.ack.merge(ack);
            context.retagged.push(rows);
        }
    }

    fn deadline(&self) -> Option<Instant> {
        if self.ready.is_empty() && self.unfinished.is_empty() { self.next_tick() } else { Some(self.built) }
    }

    fn input_is_complete(&mut self) {
        self.is_finishing = true;
    }

    fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        match which {
            Release::Due(now) if self.next_tick().is_some_and(|deadline| deadline <= now) => {
                let is_held_up = self.emitter.inputs_are_held_up();
                (0..self.tasks.len())
                    .for_each(|index| self.work(index, |query, rows| query.tick(now, is_held_up, rows)));
                if self.save_at.is_some_and(|time| time <= now) {
                    self.save();
                }
            }
            Release::Due(_) => self.finish_some(),
            Release::All => {
                if !self.is_finishing {
                    self.suspend();
                }
                if self.is_finishing {
                    self.finish_round();
                }
            }
        }
        take(&mut self.ready)
    }

    fn close(&mut self) {
        self.save();
        self.saver.close();
        self.saver_thread.take().map(JoinHandle::join);
    }
}

//! What an earlier run has left: windows that go on, windows that end early, and rows that weren't delivered.

use std::time::Instant;

use anyhow::{Context, Result};
use skidway_plugin::StateFolder;
use skidway_record::Batch;
use skidway_sql::ast::Source;
use skidway_sql::{Dialect, parse};

use super::Processor;
use crate::state::{self, SavedRows};
use crate::task::Task;
use crate::wiring::source_of;
use crate::{Definition, Mode};

/// Whether an earlier run has left windows, which need a [`Processor`] even if the config has no task any more.
pub fn has_saved_state(folder: &StateFolder) -> bool {
    folder.usual_path().is_some_and(|path| path.join(state::FILE).exists())
}

fn reads(task: &Task, stream: &str) -> bool {
    matches!(&task.query.select().source, Source::Stream(name) if name.eq_ignore_ascii_case(stream))
}

impl Processor {
    pub(super) fn restore(&mut self) -> Result<()> {
        let Some(folder) = self.saver.folder.existing() else { return Ok(()) };
        let (saved, now) = (state::read(&folder, &self.log)?, Instant::now());
        self.save_at = (!saved.tasks.is_empty() || !saved.rows.is_empty()).then_some(now);
        let unreadable = || format!("can't make sense of {}", folder.join(state::FILE).display());
        let mut retired = self.load_windows(saved.tasks, now).with_context(unreadable)?;
        saved.rows.into_iter().for_each(|rows| self.resend(rows, &mut retired));
        while !retired.is_empty() {
            let has_all_rows = |task: &Task| !retired.iter().any(|other| reads(task, other.name()));
            let old = retired.remove(retired.iter().position(has_all_rows).unwrap_or(0));
            self.retire(old, &mut retired);
        }
        Ok(())
    }

    /// Gives the tasks their saved windows, and returns the old tasks that none counts like any more.
    fn load_windows(&mut self, saved: Vec<(String, Vec<u8>)>, now: Instant) -> Option<Vec<Task>> {
        let mut retired = Vec::new();
        for (text, windows) in saved {
            let statement = parse(&text, Dialect::Task).ok()?.statement;
            let mut old = Task::new(Definition { log: self.log.clone(), text, statement }, Mode::Pipe);
            if let Some(task) = self.tasks.iter_mut().find(|task| !task.has_state && task.continues(&old)) {
                task.has_state = true;
                task.query.load(windows, now)?;
            } else {
                old.query.load(windows, now)?;
                retired.push(old);
            }
        }
        Some(retired)
    }

    /// Emits the windows of an old task as they are. Other tasks may read them, and must have been restored.
    fn retire(&mut self, mut old: Task, retired: &mut [Task]) {
        if old.query.oldest().is_some() {
            self.log.warn(format_args!("a query was changed or removed, so its open windows end early: {}", old.text));
        }
        let mut rows = old.rows();
        old.query.empty(Some("partial"), &mut rows);
        for batch in rows.into_batches() {
            match &old.stream {
                Some((name, _)) => {
                    self.resend(SavedRows { stream: name.clone(), is_private: old.is_private(), batch }, retired)
                }
                None => old.show(&batch),
            }
        }
    }

    /// Sends on rows of an earlier run, as results of the task that has their stream now. If there is none, those
    /// that weren't routable still go to tasks alone.
    fn resend(&mut self, SavedRows { stream, is_private, batch }: SavedRows, retired: &mut [Task]) {
        let ack = self.saver.guard(state::encode_rows(&stream, is_private, &batch));
        if let Some(task) = self.tasks.iter().position(|task| task.name() == stream) {
            return self.send(task, batch, ack);
        }
        let batch = Batch { source: source_of(self.tasks.len()), ..batch };
        if !is_private {
            return self.ready.push((batch, ack));
        }
        for reader in retired.iter_mut().filter(|task| reads(task, &stream)) {
            reader.query.absorb(&batch);
        }
        self.feed(&batch, &ack);
        ack.settle();
    }
}

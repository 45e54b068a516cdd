use std::fs;
use std::path::Path;

use skidway_buffer::{DeadLetterStore, DiskFolder, Letters, Spool, Trail};
use skidway_plugin::{Log, Result};
use skidway_record::{Batch, Time};
use skidway_watch::Cause;

use crate::units::records;

/// Turns each backlog whose output is no longer in the config into dead letters. One that can't be, as on a full
/// disk, stays for the next start.
pub(crate) fn set_orphans_aside(state: &Path, outputs: &[String], log: &Log) -> Result<()> {
    for output in Spool::outputs(state)?.iter().filter(|name| !outputs.contains(name)) {
        match set_aside(state, output).inspect(|&count| Cause::OutputRemoved.count(log, count)) {
            Ok(0) => {}
            Ok(count) => log.error(format_args!(
                "no output is named {output} any more; its backlog is now dead letters: {}",
                records(count)
            )),
            Err(error) => log.error(format_args!("can't set the backlog of {output} aside: {error:#}")),
        }
    }
    Ok(())
}

fn set_aside(state: &Path, output: &str) -> Result<usize> {
    let path = Spool::path(state, output);
    let mut spool = Spool::open(Box::new(DiskFolder::new(path.clone())), Spool::SEGMENT_SIZE)?;
    let mut store = DeadLetterStore::open(state, DeadLetterStore::DEFAULT_CAPACITY)?;
    let to_letters = |batch: Batch| Letters {
        when: Time::now(),
        stage: format!("output:{output}"),
        trail: Trail::default(),
        reasons: vec!["its output is no longer in the config".into(); batch.records.len()],
        batch,
    };
    let mut count = 0;
    while spool.progress() < spool.end() {
        let stretch = spool.read(spool.progress(), 1 << 20)?;
        let all: Vec<_> = stretch.items.into_iter().map(to_letters).collect();
        store.append(&all)?;
        spool.release(stretch.next)?;
        count += all.iter().map(|letters| letters.reasons.len()).sum::<usize>();
    }
    fs::remove_dir_all(path)?;
    Ok(count)
}

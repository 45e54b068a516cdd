//! `skidway dead-letters`. All but a replay work beside a running instance.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use skidway_buffer::{DeadLetterStore, Filed, Letters};
use skidway_engine::units::{bytes, records};
use skidway_engine::{Pipeline, Replay};
use skidway_record::{Store, Value, json};

use super::arguments::Selection;
use super::printer::{Format, Printer, number, time_text};

/// How much of a reason the list shows to people.
const REASON_WIDTH: usize = 120;

pub fn list(state: &Path, selection: &Selection, printer: &mut Printer) -> Result<()> {
    let mut count = 0;
    for_each(&open(state)?, selection, |Filed { place, letters }| {
        let Letters { when, stage, batch, reasons, .. } = &letters;
        let (id, reason) = (place.start, reasons.first().map_or("", String::as_str));
        if printer.format == Format::Json {
            let mut store = Store::default();
            let own = [("records", number(reasons.len())), ("reason", store.add_str(reason))];
            let members = [&heading(id, &letters, &mut store)[..], &own].concat();
            return printer.object(&mut store, &members);
        }
        if count == 0 {
            printer
                .line(&format!("{:>10}  {:20}  RECORDS  {:24}  {:16}  REASON", "ID", "SET ASIDE", "STAGE", "TAG"))?;
        }
        count += reasons.len();
        let (when, size, tag) = (time_text(*when), reasons.len(), &batch.tag);
        printer.line(&format!("{id:>10}  {when:20}  {size:>7}  {stage:24}  {tag:16}  {reason:.REASON_WIDTH$}"))
    })?;
    if printer.format == Format::Text {
        printer.line(&format!("{} in {}", records(count), DeadLetterStore::path(state).display()))?;
    }
    Ok(())
}

pub fn show(state: &Path, selection: &Selection, printer: &mut Printer) -> Result<()> {
    for_each(&open(state)?, selection, |Filed { place, mut letters }| {
        let mut store = std::mem::take(&mut letters.batch.store);
        let heading = heading(place.start, &letters, &mut store);
        let Letters { when, stage, batch, reasons, .. } = &letters;
        if printer.format == Format::Text {
            printer.line(&format!(
                "{}: set aside by {stage} at {}, tag {}",
                place.start,
                time_text(*when),
                batch.tag
            ))?;
        }
        for (index, (record, reason)) in batch.records.iter().zip(reasons).enumerate() {
            let (time, body) = (time_text(record.time), Value::Map(record.body));
            if printer.format == Format::Json {
                let own = [
                    ("reason", store.add_str(reason)),
                    ("time", store.add_str(time)),
                    ("metadata", Value::Map(record.metadata)),
                    ("record", body),
                ];
                printer.object(&mut store, &[heading, own].concat())?;
            } else {
                if index == 0 || reasons[index - 1] != *reason {
                    printer.line(&format!("  {reason}"))?;
                }
                printer.line(&format!("    {time} {}", json::to_string(&store, body)))?;
            }
        }
        Ok(())
    })
}

fn heading(id: u64, letters: &Letters, store: &mut Store) -> [(&'static str, Value); 4] {
    [
        ("id", number(id)),
        ("set_aside", store.add_str(time_text(letters.when))),
        ("stage", store.add_str(&letters.stage)),
        ("tag", store.add_str(&*letters.batch.tag)),
    ]
}

pub fn purge(state: &Path, selection: &Selection, printer: &mut Printer) -> Result<()> {
    let (mut store, mut places, mut count) = (open(state)?, Vec::new(), 0);
    for_each(&store, selection, |Filed { place, letters }| {
        places.push(place);
        count += letters.reasons.len();
        Ok(())
    })?;
    store.erase(&places).and_then(|()| store.free_erased()).context("can't delete the dead letters")?;
    Ok(match printer.format {
        Format::Text => printer.line(&format!("Deleted {}.", records(count))),
        Format::Json => printer.object(&mut Store::default(), &[("deleted_records", number(count))]),
    }?)
}

pub fn replay(state: &Path, selection: Selection, to: Option<String>, pipeline: Pipeline) -> Result<ExitCode> {
    let names: Vec<_> = pipeline.outputs.iter().map(|output| output.name.as_str()).collect();
    if let Some(to) = to.as_deref().filter(|to| !names.contains(to)) {
        bail!("no output is named {to}; the config has {}", names.join(", "));
    }
    let (owner, shown) = (state.metadata()?.uid(), state.display());
    ensure!(
        owner == rustix::process::geteuid().as_raw(),
        "{shown} belongs to user {owner}, who couldn't read what this replay writes; run it as that user"
    );
    ensure!(
        pipeline.service.state.take_for_command(state).with_context(|| format!("can't lock {shown}"))?,
        "Skidway is running with the state in {shown}. A replay uses the same outputs and disk buffer, so stop it first"
    );
    if !selection.ids.is_empty() {
        for_each(&open(state)?, &selection, |_| Ok(()))?;
    }
    let takes = Box::new(move |filed: &Filed| selection.takes(filed));
    Ok(skidway_engine::replay(pipeline, Replay { takes, to }).into())
}

fn open(state: &Path) -> Result<DeadLetterStore> {
    DeadLetterStore::open(state, DeadLetterStore::DEFAULT_CAPACITY)
        .with_context(|| format!("can't open {}", DeadLetterStore::path(state).display()))
}

/// Visits the chosen letters, oldest first. An ID that is not among them is an error.
fn for_each(
    store: &DeadLetterStore,
    selection: &Selection,
    mut visit: impl FnMut(Filed) -> std::io::Result<()>,
) -> Result<()> {
    let mut missing = selection.ids.clone();
    let (mut at, mut damaged) = (0, 0);
    while at < store.end() {
        let stretch = store.read(at).context("can't read the dead letters")?;
        (at, damaged) = (stretch.next, damaged + stretch.damaged);
        for filed in stretch.items.into_iter().filter(|filed| selection.takes(filed)) {
            missing.retain(|&id| id != filed.place.start);
            visit(filed)?;
        }
    }
    if damaged > 0 {
        crate::report(format_args!("skidway: skipped {} of torn or damaged dead letters\n", bytes(damaged)));
    }
    missing.first().map_or(Ok(()), |id| bail!("no dead letter with the ID {id} is there, or meets the filters"))
}

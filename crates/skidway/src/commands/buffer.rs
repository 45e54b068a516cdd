//! `skidway buffer inspect`. It only reads, so it works beside a running instance.

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use skidway_buffer::{DiskFolder, Spool};
use skidway_engine::units::{bytes, records};
use skidway_record::{Store, Time, Value};

use super::printer::{Format, Printer, number, time_text};

/// What an output has yet to deliver from the disk buffer.
#[derive(Default)]
struct Backlog {
    records: usize,
    /// The earliest and the latest event time.
    times: Option<(Time, Time)>,
    size_on_disk: u64,
    damaged: u64,
}

pub fn inspect(state: &Path, printer: &mut Printer) -> Result<()> {
    let outputs = Spool::outputs(state).with_context(|| format!("can't read {}", state.display()))?;
    if outputs.is_empty() && printer.format == Format::Text {
        printer.line(&format!("No output has a backlog in {}.", state.display()))?;
    }
    for output in outputs {
        let path = Spool::path(state, &output);
        let backlog = Backlog::read(&path).with_context(|| format!("can't read {}", path.display()))?;
        match printer.format {
            Format::Text => printer.line(&format!("{output}: {}", backlog.text()))?,
            Format::Json => backlog.print_json(&output, printer)?,
        }
    }
    Ok(())
}

impl Backlog {
    fn read(path: &Path) -> io::Result<Backlog> {
        let spool = Spool::open(Box::new(DiskFolder::new(path.to_owned())), Spool::SEGMENT_SIZE)?;
        let (mut backlog, mut at) = (Backlog { size_on_disk: spool.size(), ..Backlog::default() }, spool.progress());
        while at < spool.end() {
            let stretch = spool.read(at, 1 << 20)?;
            for record in stretch.items.iter().flat_map(|batch| &batch.records) {
                let (earliest, latest) = backlog.times.unwrap_or((record.time, record.time));
                backlog.times = Some((earliest.min(record.time), latest.max(record.time)));
                backlog.records += 1;
            }
            backlog.damaged += stretch.damaged;
            at = stretch.next;
        }
        Ok(backlog)
    }

    fn text(&self) -> String {
        let mut text = format!("{} waiting, {} on disk", records(self.records), bytes(self.size_on_disk));
        if let Some((earliest, latest)) = self.times {
            let [earliest, latest] = [earliest, latest].map(|time| time_text(Time::new(time.seconds(), 0)));
            text += &format!(", from {earliest} to {latest}");
        }
        if self.damaged > 0 {
            text += &format!("; {} torn or damaged", bytes(self.damaged));
        }
        text
    }

    fn print_json(&self, output: &str, printer: &mut Printer) -> io::Result<()> {
        let mut store = Store::default();
        let [earliest, latest] =
            self.times.map_or([Value::Null; 2], |(from, to)| [from, to].map(|time| store.add_str(time_text(time))));
        let members = [
            ("output", store.add_str(output)),
            ("records", number(self.records)),
            ("bytes", number(self.size_on_disk)),
            ("earliest", earliest),
            ("latest", latest),
            ("damaged_bytes", number(self.damaged)),
        ];
        printer.object(&mut store, &members)
    }
}

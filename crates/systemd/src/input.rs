//! Follows the journal, and saves how far it is delivered.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use skidway_plugin::{Context, Input, InputContext, Level, Log, Result};
use skidway_record::{Batch, Tag};

use crate::cursors::{Cursors, HEAD};
use crate::entry::{MAX_VALUE, Shape};
use crate::journal::{Api, Journal};
use crate::ledger::Ledger;
use crate::matches::Matches;

const BLOCK_SIZE: usize = 256 << 10;
const SAVE_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// Before entries that failed are read again. It is long, as outputs that work get them twice.
const REREAD_PAUSE: Duration = Duration::from_secs(10);
/// More than the name of any field, with its `=`.
const NAME_ROOM: usize = 256;

pub struct Spec {
    /// Without it, this machine's journal.
    pub folder: Option<PathBuf>,
    /// Whether a folder that isn't there is waited for. Otherwise it stops the start.
    pub awaits_folder: bool,
    pub matches: Matches,
    /// Where to begin if no cursor is saved.
    pub starts_at_end: bool,
    pub tag: Tag,
    /// Whether the unit's name takes the place of the tag's first `*`.
    pub expands_tag: bool,
    pub shape: Shape,
    /// In one block.
    pub max_entries: usize,
}

pub struct Systemd {
    spec: Spec,
    cursors: Cursors,
    log: Log,
    /// That of the last entry that was emitted or is to be skipped.
    cursor: String,
    /// Whether no entry was read since the last seek.
    has_sought: bool,
    ledger: Option<Arc<Ledger>>,
    next_save: Instant,
}

impl Input for Systemd {
    /// libsystemd ties a journal to its thread, so this only fixes the place at which `run` begins.
    fn start(&mut self) -> Result<()> {
        let (api, saved) = (Api::get()?, self.cursors.load()?);
        match self.open(api) {
            Ok(mut journal) => self.choose_start(&mut journal, saved).context("can't read the journal")?,
            // All that it will hold is new.
            Err(_) if self.spec.awaits_folder => self.cursor = saved.unwrap_or_else(|| HEAD.into()),
            Err(why) => return Err(why),
        }
        self.ledger = Some(Ledger::new(self.cursor.clone())?);
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let (api, ledger) = (Api::get()?, self.ledger.clone().context("the input was not started")?);
        let (waker, mut last_fault) = (ledger.clone(), String::new());
        context.stop.on_request(move || waker.ring());
        while let Err(why) = self.follow(api, &ledger, context) {
            let fault = format!("{why:#}");
            if fault != last_fault {
                self.log.warn(format_args!("{fault}; trying again each second"));
                last_fault = fault;
            }
            self.save_if_due(&ledger);
            if context.stop.wait_until(Instant::now() + RETRY_INTERVAL) {
                break;
            }
        }
        Ok(())
    }

    fn can_pause(&self) -> bool {
        true
    }

    fn starts_alone(&self) -> bool {
        true
    }

    fn probe(&mut self) -> Result<()> {
        let api = Api::get()?;
        if self.spec.awaits_folder { Ok(()) } else { self.open(api).map(drop) }
    }

    fn close(&mut self) -> Result<()> {
        self.ledger.take().and_then(|ledger| ledger.take_news()).map_or(Ok(()), |cursor| self.cursors.save(&cursor))
    }
}

impl Systemd {
    pub fn new(spec: Spec, cursors: Cursors, log: Log) -> Systemd {
        Systemd { spec, cursors, log, cursor: HEAD.into(), has_sought: false, ledger: None, next_save: Instant::now() }
    }

    fn open(&self, api: &'static Api) -> Result<Journal> {
        let folder = self.spec.folder.as_deref();
        Journal::open(api, folder, MAX_VALUE + NAME_ROOM).with_context(|| match folder {
            Some(folder) => format!("can't open the journal in {}", folder.display()),
            None => "can't open the journal".into(),
        })
    }

    fn choose_start(&mut self, journal: &mut Journal, saved: Option<String>) -> io::Result<()> {
        let last = if journal.go_to_last()? { Some(journal.cursor()?) } else { None };
        if last.is_none() {
            self.log
                .warn("the journal has no entry that this user may read; see `path`, and the group systemd-journal");
        }
        match saved {
            Some(cursor) if journal.seek(&cursor).is_ok() => {
                if cursor != HEAD && last.is_some() && !(journal.advance()? && journal.is_at(&cursor)?) {
                    self.log
                        .warn("the entry at the saved cursor is gone, and any that were vacuumed after it are lost");
                }
                self.cursor = cursor;
            }
            Some(_) => self.log.warn("the saved cursor is damaged, so the journal is read from its start"),
            None if self.spec.starts_at_end => {
                self.cursor = last.unwrap_or_else(|| HEAD.into());
                // Else a run that ends before its first delivery would leave a gap.
                self.cursors.save(&self.cursor).unwrap_or_else(|why| self.log.error(format_args!("{why:#}")));
            }
            None => {}
        }
        Ok(())
    }

    /// Reads on from the cursor until the run ends.
    fn follow(&mut self, api: &'static Api, ledger: &Arc<Ledger>, context: &InputContext) -> Result<()> {
        let mut journal = self.open(api)?;
        let is_watched = journal.changes().is_ok();
        self.spec.matches.apply(&mut journal).context("can't select entries")?;
        self.seek(&mut journal)?;
        while !context.stop.is_set() {
            if ledger.is_frozen() {
                if context.stop.wait_until(Instant::now() + REREAD_PAUSE) {
                    break;
                }
                self.log.error("some entries were neither delivered nor kept, so the journal is read again from them");
                self.cursor = ledger.thaw();
                self.seek(&mut journal)?;
            }
            // Before each block, as the entries of a file that is opened late would be passed over.
            if is_watched {
                journal.take_in_changes().context("can't follow the journal's files")?;
            }
            let has_more = self.emit_block(&mut journal, ledger, context).context("can't read the journal")?;
            self.save_if_due(ledger);
            if !has_more {
                let until_save = ledger.has_news().then(|| self.next_save.saturating_duration_since(Instant::now()));
                let limit = until_save.into_iter().chain(journal.patience()?).min();
                ledger.sleep(journal.changes().context("can't watch the journal")?, limit);
            }
        }
        Ok(())
    }

    fn seek(&mut self, journal: &mut Journal) -> Result<()> {
        self.has_sought = true;
        if self.cursor == HEAD { journal.seek_head() } else { journal.seek(&self.cursor) }.context("can't seek")
    }

    /// Emits some entries, in a batch for each tag, and tells whether more may follow at once.
    fn emit_block(&mut self, journal: &mut Journal, ledger: &Arc<Ledger>, context: &InputContext) -> io::Result<bool> {
        let mut batches = Batches::default();
        let has_more = self.read_block(journal, &mut batches);
        // Also after an error, or a damaged file would hold back the entries before the damage.
        if !batches.all.is_empty() {
            let ack = ledger.add(self.cursor.clone());
            for batch in batches.all.into_iter().filter(|batch| !batch.records.is_empty()) {
                context.emit(batch, ack.share());
            }
            ack.settle();
        }
        has_more
    }

    fn read_block(&mut self, journal: &mut Journal, batches: &mut Batches) -> io::Result<bool> {
        let (mut count, mut size) = (0, 0);
        while count < self.spec.max_entries && size < BLOCK_SIZE {
            if !journal.advance()? {
                return Ok(false);
            }
            // A seek finds the entry at the cursor again, unless that was vacuumed or doesn't match.
            if std::mem::take(&mut self.has_sought) && journal.is_at(&self.cursor)? {
                continue;
            }
            // For each entry, as libsystemd forgets its place when it gives up on a file.
            let (cursor, batch) = (journal.cursor()?, batches.for_entry(&self.spec, journal));
            let before = batch.store.text_size();
            batch.records.push(self.spec.shape.read(journal, &mut batch.store, &self.log)?);
            (self.cursor, count, size) = (cursor, count + 1, size + batch.store.text_size() - before);
        }
        Ok(true)
    }

    fn save_if_due(&mut self, ledger: &Ledger) {
        if Instant::now() >= self.next_save
            && let Some(cursor) = ledger.take_news()
        {
            if let Err(why) = self.cursors.save(&cursor) {
                self.log.sparingly(Level::Error, format_args!("{why:#}"));
                ledger.put_back(cursor);
            }
            self.next_save = Instant::now() + SAVE_INTERVAL;
        }
    }
}

/// The batches of one block.
#[derive(Default)]
struct Batches {
    all: Vec<Batch>,
    by_unit: HashMap<Vec<u8>, usize>,
}

impl Batches {
    fn for_entry(&mut self, spec: &Spec, journal: &mut Journal) -> &mut Batch {
        let unit = if spec.expands_tag { journal.value(c"_SYSTEMD_UNIT").unwrap_or(b"unknown") } else { b"" };
        let place = self.by_unit.get(unit).copied().unwrap_or_else(|| {
            let expanded = || spec.tag.replacen('*', &String::from_utf8_lossy(unit), 1).into();
            self.by_unit.insert(unit.to_vec(), self.all.len());
            self.all.push(Batch::new(if spec.expands_tag { expanded() } else { spec.tag.clone() }));
            self.all.len() - 1
        });
        &mut self.all[place]
    }
}

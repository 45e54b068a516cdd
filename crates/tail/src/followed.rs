//! One followed file, and the way of its lines to the engine.

use std::fs::Metadata;
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::{Instant, SystemTime};

use skidway_plugin::crew::LEAST_TEXT;
use skidway_plugin::{Ack, Finish, InputContext, Level, Log};
use skidway_record::{Batch, Store, Tag};

use crate::decoder::Decoder;
use crate::descriptor::Descriptor;
use crate::files::Key;
use crate::gzip::is_gzip_name;
use crate::identity::{Checkpoint, FileId, Fingerprint};
use crate::ledger::{Ledger, Progress};
use crate::lines::{LineRules, Lines, LongLines};
use crate::metrics::Metrics;
use crate::reader::Reader;
use crate::spec::Spec;
use crate::store::Entry;

/// A file's size and modification time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp(u64, Option<SystemTime>);

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self(metadata.len(), metadata.modified().ok())
    }

    pub fn modified(self) -> Option<SystemTime> {
        self.1
    }
}

/// How much of what waits for more input is sent on as it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flush {
    Nothing,
    /// The multiline groups that are overdue at this time.
    Due(Instant),
    Groups,
    /// An unfinished last line, but no group: the next file may complete those.
    LastLine,
    /// The groups, and an unfinished last line.
    Everything,
}

/// What all files deliver through.
pub struct Outlet {
    pub ledger: Ledger,
    pub log: Log,
    pub metrics: Metrics,
    rules: LineRules,
    lines: Lines,
    pub long_lines: u64,
    /// Whether files have ever been followed side by side.
    pub has_several_files: bool,
    /// Whether the next run reads these lines again. One that merely has nowhere to keep its offsets may not.
    starts_over: bool,
    /// Whether the next run takes up what this one leaves undelivered.
    pub resumes: bool,
}

impl Outlet {
    pub fn new(ledger: Ledger, rules: LineRules, starts_over: bool, log: Log) -> Self {
        Self {
            ledger,
            metrics: Metrics::new(&log),
            log,
            rules,
            lines: Lines::default(),
            long_lines: 0,
            has_several_files: false,
            starts_over,
            resumes: false,
        }
    }
}

pub struct Followed {
    pub key: Key,
    /// The path that it was found under, which its tag and records keep through rotation.
    pub path: PathBuf,
    /// That path with symbolic links resolved.
    pub origin: PathBuf,
    /// Where it was last seen, once it has left `origin`.
    pub moved_to: Option<PathBuf>,
    /// The matching paths that lead to it. With none left, it is only read to its end.
    pub names: Vec<PathBuf>,
    /// `None` if its text is nowhere to be found.
    pub id: Option<FileId>,
    pub inode: u64,
    pub descriptor: Option<Descriptor>,
    pub reader: Reader,
    /// How it looked when it was last read to its end.
    pub stamp: Option<Stamp>,
    /// When it was last seen at `origin`. Rotated files that are younger than this are news.
    pub seen: Option<SystemTime>,
    /// The files that had its path before and after it. The earlier one is read to its end first.
    pub predecessor: Option<Key>,
    pub successor: Option<Key>,
    /// When it counts as finished, if it has no name and stays unchanged.
    pub release_at: Option<Instant>,
    /// It is new, and until this time may turn out to be a followed file's copy.
    pub may_be_copy_until: Option<Instant>,
    /// The last try to read it failed, and that was reported.
    pub is_failing: bool,
    pub tag: Tag,
    pub decoder: Box<dyn Decoder>,
    /// The latest place that the ledger was told of.
    checkpoint: Checkpoint,
    /// The tokens for those lines of earlier files that the decoder holds.
    inherited: Ack,
}

impl Followed {
    pub fn new(key: Key, entry: Entry, tag: Tag, spec: &Spec) -> Self {
        let Entry { path, origin, moved_to, inode, fingerprint, seen } = entry;
        let gzip = is_gzip_name(&path) || moved_to.as_deref().is_some_and(is_gzip_name);
        Self {
            key,
            decoder: (spec.records)(path.as_os_str().as_bytes()),
            path,
            origin,
            moved_to,
            names: Vec::new(),
            id: None,
            inode,
            descriptor: None,
            reader: Reader::new(fingerprint, gzip, spec.rules),
            stamp: None,
            seen,
            predecessor: None,
            successor: None,
            release_at: None,
            may_be_copy_until: None,
            is_failing: false,
            tag,
            checkpoint: fingerprint.checkpoint,
            inherited: Ack::none(),
        }
    }

    pub fn location(&self) -> &PathBuf {
        self.moved_to.as_ref().unwrap_or(&self.origin)
    }

    /// True until a byte of it is read or skipped.
    pub fn is_untouched(&self) -> bool {
        self.reader.offset() == 0 && self.reader.line_start() == 0
    }

    pub fn metadata(&self) -> Option<Metadata> {
        let metadata = self.descriptor.as_ref().map_or_else(|| self.location().metadata(), |file| file.metadata());
        metadata.ok().filter(|metadata| Some(FileId::of(metadata)) == self.id)
    }

    /// Whether there may be something to read.
    pub fn has_changed(&self) -> bool {
        self.stamp.is_none() || self.metadata().as_ref().map(Stamp::of) != self.stamp
    }

    /// When there is something to do even if the file doesn't change.
    pub fn deadline(&self) -> Option<Instant> {
        self.decoder.deadline().into_iter().chain(self.release_at).min()
    }

    /// Sends on the lines that have been read.
    pub fn deliver(&mut self, flush: Flush, outlet: &mut Outlet, context: &InputContext) {
        let ends_line =
            matches!(flush, Flush::LastLine | Flush::Everything) || (self.stamp.is_some() && self.reader.is_sealed());
        let block = self.reader.take_lines(ends_line, &mut outlet.lines);
        self.count_long_lines(outlet);
        let mut batch = Batch::with_store(self.tag.clone(), Store::from_block(block));
        batch.file = if outlet.has_several_files { self.key.number() } else { 0 };
        let finish = self.decode(&mut batch, &mut outlet.lines);
        match flush {
            _ if self.decoder.held_offset().is_none() => {}
            Flush::Nothing | Flush::LastLine => {}
            Flush::Due(now) => self.decoder.flush_due(&mut batch, self.reader.line_start(), now),
            Flush::Groups | Flush::Everything => self.decoder.flush_all(&mut batch, self.reader.line_start()),
        }
        let mut ack = self.token(self.decoder.held_offset(), &outlet.ledger);
        if !outlet.resumes {
            mem::replace(&mut ack, if outlet.starts_over { Ack::repeated() } else { Ack::none() }).settle();
        }
        ack.merge(if self.decoder.inherited_offset().is_some() {
            self.inherited.share()
        } else {
            mem::take(&mut self.inherited)
        });
        if finish.is_none() && batch.records.is_empty() && batch.rejected.is_empty() {
            ack.settle();
        } else {
            context.intake.emit_soon(batch, finish, ack);
        }
    }

    /// Makes records of the lines, or gives the work of it if another core can do that.
    fn decode(&mut self, batch: &mut Batch, lines: &mut Lines) -> Option<Finish> {
        if lines.list.is_empty() {
            return None;
        }
        let Some(mut decoder) = (batch.store.text_size() >= LEAST_TEXT).then(|| self.decoder.stand_in()).flatten()
        else {
            self.decoder.decode(batch, &mut lines.in_store());
            return None;
        };
        let lines = mem::replace(lines, Lines { list: Vec::with_capacity(lines.list.capacity()), too_long: 0 });
        Some(Box::new(move |batch| decoder.decode(batch, &mut lines.in_store())))
    }

    fn count_long_lines(&self, outlet: &mut Outlet) {
        if outlet.lines.too_long > 0 {
            outlet.long_lines += outlet.lines.too_long;
            outlet.metrics.count_long_lines(outlet.lines.too_long as usize, outlet.rules.long_lines);
            let Outlet { rules: LineRules { limit, long_lines, .. }, long_lines: count, .. } = outlet;
            let fate = if *long_lines == LongLines::Skip { "skipped" } else { "cut" };
            let path = self.path.display();
            let message = format_args!("a line of {path} has more than {limit} bytes and is {fate} ({count} so far)");
            outlet.log.sparingly(Level::Warn, message);
        }
    }

    /// A token that moves the offset past all lines taken so far, or up to the one at `held`.
    fn token(&mut self, held: Option<u64>, ledger: &Ledger) -> Ack {
        if !ledger.is_kept() {
            return Ack::none();
        }
        self.checkpoint = self.reader.checkpoint(self.descriptor.as_deref(), held).unwrap_or(self.checkpoint);
        let fingerprint = Fingerprint { head: self.reader.head(), checkpoint: self.checkpoint };
        ledger.issue(self.key, Progress { inode: self.inode, moved_to: self.moved_to.clone(), fingerprint }, self.seen)
    }

    /// Tells the ledger where the file is and when it was seen.
    pub fn record(&mut self, ledger: &Ledger) {
        self.token(self.decoder.held_offset(), ledger).settle();
    }

    /// Lets the first lines of the next file complete the groups that are open at the end of this one.
    pub fn hand_over(&mut self, next: &mut Self, ledger: &Ledger) {
        if self.decoder.held_offset().is_some() && next.is_untouched() {
            next.inherited.merge(mem::take(&mut self.inherited));
            next.inherited.merge(self.token(None, ledger));
            mem::swap(&mut self.decoder, &mut next.decoder);
            self.decoder.change_file(self.path.as_os_str().as_bytes());
            next.decoder.change_file(next.path.as_os_str().as_bytes());
        }
    }
}

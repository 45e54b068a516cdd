//! Writing records at once, to the files that Fluentd's chunks would become.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use foldhash::HashMap;
use skidway_fluentd_base::{ChunkKey, ChunkKeys, Format, Part, new_chunk_id};
use skidway_net::compression::Compression;
use skidway_outputs::write;
use skidway_plugin::{Chunk, Entry, Failures, Level, Log, Output, SendError};
use skidway_record::Time;

use super::path::PathTemplate;

/// Fluentd looks this often for chunks whose time is up.
const FLUSH_CHECK: f64 = 1.0;

pub struct Spec {
    pub keys: ChunkKeys,
    pub path: PathTemplate,
    pub link: Option<PathTemplate>,
    pub compresses: bool,
    /// When a chunk is full, and the next records get a file of their own.
    pub closing: Closing,
    pub max_size: usize,
    pub max_records: usize,
    pub file_mode: u32,
    pub folder_mode: u32,
    pub log: Log,
}

pub enum Closing {
    After(Duration),
    /// `resumes` tells whether a chunk stays open over a restart.
    AfterSpan {
        lateness: Duration,
        resumes: bool,
    },
}

/// A chunk that Fluentd would still add to.
struct Stage {
    path: PathBuf,
    /// In seconds since 1970.
    closes_at: f64,
    size: usize,
    records: usize,
    /// Whether its file is yet to be made, and must be no other's.
    needs_own_file: bool,
}

pub struct FileOutput {
    spec: Spec,
    format: Format,
    stages: HashMap<ChunkKey, Stage>,
    /// The newest span that has had the link.
    linked: Option<i64>,
    text: Vec<u8>,
    packed: Vec<u8>,
}

impl Output for FileOutput {
    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let (now, mut failures) = (Time::now().as_f64(), Failures::default());
        self.stages.retain(|_, stage| now < stage.closes_at);
        for Part { key, records } in self.spec.keys.split(chunk) {
            let mut stage = self.stages.remove(&key).unwrap_or_else(|| self.open_stage(&key, now, true));
            let mut rest = &records[..];
            match self.store(&key, &mut stage, &mut rest, now, &mut failures) {
                Ok(()) => _ = self.stages.insert(key, stage),
                Err(error) => {
                    let reason = format!("can't write {:?}: {error}", stage.path);
                    failures.add(rest, !self.is_name_at_fault(&key, &error), &reason);
                    // An empty file is taken back, so that retries don't pile them up.
                    if stage.size > 0 {
                        self.stages.insert(key, stage);
                    } else if !stage.needs_own_file
                        && fs::metadata(&stage.path).is_ok_and(|it| it.is_file() && it.len() == 0)
                    {
                        let _ = fs::remove_file(&stage.path);
                    }
                }
            }
        }
        write::reset(&mut self.text);
        write::reset(&mut self.packed);
        failures.into_result_for(chunk)
    }
}

impl FileOutput {
    pub fn new(spec: Spec, format: Format) -> FileOutput {
        FileOutput { spec, format, stages: HashMap::default(), linked: None, text: Vec::new(), packed: Vec::new() }
    }

    fn open_stage(&mut self, key: &ChunkKey, now: f64, may_resume: bool) -> Stage {
        let span_end =
            key.timekey.zip(self.spec.keys.time.as_ref()).map(|(start, span)| start as f64 + span.seconds as f64);
        let (closes_at, resumes) = match self.spec.closing {
            Closing::After(age) => (now + age.as_secs_f64(), false),
            Closing::AfterSpan { lateness, resumes } => {
                let end = span_end.unwrap_or(now) + lateness.as_secs_f64();
                (end.max(now + FLUSH_CHECK), resumes && may_resume && now < end)
            }
        };
        let name = self.spec.path.render(key, &new_chunk_id());
        let number = if name.is_numbered() { name.free_number() } else { 0 };
        let stage =
            Stage { path: name.numbered(number), closes_at, size: 0, records: 0, needs_own_file: name.is_numbered() };
        let last = number.checked_sub(1).filter(|_| resumes).map(|last| name.numbered(last));
        match last.and_then(|path| Some((fs::metadata(&path).ok()?.len() as usize, path))) {
            Some((size, path)) => Stage { path, size, needs_own_file: false, ..stage },
            None => stage,
        }
    }

    /// Takes what it has stored off the front of `entries`.
    fn store(
        &mut self,
        key: &ChunkKey,
        stage: &mut Stage,
        entries: &mut &[Entry<'_>],
        now: f64,
        failures: &mut Failures,
    ) -> io::Result<()> {
        let mut most = entries.len();
        while !entries.is_empty() {
            let count = most.min(entries.len()).min(self.spec.max_records.saturating_sub(stage.records));
            self.text.clear();
            self.format.write(&mut self.text, &entries[..count], failures);
            let fits = stage.size + self.text.len() <= self.spec.max_size;
            if !fits && count > 1 {
                most = count / 2;
            } else if count == 0 || (!fits && stage.size > 0) {
                *stage = self.open_stage(key, now, false);
            } else {
                self.append(key, stage)?;
                (stage.size, stage.records) = (stage.size + self.text.len(), stage.records + count);
                (*entries, most) = (&entries[count..], 2 * count);
            }
        }
        Ok(())
    }

    /// The file is closed again, so one that is moved away is made anew, and descriptors never run out.
    fn append(&mut self, key: &ChunkKey, stage: &mut Stage) -> io::Result<()> {
        let mut options = File::options();
        options.append(true).create(true).create_new(stage.needs_own_file).mode(self.spec.file_mode);
        let file = self.in_folder(&stage.path, || options.open(&stage.path))?;
        stage.needs_own_file = false;
        if self.spec.compresses {
            self.packed.clear();
            Compression::Gzip.compress(&self.text, &mut self.packed)?;
        }
        write::all_or_nothing(file, if self.spec.compresses { &self.packed } else { &self.text })?;
        if let Err(error) = self.link_to(key, &stage.path) {
            self.spec.log.sparingly(Level::Warn, format_args!("can't make the link of `symlink_path`: {error}"));
        }
        Ok(())
    }

    fn in_folder<T>(&self, path: &Path, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
        match (make(), path.parent()) {
            (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
                DirBuilder::new().recursive(true).mode(self.spec.folder_mode).create(folder).and_then(|()| make())
            }
            (result, _) => result,
        }
    }

    fn link_to(&mut self, key: &ChunkKey, file: &Path) -> io::Result<()> {
        let Some(link) = self.spec.link.as_mut().filter(|_| key.timekey >= self.linked) else { return Ok(()) };
        let (link, target) = (link.render(key, "").numbered(0), std::path::absolute(file)?);
        self.linked = key.timekey;
        if fs::read_link(&link).is_ok_and(|present| present == target) || std::path::absolute(&link)? == target {
            return Ok(());
        }
        let draft = link.with_added_extension(new_chunk_id());
        self.in_folder(&link, || symlink(&target, &draft))?;
        fs::rename(&draft, &link).inspect_err(|_| _ = fs::remove_file(&draft))
    }

    /// A name from a tag or record that can't be a file would hold up all that follows if it were retried.
    fn is_name_at_fault(&mut self, key: &ChunkKey, error: &io::Error) -> bool {
        matches!(error.kind(), ErrorKind::InvalidFilename | ErrorKind::IsADirectory | ErrorKind::NotADirectory)
            && self.spec.path.is_derived
            && self.spec.path.render(key, "").fixed_folder().ancestors().all(|it| it.is_dir() || !it.exists())
    }
}

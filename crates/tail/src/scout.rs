//! Finds out which file each matching path leads to, and reports when that changes.
//!
//! It has a thread of its own and opens a file as soon as it sees it, so that a file is safe even if it is created,
//! rotated and deleted while the reader waits for the outputs.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::time::Instant;

use foldhash::HashSet;
use skidway_plugin::{Log, Stop};

use crate::descriptor::Descriptor;
use crate::events::{Bell, Inotify};
use crate::folder_watch::{FolderWatch, Slot};
use crate::identity::FileId;
use crate::pace::paced;
use crate::pattern::{Cursor, Selection, Walk};
use crate::spec::{Intervals, Renewal};

#[derive(Debug)]
pub struct Sighting {
    /// The path that matched.
    pub path: PathBuf,
    /// That path with symbolic links resolved.
    pub origin: PathBuf,
    /// Where the file is: at `origin`, unless it was renamed before it could be looked at.
    pub location: PathBuf,
    pub metadata: Metadata,
    pub descriptor: Option<Descriptor>,
}

#[derive(Debug)]
pub enum Report {
    Found(Box<Sighting>),
    /// The path no longer leads to this file.
    Left(PathBuf, FileId),
}

pub struct Scout {
    selection: Selection,
    pub renewal: Option<Renewal>,
    watch: FolderWatch,
    /// The file at each matching path, and its real path.
    known: BTreeMap<PathBuf, (FileId, PathBuf)>,
    /// The paths that the last scan couldn't read, so that each is reported once.
    unreadable: HashSet<PathBuf>,
    reports: Vec<Report>,
    log: Log,
}

impl Scout {
    pub fn new(selection: Selection, inotify: Option<Inotify>, log: Log) -> Self {
        let (known, unreadable, reports) = Default::default();
        Self { selection, renewal: None, watch: FolderWatch::new(inotify), known, unreadable, reports, log }
    }

    /// Looks at everything.
    pub fn scan(&mut self) {
        if let Some(selection) = self.renewal.as_ref().and_then(|renew| renew()) {
            self.selection = selection;
        }
        self.watch.begin_scan();
        let mut watch_folder = |at: &Cursor| self.watch.add_cursor(at);
        let mut walk = Walk::new(&self.selection, &mut watch_folder);
        walk.everything();
        let Walk { mut paths, mut unreadable, .. } = walk;
        let listed: HashSet<_> = paths.iter().collect();
        let missing: Vec<_> = self.known.keys().filter(|path| !listed.contains(path)).cloned().collect();
        paths.extend(missing);
        unreadable.extend(paths.into_iter().filter_map(|path| self.check(&path).err().map(|error| (path, error))));
        self.watch.end_scan();
        for (path, error) in unreadable.iter().filter(|(path, _)| !self.unreadable.contains(path)) {
            self.log.error(format_args!("can't look at {}: {error}", path.display()));
        }
        self.unreadable = unreadable.into_iter().map(|(path, _)| path).collect();
    }

    pub fn take_reports(&mut self) -> Vec<Report> {
        std::mem::take(&mut self.reports)
    }

    /// Reports changes until `stop` is set.
    pub fn patrol(mut self, intervals: Intervals, stop: &Stop, alarm: &Bell, reader: (Sender<Report>, Bell)) {
        let (mut last_scan, mut earliest_scan) = (Instant::now(), Instant::now() + intervals.paths);
        while !stop.is_set() {
            let refresh = last_scan + intervals.refresh;
            let next_scan = if self.watch.is_complete() { refresh } else { refresh.min(earliest_scan) };
            alarm.sleep(self.watch.inotify.as_ref(), next_scan);
            if !self.follow_events() || Instant::now() >= next_scan {
                earliest_scan = paced(intervals.paths, intervals.refresh, || self.scan());
                last_scan = Instant::now();
            }
            let reports = self.take_reports();
            if !reports.is_empty() && reports.into_iter().all(|report| reader.0.send(report).is_ok()) {
                reader.1.ring();
            }
        }
    }

    /// Looks at what the events point to. False if some were lost.
    fn follow_events(&mut self) -> bool {
        let changes = self.watch.changes();
        for (slot, location) in &changes.renamed {
            if let Some(location) = location
                && let Some(metadata) = fs::symlink_metadata(location).ok().filter(Metadata::is_file)
            {
                for path in self.paths_through(slot) {
                    let origin = self.known.get(&path).map_or(&path, |(_, origin)| origin).clone();
                    self.report(&path, origin, location.clone(), metadata.clone());
                }
            }
        }
        for slot in &changes.touched {
            let mut paths = self.paths_through(slot);
            for cursor in self.watch.cursors(slot) {
                let top = cursor.folder.join(&slot.1);
                paths.extend(
                    self.known.range(top.clone()..).map(|(path, _)| path).take_while(|p| p.starts_with(&top)).cloned(),
                );
            }
            // The next scan reports what can't be looked at.
            paths.iter().for_each(|path| _ = self.check(path));
        }
        !changes.overflowed
    }

    /// The matching paths that a name in a watched folder is part of.
    fn paths_through(&mut self, slot: &Slot) -> Vec<PathBuf> {
        let cursors = self.watch.cursors(slot);
        let mut watch_folder = |at: &Cursor| self.watch.add_cursor(at);
        let mut walk = Walk::new(&self.selection, &mut watch_folder);
        cursors.iter().for_each(|at| walk.visit(at, &slot.1));
        let mut paths = walk.paths;
        paths.extend(self.watch.links(slot));
        paths
    }

    fn check(&mut self, path: &Path) -> io::Result<()> {
        let mut found = fs::symlink_metadata(path);
        let is_link = found.as_ref().is_ok_and(Metadata::is_symlink);
        if is_link {
            self.watch.add_link(path);
            found = fs::metadata(path);
        }
        match found {
            Ok(metadata) if metadata.is_file() => {
                if self.known.get(path).is_none_or(|(id, _)| *id != FileId::of(&metadata)) {
                    let origin = if is_link { fs::canonicalize(path)? } else { path.into() };
                    self.report(path, origin.clone(), origin, metadata);
                }
            }
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Err(error),
            _ => self.reports.extend(self.known.remove(path).map(|(id, _)| Report::Left(path.into(), id))),
        }
        Ok(())
    }

    fn report(&mut self, path: &Path, origin: PathBuf, location: PathBuf, metadata: Metadata) {
        let id = FileId::of(&metadata);
        let descriptor = Descriptor::hold(&location, id);
        if let Some((former, _)) =
            self.known.insert(path.into(), (id, origin.clone())).filter(|(former, _)| *former != id)
        {
            self.reports.push(Report::Left(path.into(), former));
        }
        self.reports.push(Report::Found(Box::new(Sighting {
            path: path.into(),
            origin,
            location,
            metadata,
            descriptor,
        })));
    }
}

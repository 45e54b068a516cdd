//! The outputs of a pipeline, and which folder of the disk buffer is whose.
//!
//! Each folder has a note of the config that wrote it. Its name only follows that, so a crash between two renames
//! does no harm.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use skidway_buffer::Spool;
use skidway_plugin::Log;

use super::lineage::{Lineage, heirs};
use crate::OutputNode;

const NOTE: &str = "owner";

pub(crate) struct Roster {
    pub names: Vec<String>,
    lineages: Vec<Lineage>,
    log: Log,
    is_sorted: Mutex<bool>,
}

impl Roster {
    pub fn new(outputs: &[OutputNode], log: Log) -> Roster {
        let (names, lineages) = outputs.iter().map(|node| (node.name.clone(), node.lineage)).unzip();
        Roster { names, lineages, log, is_sorted: Mutex::new(false) }
    }

    /// For each output of `old`, the position of the one here that takes its backlog.
    pub fn heirs_of(&self, old: &Roster) -> Vec<Option<usize>> {
        heirs(&old.lineages, &self.lineages)
    }

    /// The folder of an output's backlog, once no other's can be under its name.
    pub(super) fn folder(&self, state: &Path, output: usize) -> io::Result<PathBuf> {
        self.sort_out(state).map(|()| Spool::path(state, &self.names[output]))
    }

    /// Gives each folder the name of its heir. One without an heir gets, or keeps, a name that no output has.
    pub fn sort_out(&self, state: &Path) -> io::Result<()> {
        let mut is_sorted = self.is_sorted.lock();
        if *is_sorted {
            return Ok(());
        }
        let (path, mut moves) = (|name: &str| Spool::path(state, name), Vec::new());
        for name in Spool::outputs(state)? {
            let heir = self.heir(&path(&name), &name)?.map(|heir| &self.names[heir]);
            if heir == Some(&name) {
                continue;
            }
            let mut aside = name.clone();
            while self.names.contains(&aside) || aside != name && path(&aside).exists() {
                aside += ".former";
            }
            if aside != name {
                fs::rename(path(&name), path(&aside))?;
            }
            if let Some(heir) = heir {
                moves.push((name, aside, heir));
            }
        }
        for (name, aside, heir) in moves.into_iter().filter(|(_, _, heir)| !path(heir).exists()) {
            fs::rename(path(&aside), path(heir))?;
            self.log.info(format_args!("the output {name} is now {heir}, and keeps its backlog"));
        }
        *is_sorted = true;
        Ok(())
    }

    /// A folder without a sound note goes by its name.
    fn heir(&self, folder: &Path, name: &str) -> io::Result<Option<usize>> {
        let namesake = self.names.iter().position(|own| own == name);
        match fs::read(folder.join(NOTE)) {
            Ok(note) => Ok(parse(&note).map_or(namesake, |(owner, all)| heirs(&all, &self.lineages)[owner])),
            Err(error) if error.kind() == ErrorKind::NotFound || namesake.is_none() => Ok(namesake),
            Err(error) => Err(error),
        }
    }

    /// Makes the folder's note say that it is this output's.
    pub(super) fn leave_note(&self, folder: &Path, output: usize) -> io::Result<()> {
        let note = self.lineages.iter().fold(format!("{output}\n"), |note, lineage| note + &format!("{lineage}\n"));
        let (path, new) = (folder.join(NOTE), folder.join(NOTE).with_extension("new"));
        if fs::read(&path).is_ok_and(|found| found == note.as_bytes()) {
            return Ok(());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&new)?;
        file.write_all(note.as_bytes())?;
        file.sync_data()?;
        fs::rename(new, path)?;
        File::open(folder)?.sync_all()
    }
}

/// The owner's position, and all outputs of its config.
fn parse(note: &[u8]) -> Option<(usize, Vec<Lineage>)> {
    let mut lines = str::from_utf8(note).ok()?.lines();
    let owner = lines.next()?.parse().ok()?;
    let all: Vec<_> = lines.map(Lineage::parse).collect::<Option<_>>()?;
    (owner < all.len()).then_some((owner, all))
}

//! A disk whose calls fail, and which loses what wasn't synced when the power goes.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::mem::take;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::{Mutex, MutexGuard};
use skidway_buffer::Folder;

/// A power cut keeps or loses each piece of this size by itself.
const SECTOR: usize = 32;

#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

pub struct State {
    rng: Rng,
    files: BTreeMap<String, File>,
    /// Files whose removal isn't synced.
    removed: BTreeMap<String, File>,
    /// The chance in a hundred that a call fails.
    pub failure_rate: u32,
    /// The process dies within the call at which this runs out.
    pub calls_left: u32,
    pub ignores_syncs: bool,
}

#[derive(Default)]
struct File {
    cached: Vec<u8>,
    synced: Vec<u8>,
    has_synced_name: bool,
}

impl SimulatedDisk {
    pub fn new(rng: Rng) -> SimulatedDisk {
        let (files, removed) = Default::default();
        let state = State { rng, files, removed, failure_rate: 0, calls_left: u32::MAX, ignores_syncs: false };
        SimulatedDisk(Arc::new(Mutex::new(state)))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

impl State {
    /// The kernel does this at any time.
    pub fn write_back(&mut self) {
        for file in self.files.values_mut().filter(|_| self.rng.bool()) {
            (file.synced, file.has_synced_name) = (file.cached.clone(), true);
        }
    }

    pub fn cut_power(&mut self) {
        for (name, file) in take(&mut self.removed) {
            if self.rng.bool() && !self.files.get(&name).is_some_and(|newer| newer.has_synced_name) {
                self.files.insert(name, file);
            }
        }
        self.files.retain(|_, file| file.has_synced_name || self.rng.bool());
        for file in self.files.values_mut() {
            let (old, new) = (file.synced.len(), file.cached.len());
            file.synced.resize(self.rng.usize(old.min(new)..=old.max(new)), 0);
            for (kept, cached) in file.synced.chunks_mut(SECTOR).zip(file.cached.chunks(SECTOR)) {
                if self.rng.bool() {
                    kept.iter_mut().zip(cached).for_each(|(kept, cached)| *kept = *cached);
                }
            }
            (file.cached, file.has_synced_name) = (file.synced.clone(), true);
        }
    }

    /// An error if the process is dead already; else whether this call goes well.
    fn call(&mut self) -> io::Result<bool> {
        self.calls_left = self.calls_left.checked_sub(1).ok_or(ErrorKind::Other)?;
        Ok(self.calls_left > 0 && self.rng.u32(..100) >= self.failure_rate)
    }

    fn file(&mut self, name: &str) -> &mut File {
        self.files.entry(name.into()).or_default()
    }
}

fn result(goes_well: bool) -> io::Result<()> {
    if goes_well { Ok(()) } else { Err(ErrorKind::StorageFull.into()) }
}

impl Folder for SimulatedDisk {
    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        Ok(self.state().files.iter().map(|(name, file)| (name.clone(), file.cached.len() as u64)).collect())
    }

    fn read(&self, name: &str, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut state = self.state();
        result(state.call()?)?;
        let file = state.files.get(name).ok_or(ErrorKind::NotFound)?;
        Ok(file.cached.get(offset as usize..offset as usize + len).ok_or(ErrorKind::UnexpectedEof)?.to_vec())
    }

    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut state = self.state();
        let goes_well = state.call()?;
        let bytes = if goes_well { bytes } else { &bytes[..state.rng.usize(..=bytes.len())] };
        let (cached, end) = (&mut state.file(name).cached, offset as usize + bytes.len());
        cached.resize(cached.len().max(end), 0);
        cached[offset as usize..end].copy_from_slice(bytes);
        result(goes_well)
    }

    fn sync(&mut self, name: &str) -> io::Result<()> {
        let mut state = self.state();
        let (goes_well, drops_pages) = (state.call()?, state.rng.bool());
        if state.ignores_syncs {
            return result(goes_well);
        }
        let file = state.file(name);
        if goes_well {
            file.synced = file.cached.clone();
            if !file.has_synced_name {
                state.files.values_mut().for_each(|file| file.has_synced_name = true);
                state.removed.clear();
            }
        } else if drops_pages {
            file.cached.iter_mut().skip(file.synced.len()).for_each(|byte| *byte = 0);
        }
        result(goes_well)
    }

    fn truncate(&mut self, name: &str, len: u64) -> io::Result<()> {
        let mut state = self.state();
        result(state.call()?)?;
        state.file(name).cached.resize(len as usize, 0);
        Ok(())
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        let mut state = self.state();
        result(state.call()?)?;
        if let Some(file) = state.files.remove(name) {
            state.removed.insert(name.into(), file);
        }
        Ok(())
    }
}

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{self, PathBuf};

/// The files of one log. Tests put a disk that fails and crashes behind it.
pub trait Folder: Send {
    /// Each file's name and length.
    fn list(&self) -> io::Result<Vec<(String, u64)>>;

    fn read(&self, name: &str, offset: u64, len: usize) -> io::Result<Vec<u8>>;

    /// Makes the file if need be. A failure may leave a part written.
    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Makes the file's bytes and its name survive a power cut.
    fn sync(&mut self, name: &str) -> io::Result<()>;

    fn truncate(&mut self, name: &str, len: u64) -> io::Result<()>;

    fn remove(&mut self, name: &str) -> io::Result<()>;
}

/// A real folder, private to its owner and made at the first write.
pub struct DiskFolder {
    path: PathBuf,
    /// The file that was written last, which a sync must reach through the same descriptor to hear of errors.
    open: Option<(String, File)>,
    has_unsynced_names: bool,
    has_synced_before: bool,
}

impl DiskFolder {
    pub fn new(path: PathBuf) -> DiskFolder {
        // An earlier run may have made a file and died before it synced the name.
        DiskFolder { path, open: None, has_unsynced_names: true, has_synced_before: false }
    }

    fn file(&mut self, name: &str) -> io::Result<&File> {
        let open = match self.open.take().filter(|(open, _)| open == name) {
            Some(open) => open,
            None => {
                let path = self.path.join(name);
                if !path.exists() {
                    DirBuilder::new().recursive(true).mode(0o700).create(&self.path)?;
                    self.has_unsynced_names = true;
                }
                (name.to_owned(), File::options().create(true).truncate(false).write(true).mode(0o600).open(path)?)
            }
        };
        Ok(&self.open.insert(open).1)
    }
}

impl Folder for DiskFolder {
    fn list(&self) -> io::Result<Vec<(String, u64)>> {
        match fs::read_dir(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries?
                .map(|entry| {
                    entry.and_then(|entry| Ok((entry.file_name().display().to_string(), entry.metadata()?.len())))
                })
                // Another process may delete a file meanwhile.
                .filter(|file| !file.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound))
                .collect(),
        }
    }

    fn read(&self, name: &str, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; len];
        File::open(self.path.join(name))?.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    fn write(&mut self, name: &str, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file(name)?.write_all_at(bytes, offset)
    }

    fn sync(&mut self, name: &str) -> io::Result<()> {
        self.file(name)?.sync_data()?;
        // What was written to a file that someone has deleted is not kept.
        fs::metadata(self.path.join(name))?;
        if self.has_unsynced_names {
            File::open(&self.path)?.sync_all()?;
            self.has_unsynced_names = false;
        }
        if !std::mem::replace(&mut self.has_synced_before, true) {
            // A power cut could take a new folder and all that is synced in it. Those that can't be synced are not ours.
            for folder in path::absolute(&self.path)?.ancestors().skip(1) {
                let _ = File::open(folder).and_then(|folder| folder.sync_all());
            }
        }
        Ok(())
    }

    fn truncate(&mut self, name: &str, len: u64) -> io::Result<()> {
        self.file(name)?.set_len(len)
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        self.open.take_if(|(open, _)| open == name);
        fs::remove_file(self.path.join(name)).or_else(|error| match error.kind() {
            ErrorKind::NotFound => Ok(()),
            _ => Err(error),
        })
    }
}

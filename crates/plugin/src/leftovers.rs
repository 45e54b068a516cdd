use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use skidway_record::Batch;

use crate::Result;

/// Chunks that another program left in its own buffer. They have passed its filters, so the engine takes them
/// straight to outputs, and deletes each once its records are delivered or synced.
///
/// Whatever knows of such a buffer adds it to [`Environment::leftovers`](crate::Environment::leftovers) as it is built.
pub struct Leftovers {
    /// The [`name`](crate::Instance::name) of the output that gets them, past its processors. With `None`, the
    /// outputs that take their tag do, through theirs.
    pub output: Option<String>,
    pub chunks: Box<dyn ChunkFiles>,
}

/// The files of another program's buffer.
pub trait ChunkFiles: Send + Sync {
    /// Oldest first. Asked once, at the start; a folder that doesn't exist has none.
    fn list(&self) -> Result<Vec<PathBuf>>;

    /// All records of a chunk. An error is reported, and the chunk is left as it is.
    fn read(&self, chunk: &Path) -> Result<Vec<Batch>>;

    /// Deletes a chunk, with any file that belongs to it.
    fn remove(&self, chunk: &Path) -> io::Result<()> {
        fs::remove_file(chunk)
    }
}

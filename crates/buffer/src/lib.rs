//! What Skidway keeps on disk: the backlog of each output, and the dead letters.
//!
//! Both are a log of checksummed frames in append-only segment files. `docs/formats.md` specifies the bytes, and
//! every later release must open them.

mod codec;
mod dead_letters;
mod folder;
mod frame;
#[cfg(test)]
mod samples;
mod segments;
mod spool;

pub use dead_letters::{DeadLetterStore, Filed, Letters, Trail};
pub use folder::{DiskFolder, Folder};
pub use segments::{Position, Stretch};
pub use spool::Spool;

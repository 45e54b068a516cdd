//! MessagePack, read into a [`Store`](crate::Store) without copying, and written from one.

mod read;
pub mod write;

pub use read::{Error, Reader};

//! What the input tells the output about a log that passes from one to the other.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// In the input's metadata: the body was a map, though it has the key in which any other body is put.
pub const BODY_IS_MAP: &str = "body_is_map";

/// Whether the config has the output. Without one, records carry no more than they do in Fluent Bit.
#[derive(Clone, Default)]
pub struct Relay(Arc<AtomicBool>);

impl Relay {
    pub fn note_output(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn has_output(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

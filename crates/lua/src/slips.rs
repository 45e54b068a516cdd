//! What `skidway test` is told of scripts that run without an error, but not as their writers meant.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

/// Stands among an environment's definitions. Only after [`Slips::watched`] do filters look for any.
#[derive(Clone, Default)]
pub struct Slips(Option<Arc<Mutex<BTreeSet<String>>>>);

impl Slips {
    pub fn watched() -> Slips {
        Slips(Some(Arc::default()))
    }

    /// Each message once.
    pub fn found(&self) -> Vec<String> {
        self.0.iter().filter_map(|found| found.lock().ok()).flat_map(|found| found.clone()).collect()
    }

    pub(crate) fn are_watched(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn add(&self, message: String) {
        if let Some(Ok(mut found)) = self.0.as_ref().map(|found| found.lock()) {
            found.insert(message);
        }
    }
}

//! Tells a reload whether an input is as it was.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use skidway_options::{Entry, Node, NodeKind};

/// A key with one of these in it may name a file that is read at the start, and that people renew in place.
const FILE_KEYS: [&str; 6] = ["tls", "ssl", "cert", "ca_", "key_", "pattern_path"];

/// The digests of what a config defines under a name, such as its parsers.
#[derive(Default)]
pub struct Identities(HashMap<String, u64>);

impl Identities {
    /// Settings that name it then depend on these entries.
    pub fn define(&mut self, name: &str, entries: &[Entry]) {
        self.0.insert(name.to_lowercase(), self.of(entries));
    }

    /// A digest of the settings, of the definitions that they name, and of the age of their certificates. Where in
    /// the config they stand makes no difference.
    pub fn of<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> u64 {
        let mut digest = DefaultHasher::new();
        entries.into_iter().for_each(|entry| self.add(&entry.key.to_lowercase(), &entry.value, &mut digest));
        digest.finish()
    }

    fn add(&self, key: &str, value: &Node, digest: &mut DefaultHasher) {
        key.hash(digest);
        match &value.kind {
            NodeKind::Text { text, quoted } => {
                (text, quoted).hash(digest);
                text.split(',').for_each(|name| self.0.get(&name.trim().to_lowercase()).hash(digest));
                if FILE_KEYS.iter().any(|part| key.contains(part)) {
                    std::fs::metadata(text).and_then(|file| file.modified()).ok().hash(digest);
                }
            }
            NodeKind::List(items) => items.iter().for_each(|item| self.add(key, item, digest)),
            NodeKind::Map(entries) => self.of(entries).hash(digest),
        }
    }
}

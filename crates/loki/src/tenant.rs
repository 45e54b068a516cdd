use skidway_fluentd_base::{ChunkKeys, Placeholders, new_chunk_id};
use skidway_plugin::Chunk;
use skidway_record::{Record, Store};
use skidway_select::Accessor;

const MAX_LENGTH: usize = 150;

/// Chooses the `X-Scope-OrgID` of each record. An empty one is not sent.
#[derive(Clone)]
pub enum Tenants {
    /// The field, if it is text; else the fixed one.
    Field(Option<Accessor>, String),
    /// With the names of a chunk's parts, and the part of each of its records.
    Placeholders { text: Placeholders, keys: ChunkKeys, names: Vec<Vec<u8>>, parts: Vec<usize> },
}

impl Tenants {
    pub fn begin(&mut self, chunk: &Chunk<'_>) {
        let Tenants::Placeholders { text, keys, names, parts } = self else { return };
        names.clear();
        parts.resize(chunk.record_count(), 0);
        for part in keys.split(chunk) {
            part.records.iter().for_each(|(position, ..)| parts[*position] = names.len());
            names.push(text.render(&part.key, &new_chunk_id(), Vec::extend_from_slice));
        }
    }

    /// That of the record at this position of the chunk.
    pub fn of<'a>(&'a self, position: usize, store: &'a Store, record: &Record) -> Result<&'a [u8], String> {
        let chosen = match self {
            Tenants::Field(key, fixed) => {
                let found = key.as_ref().and_then(|key| store.str(key.get(store, record.body)?));
                match found.filter(|name| !name.is_empty()) {
                    Some(name) => name,
                    None => return Ok(fixed.as_bytes()),
                }
            }
            Tenants::Placeholders { names, parts, .. } => &names[parts[position]],
        };
        check(chosen).map(|()| chosen)
    }
}

/// Loki's rule. It answers a bad name with a status that may mean "try again", which would hold up all records.
fn check(name: &[u8]) -> Result<(), String> {
    let is_plain = name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"!-_.*'()".contains(byte));
    if is_plain && name.len() <= MAX_LENGTH && !matches!(name, b"." | b"..") {
        return Ok(());
    }
    Err(format!("Loki takes no such tenant: a name has up to {MAX_LENGTH} letters, digits and marks of !-_.*'()"))
}

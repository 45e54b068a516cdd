//! The entries of a checklist, arranged so that a lookup doesn't try each of them.

use foldhash::{HashMap, HashSet};

type Bytes = Box<[u8]>;

pub enum List {
    Exact(HashSet<Bytes>),
    /// Each entry is filed under its stem, the text before its first wildcard.
    Partial {
        endings: HashMap<Bytes, Vec<Bytes>>,
        stem_lengths: Vec<usize>,
    },
}

impl List {
    pub fn exact<'a>(entries: impl Iterator<Item = &'a [u8]>) -> List {
        List::Exact(entries.map(Bytes::from).collect())
    }

    pub fn partial<'a>(entries: impl Iterator<Item = &'a [u8]>) -> List {
        let mut endings = HashMap::<Bytes, Vec<Bytes>>::default();
        for entry in entries {
            let (stem, ending) = entry.split_at(entry.iter().take_while(|byte| !b"%_".contains(byte)).count());
            endings.entry(stem.into()).or_default().push(ending.into());
        }
        let mut stem_lengths: Vec<_> = endings.keys().map(|stem| stem.len()).collect();
        stem_lengths.sort_unstable();
        stem_lengths.dedup();
        List::Partial { endings, stem_lengths }
    }

    pub fn contains(&self, value: &[u8]) -> bool {
        match self {
            List::Exact(entries) => entries.contains(value),
            List::Partial { endings, stem_lengths } => {
                stem_lengths.iter().map_while(|length| value.split_at_checked(*length)).any(|(stem, rest)| {
                    endings.get(stem).is_some_and(|endings| endings.iter().any(|ending| starts_like(rest, ending)))
                })
            }
        }
    }
}

/// The earliest place for each part between two `%` leaves the most room for the others, so nothing is retried.
fn starts_like(text: &[u8], pattern: &[u8]) -> bool {
    let mut parts = pattern.split(|byte| *byte == b'%');
    let rest = parts.next().and_then(|first| after(text, first));
    rest.and_then(|rest| parts.try_fold(rest, after_first)).is_some()
}

/// What follows the first place of `part` in `text`.
fn after_first<'a>(text: &'a [u8], part: &[u8]) -> Option<&'a [u8]> {
    std::iter::successors(Some(text), |rest| after_character(rest)).find_map(|rest| after(rest, part))
}

/// What follows `part` at the start of `text`.
fn after<'a>(text: &'a [u8], part: &[u8]) -> Option<&'a [u8]> {
    part.iter()
        .try_fold(text, |rest, byte| if *byte == b'_' { after_character(rest) } else { rest.strip_prefix(&[*byte]) })
}

fn after_character(text: &[u8]) -> Option<&[u8]> {
    let (_, rest) = text.split_first()?;
    let continuation_bytes = rest.iter().take_while(|byte| (0x80..0xc0).contains(*byte)).count();
    Some(&rest[continuation_bytes..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_partial_entry_matches_the_start_with_wildcards() {
        let list = List::partial(["10.1.", "a_c", "%.exe%x", "10.1.2.3.4"].into_iter().map(str::as_bytes));
        for value in ["10.1.", "10.1.9", "aécd", "run.ex.exe -x!"] {
            assert!(list.contains(value.as_bytes()), "{value}");
        }
        for value in ["", "10.1", "110.1.", "ac", "x.exe"] {
            assert!(!list.contains(value.as_bytes()), "{value}");
        }
    }
}

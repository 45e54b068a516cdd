//! Finds keys that a map has more than once.

use foldhash::HashMap;

use crate::{Field, Store};

/// Exact for ordinary maps, at the price of a few instructions a key. For wide ones it leaves the answer to
/// [`last_of_each`], whose time stays linear.
#[inline]
pub fn may_have_duplicates(store: &Store, fields: &[Field]) -> bool {
    const NARROW: usize = 16;
    const WIDE: usize = 96;
    if fields.len() > WIDE {
        return true;
    }
    let mut places = 0..fields.len();
    if fields.len() <= NARROW {
        let mut seen = 0u64;
        return places.any(|place| {
            let key = fields[place].key;
            let last = store.bytes.get(key.range().end.wrapping_sub(1)).filter(|_| !key.is_empty());
            let bit = 1 << ((key.len() * 9 + usize::from(*last.unwrap_or(&0))) % 64);
            let is_suspect = seen & bit != 0;
            seen |= bit;
            is_suspect && came_before(store, fields, place)
        });
    }
    let mut seen = [0u64; 16];
    places.any(|place| {
        let key = store.text(fields[place].key);
        let sample = match key {
            [.., before, last] => u32::from_le_bytes([key[0] ^ key.len() as u8, key[key.len() / 2], *before, *last]),
            _ => key.first().map_or(0, |&only| only.into()),
        };
        let slot = (sample.wrapping_mul(0x9e37_79b1) >> 22) as usize;
        let (word, bit) = (&mut seen[slot / 64], 1 << (slot % 64));
        let is_suspect = *word & bit != 0;
        *word |= bit;
        is_suspect && came_before(store, fields, place)
    })
}

#[inline(never)]
fn came_before(store: &Store, fields: &[Field], place: usize) -> bool {
    let key = store.text(fields[place].key);
    fields[..place].iter().any(|earlier| store.is(earlier.key, key))
}

/// The fields, without those whose key comes again.
#[cold]
pub(super) fn last_of_each(store: &Store, fields: &[Field]) -> Vec<Field> {
    let places: HashMap<_, _> =
        fields.iter().enumerate().map(|(place, field)| (store.text(field.key), place)).collect();
    if places.len() == fields.len() {
        return fields.to_vec();
    }
    let last = fields.iter().enumerate().filter(|(place, field)| places[store.text(field.key)] == *place);
    last.map(|(_, field)| *field).collect()
}

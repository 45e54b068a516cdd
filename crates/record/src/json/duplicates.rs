//! Finds keys that a map has more than once.

use foldhash::HashMap;

use crate::{Field, Store};

/// Exact for ordinary maps, at the price of a few instructions a key. For wide ones it leaves the answer to
/// [`last_of_each`], whose time stays linear.
#[inline]
pub fn may_have_duplicates(store: &Store, fields: &[Field]) -> bool {
    const WIDE: usize = 96;
    if fields.len() < 2 || fields.len() > WIDE {
        return fields.len() > WIDE;
    }
    let mut seen = [0u64; 16];
    fields.iter().enumerate().any(|(place, field)| {
        let key = store.text(field.key);
        let sample = match key {
            [] => 0,
            [.., last] => u32::from_le_bytes([key[0], key[key.len() / 2], *last, key.len() as u8]),
        };
        let slot = (sample.wrapping_mul(0x9e37_79b1) >> 22) as usize;
        let (word, bit) = (&mut seen[slot / 64], 1 << (slot % 64));
        let suspect = *word & bit != 0;
        *word |= bit;
        suspect && fields[..place].iter().any(|earlier| store.text(earlier.key) == key)
    })
}

/// The fields, without those whose key comes again.
#[cold]
pub(super) fn last_of_each(store: &Store, fields: &[Field]) -> Vec<Field> {
    let places: HashMap<_, _> = fields.iter().enumerate().map(|(place, field)| (store.text(field.key), place)).collect();
    if places.len() == fields.len() {
        return fields.to_vec();
    }
    let last = fields.iter().enumerate().filter(|(place, field)| places[store.text(field.key)] == *place);
    last.map(|(_, field)| *field).collect()
}

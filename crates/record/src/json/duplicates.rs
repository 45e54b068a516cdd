//! Finds keys that a map has more than once.

use foldhash::HashMap;

use crate::{Field, Store};

/// Up to this many fields, the keys seen fit in one register.
const NARROW: usize = 20;
pub(super) const WIDE: usize = 128;

/// Exact unless the map is wide.
#[inline]
pub fn may_have_duplicates(store: &Store, fields: &[Field]) -> bool {
    fields.len() > WIDE || superseded(store, fields) != 0
}

/// A bit for each field whose key comes again, at the price of a few instructions a key. Not for wide maps.
pub(super) fn superseded(store: &Store, fields: &[Field]) -> u128 {
    let mut places = 0;
    if fields.len() <= NARROW {
        let mut seen = 0u64;
        for (place, field) in fields.iter().enumerate() {
            let ends = match store.text(field.key) {
                key @ [.., last] => usize::from(key[0]) * 5 + usize::from(*last),
                [] => 0,
            };
            let bit = 1 << ((field.key.len() * 9 + ends) % 64);
            if seen & bit != 0 {
                places |= predecessor(store, fields, place);
            }
            seen |= bit;
        }
        return places;
    }
    let mut seen = [0u64; 16];
    for (place, field) in fields.iter().enumerate() {
        let sample = match store.text(field.key) {
            key @ [.., before, last] => {
                u32::from_le_bytes([key[0] ^ key.len() as u8, key[key.len() / 2], *before, *last])
            }
            key => key.first().map_or(0, |&only| only.into()),
        };
        let slot = (sample.wrapping_mul(0x9e37_79b1) >> 22) as usize;
        let (word, bit) = (&mut seen[slot / 64], 1 << (slot % 64));
        if *word & bit != 0 {
            places |= predecessor(store, fields, place);
        }
        *word |= bit;
    }
    places
}

/// The bit of the nearest earlier field with the same key, if there is one.
#[inline(never)]
fn predecessor(store: &Store, fields: &[Field], place: usize) -> u128 {
    let key = store.text(fields[place].key);
    fields[..place].iter().rposition(|earlier| store.is(earlier.key, key)).map_or(0, |earlier| 1 << earlier)
}

/// The fields, without those whose key comes again. Its time stays linear, however wide the map.
pub(super) fn last_of_each(store: &Store, fields: &[Field]) -> Vec<Field> {
    let places: HashMap<_, _> =
        fields.iter().enumerate().map(|(place, field)| (store.text(field.key), place)).collect();
    if places.len() == fields.len() {
        return fields.to_vec();
    }
    let last = fields.iter().enumerate().filter(|(place, field)| places[store.text(field.key)] == *place);
    last.map(|(_, field)| *field).collect()
}

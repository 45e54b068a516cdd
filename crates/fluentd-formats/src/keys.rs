use foldhash::HashMap;
use skidway_record::{Fields, Store, json};

/// Up to this many fields, comparing all pairs is cheaper than a table.
const NARROW: usize = 64;

/// As in a Ruby hash, a key that repeats keeps its first place and its last value.
#[inline]
pub fn merge_repeats(store: &mut Store, map: &mut Fields) {
    if json::may_have_duplicates(store, store.fields(*map)) {
        merge(store, map);
    }
}

fn merge(store: &mut Store, map: &mut Fields) {
    let mut places = HashMap::default();
    let mut count = 0;
    for index in 0..map.len() {
        let (fields, field) = (store.fields(*map), store.fields(*map)[index]);
        let key = store.text(field.key);
        let place = match map.len() {
            ..=NARROW => fields[..count].iter().position(|kept| store.text(kept.key) == key).unwrap_or(count),
            _ => *places.entry(key.to_vec()).or_insert(count),
        };
        store.fields_mut(*map)[place] = field;
        count = count.max(place + 1);
    }
    let mut kept = 0..count;
    store.retain(map, |_, _| kept.next().is_some());
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::{batch, bodies};

    use super::*;

    #[test]
    fn narrow_and_wide_maps_merge_alike() {
        for width in [1, 200] {
            let middle: String = (0..width).map(|n| format!(r#","k{n}":{n}"#)).collect();
            let mut batch = batch(&[&format!(r#"{{"a":1{middle},"a":2,"z":3}}"#)]);
            merge_repeats(&mut batch.store, &mut batch.records[0].body);
            assert_eq!(bodies(&batch), [format!(r#"{{"a":2{middle},"z":3}}"#)]);
        }
    }
}

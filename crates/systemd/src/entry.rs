//! An entry of the journal as a record.

use std::io;

use foldhash::HashMap;
use skidway_plugin::{Level, Log};
use skidway_record::json::may_have_duplicates;
use skidway_record::{Field, Fields, Record, Store, Text, Value};

use crate::journal::Journal;
use crate::rename::Renaming;

/// The longest value, as for a line of a file. journald takes core dumps of hundreds of megabytes.
pub const MAX_VALUE: usize = 16 << 20;
/// The longest of those that follow once an entry has that much.
const MAX_LATER_VALUE: usize = 4 << 10;

#[derive(Default)]
pub struct Shape {
    pub strips_underscore: bool,
    pub lowers_case: bool,
    pub max_fields: usize,
    pub renaming: Option<Renaming>,
}

impl Shape {
    /// The present entry. What can't be read of it is left out, so that it doesn't hold up the others.
    pub fn read(&self, journal: &mut Journal, store: &mut Store, log: &Log) -> io::Result<Record> {
        let (time, mark) = (journal.time()?, store.begin());
        let (mut count, mut size, mut is_cut) = (0, 0, false);
        let read = journal.fields(|field| {
            let Some(equals) = field.iter().position(|byte| *byte == b'=') else { return };
            let (name, value) = (&field[..equals], &field[equals + 1..]);
            let kept = value.len().min(if size < MAX_VALUE { MAX_VALUE } else { MAX_LATER_VALUE });
            (count, size) = (count + 1, size + kept);
            is_cut |= kept < value.len() || count > self.max_fields;
            if count <= self.max_fields {
                let (key, value) = (self.add_name(store, name), store.add_str(&value[..kept]));
                store.push(key, value);
            }
        });
        if let Err(why) = read {
            log.sparingly(
                Level::Error,
                format_args!("can't read all fields of the entry of {:.6}: {why}", time.as_f64()),
            );
        } else if is_cut {
            let (limit, time) = (self.max_fields, time.as_f64());
            log.sparingly(
                Level::Warn,
                format_args!("the entry of {time:.6} is cut to 16 MiB a value and {limit} fields"),
            );
        }
        let fields = store.finish(mark);
        // Fluent Bit has the array where the second value was.
        let body = merge_repeats(store, fields, 1, |store, all| {
            Value::Array(store.add_fields(all.iter().copied().map(Field::item)))
        });
        Ok(Record::new(time, self.renaming.as_ref().map_or(body, |renaming| renaming.rename(store, body))))
    }

    fn add_name(&self, store: &mut Store, name: &[u8]) -> Text {
        let name = name.strip_prefix(b"_").filter(|_| self.strips_underscore).unwrap_or(name);
        match self.lowers_case {
            true => store.write_text(|_, out| out.extend(name.iter().map(u8::to_ascii_lowercase))),
            false => store.add_text(name),
        }
    }
}

/// Makes one field of those that have the same key. It stands where the first or second of them did.
pub fn merge_repeats(store: &mut Store, map: Fields, nth: usize, merge: fn(&mut Store, &[Value]) -> Value) -> Fields {
    if !may_have_duplicates(store, store.fields(map)) {
        return map;
    }
    let (fields, mut places) = (store.fields(map).to_vec(), HashMap::<_, Vec<usize>>::default());
    fields.iter().enumerate().for_each(|(place, field)| places.entry(store.text(field.key)).or_default().push(place));
    let mut groups = Vec::from_iter(places.into_values());
    groups.sort_by_key(|group| group[nth.min(group.len() - 1)]);
    let merged = Vec::from_iter(groups.iter().map(|group| match group[..] {
        [only] => fields[only],
        _ => Field::new(fields[group[0]].key, merge(store, &Vec::from_iter(group.iter().map(|at| fields[*at].value)))),
    }));
    store.add_fields(merged)
}

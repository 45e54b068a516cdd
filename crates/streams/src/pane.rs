//! The groups of one slice of time, in the order of their first records.

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use skidway_record::msgpack::write;
use skidway_record::number::{write_float, write_integer};
use skidway_sql::ast::Select;
use skidway_sql::{Row, Scalar};

use crate::aggregate::Partial;
use crate::codec::{Decoder, Encoder};

/// What a group takes beside its key and aggregates, and a pane beside its groups.
const GROUP_OVERHEAD: usize = 64;
const PANE_OVERHEAD: usize = 512;

#[derive(Default)]
pub struct Pane {
    /// The values of each group's keys, as MessagePack.
    keys: IndexSet<Box<[u8]>, RandomState>,
    /// Each group's aggregates, end to end.
    partials: Vec<Partial>,
    /// About the bytes that it takes.
    pub size: usize,
}

impl Pane {
    /// Gives the bytes by which it has grown.
    #[inline]
    pub fn add(&mut self, select: &Select, key: &[u8], row: &Row<'_>) -> usize {
        let before = self.size;
        let partials = self.group(select, key).iter_mut().zip(&select.aggregates);
        let growth: usize = partials.map(|(partial, aggregate)| partial.add(aggregate, row, select.keeps_text)).sum();
        self.size += growth;
        self.size - before
    }

    #[inline]
    pub fn group(&mut self, select: &Select, key: &[u8]) -> &mut [Partial] {
        let width = select.aggregates.len();
        let place = self.keys.get_index_of(key).unwrap_or_else(|| {
            self.size += key.len() + width * size_of::<Partial>() + GROUP_OVERHEAD;
            self.size += if self.keys.is_empty() { PANE_OVERHEAD } else { 0 };
            self.partials.extend(select.aggregates.iter().map(|aggregate| Partial::new(aggregate.function)));
            self.keys.insert_full(key.into()).0
        });
        &mut self.partials[place * width..][..width]
    }

    pub fn groups(&self) -> impl Iterator<Item = (&[u8], &[Partial])> {
        let width = self.partials.len() / self.keys.len().max(1);
        self.keys.iter().enumerate().map(move |(place, key)| (&**key, &self.partials[place * width..][..width]))
    }

    pub fn merge(&mut self, select: &Select, other: &Pane) {
        for (key, partials) in other.groups() {
            self.group(select, key).iter_mut().zip(partials).for_each(|(own, other)| own.merge(other));
        }
    }

    pub fn save(&self, out: &mut Encoder) {
        out.count(self.keys.len());
        for (key, partials) in self.groups() {
            out.bytes(key);
            partials.iter().for_each(|partial| partial.save(out));
        }
    }

    pub fn load(select: &Select, from: &mut Decoder) -> Option<Pane> {
        let mut pane = Pane::default();
        for _ in 0..from.int()? {
            for (partial, aggregate) in pane.group(select, from.bytes()?).iter_mut().zip(&select.aggregates) {
                *partial = Partial::load(aggregate.function, from)?;
            }
        }
        pane.size += pane.partials.iter().map(Partial::heap_size).sum::<usize>();
        Some(pane)
    }
}

/// Writes the key of a record's group. `false` if the record lacks a part of it.
#[inline]
pub fn write_key(key: &mut Vec<u8>, select: &Select, row: &Row<'_>) -> bool {
    key.clear();
    for part in &select.group_by {
        match part.value(row) {
            Scalar::Missing => match part.find(row) {
                Some(nested) => write::value(key, row.store, nested),
                None => return false,
            },
            Scalar::Text(text) => match exact_number(text, key).filter(|_| !select.keeps_text) {
                Some(number) => write_plain(key, number),
                None => write::string(key, text),
            },
            other => write_plain(key, other),
        }
    }
    true
}

/// For what needs no store.
fn write_plain(key: &mut Vec<u8>, scalar: Scalar<'_>) {
    if let Scalar::Int(integer) = scalar
        && let Ok(integer) = integer.try_into()
    {
        return write::integer(key, integer);
    }
    let mut store = skidway_record::Store::default();
    scalar.store_in(&mut store).into_iter().for_each(|value| write::value(key, &store, value));
}

/// Fluent Bit groups `"200"` as 200. So does this, but only where the number is written just like the text.
#[inline]
fn exact_number<'a>(text: &'a [u8], scratch: &mut Vec<u8>) -> Option<Scalar<'a>> {
    let (number, start) = (Scalar::Text(text).numeric(), scratch.len());
    match number {
        Scalar::Int(integer) => write_integer(scratch, i64::try_from(integer).ok()?),
        Scalar::Float(float) => write_float(scratch, float),
        _ => return None,
    }
    let is_exact = scratch[start..] == *text;
    scratch.truncate(start);
    is_exact.then_some(number)
}

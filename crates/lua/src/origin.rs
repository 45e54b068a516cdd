//! What a table can't hold of the map or array that it was made from.
//!
//! During a call, [`Origins`] knows the source of each table by its address. A table that a script keeps for a later
//! call, or gives to `cjson.encode`, has only its metatable. That holds a *skeleton*: the source as MessagePack, with
//! `false` for every value that survives the trip by itself. Tables with equal skeletons share one metatable.

use skidway_record::msgpack::write;
use skidway_record::{Fields, Store, Value};

/// The light userdata that stands for null: `flb_null` and `cjson.null`.
pub const NULL: usize = 0;
/// The light userdata that is `cjson.empty_array`.
pub const EMPTY_ARRAY: usize = 1;

/// As in Fluent Bit, a metatable's field of this name says whether its tables are arrays or maps.
pub const KIND_FIELD: &str = "type";
pub const KIND_ARRAY: f64 = 1.0;
pub const KIND_MAP: f64 = 2.0;
/// Where a metatable holds its skeleton.
pub const SKELETON_ITEM: i32 = 1;
/// Where a metatable holds the place of each null by its key, for `records.lua`.
pub const NULLS_ITEM: i32 = 2;

/// From here on, several integers round to one float.
const FIRST_INEXACT: f64 = (1u64 << 53) as f64;

/// The sources of the arguments of one call.
#[derive(Default)]
pub struct Origins {
    /// By address. The tables are anchored, so that no other can take the address of one.
    tables: Vec<(usize, Value)>,
    /// Integers that a float can't hold, by the bits of the float that the script got.
    large_integers: Vec<(u64, i128)>,
    /// How many values the tables held.
    pub size: usize,
}

impl Origins {
    pub fn clear(&mut self) {
        self.tables.clear();
        self.large_integers.clear();
        self.size = 0;
    }

    /// Returns how many tables there are now.
    pub fn add_table(&mut self, address: usize, source: Value, fields: Fields) -> usize {
        self.size += fields.len();
        self.tables.push((address, source));
        self.tables.len()
    }

    /// Returns the float that stands for `integer`.
    pub fn add_integer(&mut self, integer: i128, rounded: f64) -> f64 {
        if rounded.abs() >= FIRST_INEXACT {
            self.large_integers.push((rounded.to_bits(), integer));
        }
        rounded
    }

    /// Comes between adding and looking up.
    pub fn seal(&mut self) {
        self.tables.sort_unstable_by_key(|&(address, _)| address);
        self.large_integers.sort_unstable();
        self.large_integers.dedup();
    }

    pub fn table(&self, address: usize) -> Option<Value> {
        self.tables.binary_search_by_key(&address, |&(address, _)| address).ok().map(|found| self.tables[found].1)
    }

    /// The one large integer that rounds to `number`, so that an ID stays exact when a script moves it.
    pub fn large_integer(&self, number: f64) -> Option<Value> {
        let first = self.large_integers.partition_point(|&(bits, _)| bits < number.to_bits());
        let mut matches = self.large_integers[first..].iter().take_while(|&&(bits, _)| bits == number.to_bits());
        let &(_, integer) = matches.next().filter(|_| matches.next().is_none())?;
        Some(i64::try_from(integer).map_or(Value::Uint(integer as u64), Value::Int))
    }
}

/// Whether `value` would come back from Lua as something else, or not at all.
pub fn is_lossy(value: Value, null_as_marker: bool) -> bool {
    match value {
        Value::Str(_) | Value::Bool(_) | Value::Array(_) | Value::Map(_) => false,
        Value::Null => !null_as_marker,
        Value::Int(integer) => (integer as f64).abs() >= FIRST_INEXACT,
        Value::Float(number) => whole(number).is_some(),
        Value::Uint(_) | Value::Bin(_) | Value::Ext(..) => true,
    }
}

/// The integer that `number` equals, if 64 bits hold one.
pub fn whole(number: f64) -> Option<i64> {
    let integer = number as i64;
    (integer as f64 == number && integer != i64::MAX).then_some(integer)
}

pub fn write_skeleton(out: &mut Vec<u8>, store: &Store, fields: Fields, is_map: bool, null_as_marker: bool) {
    if is_map {
        write::map_header(out, fields.len());
    } else {
        write::array_header(out, fields.len());
    }
    for field in store.fields(fields) {
        if is_map {
            write::value(out, store, Value::Str(field.key));
        }
        if is_lossy(field.value, null_as_marker) {
            write::value(out, store, field.value);
        } else {
            write::boolean(out, false);
        }
    }
}

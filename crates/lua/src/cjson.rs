//! The native half of the `cjson` module; `cjson.lua` is its face. Each function returns `true` and its result, or
//! `false` and a message.

use std::cell::Cell;

use skidway_record::{MAX_DEPTH, Store, Value, json};

use crate::origin::{EMPTY_ARRAY, NULL, Origins};
use crate::push::{check_table, push_text};
use crate::read::{Aids, Reader, Rules, Scratch};
use crate::runtime;
use crate::stack::{Item, Native, Slot, Stack};

/// Buffers that have held more than this are freed.
const KEPT_BYTES: usize = 1 << 20;

pub fn install(stack: &mut Stack, array_metatable: Slot, aids: Aids) -> Result<(), String> {
    let arguments = |stack: &mut Stack| {
        stack.push_native::<Encode>();
        stack.push_native::<Decode>();
        stack.push_marker(NULL);
        stack.push_marker(EMPTY_ARRAY);
        stack.push_copy(array_metatable);
        stack.push_copy(aids.kind_field);
        stack.push_copy(aids.assigned_nulls);
    };
    runtime::run(stack, c"=cjson", include_str!("cjson.lua"), 0, arguments).map(drop)
}

#[derive(Default)]
struct Buffers {
    store: Store,
    scratch: Scratch,
    text: Vec<u8>,
}

thread_local! {
    /// Taken while in use, since a finalizer may call `cjson` in the middle of a call.
    static BUFFERS: Cell<Buffers> = Cell::default();
}

/// Runs `work`, which pushes its result last, and returns that or its error to Lua.
fn answer(stack: &mut Stack, work: fn(&mut Stack, &mut Buffers) -> Result<Slot, String>) -> u16 {
    let mut buffers = BUFFERS.take();
    let empty = buffers.store.checkpoint();
    let height = stack.height();
    match work(stack, &mut buffers) {
        Ok(result) => {
            stack.push_bool(true);
            stack.push_copy(result);
        }
        Err(message) => {
            stack.truncate(height);
            stack.push_bool(false);
            stack.push_str(message.as_bytes());
        }
    }
    if buffers.store.size() <= KEPT_BYTES {
        buffers.store.roll_back(empty);
        BUFFERS.set(buffers);
    }
    2
}

/// The settings of a `cjson` instance, as its functions store them.
#[derive(Clone, Copy)]
struct Settings(Slot);

impl Settings {
    fn is_on(self, stack: &mut Stack, name: &str) -> bool {
        let setting = stack.push_field(self.0, name);
        !matches!(stack.get(setting), Item::Nil | Item::Bool(false))
    }

    fn count(self, stack: &mut Stack, name: &str) -> usize {
        let setting = stack.push_field(self.0, name);
        stack.get(setting).to_number().unwrap_or(0.0) as usize
    }
}

/// Takes the value, the settings, and the two [`Aids`].
struct Encode;

impl Native for Encode {
    fn call(stack: &mut Stack) -> u16 {
        answer(stack, encode)
    }
}

fn encode(stack: &mut Stack, Buffers { store, scratch, text }: &mut Buffers) -> Result<Slot, String> {
    let [value, settings, kind_field, assigned_nulls] = [1, 2, 3, 4].map(Slot::argument);
    let settings = Settings(settings);
    let rules = &Rules {
        max_depth: settings.count(stack, "encode_max_depth").min(MAX_DEPTH),
        empty_is_array: !settings.is_on(stack, "encode_empty_table_as_object"),
        sparse_length: settings.count(stack, "sparse_safe"),
        sparse_ratio: Some(settings.count(stack, "sparse_ratio")).filter(|&ratio| ratio > 0).unwrap_or(usize::MAX),
        skip_unsupported: settings.is_on(stack, "encode_skip_unsupported_value_types"),
        ..Rules::default()
    };
    let floats = Floats {
        digits: settings.count(stack, "encode_number_precision"),
        must_be_finite: !settings.is_on(stack, "encode_invalid_numbers"),
    };
    let (origins, aids) = (&Origins::default(), Aids { kind_field, assigned_nulls });
    let mut reader = Reader { stack, store, rules, origins, aids, scratch, values_read: 0 };
    let value = reader.read(value, Value::Null).map_err(|fault| format!("Cannot serialise {fault}"))?;
    let value = floats.apply(store, value)?;

    text.clear();
    json::Writer::UTF8.value(text, store, value);
    if memchr::memchr(b'/', text).is_some() && settings.is_on(stack, "encode_escape_forward_slash") {
        // In JSON a slash can only be inside a string.
        return push_text(stack, &text.split(|&byte| byte == b'/').collect::<Vec<_>>().join(&b"\\/"[..]));
    }
    push_text(stack, text)
}

#[derive(Clone, Copy)]
struct Floats {
    digits: usize,
    must_be_finite: bool,
}

impl Floats {
    /// So many significant digits hold any float.
    const EXACT: usize = 17;

    fn apply(self, store: &mut Store, value: Value) -> Result<Value, String> {
        match value {
            Value::Float(number) if !number.is_finite() && self.must_be_finite => {
                return Err("Cannot serialise number: must not be NaN or Infinity".into());
            }
            Value::Float(number) if (1..Self::EXACT).contains(&self.digits) => {
                return Ok(format!("{number:.*e}", self.digits - 1).parse().map_or(value, Value::Float));
            }
            Value::Array(fields) | Value::Map(fields) => {
                for index in 0..fields.len() {
                    store.fields_mut(fields)[index].value = self.apply(store, store.fields(fields)[index].value)?;
                }
            }
            _ => {}
        }
        Ok(value)
    }
}

/// Takes the text, the settings, and the metatable of arrays.
struct Decode;

impl Native for Decode {
    fn call(stack: &mut Stack) -> u16 {
        answer(stack, decode)
    }
}

fn decode(stack: &mut Stack, Buffers { store, .. }: &mut Buffers) -> Result<Slot, String> {
    let [text, settings, array_metatable] = [1, 2, 3].map(Slot::argument);
    let text = match stack.get(text) {
        Item::Str(text) if store.has_room(text.len()) => store.add_text(text),
        Item::Str(_) => return Err("the JSON is too long".into()),
        other => return Err(format!("bad argument #1 to 'decode' (expected a string, got {})", other.type_name())),
    };
    let value = json::parse(store, text).map_err(|error| error.to_string())?;
    let decoder = Decoder {
        store,
        array_metatable,
        marks_all_arrays: Settings(settings).is_on(stack, "decode_array_with_array_mt"),
        max_depth: Settings(settings).count(stack, "decode_max_depth"),
    };
    decoder.push(stack, value, 1)
}

struct Decoder<'a> {
    store: &'a Store,
    array_metatable: Slot,
    /// An empty array is always marked, or it would come back as `{}`.
    marks_all_arrays: bool,
    max_depth: usize,
}

impl Decoder<'_> {
    fn push(&self, stack: &mut Stack, value: Value, depth: usize) -> Result<Slot, String> {
        Ok(match value {
            Value::Array(_) | Value::Map(_) if depth > self.max_depth => {
                return Err(format!("the JSON is nested more than {} levels deep", self.max_depth));
            }
            Value::Array(items) => {
                check_table(stack, items.len(), depth)?;
                let table = stack.push_table(items.len(), 0);
                for (item, index) in self.store.fields(items).iter().zip(1..) {
                    self.push(stack, item.value, depth + 1)?;
                    stack.set_item(table, index);
                }
                if self.marks_all_arrays || items.is_empty() {
                    stack.push_copy(self.array_metatable);
                    stack.set_metatable(table);
                }
                table
            }
            Value::Map(map) => {
                check_table(stack, map.len(), depth)?;
                let table = stack.push_table(0, map.len());
                for field in self.store.fields(map) {
                    push_text(stack, self.store.text(field.key))?;
                    self.push(stack, field.value, depth + 1)?;
                    stack.set_field(table);
                }
                table
            }
            Value::Str(text) | Value::Bin(text) | Value::Ext(_, text) => push_text(stack, self.store.text(text))?,
            Value::Int(integer) => stack.push_number(integer as f64),
            Value::Uint(integer) => stack.push_number(integer as f64),
            Value::Float(number) => stack.push_number(number),
            Value::Bool(truth) => stack.push_bool(truth),
            Value::Null => stack.push_marker(NULL),
        })
    }
}

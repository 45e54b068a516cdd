//! A safe face on LuaJIT's C API; the only `unsafe` code in the crate.
//!
//! Lua raises errors by unwinding, and a release build aborts when anything unwinds into Rust. So nothing here lets
//! an error pass a Rust frame: Lua code runs only under [`Stack::call`], tables are accessed raw (no metamethods),
//! and a [`Native`] function returns its errors as values, for a Lua wrapper to raise. Finalizers may run when a
//! method allocates, but LuaJIT runs them protected and on a stack of their own.
//!
//! What remains is the system refusing memory to one of these methods. That ends the process, as it does anywhere
//! in Rust, and in a defined way, because the bindings are `extern "C-unwind"`.
//!
//! The API's preconditions hold as follows. A [`Slot`] is positive, and LuaJIT reads one past the top as nil. Methods
//! that pop or need a table assert it. LuaJIT grows the stack on every push.

use std::alloc::{self, Layout};
use std::ffi::{CStr, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use mlua_sys as ffi;

/// The longest string that may be pushed. LuaJIT raises an error just below 2 GiB.
pub const MAX_STRING: usize = 1 << 30;
/// The most entries that a table may be given. LuaJIT raises an error at twice as many.
pub const MAX_TABLE: usize = 1 << 25;

/// A Lua state with the standard libraries. Dropping it runs finalizers, which flush and close the script's files.
pub struct Vm(NonNull<ffi::lua_State>);

// SAFETY: a Lua state is not tied to a thread, and it is used only through `&mut self`.
unsafe impl Send for Vm {}

impl Vm {
    pub fn new() -> Result<Self, String> {
        // SAFETY: `reallocate` keeps Lua's contract for an allocator; null means that there was no memory.
        let state = unsafe {
            // LuaJIT keeps 47 bits of an address. Elsewhere only its own allocator sees to that.
            if cfg!(target_arch = "x86_64") {
                ffi::lua_newstate(reallocate, ptr::null_mut())
            } else {
                ffi::luaL_newstate()
            }
        };
        let state = NonNull::new(state).ok_or("not enough memory to start Lua")?;
        // SAFETY: the state is valid and new.
        unsafe {
            ffi::lua_atpanic(state.as_ptr(), enter::<LastWords>);
            ffi::luaL_openlibs(state.as_ptr());
        }
        Ok(Self(state))
    }

    pub fn stack(&mut self) -> Stack<'_> {
        // SAFETY: the state is valid, and borrowed for as long as the result lives.
        unsafe { Stack::of(self.0.as_ptr()) }
    }
}

/// Says why Lua is about to end the process, after an error outside any protected call.
struct LastWords;

impl Native for LastWords {
    fn call(stack: &mut Stack) -> u16 {
        eprintln!("skidway: Lua can't go on: {}", stack.pop_error());
        0
    }
}

/// The process's own allocator is faster than LuaJIT's with the tables and strings of each record.
unsafe extern "C" fn reallocate(_: *mut c_void, block: *mut c_void, old_size: usize, size: usize) -> *mut c_void {
    let layout = |size| Layout::from_size_align(size, align_of::<u64>());
    let (Ok(old), Ok(new)) = (layout(old_size), layout(size)) else { return ptr::null_mut() };
    // SAFETY: Lua passes null or a block that it got here, with its size. No block of no bytes is asked for.
    unsafe {
        match (block.is_null(), size) {
            (true, 0) => ptr::null_mut(),
            (true, _) => alloc::alloc(new).cast(),
            (false, 0) => {
                alloc::dealloc(block.cast(), old);
                ptr::null_mut()
            }
            (false, _) => alloc::realloc(block.cast(), old, size).cast(),
        }
    }
}

impl Drop for Vm {
    fn drop(&mut self) {
        // SAFETY: the state is valid, and no `Stack` borrows it any more.
        unsafe { ffi::lua_close(self.0.as_ptr()) }
    }
}

/// A position on the stack, counted from 1 at the bottom.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot(u16);

impl Slot {
    /// The place of a [`Native`] function's argument, counted from 1.
    pub const fn argument(number: u16) -> Self {
        assert!(number > 0);
        Self(number)
    }

    pub fn above(self, distance: u16) -> Self {
        Self(self.0.saturating_add(distance))
    }

    /// Slots that are 64 apart share one.
    #[inline(always)]
    fn bit(self) -> u64 {
        1 << (self.0 % 64)
    }

    fn index(self) -> c_int {
        self.0.into()
    }
}

/// What a slot holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Item<'a> {
    Nil,
    Bool(bool),
    Number(f64),
    Str(&'a [u8]),
    Table,
    Function,
    /// Light userdata, by its address.
    Marker(usize),
    Other(&'static str),
}

impl Item<'_> {
    /// As in Lua, a string of digits counts as a number.
    pub fn to_number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Str(text) => str::from_utf8(text).ok()?.trim().parse().ok(),
            _ => None,
        }
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::Str(_) => "a string",
            Self::Table => "a table",
            Self::Function => "a function",
            Self::Marker(_) => "userdata",
            Self::Other(name) => name,
        }
    }
}

/// A function that Lua can call.
pub trait Native {
    /// Finds its arguments on the stack, pushes its results, and returns how many there are.
    fn call(stack: &mut Stack) -> u16;
}

unsafe extern "C-unwind" fn enter<F: Native>(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua passes the running state, which nothing else uses until this function returns.
    let mut stack = unsafe { Stack::of(state) };
    let results = F::call(&mut stack);
    assert!(results <= stack.height);
    results.into()
}

/// The stack of a Lua state, or of one call to a [`Native`] function.
pub struct Stack<'vm> {
    state: *mut ffi::lua_State,
    /// Mirrors `lua_gettop`. Lua allows a frame 8,000 slots.
    height: u16,
    /// A bit for each of the lowest slots that is known to hold a table, which spares asking Lua before each use.
    tables: u64,
    vm: PhantomData<&'vm mut Vm>,
}

impl Stack<'_> {
    /// # Safety
    /// `state` is valid, and used through the result alone while that lives.
    unsafe fn of(state: *mut ffi::lua_State) -> Self {
        // SAFETY: the caller's promise. A whole Lua stack has fewer than 2^16 slots.
        Self { state, height: unsafe { ffi::lua_gettop(state) } as u16, tables: 0, vm: PhantomData }
    }

    pub fn height(&self) -> u16 {
        self.height
    }

    /// Whether `slots` more values fit. Recursive code asks at each level.
    pub fn has_room(&mut self, slots: u16) -> bool {
        // SAFETY: reports failure instead of raising it.
        unsafe { ffi::lua_checkstack(self.state, slots.into()) != 0 }
    }

    #[inline(always)]
    pub fn truncate(&mut self, height: u16) {
        assert!(height <= self.height);
        self.height = height;
        // SAFETY: the stack only shrinks.
        unsafe { ffi::lua_settop(self.state, height.into()) }
    }

    #[inline(always)]
    pub fn pop(&mut self) {
        self.expect(1);
        self.truncate(self.height - 1);
    }

    /// Pops a value into `slot`.
    pub fn replace(&mut self, slot: Slot) {
        assert!(slot.0 < self.height);
        self.tables &= !slot.bit();
        self.height -= 1;
        // SAFETY: both the slot and the value exist.
        unsafe { ffi::lua_replace(self.state, slot.index()) }
    }

    #[inline(always)]
    pub fn get(&self, slot: Slot) -> Item<'_> {
        let (state, index) = (self.state, slot.index());
        // SAFETY: each accessor matches the type, so none converts or allocates. A string stays alive while it is on
        // the stack, which can't change while `self` is borrowed.
        unsafe {
            match ffi::lua_type(state, index) {
                ffi::LUA_TSTRING => {
                    let mut length = 0;
                    let start = ffi::lua_tolstring(state, index, &mut length);
                    Item::Str(std::slice::from_raw_parts(start.cast(), length))
                }
                ffi::LUA_TNUMBER => Item::Number(ffi::lua_tonumber(state, index)),
                ffi::LUA_TTABLE => Item::Table,
                ffi::LUA_TBOOLEAN => Item::Bool(ffi::lua_toboolean(state, index) != 0),
                ffi::LUA_TNIL | ffi::LUA_TNONE => Item::Nil,
                ffi::LUA_TFUNCTION => Item::Function,
                ffi::LUA_TLIGHTUSERDATA => Item::Marker(ffi::lua_touserdata(state, index).addr()),
                ffi::LUA_TTHREAD => Item::Other("a coroutine"),
                ffi::LUA_TCDATA => Item::Other("cdata"),
                _ => Item::Other("userdata"),
            }
        }
    }

    /// The identity of a table, for as long as it lives.
    pub fn address(&self, slot: Slot) -> usize {
        // SAFETY: any slot may be read.
        unsafe { ffi::lua_topointer(self.state, slot.index()).addr() }
    }

    pub fn push_nil(&mut self) -> Slot {
        // SAFETY: no preconditions.
        unsafe { ffi::lua_pushnil(self.state) };
        self.pushed()
    }

    pub fn push_bool(&mut self, value: bool) -> Slot {
        // SAFETY: no preconditions.
        unsafe { ffi::lua_pushboolean(self.state, value.into()) };
        self.pushed()
    }

    #[inline(always)]
    pub fn push_number(&mut self, value: f64) -> Slot {
        // SAFETY: no preconditions; LuaJIT makes a NaN canonical, so it can't pass for a tagged pointer.
        unsafe { ffi::lua_pushnumber(self.state, value) };
        self.pushed()
    }

    #[inline(always)]
    pub fn push_str(&mut self, bytes: &[u8]) -> Slot {
        assert!(bytes.len() <= MAX_STRING);
        // SAFETY: the bytes are valid for their length, and Lua copies them.
        unsafe { ffi::lua_pushlstring_(self.state, bytes.as_ptr().cast(), bytes.len()) };
        self.pushed()
    }

    pub fn push_marker(&mut self, address: usize) -> Slot {
        // SAFETY: Lua never follows light userdata.
        unsafe { ffi::lua_pushlightuserdata(self.state, ptr::without_provenance_mut(address)) };
        self.pushed()
    }

    #[inline(always)]
    pub fn push_copy(&mut self, slot: Slot) -> Slot {
        // SAFETY: any slot may be read.
        unsafe { ffi::lua_pushvalue(self.state, slot.index()) };
        self.pushed()
    }

    pub fn push_native<F: Native>(&mut self) -> Slot {
        // SAFETY: `enter` is a valid C function without upvalues.
        unsafe { ffi::lua_pushcclosure(self.state, enter::<F>, 0) };
        self.pushed()
    }

    /// Pushes an empty table with room for so many items and named fields.
    pub fn push_table(&mut self, items: usize, fields: usize) -> Slot {
        assert!(items <= MAX_TABLE && fields <= MAX_TABLE);
        // SAFETY: the sizes are within LuaJIT's limits.
        unsafe { ffi::lua_createtable(self.state, items as c_int, fields as c_int) };
        self.pushed()
    }

    /// Pushes `table[index]`.
    #[inline(always)]
    pub fn push_item(&mut self, table: Slot, index: i32) -> Slot {
        self.expect_table(table);
        // SAFETY: the slot holds a table.
        unsafe { ffi::lua_rawgeti_(self.state, table.index(), index) };
        self.pushed()
    }

    /// Pops a value into `table[index]`.
    #[inline(always)]
    pub fn set_item(&mut self, table: Slot, index: i32) {
        self.expect_table(table);
        // SAFETY: the slot holds a table, so the stack has a value to pop.
        unsafe { ffi::lua_rawseti_(self.state, table.index(), index) };
        self.height -= 1;
    }

    /// Replaces the key on top of the stack with `table[key]`.
    #[inline(always)]
    pub fn look_up(&mut self, table: Slot) -> Slot {
        self.expect_table(table);
        // SAFETY: the slot holds a table, so the stack has a value to use as the key.
        unsafe { ffi::lua_rawget_(self.state, table.index()) };
        self.tables &= !Slot(self.height).bit();
        Slot(self.height)
    }

    /// Pushes `table[name]`.
    pub fn push_field(&mut self, table: Slot, name: &str) -> Slot {
        self.push_str(name.as_bytes());
        self.look_up(table)
    }

    /// Pops a value, and below it a key that is neither nil nor NaN, into `table[key]`.
    #[inline(always)]
    pub fn set_field(&mut self, table: Slot) {
        self.expect_table(table);
        self.expect(2);
        // SAFETY: the slot holds a table, and the stack two values.
        unsafe { ffi::lua_rawset(self.state, table.index()) };
        self.height -= 2;
    }

    /// Pops a key of `table` (nil to begin), and pushes the next key and its value, if there is one.
    #[inline(always)]
    pub fn next(&mut self, table: Slot) -> Option<(Slot, Slot)> {
        self.expect_table(table);
        // SAFETY: the slot holds a table, so the stack has a value to use as the key.
        if unsafe { ffi::lua_next(self.state, table.index()) } == 0 {
            self.height -= 1;
            return None;
        }
        self.tables &= !Slot(self.height).bit();
        Some((Slot(self.height), self.pushed()))
    }

    pub fn push_metatable(&mut self, table: Slot) -> Option<Slot> {
        // SAFETY: any slot may be read.
        (unsafe { ffi::lua_getmetatable(self.state, table.index()) } != 0).then(|| self.pushed())
    }

    /// Pops a table and makes it the metatable of `table`.
    pub fn set_metatable(&mut self, table: Slot) {
        self.expect_table(table);
        self.expect_table(Slot(self.height));
        // SAFETY: both are tables.
        unsafe { ffi::lua_setmetatable(self.state, table.index()) };
        self.height -= 1;
    }

    /// Compiles `source` without running it, and pushes it as a function.
    pub fn load(&mut self, source: &[u8], name: &CStr) -> Result<Slot, String> {
        // SAFETY: both pointers are valid during the call, which is protected and pushes one value.
        let status = unsafe { ffi::luaL_loadbuffer(self.state, source.as_ptr().cast(), source.len(), name.as_ptr()) };
        let function = self.pushed();
        if status == ffi::LUA_OK { Ok(function) } else { Err(self.pop_error()) }
    }

    /// Calls `function` with the values above it, and replaces them all with its results; returns the first.
    /// An error goes through `handler`, a function lower on the stack.
    pub fn call(&mut self, function: Slot, results: u16, handler: Option<Slot>) -> Result<Slot, String> {
        assert!(function.0 <= self.height && handler.is_none_or(|handler| handler.0 < function.0));
        assert!(self.has_room(results));
        let arguments = self.height - function.0;
        // SAFETY: the function, its arguments and the handler exist, the results fit, and the call is protected.
        let status =
            unsafe { ffi::lua_pcall(self.state, arguments.into(), results.into(), handler.map_or(0, Slot::index)) };
        // An unsandboxed script can reach into any frame.
        self.tables = 0;
        if status != ffi::LUA_OK {
            self.height = function.0;
            return Err(self.pop_error());
        }
        self.height = function.0 - 1 + results;
        Ok(function)
    }

    fn pop_error(&mut self) -> String {
        let message = match self.get(Slot(self.height)) {
            Item::Str(message) => String::from_utf8_lossy(message).into_owned(),
            other => format!("the error is {}", other.type_name()),
        };
        self.pop();
        message
    }

    #[inline(always)]
    fn pushed(&mut self) -> Slot {
        self.height += 1;
        self.tables &= !Slot(self.height).bit();
        Slot(self.height)
    }

    fn expect(&self, values: u16) {
        assert!(self.height >= values);
    }

    #[inline(always)]
    fn expect_table(&mut self, slot: Slot) {
        if slot.0 > self.height.min(63) || self.tables & slot.bit() == 0 {
            // SAFETY: any slot may be read.
            assert!(unsafe { ffi::lua_type(self.state, slot.index()) } == ffi::LUA_TTABLE);
            self.tables |= if slot.0 < 64 { slot.bit() } else { 0 };
        }
    }
}

//! The calls into PCRE2. The `pcre2` crate offers neither limits on a search nor a last starting position.

use std::cell::RefCell;
use std::ops::RangeInclusive;
use std::ptr::{self, NonNull};

use pcre2_sys::*;

use crate::Span;

pub const UNSET: usize = PCRE2_UNSET;

/// The size of the backtracking stack that each thread keeps. Only the pages in use take memory.
pub const THREAD_STACK: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Ascii,
    Unicode,
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// Backtracking steps for each starting position.
    pub steps: u32,
    /// Bytes of backtracking stack.
    pub stack: usize,
}

#[derive(Debug)]
pub enum Exhausted {
    Steps,
    Stack,
}

pub struct Program {
    code: NonNull<pcre2_code_8>,
    mode: Mode,
    /// False where the system forbids generating machine code; PCRE2 then interprets the pattern.
    jit: bool,
    anchored: bool,
    spans: u32,
}

// SAFETY: PCRE2 never changes a pattern once it is compiled, and any thread may use or free it.
unsafe impl Send for Program {}
// SAFETY: as above.
unsafe impl Sync for Program {}

impl Program {
    pub fn compile(pattern: &str, mode: Mode) -> Result<Self, String> {
        let unicode = if mode == Mode::Unicode { PCRE2_UTF | PCRE2_UCP } else { 0 };
        // They never match, but ranges such as `\ud800-\udfff` name them.
        let surrogates = if mode == Mode::Unicode { PCRE2_EXTRA_ALLOW_SURROGATE_ESCAPES } else { 0 };
        let options = PCRE2_MULTILINE | PCRE2_USE_OFFSET_LIMIT | unicode;
        let (mut error, mut offset, mut groups, mut all_options) = (0, 0, 0u32, 0u32);
        // SAFETY: the pattern goes with its length, the context is checked and then freed once, and both facts that
        // are asked for are 32 bits wide.
        unsafe {
            let context = allocated(pcre2_compile_context_create_8(ptr::null_mut()));
            pcre2_set_newline_8(context, PCRE2_NEWLINE_LF);
            pcre2_set_bsr_8(context, PCRE2_BSR_UNICODE);
            pcre2_set_compile_extra_options_8(
                context,
                PCRE2_EXTRA_ASCII_BSD | PCRE2_EXTRA_ASCII_BSS | PCRE2_EXTRA_ASCII_BSW | surrogates,
            );
            let code = pcre2_compile_8(pattern.as_ptr(), pattern.len(), options, &mut error, &mut offset, context);
            pcre2_compile_context_free_8(context);
            let code = NonNull::new(code).ok_or_else(|| error_message(error))?;
            let jit = pcre2_jit_compile_8(code.as_ptr(), PCRE2_JIT_COMPLETE) == 0;
            pcre2_pattern_info_8(code.as_ptr(), PCRE2_INFO_CAPTURECOUNT, (&raw mut groups).cast());
            pcre2_pattern_info_8(code.as_ptr(), PCRE2_INFO_ALLOPTIONS, (&raw mut all_options).cast());
            Ok(Self { code, mode, jit, anchored: all_options & PCRE2_ANCHORED != 0, spans: groups + 1 })
        }
    }

    /// For a pattern that matches only at the start of a line: the ASCII bytes that can't be the first there.
    pub fn ruled_out_starts(&self) -> u128 {
        const AT_LINE_STARTS: u32 = 2;
        let mut kind = 0u32;
        // SAFETY: that fact is 32 bits wide, each subject is one valid character, and the match data is freed once.
        unsafe {
            pcre2_pattern_info_8(self.code.as_ptr(), PCRE2_INFO_FIRSTCODETYPE, (&raw mut kind).cast());
            if kind != AT_LINE_STARTS && !self.anchored {
                return 0;
            }
            let data = allocated(pcre2_match_data_create_8(1, ptr::null_mut()));
            let scratch = Scratch::new(THREAD_STACK);
            pcre2_set_match_limit_8(scratch.context, 1000);
            // A hard partial match says whether more text could make a difference.
            let options = PCRE2_ANCHORED | PCRE2_PARTIAL_HARD | PCRE2_NO_JIT;
            let fails = |byte: &u8| {
                pcre2_match_8(self.code.as_ptr(), byte, 1, 0, options, data, scratch.context) == PCRE2_ERROR_NOMATCH
            };
            let bytes = (0..128).filter(fails).fold(0, |bytes, byte| bytes | 1 << byte);
            pcre2_match_data_free_8(data);
            bytes
        }
    }

    /// Pairs the program with `bytes`, if they are in its encoding.
    #[inline]
    pub fn accept<'a>(&'a self, bytes: &'a [u8]) -> Option<Subject<'a>> {
        let fits = match self.mode {
            Mode::Ascii => is_ascii(bytes),
            Mode::Unicode => simdutf8::basic::from_utf8(bytes).is_ok(),
        };
        fits.then_some(Subject { program: self, bytes })
    }

    pub fn accept_text<'a>(&'a self, text: &'a str) -> Subject<'a> {
        Subject { program: self, bytes: text.as_bytes() }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the code is ours alone.
        unsafe { pcre2_code_free_8(self.code.as_ptr()) }
    }
}

/// A program and valid UTF-8 to search, which PCRE2 then need not check.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    program: &'a Program,
    bytes: &'a [u8],
}

impl Subject<'_> {
    pub fn len(self) -> usize {
        self.bytes.len()
    }

    /// Whether a match can start at the first byte only.
    pub fn is_anchored(self) -> bool {
        self.program.anchored
    }

    /// Looks for a match that starts within `starts`, and appends its groups to `spans`.
    #[inline]
    pub fn search(
        self,
        starts: RangeInclusive<usize>,
        limits: Limits,
        spans: Option<&mut Vec<Span>>,
    ) -> Result<bool, Exhausted> {
        let is_boundary = |&at: &usize| self.bytes.get(at).map_or(at == self.len(), |byte| byte & 0xC0 != 0x80);
        let Some(first) = starts.clone().find(is_boundary) else { return Ok(false) };
        let starts = first..=*starts.end();
        if limits.stack > THREAD_STACK {
            return Scratch::new(limits.stack).search(self, starts, limits.steps, spans);
        }
        SCRATCH.with_borrow_mut(|scratch| scratch.search(self, starts, limits.steps, spans))
    }
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = RefCell::new(Scratch::new(THREAD_STACK));
}

/// The memory that a search works in.
struct Scratch {
    context: *mut pcre2_match_context_8,
    stack: *mut pcre2_jit_stack_8,
    data: *mut pcre2_match_data_8,
    capacity: u32,
}

impl Scratch {
    fn new(stack_size: usize) -> Self {
        // SAFETY: the context is checked. A null stack, where none can be had, selects PCRE2's small default.
        unsafe {
            let context = allocated(pcre2_match_context_create_8(ptr::null_mut()));
            let stack = pcre2_jit_stack_create_8(stack_size, stack_size, ptr::null_mut());
            pcre2_jit_stack_assign_8(context, None, stack.cast());
            // The interpreter keeps its stack on the heap, in frames several times as large.
            pcre2_set_heap_limit_8(context, u32::try_from(stack_size / 1024 * 4).unwrap_or(u32::MAX));
            Self { context, stack, data: ptr::null_mut(), capacity: 0 }
        }
    }

    #[inline(always)]
    fn search(
        &mut self,
        Subject { program, bytes }: Subject<'_>,
        starts: RangeInclusive<usize>,
        steps: u32,
        spans: Option<&mut Vec<Span>>,
    ) -> Result<bool, Exhausted> {
        let run = if program.jit { pcre2_jit_match_8 } else { pcre2_match_8 };
        // An empty slice points nowhere, and vector instructions may read around the pointer.
        let text = if bytes.is_empty() { c"".as_ptr().cast() } else { bytes.as_ptr() };
        // SAFETY: a `Subject` is valid UTF-8 and the first start is on a character boundary within it. The match data
        // has room for the program's groups, and is read only as far as PCRE2 says that it filled it.
        unsafe {
            if self.capacity < program.spans {
                pcre2_match_data_free_8(self.data);
                self.data = allocated(pcre2_match_data_create_8(program.spans, ptr::null_mut()));
                self.capacity = program.spans;
            }
            pcre2_set_match_limit_8(self.context, steps);
            pcre2_set_offset_limit_8(self.context, if *starts.end() < bytes.len() { *starts.end() } else { UNSET });
            let code = program.code.as_ptr();
            match run(code, text, bytes.len(), *starts.start(), PCRE2_NO_UTF_CHECK, self.data, self.context) {
                PCRE2_ERROR_NOMATCH => Ok(false),
                PCRE2_ERROR_JIT_STACKLIMIT | PCRE2_ERROR_HEAPLIMIT => Err(Exhausted::Stack),
                ..0 => Err(Exhausted::Steps),
                filled => {
                    if let Some(spans) = spans {
                        let first = pcre2_get_ovector_pointer_8(self.data).cast::<Span>();
                        spans.extend_from_slice(std::slice::from_raw_parts(first, filled as usize));
                        spans.resize(program.spans as usize, [UNSET; 2]);
                    }
                    Ok(true)
                }
            }
        }
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // SAFETY: all three are ours alone, and these functions take null.
        unsafe {
            pcre2_match_data_free_8(self.data);
            pcre2_match_context_free_8(self.context);
            pcre2_jit_stack_free_8(self.stack);
        }
    }
}

/// The standard library's takes the last bytes one by one, and most subjects are little more than those.
#[inline]
fn is_ascii(bytes: &[u8]) -> bool {
    let Some(last) = bytes.last_chunk::<16>() else { return bytes.is_ascii() };
    let all = bytes.as_chunks().0.iter().fold(u128::from_ne_bytes(*last), |all, next| all | u128::from_ne_bytes(*next));
    all & u128::from_ne_bytes([0x80; 16]) == 0
}

fn allocated<T>(pointer: *mut T) -> *mut T {
    assert!(!pointer.is_null(), "out of memory");
    pointer
}

fn error_message(code: i32) -> String {
    let mut buffer = [0; 256];
    // SAFETY: the buffer goes with its length.
    let length = unsafe { pcre2_get_error_message_8(code, buffer.as_mut_ptr(), buffer.len()) };
    String::from_utf8_lossy(&buffer[..usize::try_from(length).unwrap_or(0)]).into_owned()
}

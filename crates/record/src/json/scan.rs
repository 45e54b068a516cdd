//! Finds the bytes of a string that need attention, sixteen at a time.

use wide::{i8x16, u8x16};

pub(super) const WIDTH: usize = 16;

/// The sixteen bytes at `at`, with zeros for what lies beyond the end.
#[inline(always)]
pub(super) fn window(bytes: &[u8], at: usize) -> [u8; WIDTH] {
    match bytes.get(at..at + WIDTH) {
        Some(full) => full.try_into().expect("the slice has the window's width"),
        None => short_window(&bytes[at..]),
    }
}

#[cold]
fn short_window(rest: &[u8]) -> [u8; WIDTH] {
    let mut window = [0; WIDTH];
    window[..rest.len()].copy_from_slice(rest);
    window
}

/// How many bytes come before the first quote or backslash; [`WIDTH`] if there is none.
#[inline(always)]
pub(super) fn until_quote_or_backslash(window: [u8; WIDTH]) -> usize {
    first(quotes_and_backslashes(lanes(window)))
}

/// How many bytes come before the first that isn't printable ASCII or needs a backslash; [`WIDTH`] if there is none.
#[inline(always)]
pub(super) fn until_special(window: [u8; WIDTH]) -> usize {
    let lanes = lanes(window);
    // As signed numbers, the bytes of non-ASCII text are below the space too.
    let unprintable = lanes.simd_lt(i8x16::splat(0x20)) | lanes.simd_eq(i8x16::splat(0x7f));
    first(unprintable | quotes_and_backslashes(lanes))
}

#[inline(always)]
fn lanes(window: [u8; WIDTH]) -> i8x16 {
    wide::bytemuck::cast(u8x16::from_array(window))
}

#[inline(always)]
fn quotes_and_backslashes(lanes: i8x16) -> i8x16 {
    lanes.simd_eq(i8x16::splat(b'"' as i8)) | lanes.simd_eq(i8x16::splat(b'\\' as i8))
}

#[inline(always)]
fn first(hits: i8x16) -> usize {
    (hits.to_bitmask() | 1 << WIDTH).trailing_zeros() as usize
}

use wide::bytemuck::cast;
use wide::{i8x16, u8x16};

use super::{Vectors, Window};

/// What every processor of the target has: SSE2 on x86-64, and Neon on Arm64.
#[derive(Clone, Copy)]
pub struct Portable;

impl Vectors for Portable {
    type Lanes = [i8x16; 2];

    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        work()
    }

    #[inline(always)]
    fn load(self, window: &Window) -> Self::Lanes {
        cast(*window)
    }

    #[inline(always)]
    fn store(self, lanes: Self::Lanes) -> Window {
        cast(lanes)
    }

    #[inline(always)]
    fn equal(self, lanes: Self::Lanes, byte: u8) -> Self::Lanes {
        lanes.map(|half| half.simd_eq(splat(byte)))
    }

    #[inline(always)]
    fn less(self, lanes: Self::Lanes, byte: u8) -> Self::Lanes {
        lanes.map(|half| half.simd_lt(splat(byte)))
    }

    #[inline(always)]
    fn or(self, left: Self::Lanes, right: Self::Lanes) -> Self::Lanes {
        [left[0] | right[0], left[1] | right[1]]
    }

    #[inline(always)]
    fn bits(self, [low, high]: Self::Lanes) -> u32 {
        low.to_bitmask() | high.to_bitmask() << 16
    }

    #[inline(always)]
    fn replace(self, lanes: Self::Lanes, old: u8, new: u8) -> Self::Lanes {
        lanes.map(|half| half ^ (half.simd_eq(splat(old)) & splat(old ^ new)))
    }

    #[inline(always)]
    fn pick(self, bytes: [u8; 16], positions: [u8; 16]) -> [u8; 16] {
        u8x16::from_array(bytes).shuffle(u8x16::from_array(positions)).to_array()
    }
}

#[inline(always)]
fn splat(byte: u8) -> i8x16 {
    i8x16::splat(byte.cast_signed())
}

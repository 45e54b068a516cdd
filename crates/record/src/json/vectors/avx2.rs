//! An instruction that the processor lacks is undefined behaviour. So each is a method of a value that only
//! [`Avx2::detect`] makes.

use std::arch::x86_64::*;
use std::sync::LazyLock;

use wide::bytemuck::cast;

use super::{Vectors, Window};

/// Proof that the processor has AVX2 and the bit instructions that came with it.
#[derive(Clone, Copy)]
pub struct Avx2(());

impl Avx2 {
    #[inline(always)]
    pub fn detect() -> Option<Avx2> {
        static IS_THERE: LazyLock<bool> = LazyLock::new(|| {
            is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt")
        });
        IS_THERE.then_some(Avx2(()))
    }
}

#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn compiled_for_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}

impl Vectors for Avx2 {
    type Lanes = __m256i;

    #[inline(always)]
    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        // SAFETY: `self` proves that the instructions are there.
        unsafe { compiled_for_avx2(work) }
    }

    #[inline(always)]
    fn load(self, window: &Window) -> __m256i {
        cast(*window)
    }

    #[inline(always)]
    fn store(self, lanes: __m256i) -> Window {
        cast(lanes)
    }

    #[inline(always)]
    fn equal(self, lanes: __m256i, byte: u8) -> __m256i {
        // SAFETY: as in `run`.
        unsafe { _mm256_cmpeq_epi8(lanes, _mm256_set1_epi8(byte.cast_signed())) }
    }

    #[inline(always)]
    fn less(self, lanes: __m256i, byte: u8) -> __m256i {
        // SAFETY: as in `run`.
        unsafe { _mm256_cmpgt_epi8(_mm256_set1_epi8(byte.cast_signed()), lanes) }
    }

    #[inline(always)]
    fn or(self, left: __m256i, right: __m256i) -> __m256i {
        // SAFETY: as in `run`.
        unsafe { _mm256_or_si256(left, right) }
    }

    #[inline(always)]
    fn bits(self, hits: __m256i) -> u32 {
        // SAFETY: as in `run`.
        unsafe { _mm256_movemask_epi8(hits).cast_unsigned() }
    }

    #[inline(always)]
    fn replace(self, lanes: __m256i, old: u8, new: u8) -> __m256i {
        // SAFETY: as in `run`.
        unsafe { _mm256_blendv_epi8(lanes, _mm256_set1_epi8(new.cast_signed()), self.equal(lanes, old)) }
    }

    #[inline(always)]
    fn pick(self, bytes: [u8; 16], positions: [u8; 16]) -> [u8; 16] {
        // SAFETY: as in `run`.
        cast(unsafe { _mm_shuffle_epi8(cast(bytes), cast(positions)) })
    }
}

//! Looks at text 32 bytes at a time, with the best instructions that this processor has.

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod avx2;
mod portable;

#[cfg(target_arch = "x86_64")]
pub(super) use avx2::Avx2;
pub(super) use portable::Portable;

pub(crate) const WIDTH: usize = 32;

pub(super) type Window = [u8; WIDTH];

/// Evaluates the expression with the name bound to the best [`Vectors`].
macro_rules! with_best {
    ($vectors:ident => $work:expr) => {
        'done: {
            #[cfg(target_arch = "x86_64")]
            if let Some($vectors) = $crate::json::vectors::Avx2::detect() {
                break 'done $work;
            }
            let $vectors = $crate::json::vectors::Portable;
            break 'done $work;
        }
    };
}
pub(super) use with_best;

/// A set of instructions. Its methods are fast only in code that is inlined into [`run`](Vectors::run).
pub(super) trait Vectors: Copy {
    type Lanes: Copy;

    fn run<T>(self, work: impl FnOnce() -> T) -> T;

    fn load(self, window: &Window) -> Self::Lanes;

    fn store(self, lanes: Self::Lanes) -> Window;

    fn equal(self, lanes: Self::Lanes, byte: u8) -> Self::Lanes;

    /// Compares them as signed numbers.
    fn less(self, lanes: Self::Lanes, byte: u8) -> Self::Lanes;

    fn or(self, left: Self::Lanes, right: Self::Lanes) -> Self::Lanes;

    /// A bit for each lane in which a comparison held.
    fn bits(self, hits: Self::Lanes) -> u32;

    fn replace(self, lanes: Self::Lanes, old: u8, new: u8) -> Self::Lanes;

    /// The bytes at these positions, which are below 16.
    fn pick(self, bytes: [u8; 16], positions: [u8; 16]) -> [u8; 16];

    #[inline(always)]
    fn quotes_and_backslashes(self, lanes: Self::Lanes) -> Self::Lanes {
        self.or(self.equal(lanes, b'"'), self.equal(lanes, b'\\'))
    }

    /// Control characters, and what is not ASCII: as signed numbers, those bytes are below the space too.
    #[inline(always)]
    fn unprintable(self, lanes: Self::Lanes) -> Self::Lanes {
        self.or(self.less(lanes, b' '), self.equal(lanes, 0x7f))
    }
}

/// The bytes at `at`, with zeros for what lies beyond the end.
#[inline(always)]
pub(super) fn load_at<V: Vectors>(vectors: V, bytes: &[u8], at: usize) -> V::Lanes {
    match window_at(bytes, at) {
        Some(window) => vectors.load(window),
        None => vectors.load(&short_window(bytes, at)),
    }
}

#[inline(always)]
pub(super) fn window_at(bytes: &[u8], at: usize) -> Option<&Window> {
    // The mask, which changes no real position, spares a check for overflow.
    let at = at & isize::MAX as usize;
    bytes.get(at..at + WIDTH)?.first_chunk()
}

#[cold]
fn short_window(bytes: &[u8], at: usize) -> Window {
    let (rest, mut window) = (bytes.get(at..).unwrap_or_default(), [0; WIDTH]);
    window[..rest.len()].copy_from_slice(rest);
    window
}

/// A bit for each of the first `count` lanes.
#[inline(always)]
pub(super) fn first_lanes(count: usize) -> u32 {
    ((1u64 << count) - 1) as u32
}

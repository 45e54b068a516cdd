//! Percentiles: a count for each value, and once there are too many, for each run of values that start alike.

use foldhash::HashMap;

use crate::codec::{Decoder, Encoder};

const MAX_BUCKETS: usize = 7000;
/// This leaves 7 bits of the mantissa: the middle of a bucket is within 0.4% of its values.
const FIRST_SHIFT: u32 = 45;

#[derive(Clone, Default)]
pub struct Quantiles {
    /// By the bits of the float, without the lowest `shift`.
    buckets: HashMap<u64, i64>,
    shift: u32,
}

impl Quantiles {
    pub fn add(&mut self, number: f64) {
        self.insert(number.to_bits(), 1);
    }

    fn insert(&mut self, bits: u64, count: i64) {
        *self.buckets.entry(bits >> self.shift).or_default() += count;
        while self.buckets.len() > MAX_BUCKETS {
            self.coarsen((self.shift + 1).max(FIRST_SHIFT));
        }
    }

    fn coarsen(&mut self, shift: u32) {
        let old = std::mem::replace(self, Quantiles { shift, ..Quantiles::default() });
        self.merge(&old);
    }

    pub fn merge(&mut self, other: &Quantiles) {
        if self.shift < other.shift {
            self.coarsen(other.shift);
        }
        other.buckets.iter().for_each(|(bucket, &count)| self.insert(bucket << other.shift, count));
    }

    /// Between two values, it is interpolated.
    pub fn at(&self, rank: f64) -> Option<f64> {
        let middle = |bucket: u64| Some(f64::from_bits(bucket << self.shift | (1 << self.shift) >> 1));
        let value = |bucket| middle(bucket).filter(|number| number.is_normal()).unwrap_or(0.0);
        let mut sorted: Vec<_> = self.buckets.iter().map(|(&bucket, &count)| (value(bucket), count)).collect();
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let nth = |place: f64| {
            let mut passed = 0;
            sorted.iter().find_map(|&(number, count)| {
                passed += count;
                (passed as f64 > place).then_some(number)
            })
        };
        let place = rank * (self.buckets.values().sum::<i64>() - 1) as f64;
        let (low, high) = (nth(place.floor())?, nth(place.ceil())?);
        Some(low + (high - low) * place.fract())
    }

    pub fn heap_size(&self) -> usize {
        self.buckets.capacity() * 20
    }

    pub fn save(&self, out: &mut Encoder) {
        out.int(self.shift.into());
        out.count(self.buckets.len());
        self.buckets.iter().flat_map(|(&bucket, &count)| [bucket as i64, count]).for_each(|number| out.int(number));
    }

    pub fn load(from: &mut Decoder) -> Option<Quantiles> {
        let shift = from.int()?.try_into().ok().filter(|&shift| shift < 64)?;
        Some(Quantiles { shift, buckets: from.list(|from| Some((from.int()? as u64, from.int()?)))? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn merged_percentiles_have_the_stated_accuracy() {
        for (count, tolerance) in [(7000, 1e-12), (100_000, 0.004)] {
            let mut halves = [Quantiles::default(), Quantiles::default()];
            (0..count).for_each(|number| halves[usize::from(number > 99)].add(f64::from(number - 1000)));
            let [mut all, other] = halves;
            all.merge(&other);
            for rank in [0.0, 0.5, 0.99, 1.0] {
                assert!((all.at(rank).unwrap() / (rank * f64::from(count - 1) - 1000.0) - 1.0).abs() <= tolerance);
            }
            assert!(all.heap_size() <= 144 << 10);
        }
        assert_eq!(Quantiles::default().at(0.5), None);
    }
}

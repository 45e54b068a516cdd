//! `COUNT(DISTINCT)`: a set of hashes while it is small, and then a HyperLogLog.

use foldhash::HashSet;
use skidway_record::{Store, Value, json};
use skidway_sql::Scalar;
use xxhash_rust::xxh3::xxh3_64_with_seed as hash;

use crate::codec::{Decoder, Encoder};

const MAX_EXACT: usize = 14_000;
const INDEX_BITS: u32 = 16;
const REGISTERS: usize = 1 << INDEX_BITS;

#[derive(Clone)]
pub enum Distinct {
    Hashes(HashSet<u64>),
    Registers(Vec<u8>),
}

impl Default for Distinct {
    fn default() -> Distinct {
        Distinct::Hashes(HashSet::default())
    }
}

impl Distinct {
    /// The hashes are part of the saved state.
    pub fn add(&mut self, value: Scalar<'_>) {
        self.insert(match value {
            Scalar::Missing | Scalar::Null => return,
            Scalar::Text(text) => hash(text, 0),
            Scalar::Int(number) => hash(&number.to_le_bytes(), 1),
            Scalar::Float(number) if number as i128 as f64 == number => hash(&(number as i128).to_le_bytes(), 1),
            Scalar::Float(number) => hash(&number.to_le_bytes(), 2),
            Scalar::Bool(truth) => hash(&[truth.into()], 3),
        });
    }

    pub fn add_nested(&mut self, store: &Store, value: Value) {
        self.insert(hash(json::to_string(store, value).as_bytes(), 4));
    }

    fn insert(&mut self, hash: u64) {
        match self {
            Distinct::Hashes(hashes) => {
                if hashes.insert(hash) && hashes.len() > MAX_EXACT {
                    self.restart_from(vec![0; REGISTERS]);
                }
            }
            Distinct::Registers(registers) => {
                let register = &mut registers[hash as usize % REGISTERS];
                *register = (*register).max(hash.leading_zeros().min(64 - INDEX_BITS) as u8 + 1);
            }
        }
    }

    fn restart_from(&mut self, registers: Vec<u8>) {
        let old = std::mem::replace(self, Distinct::Registers(registers));
        self.merge(&old);
    }

    pub fn merge(&mut self, other: &Distinct) {
        match (&mut *self, other) {
            (_, Distinct::Hashes(hashes)) => hashes.iter().for_each(|&hash| self.insert(hash)),
            (Distinct::Hashes(_), Distinct::Registers(registers)) => self.restart_from(registers.clone()),
            (Distinct::Registers(own), Distinct::Registers(other)) => {
                own.iter_mut().zip(other).for_each(|(own, other)| *own = (*own).max(*other));
            }
        }
    }

    /// By Otmar Ertl's improved estimator, which has no bias at small counts.
    pub fn count(&self) -> u64 {
        let registers = match self {
            Distinct::Hashes(hashes) => return hashes.len() as u64,
            Distinct::Registers(registers) => registers,
        };
        let used = || registers.iter().filter(|&&rank| rank > 0);
        let (size, empty) = (REGISTERS as f64, 1.0 - used().count() as f64 / REGISTERS as f64);
        let sigma = empty + (1..16).map(|k| empty.powi(1 << k) * f64::from(1 << (k - 1))).sum::<f64>();
        let harmonic = size * sigma + used().map(|&rank| 0.5_f64.powi(rank.into())).sum::<f64>();
        (size * size / (2.0 * std::f64::consts::LN_2 * harmonic)).round() as u64
    }

    pub fn heap_size(&self) -> usize {
        match self {
            Distinct::Hashes(hashes) => hashes.capacity() * 10,
            Distinct::Registers(registers) => registers.len(),
        }
    }

    pub fn save(&self, out: &mut Encoder) {
        out.int(matches!(self, Distinct::Registers(_)).into());
        match self {
            Distinct::Hashes(hashes) => out.bytes(&hashes.iter().flat_map(|it| it.to_le_bytes()).collect::<Vec<_>>()),
            Distinct::Registers(registers) => out.bytes(registers),
        }
    }

    pub fn load(from: &mut Decoder) -> Option<Distinct> {
        match (from.int()?, from.bytes()?) {
            (0, bytes) => {
                Some(Distinct::Hashes(bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).collect()))
            }
            (_, bytes) => (bytes.len() == REGISTERS).then(|| Distinct::Registers(bytes.to_vec())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_sets_merge_to_the_stated_accuracy() {
        for (count, tolerance) in [(14_000, 0.0), (20_000, 0.012), (300_000, 0.012)] {
            let [mut first, mut second] = [Distinct::default(), Distinct::default()];
            (0..count / 2).for_each(|number| first.add(Scalar::Int(number)));
            (count / 4..count).for_each(|number| second.add(Scalar::Float(number as f64)));
            first.merge(&second);
            assert!((first.count() as f64 / count as f64 - 1.0).abs() <= tolerance, "{count}: {}", first.count());
            assert!(first.heap_size() <= 144 << 10);
        }
    }
}

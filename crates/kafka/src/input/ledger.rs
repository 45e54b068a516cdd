//! How far each partition is delivered.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use skidway_plugin::Outcome;

/// How long after a failure its messages are read again.
const PAUSE: Duration = Duration::from_secs(5);

/// What became of the messages of one round of polling.
pub type Fate = Arc<OnceLock<Outcome>>;

#[derive(Default)]
pub struct Ledger(HashMap<String, HashMap<i32, Partition>>);

#[derive(Default)]
struct Partition {
    /// In the order of reading, each with the offsets of its messages here.
    rounds: VecDeque<(Fate, Range<i64>)>,
    /// The offset after the last message that was read.
    position: i64,
    /// Where a round that has failed begins, and when to go back there. No offset moves until reading has.
    stuck: Option<(i64, Instant)>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Progress {
    /// Everything before this offset is delivered.
    Reached(i64),
    Stuck,
}

impl Ledger {
    pub fn note(&mut self, topic: &str, partition: i32, offset: i64, fate: &Fate) {
        let partitions = match self.0.get_mut(topic) {
            Some(partitions) => partitions,
            None => self.0.entry(topic.into()).or_default(),
        };
        let partition = partitions.entry(partition).or_default();
        if offset < std::mem::replace(&mut partition.position, offset + 1) {
            partition.stuck = None;
        }
        match partition.rounds.back_mut() {
            _ if partition.stuck.is_some() => {}
            Some((last, offsets)) if Arc::ptr_eq(last, fate) => offsets.end = offset + 1,
            _ => partition.rounds.push_back((fate.clone(), offset..offset + 1)),
        }
    }

    /// Tells what has changed since the last call.
    pub fn advance(&mut self, mut tell: impl FnMut(&str, i32, Progress)) {
        for (topic, partitions) in &mut self.0 {
            for (&number, partition) in partitions {
                let mut reached = None;
                while let Some((_, offsets)) =
                    partition.rounds.pop_front_if(|(fate, _)| fate.get() == Some(&Outcome::Settled))
                {
                    reached = Some(offsets.end);
                }
                reached.into_iter().for_each(|next| tell(topic, number, Progress::Reached(next)));
                if let Some((_, failed)) =
                    partition.rounds.pop_front_if(|(fate, _)| fate.get() == Some(&Outcome::Failed))
                {
                    partition.rounds.clear();
                    partition.stuck = Some((failed.start, Instant::now() + PAUSE));
                    tell(topic, number, Progress::Stuck);
                }
            }
        }
    }

    /// The partitions that are due to be read again, each with the offset to go back to.
    pub fn take_rewinds(&mut self, now: Instant) -> Vec<(String, i32, i64)> {
        let mut rewinds = Vec::new();
        for (topic, partitions) in &mut self.0 {
            for (&number, partition) in partitions {
                if let Some((offset, due)) = partition.stuck.as_mut().filter(|(_, due)| *due <= now) {
                    *due = now + PAUSE;
                    rewinds.push((topic.clone(), number, *offset));
                }
            }
        }
        rewinds
    }

    /// Whether a round other than `open` has yet to settle.
    pub fn is_waiting(&self, topic: &str, partition: i32, open: &Fate) -> bool {
        let first = self.0.get(topic).and_then(|partitions| partitions.get(&partition)?.rounds.front());
        first.is_some_and(|(fate, _)| !Arc::ptr_eq(fate, open))
    }

    /// For a partition that is no longer ours. Its rounds move no offset, even if it comes back.
    pub fn forget(&mut self, topic: &str, partition: i32) {
        if let Some(partitions) = self.0.get_mut(topic) {
            partitions.remove(&partition);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(ledger: &mut Ledger, messages: &[(i32, i64)]) -> Fate {
        let fate = Fate::default();
        messages.iter().for_each(|&(partition, offset)| ledger.note("t", partition, offset, &fate));
        fate
    }

    fn end(ledger: &mut Ledger, fate: &Fate, outcome: Outcome) -> Vec<(i32, Progress)> {
        fate.set(outcome).unwrap();
        let mut told = Vec::new();
        ledger.advance(|_, partition, progress| told.push((partition, progress)));
        told.sort_by_key(|(partition, _)| *partition);
        told
    }

    #[test]
    fn each_partition_moves_by_its_own_settled_prefix() {
        let ledger = &mut Ledger::default();
        let (first, second) = (round(ledger, &[(0, 5), (0, 6)]), round(ledger, &[(0, 9), (1, 0)]));
        assert_eq!(end(ledger, &second, Outcome::Settled), [(1, Progress::Reached(1))]);
        assert_eq!(end(ledger, &first, Outcome::Settled), [(0, Progress::Reached(10))]);
    }

    #[test]
    fn no_offset_passes_a_failure_until_it_is_read_again() {
        let ledger = &mut Ledger::default();
        let first = round(ledger, &[(0, 0)]);
        assert_eq!(end(ledger, &first, Outcome::Failed), [(0, Progress::Stuck)]);
        let second = round(ledger, &[(0, 1)]);
        assert_eq!(end(ledger, &second, Outcome::Settled), []);
        assert_eq!(ledger.take_rewinds(Instant::now() + PAUSE), [("t".into(), 0, 0)]);
        let again = round(ledger, &[(0, 0), (0, 1)]);
        assert_eq!(end(ledger, &again, Outcome::Settled), [(0, Progress::Reached(2))]);
        assert_eq!(ledger.take_rewinds(Instant::now() + 3 * PAUSE), []);
    }

    #[test]
    fn a_round_from_before_a_rebalance_moves_nothing() {
        let ledger = &mut Ledger::default();
        let (_unsettled, later) = (round(ledger, &[(0, 0)]), round(ledger, &[(0, 1)]));
        ledger.forget("t", 0);
        let again = round(ledger, &[(0, 0)]);
        assert_eq!(end(ledger, &later, Outcome::Settled), []);
        assert_eq!(end(ledger, &again, Outcome::Settled), [(0, Progress::Reached(1))]);
    }
}

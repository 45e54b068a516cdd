//! Which node gets the next chunk, and which follow if it fails.

use std::cmp::Reverse;
use std::time::{Duration, Instant};

/// A smooth weighted round robin.
pub struct Balancer {
    nodes: Vec<Share>,
    recover_wait: Duration,
}

struct Share {
    weight: i64,
    is_standby: bool,
    /// Grows by the weight in each round, and pays for being chosen.
    credit: i64,
    failed_at: Option<Instant>,
}

impl Balancer {
    /// Takes each node's weight, and whether it is a standby.
    pub fn new(nodes: impl Iterator<Item = (u32, bool)>, recover_wait: Duration) -> Balancer {
        let share = |(weight, is_standby)| Share { weight: i64::from(weight), is_standby, credit: 0, failed_at: None };
        Balancer { nodes: nodes.map(share).collect(), recover_wait }
    }

    /// All nodes in the order to try them: those in service, the standbys, and those that have lately failed.
    pub fn order(&mut self, now: Instant) -> Vec<usize> {
        let wait = self.recover_wait;
        let rank = |node: &Share| (node.failed_at.filter(|at| now - *at < wait), node.is_standby, node.weight == 0);
        let (best, mut total) = (self.nodes.iter().map(rank).min(), 0);
        for node in self.nodes.iter_mut().filter(|node| Some(rank(node)) == best) {
            node.credit += node.weight;
            total += node.weight;
        }
        let mut order: Vec<_> = (0..self.nodes.len()).collect();
        order.sort_by_key(|index| (rank(&self.nodes[*index]), Reverse(self.nodes[*index].credit)));
        if let Some(chosen) = order.first() {
            self.nodes[*chosen].credit -= total;
        }
        order
    }

    /// Takes note of a send, and of when it failed if it did.
    pub fn note(&mut self, index: usize, failed_at: Option<Instant>) {
        self.nodes[index].failed_at = failed_at;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WAIT: Duration = Duration::from_secs(10);

    #[test]
    fn chunks_are_spread_by_weight() {
        let mut balancer = Balancer::new([(2, false), (1, false), (0, false), (9, true)].into_iter(), WAIT);
        assert_eq!([(); 6].map(|()| balancer.order(Instant::now())[0]), [0, 1, 0, 0, 1, 0]);
    }

    #[test]
    fn a_failed_node_comes_after_the_standby_until_it_has_rested() {
        let (mut balancer, now) = (Balancer::new([(1, false), (1, true)].into_iter(), WAIT), Instant::now());
        balancer.note(0, Some(now));
        assert_eq!(balancer.order(now + WAIT / 2), [1, 0]);
        assert_eq!(balancer.order(now + WAIT), [0, 1]);
    }
}

use std::time::{Duration, Instant};

const MIN_SPAN: Duration = Duration::from_secs(1);

/// How fast a stage's records and bytes grow, from one look to the next.
#[derive(Default)]
pub(crate) struct Rate {
    last_look: Option<(Instant, [u64; 2])>,
    per_second: [f64; 2],
}

impl Rate {
    pub fn look(&mut self, now: Instant, counts: [u64; 2]) -> [f64; 2] {
        let (then, before) = *self.last_look.get_or_insert((now, counts));
        let span = now.duration_since(then);
        if span >= MIN_SPAN {
            self.per_second = [0, 1].map(|at| counts[at].saturating_sub(before[at]) as f64 / span.as_secs_f64());
            self.last_look = Some((now, counts));
        }
        self.per_second
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_look_soon_after_another_gets_the_same_rate() {
        let (mut rate, start) = (Rate::default(), Instant::now());
        let looks = [(0, 10), (2000, 30), (2001, 90), (4000, 90)];
        let rates = looks.map(|(millis, count)| rate.look(start + Duration::from_millis(millis), [count, 0])[0]);
        assert_eq!(rates, [0.0, 10.0, 10.0, 30.0]);
    }
}

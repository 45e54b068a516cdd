use std::time::{SystemTime, UNIX_EPOCH};

const NANOS_PER_SECOND: u32 = 1_000_000_000;

/// The time of an event: seconds since the Unix epoch (negative before it), and nanoseconds after that second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time {
    seconds: i64,
    nanos: u32,
}

impl Time {
    /// Nanoseconds beyond one second carry over.
    #[inline]
    pub fn new(seconds: i64, nanos: u32) -> Time {
        if nanos < NANOS_PER_SECOND {
            return Time { seconds, nanos };
        }
        Time { seconds: seconds.saturating_add((nanos / NANOS_PER_SECOND).into()), nanos: nanos % NANOS_PER_SECOND }
    }

    pub fn now() -> Time {
        SystemTime::now().into()
    }

    /// `None` for NaN and for what lies beyond 64 bits of seconds.
    pub fn from_f64(seconds: f64) -> Option<Time> {
        let whole = seconds.floor();
        (whole.abs() < i64::MAX as f64).then(|| Time::new(whole as i64, ((seconds - whole) * 1e9) as u32))
    }

    #[inline]
    pub fn seconds(self) -> i64 {
        self.seconds
    }

    #[inline]
    pub fn nanos(self) -> u32 {
        self.nanos
    }

    #[inline]
    pub fn as_f64(self) -> f64 {
        self.seconds as f64 + f64::from(self.nanos) / 1e9
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Time {
        match time.duration_since(UNIX_EPOCH) {
            Ok(after) => Time::new(after.as_secs() as i64, after.subsec_nanos()),
            Err(error) => {
                let before = error.duration();
                Time::new(-(before.as_secs() as i64) - 1, NANOS_PER_SECOND - before.subsec_nanos())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn times_before_the_epoch_count_nanoseconds_forward() {
        assert_eq!(Time::from_f64(-1.25), Some(Time::new(-2, 750_000_000)));
        assert_eq!(Time::from(UNIX_EPOCH - Duration::from_millis(1250)), Time::new(-2, 750_000_000));
        assert_eq!(Time::from(UNIX_EPOCH - Duration::from_secs(3)), Time::new(-3, 0));
    }

    #[test]
    fn a_float_that_is_no_time_is_refused() {
        for seconds in [f64::NAN, f64::INFINITY, -1e300] {
            assert_eq!(Time::from_f64(seconds), None);
        }
    }
}

//! The busier a log, the more of its lines share their second, which then need not be worked out again.

use std::ops::Range;

use super::read::fraction;

/// Longer texts are no mere times.
const MOST_BYTES: usize = 64;

/// The text of the latest time without the digits of its fraction, and what that came to.
pub struct RecentSecond<T> {
    before: Vec<u8>,
    /// `None` if there was no fraction.
    after: Option<Vec<u8>>,
    second: Option<T>,
}

impl<T: Copy> RecentSecond<T> {
    pub const NONE: RecentSecond<T> = RecentSecond { before: Vec::new(), after: None, second: None };

    /// The second and its nanoseconds, if the text differs only in those.
    #[inline]
    pub fn get(&self, text: &[u8]) -> Option<(T, u32)> {
        let mut rest = text.strip_prefix(&self.before[..])?;
        let nanos = if self.after.is_some() { fraction(&mut rest)? } else { 0 };
        let after = self.after.as_deref().unwrap_or_default();
        (rest.len() == after.len() && rest.iter().zip(after).all(|(a, b)| a == b)).then_some((self.second?, nanos))
    }

    /// `fraction` is where its digits are.
    pub fn set(&mut self, text: &[u8], fraction: Option<Range<usize>>, second: T) {
        let before = &text[..fraction.as_ref().map_or(text.len(), |digits| digits.start)];
        // Without a mark between them, what precedes the fraction may be read differently for other digits.
        if text.len() > MOST_BYTES || fraction.is_some() && !matches!(before.last(), Some(b'.' | b',')) {
            return;
        }
        before.clone_into(&mut self.before);
        match fraction {
            Some(digits) => text[digits.end..].clone_into(self.after.get_or_insert_default()),
            None => self.after = None,
        }
        self.second = Some(second);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_digits_of_the_fraction_may_differ() {
        let mut recent = RecentSecond::NONE;
        assert_eq!(recent.get(b""), None);
        recent.set(b"10:00.25+01", Some(6..8), 'a');
        assert_eq!(recent.get(b"10:00.000000007+01"), Some(('a', 7)));
        for other in ["10:01.25+01", "10:00.25+02", "10:00.25+0100", "10:00.+01", "10:00+01"] {
            assert_eq!(recent.get(other.as_bytes()), None, "{other}");
        }
        recent.set(b"10:00", None, 'b');
        assert_eq!([&b"10:00"[..], b"10:00.5"].map(|text| recent.get(text)), [Some(('b', 0)), None]);
    }
}

//! One match after another in the same subject.

use crate::pcre::Subject;
use crate::search::{self, Starts};
use crate::{Captures, MatchError, Regex};

/// The matches that Ruby's `scan` and `gsub` find. The subject is checked once, not for each of them.
pub struct Matches<'a> {
    regex: &'a Regex,
    subject: Subject<'a>,
    next: usize,
}

impl Regex {
    pub fn matches<'a>(&'a self, text: &'a str) -> Matches<'a> {
        let ascii = self.0.ascii.as_ref().and_then(|program| program.accept(text.as_bytes()));
        Matches { regex: self, subject: ascii.unwrap_or_else(|| self.0.unicode.accept_text(text)), next: 0 }
    }
}

impl Matches<'_> {
    /// Finds the next match and puts its groups in `captures`.
    pub fn advance(&mut self, captures: &mut Captures) -> Result<bool, MatchError> {
        let (compiled, length) = (&*self.regex.0, self.subject.len());
        captures.spans.clear();
        let found = self.next <= length
            && search::run(self.subject, Starts::From(self.next), Some(&mut captures.spans))
                .map_err(|_| MatchError { pattern: compiled.pattern.clone(), length })?;
        if found && compiled.has_calls {
            captures.keep_latest(&compiled.copies);
        }
        self.next = captures.get(0).map_or(usize::MAX, |whole| whole.end + usize::from(whole.is_empty()));
        Ok(found)
    }
}

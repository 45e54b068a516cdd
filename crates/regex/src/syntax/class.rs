//! Character classes, which nest and intersect.

use super::escape::Member;
use super::set::Set;
use super::{Charset, Reader, Result, property, refuse};

impl Reader<'_> {
    /// Reads a class after its `[`.
    pub(super) fn class(&mut self) -> Result<Set> {
        self.descend()?;
        let negated = self.eat("^");
        // A `]` that comes first is a member.
        let first = if self.eat("]") { vec![self.range_from(']'.into())?] } else { Vec::new() };
        let mut set = self.union(first)?;
        while self.eat("&&") {
            set = set.intersection(self.union(Vec::new())?);
        }
        self.eat("]");
        self.depth -= 1;
        Ok(set.complement_if(negated))
    }

    fn at_end_of_union(rest: &str) -> bool {
        rest.starts_with(']') || rest.starts_with("&&")
    }

    fn union(&mut self, mut sets: Vec<Set>) -> Result<Set> {
        while !Self::at_end_of_union(self.rest) {
            sets.push(match self.member()? {
                Member::Set(set) => set,
                Member::Char(low) => self.range_from(low)?,
            });
        }
        Ok(Set::union(sets))
    }

    fn range_from(&mut self, low: u32) -> Result<Set> {
        match self.rest.strip_prefix('-') {
            Some(rest) if !Self::at_end_of_union(rest) => self.rest = rest,
            _ => return Ok(Set::range(low, low)),
        }
        match self.member()? {
            Member::Char(high) if low <= high => Ok(Set::range(low, high)),
            Member::Char(_) => refuse("a range in a class runs backwards; write `\\-` for the character"),
            Member::Set(_) => refuse("a range in a class ends in a set; write `\\-` for the character"),
        }
    }

    fn member(&mut self) -> Result<Member> {
        match self.next() {
            None => refuse("a `[` is never closed; write `\\[` for the character"),
            Some('\\') => self.escaped_member(),
            Some('[') => self.bracket(),
            Some(c) => Ok(Member::Char(c.into())),
        }
    }

    /// Reads what a `[` opens inside a class: `[:alpha:]` or another class.
    fn bracket(&mut self) -> Result<Member> {
        let inside = self.rest.strip_prefix(':').and_then(|rest| rest.split_once(']'));
        let Some((name, rest)) = inside.and_then(|(inside, rest)| Some((inside.strip_suffix(':')?, rest))) else {
            return self.class().map(Member::Set);
        };
        let (name, negated) = name.strip_prefix('^').map_or((name, false), |name| (name, true));
        match property::posix(name, negated, self.flags.ignore_case, self.charset == Charset::Ascii) {
            Some(set) => {
                self.rest = rest;
                Ok(Member::Set(set))
            }
            None => Ok(Member::Char('['.into())),
        }
    }
}

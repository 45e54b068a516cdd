//! Character classes, which nest and intersect.

use super::escape::Member;
use super::{Charset, Reader, Result, literal, property, refuse};

impl Reader<'_> {
    /// Reads a class after its `[`, and gives it in PCRE2's extended class syntax.
    pub(super) fn class(&mut self) -> Result<String> {
        self.descend()?;
        let negation = if self.eat("^") { "^" } else { "" };
        let mut operands = vec![self.union(true)?];
        while self.eat("&&") {
            operands.push(self.union(false)?);
        }
        self.eat("]");
        self.depth -= 1;
        Ok(match &operands[..] {
            [only] => format!("[{negation}{only}]"),
            _ if operands.iter().any(String::is_empty) => format!("[{negation}\\P{{Any}}]"),
            _ => format!("[{negation}[{}]]", operands.join("]&&[")),
        })
    }

    fn at_end_of_union(rest: &str) -> bool {
        rest.starts_with(']') || rest.starts_with("&&")
    }

    fn union(&mut self, opens_class: bool) -> Result<String> {
        let mut text = String::new();
        // A `]` that comes first is a member.
        while !Self::at_end_of_union(self.rest) || (opens_class && text.is_empty() && self.rest.starts_with(']')) {
            match self.member()? {
                Member::Set(set) => text += &set,
                Member::Char(low) => text += &self.range_from(low)?,
            }
        }
        Ok(text)
    }

    fn range_from(&mut self, low: u32) -> Result<String> {
        match self.rest.strip_prefix('-') {
            Some(rest) if !Self::at_end_of_union(rest) => self.rest = rest,
            _ => return Ok(literal(low)),
        }
        match self.member()? {
            Member::Char(high) if low <= high => Ok(format!("{}-{}", literal(low), literal(high))),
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

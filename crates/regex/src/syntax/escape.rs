//! Everything that starts with a backslash.

use super::set::Set;
use super::{Charset, Node, Reader, Result, Target, literal, property, refuse};
use crate::subject::stand_in;

/// What an escape stands for, inside a class or outside.
pub(super) enum Member {
    Char(u32),
    Set(Set),
}

impl Reader<'_> {
    /// Reads an escape outside a class, after its backslash.
    pub(super) fn escape(&mut self) -> Result<Node> {
        let before = self.rest;
        let ascii = self.charset == Charset::Ascii;
        let special = match self.next() {
            // Searches start at the first byte, so `\G` is `\A`.
            Some('A' | 'G') => Some(Node::Anchor(r"\A")),
            Some('z') => Some(Node::Anchor(r"\z")),
            Some('Z') => Some(Node::Anchor(r"\Z")),
            Some('K') => Some(Node::Anchor(r"\K")),
            Some('b') => Some(Node::Anchor(if ascii { r"\b" } else { r"(?-aW)\b(?aW)" })),
            Some('B') => Some(Node::Anchor(if ascii { r"\B" } else { r"(?-aW)\B(?aW)" })),
            Some('R') => Some(Node::Atom(r"(?>\r\n|\v)".into())),
            Some('X') => Some(Node::Atom(r"\X".into())),
            Some('k') => self.bracketed_name()?.map(|name| self.target(name)).transpose()?.map(Node::Backreference),
            Some('g') => self.bracketed_name()?.map(|name| self.target(name)).transpose()?.map(Node::Call),
            Some('1'..='9') => {
                self.rest = before;
                let number = self.digits(10, 9).unwrap_or_default() as usize;
                (number <= 9 || number < self.groups.len()).then_some(Node::Backreference(Target::Number(number)))
            }
            _ => None,
        };
        if let Some(node) = special {
            return Ok(node);
        }
        self.rest = before;
        Ok(Node::Atom(match self.escaped_member()? {
            Member::Char(code) => literal(code),
            Member::Set(set) => set.into_atom(),
        }))
    }

    /// Reads an escape that stands for a character or a set of them, after its backslash.
    pub(super) fn escaped_member(&mut self) -> Result<Member> {
        if let Some(byte) = self.escaped_byte()? {
            return Ok(Member::Char(self.character_starting_with(byte)));
        }
        let Some(letter) = self.next() else { return refuse("it ends in a lone backslash") };
        let negated = letter.is_ascii_uppercase();
        let named = |name| property::set(name, negated, false).map(Member::Set);
        match letter {
            'd' | 'D' | 's' | 'S' | 'w' | 'W' if self.charset != Charset::Unicode => {
                Ok(Member::Set(Set::of(format!("\\{letter}"))))
            }
            'd' | 'D' => named("digit"),
            's' | 'S' => named("space"),
            'w' | 'W' => named("word"),
            'h' | 'H' => named("xdigit"),
            'p' | 'P' if self.eat("{") => {
                let negated = negated != self.eat("^");
                let Some(name) = self.until('}') else { return refuse("a `\\p{` is never closed") };
                property::set(name, negated, self.flags.ignore_case).map(Member::Set)
            }
            _ => self.escaped_char(letter).map(Member::Char),
        }
    }

    fn escaped_char(&mut self, letter: char) -> Result<u32> {
        let code = match letter {
            'x' => {
                self.eat("{");
                self.digits(16, 8).filter(|_| self.eat("}"))
            }
            'u' => {
                let length = self.rest.len();
                self.digits(16, 4).filter(|_| length - self.rest.len() == 4)
            }
            'c' => self.modified_char()?.map(control),
            'C' if self.eat("-") => self.modified_char()?.map(control),
            'M' if self.eat("-") => self.modified_char()?.map(|code| code & 0xFF | 0x80),
            'C' | 'M' => None,
            'a' => Some(0x07),
            'b' => Some(0x08),
            't' => Some(0x09),
            'n' => Some(0x0A),
            'v' => Some(0x0B),
            'f' => Some(0x0C),
            'r' => Some(0x0D),
            'e' => Some(0x1B),
            other => Some(other.into()),
        };
        code.map_or_else(|| refuse(format!("the escape `\\{letter}` is incomplete")), Ok)
    }

    /// The character after `\c`, `\C-` or `\M-`, which may be an escape itself.
    fn modified_char(&mut self) -> Result<Option<u32>> {
        if !self.eat("\\") {
            return Ok(self.next().map(u32::from));
        }
        self.descend()?;
        let code = self.next().map(|letter| self.escaped_char(letter)).transpose()?;
        self.depth -= 1;
        Ok(code)
    }

    /// Reads `xHH` or an octal number, if one comes next.
    fn escaped_byte(&mut self) -> Result<Option<u8>> {
        let is_wide =
            self.rest.strip_prefix("x{").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_hexdigit()));
        let value = if !is_wide && self.eat("x") { self.digits(16, 2).or(Some(0)) } else { self.digits(8, 3) };
        value.map(|value| u8::try_from(value).or_else(|_| refuse("an octal escape is above `\\377`"))).transpose()
    }

    /// Escaped bytes that spell a UTF-8 character are that character; any other is a stray byte.
    fn character_starting_with(&mut self, first: u8) -> u32 {
        let after_first = self.rest;
        let mut bytes = vec![first];
        loop {
            match str::from_utf8(&bytes) {
                Ok(text) => return text.chars().next().unwrap_or_default().into(),
                Err(error) if error.error_len().is_none() && self.eat("\\") => match self.escaped_byte() {
                    Ok(Some(byte)) => bytes.push(byte),
                    _ => break,
                },
                Err(_) => break,
            }
        }
        self.rest = after_first;
        stand_in(first)
    }

    fn digits(&mut self, radix: u32, most: usize) -> Option<u32> {
        let count = self.rest.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        u32::from_str_radix(digits, radix).ok()
    }
}

fn control(code: u32) -> u32 {
    if code == u32::from('?') { 0x7F } else { code & 0x9F }
}

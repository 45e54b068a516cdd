//! Numbers, strings, symbols and regular expressions.

use skidway_regex::{Flags, Regex};

use super::lexer::is_name;
use super::{Node, Parsed, Parser};
use crate::value::Val;

impl Parser<'_> {
    pub(super) fn number(&mut self, negative: bool) -> Parsed {
        let text = self.lexer.rest();
        let bytes = text.as_bytes();
        let digits_from = |mut at: usize| {
            let is_digit = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_digit);
            while is_digit(at) {
                at += if bytes.get(at + 1) == Some(&b'_') && is_digit(at + 2) { 2 } else { 1 };
            }
            at
        };
        let whole = digits_from(0);
        let mut end = whole;
        for marks in [&["."][..], &["e-", "e+", "e"]] {
            let start = marks.iter().find(|mark| text[end..].starts_with(**mark)).map(|mark| end + mark.len());
            end = start.filter(|&start| digits_from(start) > start).map_or(end, digits_from);
        }
        let digits = format!("{}{}", if negative { "-" } else { "" }, text[..end].replace('_', ""));
        let number = if end == whole { digits.parse().ok().map(Val::Int) } else { digits.parse().ok().map(Val::Float) };
        let is_octal = whole > 1 && text.starts_with('0');
        let number = number.filter(|_| !is_octal && !is_name(&text[end..])).ok_or_else(|| self.lexer.unexpected())?;
        self.lexer.advance(end);
        Ok(Node::Literal(number))
    }

    pub(super) fn single_quoted(&mut self) -> Parsed {
        let mut text = String::new();
        loop {
            match self.lexer.take_char()? {
                '\'' => return Ok(Node::Str(self.pool.add(&text))),
                '\\' if self.lexer.rest().starts_with(['\\', '\'']) => text.push(self.lexer.take_char()?),
                '\r' => return Err("a carriage return in a string".into()),
                other => text.push(other),
            }
        }
    }

    /// The rest of `"..."` or `%Q[...]`. Brackets may nest in the latter.
    pub(super) fn double_quoted(&mut self, open: char, close: char) -> Parsed {
        let (mut parts, mut text, mut depth) = (Vec::new(), String::new(), 0);
        loop {
            match self.lexer.take_char()? {
                end if end == close && depth == 0 => break,
                '\\' => text.push(self.escape()?),
                '#' if self.lexer.take_adjacent("{") => {
                    if !text.is_empty() {
                        parts.push(Node::Str(self.pool.add(&std::mem::take(&mut text))));
                    }
                    parts.push(self.statements()?);
                    self.lexer.expect("}")?;
                }
                '#' if self.lexer.rest().starts_with(['$', '@']) => return Err(self.lexer.unexpected()),
                '\r' => return Err("a carriage return in a string".into()),
                other => {
                    depth += i32::from(other == open) - i32::from(other == close);
                    text.push(other);
                }
            }
        }
        let last = Node::Str(self.pool.add(&text));
        if parts.is_empty() {
            return Ok(last);
        }
        parts.extend((!text.is_empty()).then_some(last));
        Ok(Node::Interpolation(parts))
    }

    fn escape(&mut self) -> Parsed<char> {
        Ok(match self.lexer.take_char()? {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            's' => ' ',
            'a' => '\x07',
            'b' => '\x08',
            'e' => '\x1b',
            'f' => '\x0c',
            'v' => '\x0b',
            'u' => {
                let digits = self.lexer.rest().get(..4).filter(|digits| digits.bytes().all(|d| d.is_ascii_hexdigit()));
                let character = digits.and_then(|digits| char::from_u32(u32::from_str_radix(digits, 16).ok()?));
                let character = character.ok_or("this form of `\\u`")?;
                self.lexer.advance(4);
                character
            }
            odd @ ('0'..='7' | 'x' | 'c' | 'C' | 'M' | '\n' | '\r') => return Err(format!("the escape `\\{odd}`")),
            other => other,
        })
    }

    /// What follows a `%`.
    pub(super) fn percent_literal(&mut self) -> Parsed {
        if self.lexer.take_adjacent("Q[") {
            return self.double_quoted('[', ']');
        }
        for (open, close) in [("w[", ']'), ("w(", ')')] {
            if let Some((words, _)) = self.lexer.rest().strip_prefix(open).and_then(|rest| rest.split_once(close))
                && !words.contains(['\\', '[', '(', '\x0b'])
            {
                self.lexer.advance(words.len() + 3);
                let words = words.split_ascii_whitespace();
                return Ok(Node::Array(words.map(|word| Node::Str(self.pool.add(word))).collect()));
            }
        }
        Err("this kind of `%` literal".into())
    }

    pub(super) fn symbol(&mut self) -> Parsed {
        if !is_name(self.lexer.rest()) {
            return Err(self.lexer.unexpected());
        }
        let name = self.lexer.next();
        if self.lexer.rest().starts_with('=') && !self.lexer.rest().starts_with("=>") {
            return Err(self.lexer.unexpected());
        }
        Ok(Node::Symbol(self.pool.add(name)))
    }

    pub(super) fn regex(&mut self) -> Parsed {
        let mut pattern = String::new();
        loop {
            match self.lexer.take_char()? {
                '/' => break,
                '\\' => match self.lexer.take_char()? {
                    odd @ ('G' | 'K' | '\n') => return Err(format!("`\\{odd}` in a regular expression")),
                    'x' if !self.lexer.rest().starts_with(|digit| ('0'..='7').contains(&digit)) => {
                        return Err("a regular expression of bytes".into());
                    }
                    escaped => pattern.extend(['\\', escaped]),
                },
                '#' if self.lexer.rest().starts_with(['{', '$', '@']) => {
                    return Err("interpolation in a regular expression".into());
                }
                other => pattern.push(other),
            }
        }
        let letters = self.lexer.advance(self.lexer.rest().bytes().take_while(u8::is_ascii_alphabetic).count());
        if letters.contains(|letter| !"imx".contains(letter)) {
            return Err(format!("the flags `{letters}` of a regular expression"));
        }
        let has = |letter| letters.contains(letter);
        let flags = Flags { ignore_case: has('i'), dot_all: has('m'), extended: has('x') };
        self.pool.regexes.push(Regex::with_flags(&pattern, flags).map_err(|error| error.to_string())?);
        Ok(Node::Literal(Val::Regex(self.pool.regexes.len() - 1)))
    }
}

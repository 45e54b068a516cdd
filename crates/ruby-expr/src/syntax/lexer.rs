//! Tokens, read on demand: in Ruby, what a character means depends on what the parser expects.

use super::Parsed;

/// Longer ones come before those that they start with.
const PUNCTUATION: &[&str] = &[
    "||=", "&&=", "**=", "<<=", "<=>", "===", "...", "||", "&&", "&.", "**", "==", "!=", "=~", "!~", "=>", "<=", ">=",
    "<<", ">>", "+=", "-=", "*=", "/=", "%=", "->", "..", "::",
];

pub struct Lexer<'a> {
    rest: &'a str,
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Lexer<'a> {
        Lexer { rest: source }
    }

    pub fn rest(&self) -> &'a str {
        self.rest
    }

    pub fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest;
        taken
    }

    /// Takes `text` if it comes next, with no blank before it.
    pub fn take_adjacent(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    pub fn take_char(&mut self) -> Parsed<char> {
        let character = self.rest.chars().next().ok_or("an unfinished literal")?;
        self.advance(character.len_utf8());
        Ok(character)
    }

    /// What follows the blanks of this line.
    pub fn ahead(&self) -> &'a str {
        self.rest.trim_start_matches([' ', '\t', '\r'])
    }

    pub fn has_blank(&self) -> bool {
        self.ahead().len() < self.rest.len()
    }

    pub fn skip_lines(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n']);
    }

    /// Skips the ends of statements, and tells whether there was one.
    pub fn skip_separators(&mut self) -> bool {
        let found = self.ahead().starts_with([';', '\n']);
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n', ';']);
        found
    }

    /// The next word, with its `?` or `!`, or else the next punctuation. It is empty at the end.
    pub fn peek(&self) -> &'a str {
        let ahead = self.ahead();
        let word = ahead.bytes().take_while(|&byte| byte.is_ascii_alphanumeric() || byte == b'_').count();
        if word > 0 {
            let after = &ahead[word..];
            let has_suffix = after.starts_with(['?', '!']) && !after[1..].starts_with('=');
            return &ahead[..word + usize::from(has_suffix)];
        }
        let long = PUNCTUATION.iter().find(|token| ahead.starts_with(**token)).map(|token| token.len());
        &ahead[..long.or(ahead.chars().next().map(char::len_utf8)).unwrap_or(0)]
    }

    pub fn next(&mut self) -> &'a str {
        let length = self.peek().len();
        self.rest = self.ahead();
        self.advance(length)
    }

    pub fn take(&mut self, token: &str) -> bool {
        self.peek() == token && !self.next().is_empty()
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.take(token) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub fn unexpected(&self) -> String {
        match self.peek() {
            "" => "an unfinished expression".into(),
            "{" | "do" => "a block".into(),
            _ => format!("the syntax at `{}`", self.ahead().chars().take(20).collect::<String>()),
        }
    }
}

pub fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

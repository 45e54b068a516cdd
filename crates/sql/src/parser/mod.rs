//! Tokens to a syntax tree, by recursive descent. docs/sql.md has the grammar.

mod call;
mod expression;
mod grouping;
mod statement;

use crate::SyntaxError;
use crate::ast::{Aggregate, Literal, Statement};
use crate::lexer::{Keyword, Kind, Token, tokenize};

/// How deep parentheses, signs and `NOT` may nest.
pub const MAX_DEPTH: usize = 64;

/// Where a query stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `SELECT columns FROM STREAM [WHERE condition]`, without aggregates.
    Processor,
    Task,
    /// A `SELECT` that needs no `FROM`.
    Command,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Parsed {
    pub statement: Statement,
    /// What may not do what its author means.
    pub warnings: Vec<String>,
}

pub fn parse(query: &str, dialect: Dialect) -> Result<Parsed, SyntaxError> {
    let query = query.trim_start_matches('\u{feff}');
    let tokens = tokenize(query)?;
    let mut parser = Parser { query, dialect, tokens, next: 0, depth: 0, aggregates: None, warnings: Vec::new() };
    Ok(Parsed { statement: parser.statement()?, warnings: parser.warnings })
}

struct Parser<'a> {
    query: &'a str,
    dialect: Dialect,
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
    /// Those found so far; `None` while none may stand.
    aggregates: Option<Vec<Aggregate>>,
    warnings: Vec<String>,
}

type Parse<T> = Result<T, SyntaxError>;

impl<'a> Parser<'a> {
    fn warn(&mut self, message: impl Into<String>) {
        let message = message.into();
        if !self.warnings.contains(&message) {
            self.warnings.push(message);
        }
    }

    /// One or more, with commas between them.
    fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parse<T>) -> Parse<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn name(&mut self, expected: &str) -> Parse<String> {
        let name = self.name_at(self.next).ok_or_else(|| self.unexpected(expected))?.to_owned();
        self.next += 1;
        Ok(name)
    }

    fn name_at(&self, token: usize) -> Option<&str> {
        match &self.tokens[token].kind {
            Kind::Name => Some(self.word(token)),
            Kind::QuotedName(name) => Some(name),
            _ => None,
        }
    }

    fn text(&mut self, expected: &str) -> Parse<String> {
        let Kind::Literal(Literal::Text(text)) = self.token().kind.clone() else {
            return Err(self.unexpected(&format!("{expected} in single quotes")));
        };
        self.next += 1;
        Ok(text)
    }

    fn word(&self, token: usize) -> &'a str {
        &self.query[self.tokens[token].span.clone()]
    }

    /// Whether the token after the next is this symbol.
    fn is_followed_by(&self, symbol: &'static str) -> bool {
        self.tokens.get(self.next + 1).is_some_and(|token| token.kind == Kind::Symbol(symbol))
    }

    fn take_word(&mut self, word: &str) -> bool {
        let found = self.word(self.next).eq_ignore_ascii_case(word);
        self.next += usize::from(found);
        found
    }

    fn expect_word(&mut self, word: &str) -> Parse<()> {
        if self.take_word(word) { Ok(()) } else { Err(self.unexpected(word)) }
    }

    fn token(&self) -> &Token {
        &self.tokens[self.next]
    }

    fn is_at(&self, kind: impl Into<Kind>) -> bool {
        self.token().kind == kind.into()
    }

    fn take(&mut self, kind: impl Into<Kind>) -> bool {
        let found = self.is_at(kind);
        self.next += usize::from(found);
        found
    }

    fn expect(&mut self, kind: impl Into<Kind>, expected: &str) -> Parse<()> {
        if self.take(kind) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    fn unexpected(&self, expected: &str) -> SyntaxError {
        let word = &self.query[self.token().span.clone()];
        self.error(match self.token().kind {
            Kind::End => format!("expected {expected}, but the query ends"),
            Kind::Keyword(_) => {
                format!("expected {expected}, found the keyword `{word}`; a key of that name needs double quotes")
            }
            _ => format!("expected {expected}, found `{word}`"),
        })
    }

    fn error(&self, message: impl Into<String>) -> SyntaxError {
        self.error_at(self.next, message)
    }

    fn error_at(&self, token: usize, message: impl Into<String>) -> SyntaxError {
        SyntaxError::new(self.query, self.tokens[token].span.clone(), message)
    }
}

impl From<Keyword> for Kind {
    fn from(keyword: Keyword) -> Kind {
        Kind::Keyword(keyword)
    }
}

impl From<&'static str> for Kind {
    fn from(symbol: &'static str) -> Kind {
        Kind::Symbol(symbol)
    }
}

#[cfg(test)]
mod tests;

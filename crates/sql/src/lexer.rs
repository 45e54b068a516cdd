//! Query text to tokens.

use std::ops::Range;

use crate::SyntaxError;
use crate::ast::Literal;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keyword {
    Select,
    As,
    From,
    Stream,
    Where,
    And,
    Or,
    Not,
    Is,
    Null,
}

const KEYWORDS: &[(&str, Keyword)] = &[
    ("SELECT", Keyword::Select),
    ("AS", Keyword::As),
    ("FROM", Keyword::From),
    ("STREAM", Keyword::Stream),
    ("WHERE", Keyword::Where),
    ("AND", Keyword::And),
    ("OR", Keyword::Or),
    ("NOT", Keyword::Not),
    ("IS", Keyword::Is),
    ("NULL", Keyword::Null),
];

/// A symbol stands before the shorter ones that it starts with.
const SYMBOLS: &[&str] =
    &["!=", "<>", "<=", ">=", "<", ">", "=", "*", ",", "(", ")", ";", ":", "[", "]", "+", "-", "/", "%"];

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Keyword(Keyword),
    /// Also a word such as `WINDOW` or `COUNT`, which has its meaning only where no key can stand.
    Name,
    QuotedName(String),
    Literal(Literal),
    Symbol(&'static str),
    End,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    pub kind: Kind,
    pub span: Range<usize>,
}

/// The tokens of a query. The last is always [`Kind::End`].
pub fn tokenize(query: &str) -> Result<Vec<Token>, SyntaxError> {
    let mut tokens = Vec::new();
    let mut end = 0;
    loop {
        let rest = query[end..].trim_start();
        if rest.is_empty() {
            tokens.push(Token { kind: Kind::End, span: end..end });
            return Ok(tokens);
        }
        let start = query.len() - rest.len();
        let (length, kind) = first_token(rest);
        end = start + length;
        let kind = kind.map_err(|message| SyntaxError::new(query, start..end, message))?;
        tokens.push(Token { kind, span: start..end });
    }
}

/// The length of the word that `text` starts with, and what it is or what is wrong with it.
fn first_token(text: &str) -> (usize, Result<Kind, &'static str>) {
    let end_of_word = |from: usize| {
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.');
        from + text.bytes().skip(from).take_while(in_word).count()
    };
    match text.as_bytes() {
        [b'\'', ..] => quoted(text, "'", |text| Kind::Literal(Literal::Text(text))),
        [b'"', ..] => quoted(text, "\"", Kind::QuotedName),
        [b'0'..=b'9', ..] => {
            let length = end_of_word(1);
            (length, number(&text[..length]).map(Kind::Literal).ok_or("this is not a number"))
        }
        [b'@' | b'_' | b'a'..=b'z' | b'A'..=b'Z', ..] => {
            let length = end_of_word(1);
            (length, Ok(word(&text[..length])))
        }
        _ => match SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
            Some(symbol) => (symbol.len(), Ok(Kind::Symbol(symbol))),
            None => (text.ceil_char_boundary(1), Err("this character has no meaning in a query, outside quotes")),
        },
    }
}

fn word(word: &str) -> Kind {
    if let Some(&(_, keyword)) = KEYWORDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
        return Kind::Keyword(keyword);
    }
    word.to_ascii_lowercase().parse().map_or(Kind::Name, |truth| Kind::Literal(Literal::Bool(truth)))
}

fn number(word: &str) -> Option<Literal> {
    word.parse().map(Literal::Int).or_else(|_| word.parse().map(Literal::Float)).ok()
}

/// Reads text in quotes, where two quotes stand for one.
fn quoted(text: &str, quote: &str, kind: fn(String) -> Kind) -> (usize, Result<Kind, &'static str>) {
    let mut end = 1;
    while let Some(found) = text[end..].find(quote) {
        end += found + 1;
        if !text[end..].starts_with(quote) {
            return (end, Ok(kind(text[1..end - 1].replace(&quote.repeat(2), quote))));
        }
        end += 1;
    }
    (text.len(), Err("this text has no closing quote"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds(query: &str) -> Vec<Kind> {
        tokenize(query).unwrap().into_iter().map(|token| token.kind).collect()
    }

    #[test]
    fn keywords_take_any_letter_case_and_names_take_dots() {
        let expected = [Kind::Keyword(Keyword::Select), Kind::Name, Kind::Symbol("<="), Kind::Name, Kind::End];
        assert_eq!(kinds("sElEcT\r\n\thttp.status<=selected "), expected);
    }

    #[test]
    fn literals_keep_their_exact_value() {
        let literal = |text| match kinds(text).as_slice() {
            [Kind::Literal(literal), Kind::End] => literal.clone(),
            other => panic!("{other:?}"),
        };
        assert_eq!(literal("18446744073709551615"), Literal::Int(u64::MAX.into()));
        assert_eq!(literal("0.1"), Literal::Float(0.1));
        assert_eq!(literal("TRUE"), Literal::Bool(true));
        assert_eq!(literal("''"), Literal::Text(String::new()));
        assert_eq!(literal("'''it''s é'''"), Literal::Text("'it's é'".into()));
    }
}

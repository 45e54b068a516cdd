//! A query that can't be read.

use std::fmt;
use std::ops::Range;

/// Characters of the query shown on each side of the word at fault.
const CONTEXT: usize = 60;

/// What is wrong with a query, and where. It is displayed with the line and a mark under the word.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    message: String,
    before: String,
    word: String,
    after: String,
}

impl SyntaxError {
    pub(crate) fn new(query: &str, word: Range<usize>, message: impl Into<String>) -> SyntaxError {
        let is_break = |c| matches!(c, '\r' | '\n');
        let rest_of_line = |text: &str| text.chars().take_while(|&c| !is_break(c)).take(CONTEXT).collect();
        let before: Vec<char> = query[..word.start].chars().rev().take_while(|&c| !is_break(c)).take(CONTEXT).collect();
        let ends_on_its_line = !query[word.clone()].contains(is_break);
        SyntaxError {
            message: message.into(),
            before: before.into_iter().rev().map(|c| if c == '\t' { ' ' } else { c }).collect(),
            after: if ends_on_its_line { rest_of_line(&query[word.end..]) } else { String::new() },
            word: rest_of_line(&query[word]),
        }
    }
}

impl fmt::Display for SyntaxError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let SyntaxError { message, before, word, after } = self;
        let indent = " ".repeat(before.chars().count());
        let mark = "^".repeat(word.chars().count().max(1));
        write!(f, "{message}\n    {before}{word}{after}\n    {indent}{mark}")
    }
}

impl std::error::Error for SyntaxError {}

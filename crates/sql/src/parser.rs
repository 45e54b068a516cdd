//! Tokens to a syntax tree, by recursive descent.
//!
//! ```text
//! select    = SELECT column {"," column} FROM STREAM [name] [WHERE or] [";"]
//! column    = "*" | name [AS name]
//! or        = and {OR and}
//! and       = not {AND not}
//! not       = NOT not | "(" or ")" | literal | predicate
//! predicate = name [IS [NOT] NULL | ("=" | "!=" | "<>" | "<" | "<=" | ">" | ">=") literal]
//! ```

use crate::SyntaxError;
use crate::ast::{Column, Comparison, Expr, Literal, Select};
use crate::lexer::{Keyword, Kind, Token, tokenize};

/// How deep parentheses and `NOT` may nest.
pub const MAX_DEPTH: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub struct Parsed {
    pub select: Select,
    /// Fluent Bit gives `NOT`, `AND` and `OR` no precedence: each takes all that follows it.
    /// This is set where that would group the condition in another way than SQL does.
    pub fluent_bit_groups_otherwise: bool,
}

pub fn parse(query: &str) -> Result<Parsed, SyntaxError> {
    let mut parser = Parser { query, tokens: tokenize(query)?, next: 0, depth: 0, groups_otherwise: false };
    let select = parser.select()?;
    Ok(Parsed { select, fluent_bit_groups_otherwise: parser.groups_otherwise })
}

struct Parser<'a> {
    query: &'a str,
    tokens: Vec<Token>,
    next: usize,
    depth: usize,
    groups_otherwise: bool,
}

type Parse<T> = Result<T, SyntaxError>;

impl Parser<'_> {
    fn select(&mut self) -> Parse<Select> {
        self.expect(Keyword::Select, "SELECT")?;
        let mut columns = vec![self.column()?];
        while self.take(",") {
            columns.push(self.column()?);
        }
        self.expect(Keyword::From, "a comma or FROM")?;
        self.expect(Keyword::Stream, "STREAM")?;
        // A stream's name means nothing to a processor.
        self.take(Kind::Name);
        let condition = if self.take(Keyword::Where) { Some(self.or()?) } else { None };
        let expected = match (self.take(";"), &condition) {
            (true, _) => "the end of the query",
            (false, Some(_)) => "AND, OR or `;`",
            (false, None) => "WHERE or `;`",
        };
        self.expect(Kind::End, expected)?;
        Ok(Select { columns, condition })
    }

    fn column(&mut self) -> Parse<Column> {
        if self.take("*") {
            return Ok(Column::All);
        }
        let name = self.name("a key or `*`")?;
        let alias = if self.take(Keyword::As) { Some(self.name("a new name for the key")?) } else { None };
        Ok(Column::Key { name, alias })
    }

    fn or(&mut self) -> Parse<Expr> {
        let mut terms = vec![self.and()?];
        while self.take(Keyword::Or) {
            terms.push(self.and()?);
        }
        Ok(join(terms, Expr::Or))
    }

    fn and(&mut self) -> Parse<Expr> {
        let mut terms = vec![self.not()?];
        while self.take(Keyword::And) {
            terms.push(self.not()?);
        }
        self.groups_otherwise |= terms.len() > 1 && self.is_at(Keyword::Or);
        Ok(join(terms, Expr::And))
    }

    fn not(&mut self) -> Parse<Expr> {
        if self.is_at(Keyword::Not) {
            let negated = self.nested(Self::not)?;
            self.groups_otherwise |= self.is_at(Keyword::And) || self.is_at(Keyword::Or);
            Ok(Expr::Not(negated.into()))
        } else if self.is_at("(") {
            let inner = self.nested(Self::or)?;
            self.expect(")", "AND, OR or `)`")?;
            Ok(inner)
        } else if matches!(self.token().kind, Kind::Literal(_)) {
            self.literal().map(Expr::Literal)
        } else {
            self.predicate()
        }
    }

    /// Steps over the token that opens a level, and reads what is inside.
    fn nested(&mut self, inside: fn(&mut Self) -> Parse<Expr>) -> Parse<Expr> {
        if self.depth == MAX_DEPTH {
            return Err(self.error(format!("the condition nests deeper than {MAX_DEPTH} levels")));
        }
        self.next += 1;
        self.depth += 1;
        let expr = inside(self)?;
        self.depth -= 1;
        Ok(expr)
    }

    fn predicate(&mut self) -> Parse<Expr> {
        let key = Expr::Key(self.name("a condition")?);
        let (comparison, negated, literal) = if self.take(Keyword::Is) {
            let negated = self.take(Keyword::Not);
            self.expect(Keyword::Null, "NULL")?;
            (Comparison::Equal, negated, Literal::Null)
        } else if let Some((comparison, negated)) = self.comparison() {
            (comparison, negated, self.literal()?)
        } else {
            return Ok(key);
        };
        let compare = Expr::Compare(key.into(), comparison, Expr::Literal(literal).into());
        Ok(if negated { Expr::Not(compare.into()) } else { compare })
    }

    /// The comparison that comes next, and whether it is negated.
    fn comparison(&mut self) -> Option<(Comparison, bool)> {
        let found = match self.token().kind {
            Kind::Symbol("=") => (Comparison::Equal, false),
            Kind::Symbol("!=" | "<>") => (Comparison::Equal, true),
            Kind::Symbol("<") => (Comparison::Less, false),
            Kind::Symbol("<=") => (Comparison::LessOrEqual, false),
            Kind::Symbol(">") => (Comparison::Greater, false),
            Kind::Symbol(">=") => (Comparison::GreaterOrEqual, false),
            _ => return None,
        };
        self.next += 1;
        Some(found)
    }

    fn literal(&mut self) -> Parse<Literal> {
        let Kind::Literal(literal) = self.token().kind.clone() else {
            return Err(self.unexpected("a number, text in single quotes, true or false"));
        };
        self.next += 1;
        Ok(literal)
    }

    fn name(&mut self, expected: &str) -> Parse<String> {
        let span = self.token().span.clone();
        self.expect(Kind::Name, expected)?;
        Ok(self.query[span].to_owned())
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
            Kind::Keyword(_) => format!("expected {expected}, found the keyword `{word}`"),
            _ => format!("expected {expected}, found `{word}`"),
        })
    }

    fn error(&self, message: String) -> SyntaxError {
        SyntaxError::new(self.query, self.token().span.clone(), message)
    }
}

fn join(mut terms: Vec<Expr>, run: fn(Vec<Expr>) -> Expr) -> Expr {
    if terms.len() == 1 { terms.swap_remove(0) } else { run(terms) }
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
mod tests {
    use super::*;

    fn parse_where(condition: &str) -> Parse<Parsed> {
        parse(&format!("SELECT * FROM STREAM WHERE {condition};"))
    }

    #[test]
    fn reads_columns_and_aliases() {
        let key = |name: &str, alias: Option<&str>| Column::Key { name: name.into(), alias: alias.map(Into::into) };
        let select = parse("select a.b as c, d, * from stream logs").unwrap().select;
        assert_eq!(
            select,
            Select { columns: vec![key("a.b", Some("c")), key("d", None), Column::All], condition: None }
        );
    }

    #[test]
    fn precedence_is_that_of_sql_and_a_difference_from_fluent_bit_is_noted() {
        for (bare, grouped, differs) in [
            ("a AND b OR c", "(a AND b) OR c", true),
            ("a OR b AND c", "a OR (b AND c)", false),
            ("a OR b AND c OR d", "a OR (b AND c) OR d", true),
            ("NOT a AND b", "(NOT a) AND b", true),
            ("NOT (a) OR b", "(NOT a) OR b", true),
            ("a AND NOT b = 1", "a AND (NOT (b = 1))", false),
            ("a != 1 AND b IS NOT NULL", "(NOT a = 1) AND (NOT b IS NULL)", false),
        ] {
            let (parsed, explicit) = (parse_where(bare).unwrap(), parse_where(grouped).unwrap());
            assert_eq!(parsed.select, explicit.select, "{bare}");
            assert_eq!(parsed.fluent_bit_groups_otherwise, differs, "{bare}");
            assert!(!explicit.fluent_bit_groups_otherwise, "{grouped}");
        }
    }

    #[test]
    fn an_error_points_at_the_word() {
        let error = parse("SELECT a\nFROM STREAM WHERE b = 'é' ADN c;\n").unwrap_err().to_string();
        let expected = [
            "expected AND, OR or `;`, found `ADN`",
            "    FROM STREAM WHERE b = 'é' ADN c;",
            "                              ^^^",
        ];
        assert_eq!(error, expected.join("\n"));
    }

    #[test]
    fn an_error_names_its_cause() {
        for (query, cause) in [
            ("", "expected SELECT, but the query ends"),
            ("SELECT stream FROM STREAM;", "found the keyword `stream`"),
            ("SELECT a FROM STREAM WHERE a = \"x\";", "single quotes"),
            ("SELECT a FROM STREAM WHERE a = 'x;", "no closing quote"),
            ("SELECT a FROM STREAM WHERE a = 1.2.3;", "not a number"),
            ("SELECT a FROM STREAM WHERE (a = 1;", "`)`"),
            ("SELECT a FROM STREAM; SELECT", "the end of the query"),
            ("SELECT é FROM STREAM;", "no meaning"),
        ] {
            let error = parse(query).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn nesting_is_limited_and_length_is_not() {
        let nested = |depth| format!("{}a{}", "(".repeat(depth), ")".repeat(depth));
        assert!(parse_where(&nested(MAX_DEPTH)).is_ok());
        for condition in [nested(MAX_DEPTH + 1), "NOT ".repeat(100_000) + "a"] {
            assert!(parse_where(&condition).unwrap_err().to_string().contains("deeper than 64"));
        }
        assert!(parse_where(&("a = 1 OR ".repeat(50_000) + "b")).is_ok());
    }
}

//! Expressions, from the loosest operator to the tightest.

use super::{Dialect, MAX_DEPTH, Parse, Parser};
use crate::ast::{Comparison, Expr, Literal, Operator};
use crate::lexer::{Keyword, Kind};
use crate::like::Pattern;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parse<Expr> {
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
        self.note_grouping(terms.len() > 1 && self.is_at(Keyword::Or));
        Ok(join(terms, Expr::And))
    }

    fn not(&mut self) -> Parse<Expr> {
        if !self.is_at(Keyword::Not) {
            return self.predicate();
        }
        let negated = self.nested(Self::not)?;
        self.note_grouping(self.is_at(Keyword::And) || self.is_at(Keyword::Or));
        Ok(Expr::Not(negated.into()))
    }

    fn note_grouping(&mut self, fluent_bit_groups_otherwise: bool) {
        if fluent_bit_groups_otherwise && self.dialect != Dialect::Command {
            self.warn(
                "NOT binds tighter than AND here, and AND tighter than OR, while in Fluent Bit each takes all that \
                 follows it; add parentheses to say which is meant",
            );
        }
    }

    /// Steps over the token that opens a level, and reads what is inside.
    pub(super) fn nested<T>(&mut self, inside: impl FnOnce(&mut Self) -> Parse<T>) -> Parse<T> {
        if self.depth == MAX_DEPTH {
            return Err(self.error(format!("the expression nests deeper than {MAX_DEPTH} levels")));
        }
        self.next += 1;
        self.depth += 1;
        let inner = inside(self)?;
        self.depth -= 1;
        Ok(inner)
    }

    fn predicate(&mut self) -> Parse<Expr> {
        let left = Box::new(self.sum()?);
        let (negated, test) = if self.take(Keyword::Is) {
            let negated = self.take(Keyword::Not);
            self.expect(Keyword::Null, "NULL")?;
            (negated, Expr::Compare(left, Comparison::Equal, Expr::Literal(Literal::Null).into()))
        } else if let Some((comparison, negated)) = self.comparison() {
            (negated, Expr::Compare(left, comparison, self.compared()?.into()))
        } else {
            return self.membership(left);
        };
        Ok(if negated { Expr::Not(test.into()) } else { test })
    }

    /// `[NOT] IN` or `[NOT] LIKE`, if one follows.
    fn membership(&mut self, left: Box<Expr>) -> Parse<Expr> {
        let negated = self.take(Keyword::Not);
        let test = if self.take_word("IN") {
            if !self.is_at("(") {
                return Err(self.unexpected("`(`"));
            }
            let choices = self.nested(|this| this.list(Self::compared))?;
            self.expect(")", "a comma or `)`")?;
            Expr::In(left, choices)
        } else if self.take_word("LIKE") {
            Expr::Like(left, self.pattern(false)?)
        } else if self.take_word("ILIKE") {
            Expr::Like(left, self.pattern(true)?)
        } else if negated {
            return Err(self.unexpected("IN or LIKE"));
        } else {
            *left
        };
        Ok(if negated { Expr::Not(test.into()) } else { test })
    }

    fn pattern(&mut self, ignores_case: bool) -> Parse<Pattern> {
        let (text, mut escape) = (self.text("a pattern")?, None);
        if self.take_word("ESCAPE") {
            let character = self.text("a character")?.parse();
            escape = Some(character.map_err(|_| self.error_at(self.next - 1, "ESCAPE takes one character"))?);
        }
        Ok(Pattern::new(&text, escape, ignores_case))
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

    /// The right side of a comparison.
    fn compared(&mut self) -> Parse<Expr> {
        if matches!(self.token().kind, Kind::QuotedName(_)) && self.warnings.is_empty() {
            self.warn(format!("{} is the name of a key; text goes in single quotes", self.word(self.next)));
        }
        self.sum()
    }

    fn sum(&mut self) -> Parse<Expr> {
        self.run(&[("+", Operator::Add), ("-", Operator::Subtract)], Self::product)
    }

    fn product(&mut self) -> Parse<Expr> {
        self.run(&[("*", Operator::Multiply), ("/", Operator::Divide), ("%", Operator::Remainder)], Self::operand)
    }

    fn run(&mut self, operators: &[(&'static str, Operator)], term: fn(&mut Self) -> Parse<Expr>) -> Parse<Expr> {
        let (first, mut rest) = (term(self)?, Vec::new());
        while let Some(&(_, operator)) = operators.iter().find(|(symbol, _)| self.take(*symbol)) {
            rest.push((operator, term(self)?));
        }
        Ok(if rest.is_empty() { first } else { Expr::Arithmetic(first.into(), rest) })
    }

    pub(super) fn operand(&mut self) -> Parse<Expr> {
        let literal = match &self.token().kind {
            Kind::Literal(literal) => literal.clone(),
            Kind::Keyword(Keyword::Null) => Literal::Null,
            Kind::Symbol("-") => return self.nested(Self::operand).map(negative),
            Kind::Symbol("(") => {
                let inner = self.nested(Self::expression)?;
                return self.expect(")", "an operator or `)`").map(|()| inner);
            }
            Kind::Name if self.is_followed_by("(") => return self.call(),
            _ => return self.key("a key or a value"),
        };
        self.next += 1;
        Ok(Expr::Literal(literal))
    }

    pub(super) fn key(&mut self, expected: &str) -> Parse<Expr> {
        let (name, mut sub_keys) = (self.name(expected)?, Vec::new());
        while self.take("[") {
            sub_keys.push(self.text("a sub-key")?);
            self.expect("]", "`]`")?;
        }
        Ok(Expr::Key(name, sub_keys))
    }
}

fn negative(operand: Expr) -> Expr {
    match operand {
        Expr::Literal(Literal::Int(number)) => Expr::Literal(Literal::Int(-number)),
        Expr::Literal(Literal::Float(number)) => Expr::Literal(Literal::Float(-number)),
        _ => Expr::Arithmetic(Expr::Literal(Literal::Int(0)).into(), vec![(Operator::Subtract, operand)]),
    }
}

fn join(mut terms: Vec<Expr>, run: fn(Vec<Expr>) -> Expr) -> Expr {
    if terms.len() == 1 { terms.swap_remove(0) } else { run(terms) }
}

//! The syntax tree of a query.

/// `SELECT columns FROM STREAM [WHERE condition]`.
#[derive(Debug, Clone, PartialEq)]
pub struct Select {
    pub columns: Vec<Column>,
    pub condition: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Column {
    /// `*`
    All,
    /// `name [AS alias]`
    Key { name: String, alias: Option<String> },
}

/// Runs of `AND` and of `OR` are flat, so only parentheses and `NOT` make the tree deeper.
#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    /// A top-level key of the record; a dot is part of the name.
    Key(String),
    Literal(Literal),
    Compare(Box<Expr>, Comparison, Box<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    Null,
    Bool(bool),
    /// Wide enough for both the signed and the unsigned integers of records.
    Int(i128),
    Float(f64),
    Text(String),
}

/// `!=` is not here: it is the negation of `=`, and so holds for a missing key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

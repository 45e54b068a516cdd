//! The syntax tree of a query.

use crate::like::Pattern;

/// A query, and what becomes of its results.
#[derive(Debug, Clone, PartialEq)]
pub struct Statement {
    pub purpose: Purpose,
    pub select: Select,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Purpose {
    /// A bare `SELECT`.
    Show,
    CreateStream(Stream),
    CreateSnapshot(Stream),
    FlushSnapshot(Stream),
}

/// `name [WITH (properties)]`
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Stream {
    pub name: String,
    pub tag: Option<String>,
    /// `routable='false'`: only other queries see the results.
    pub is_private: bool,
    /// How far back a snapshot reaches.
    pub seconds: Option<i64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Select {
    pub columns: Vec<Column>,
    pub source: Source,
    pub window: Option<Window>,
    pub condition: Option<Expr>,
    pub aggregates: Vec<Aggregate>,
    pub group_by: Vec<Expr>,
    pub having: Option<Expr>,
    pub limit: Option<u64>,
    /// Whether aggregates and groups never take text for a number.
    pub keeps_text: bool,
}

impl Select {
    /// Whether a result stands for a group of records. Its columns and `having` then read [`Expr::Slot`]s, not keys.
    pub fn is_grouped(&self) -> bool {
        !self.aggregates.is_empty() || !self.group_by.is_empty()
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub enum Source {
    /// The records at hand, for a processor or a command.
    #[default]
    Given,
    Stream(String),
    Tag(String),
}

/// In seconds. A tumbling window's step is its size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    pub size: i64,
    pub step: i64,
}

impl Window {
    /// The length of the slices of time that every window is made of.
    pub fn pane(self) -> i64 {
        let (mut a, mut b) = (self.size, self.step);
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Column {
    /// `*`
    All,
    /// The name is the alias, if there is one.
    Named { name: String, value: Expr },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Aggregate {
    pub function: Function,
    /// `*` stands here as `true`.
    pub argument: Expr,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Function {
    Count,
    CountDistinct,
    Sum,
    Average,
    Min,
    Max,
    /// From 0 to 1.
    Quantile(f64),
    /// So many seconds past the last record.
    Forecast(f64),
}

/// Runs of operators are flat, so only parentheses, `NOT` and signs make the tree deeper.
#[derive(Debug, Clone, PartialEq)]
pub enum Expr {
    /// A key of the record, and its sub-keys; a dot is part of a name.
    Key(String, Vec<String>),
    /// A value of a group: its aggregates come first, then its keys.
    Slot(usize),
    Literal(Literal),
    Builtin(Builtin),
    /// `@record.contains(key)`
    Contains(Box<Expr>),
    Arithmetic(Box<Expr>, Vec<(Operator, Expr)>),
    Compare(Box<Expr>, Comparison, Box<Expr>),
    In(Box<Expr>, Vec<Expr>),
    Like(Box<Expr>, Pattern),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
}

impl Expr {
    pub(crate) fn parts_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Expr::Key(..) | Expr::Slot(_) | Expr::Literal(_) | Expr::Builtin(_) => Vec::new(),
            Expr::Contains(inner) | Expr::Like(inner, _) | Expr::Not(inner) => vec![inner],
            Expr::Arithmetic(first, rest) => {
                [&mut **first].into_iter().chain(rest.iter_mut().map(|(_, term)| term)).collect()
            }
            Expr::Compare(left, _, right) => vec![left, right],
            Expr::In(first, rest) => [&mut **first].into_iter().chain(rest).collect(),
            Expr::And(terms) | Expr::Or(terms) => terms.iter_mut().collect(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Builtin {
    Now,
    UnixTimestamp,
    RecordTag,
    RecordTime,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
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

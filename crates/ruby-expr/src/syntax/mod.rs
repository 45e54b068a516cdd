//! Reads the Ruby that runs natively. Whatever is not understood for certain is left to the user's Ruby.

mod blocks;
mod lexer;
mod literals;
mod parser;
mod primary;

use std::ops::Range;

use skidway_regex::Regex;

use crate::methods::{Function, Iteration, Method};
use crate::value::Val;

/// How deep the tree of an expression may be. Each link of a chain such as `a.b.c` or `a + b + c` is a level.
pub const MAX_NESTING: usize = 100;

pub const MAX_ARGUMENTS: usize = 32;

/// Where an expression stands, which decides on the names that it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// `"#{...}"` in a config.
    Config,
    /// `time` is a `Time`, and `record` is not the map that goes on, though they share what they nest.
    Transformer,
    /// `time` is a `Fluent::EventTime`, and changes to `record` last.
    Modifier,
}

#[derive(Clone, Copy, Debug)]
pub enum Variable {
    Record,
    Tag,
    TagParts,
    TagPrefix,
    TagSuffix,
    Time,
    EventTime,
    Hostname,
    WorkerId,
    UseDefault,
    UseNil,
}

#[derive(Debug)]
pub enum Node {
    Literal(Val),
    /// A part of [`Pool::text`].
    Str(Range<usize>),
    Symbol(Range<usize>),
    Interpolation(Vec<Node>),
    Array(Vec<Node>),
    Hash(Vec<(Node, Node)>),
    Range {
        ends: Box<[Node; 2]>,
        exclusive: bool,
    },
    Variable(Variable),
    Local(usize),
    Assign(usize, Box<Node>),
    /// `$1` and so on.
    Group(usize),
    /// A name that is neither a variable nor a method.
    Undefined(Box<str>),
    Call {
        receiver: Box<Node>,
        method: Method,
        arguments: Vec<Node>,
        skips_nil: bool,
    },
    Iterate {
        receiver: Box<Node>,
        block: Box<Block>,
        skips_nil: bool,
    },
    Function(Function, Vec<Node>),
    And(Box<[Node; 2]>),
    Or(Box<[Node; 2]>),
    Not(Box<Node>),
    If(Box<[Node; 3]>),
    Case {
        subject: Box<Node>,
        arms: Vec<(Vec<Node>, Node)>,
        otherwise: Box<Node>,
    },
    Rescue(Box<[Node; 2]>),
    Sequence(Vec<Node>),
}

#[derive(Debug)]
pub struct Block {
    pub iteration: Iteration,
    /// Its parameters, then its own variables.
    pub locals: Range<usize>,
    /// Whether it has two parameters.
    pub takes_pair: bool,
    pub body: Node,
}

impl Node {
    const NIL: Node = Node::Literal(Val::Nil);

    fn call(receiver: Node, method: Method, arguments: Vec<Node>) -> Node {
        Node::Call { receiver: Box::new(receiver), method, arguments, skips_nil: false }
    }
}

/// What the expressions of one script share.
#[derive(Debug, Default)]
pub struct Pool {
    /// Their literal strings, end to end.
    pub text: Vec<u8>,
    pub regexes: Vec<Regex>,
    /// Whether any of them changes a hash or an array.
    pub mutates: bool,
}

impl Pool {
    pub fn add(&mut self, text: &str) -> Range<usize> {
        let start = self.text.len();
        self.text.extend_from_slice(text.as_bytes());
        start..self.text.len()
    }
}

#[derive(Debug)]
pub struct Tree {
    pub root: Node,
    pub local_count: usize,
}

/// An error names the part of the source that is not native.
type Parsed<T = Node> = Result<T, String>;

struct Parser<'a> {
    lexer: lexer::Lexer<'a>,
    scope: Scope,
    pool: &'a mut Pool,
    locals: Vec<&'a str>,
    depth: usize,
}

pub fn parse(source: &str, scope: Scope, pool: &mut Pool) -> Parsed<Tree> {
    let mut parser = Parser { lexer: lexer::Lexer::new(source), scope, pool, locals: Vec::new(), depth: 0 };
    let root = parser.statements()?;
    if !parser.lexer.rest().is_empty() {
        return Err(parser.lexer.unexpected());
    }
    Ok(Tree { root, local_count: parser.locals.len() })
}

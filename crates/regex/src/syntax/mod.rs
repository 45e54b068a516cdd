//! Ruby's pattern syntax, read into a tree. Whatever PCRE2 can say in one piece is a leaf in PCRE2's syntax.

mod class;
mod escape;
mod group;
mod property;
mod set;

use crate::{Flags, NamedGroup, PatternError};

/// How deep groups, classes and stacked quantifiers may nest.
const MAX_DEPTH: usize = 100;
const MAX_REPEAT: u32 = 65_535;

type Result<T> = std::result::Result<T, PatternError>;

pub enum Node {
    /// Something that takes a quantifier as it is: a character or a class.
    Atom(String),
    /// A test of the position, such as `^`.
    Anchor(&'static str),
    Sequence(Vec<Node>),
    Alternatives(Vec<Node>),
    /// A group that captures nothing, with its opening in PCRE2's syntax.
    Group(&'static str, Box<Node>),
    /// An index into [`Tree::groups`].
    Capture(usize),
    /// A node and its quantifier in PCRE2's syntax.
    Repeat(Box<Node>, String),
    Backreference(Target),
    Call(Target),
    Conditional(Target, Vec<Node>),
}

pub enum Target {
    Number(usize),
    Name(String),
}

pub struct Group {
    pub name: Option<String>,
    pub body: Node,
    pub ignore_case: bool,
}

pub struct Tree {
    /// The whole pattern, then each `(...)` and `(?<name>...)` in the order of their openings.
    pub groups: Vec<Group>,
}

impl Tree {
    /// The indexes of the groups that capture, by number.
    pub fn capturing(&self) -> Vec<usize> {
        let all = 0..self.groups.len();
        let any_named = self.has_names();
        all.filter(|&index| index == 0 || !any_named || self.groups[index].name.is_some()).collect()
    }

    pub fn has_names(&self) -> bool {
        self.groups.iter().any(|group| group.name.is_some())
    }

    pub fn named_groups(&self) -> Vec<NamedGroup> {
        let names: Vec<&str> = self.groups.iter().filter_map(|group| group.name.as_deref()).collect();
        let mut named: Vec<_> =
            names.iter().zip(1..).map(|(&name, number)| NamedGroup { name: name.into(), number }).collect();
        named.sort_by_cached_key(|group| names.iter().position(|name| **name == *group.name));
        named
    }
}

/// Which of `\w`, `\b` and `[[:alpha:]]` know characters beyond ASCII: the flags `a`, `d` and `u`.
#[derive(Clone, Copy, PartialEq)]
enum Charset {
    Ascii,
    /// `\b` and POSIX brackets do; `\w`, `\d` and `\s` don't.
    Default,
    Unicode,
}

struct Reader<'a> {
    rest: &'a str,
    flags: Flags,
    charset: Charset,
    depth: usize,
    groups: Vec<Group>,
}

pub fn parse(pattern: &str, flags: Flags) -> Result<Tree> {
    let mut reader = Reader { rest: pattern, flags, charset: Charset::Default, depth: 0, groups: Vec::new() };
    reader.capture(None)?;
    if !reader.rest.is_empty() {
        return refuse("a `)` closes no group; write `\\)` for the character");
    }
    Ok(Tree { groups: reader.groups })
}

pub fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(PatternError(reason.into()))
}

/// One character in PCRE2's syntax, inside a class or outside.
fn literal(code: u32) -> String {
    match char::from_u32(code) {
        Some(c) if c.is_ascii_alphanumeric() => c.to_string(),
        _ => format!("\\x{{{code:x}}}"),
    }
}

impl<'a> Reader<'a> {
    fn peek(&self) -> Option<char> {
        self.rest.chars().next()
    }

    fn next(&mut self) -> Option<char> {
        let c = self.peek()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// The text before the next `end`, which is passed too.
    fn until(&mut self, end: char) -> Option<&'a str> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text)
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { refuse(format!("it nests more than {MAX_DEPTH} levels deep")) } else { Ok(()) }
    }

    /// The branches up to the next `)` or the end.
    fn branches(&mut self) -> Result<Vec<Node>> {
        self.descend()?;
        let mut branches = vec![self.sequence()?];
        while self.eat("|") {
            branches.push(self.sequence()?);
        }
        self.depth -= 1;
        Ok(branches)
    }

    fn sequence(&mut self) -> Result<Node> {
        let mut nodes = Vec::new();
        loop {
            self.skip_comments()?;
            if matches!(self.peek(), None | Some('|' | ')')) {
                return Ok(Node::Sequence(nodes));
            }
            let atom = self.atom()?;
            nodes.push(self.repeated(atom)?);
        }
    }

    fn skip_comments(&mut self) -> Result<()> {
        loop {
            if self.eat("(?#") {
                while !self.eat(")") {
                    self.eat("\\");
                    if self.next().is_none() {
                        return refuse("a `(?#` comment is never closed");
                    }
                }
            } else if self.flags.extended && self.eat("#") {
                self.rest = self.rest.split_once('\n').map_or("", |(_, rest)| rest);
            } else if self.flags.extended && self.peek().is_some_and(|c| c.is_ascii_whitespace()) {
                self.next();
            } else {
                return Ok(());
            }
        }
    }

    fn atom(&mut self) -> Result<Node> {
        let before = self.rest;
        if self.quantifier()?.is_some() {
            let quantifier = &before[..before.len() - self.rest.len()];
            return refuse(format!("`{quantifier}` has nothing before it to repeat"));
        }
        Ok(match self.next().unwrap_or_default() {
            '(' => self.group()?,
            '[' => Node::Atom(self.class()?.into_atom()),
            '\\' => self.escape()?,
            '.' if self.flags.dot_all => Node::Atom(r"\p{Any}".into()),
            '.' => Node::Atom(".".into()),
            '^' => Node::Anchor("^"),
            '$' => Node::Anchor("$"),
            c => Node::Atom(literal(c.into())),
        })
    }

    /// Quantifiers stack: `a{2}+` is `(?:a{2})+`, and `a{2}?` is `(?:a{2})?`.
    fn repeated(&mut self, mut node: Node) -> Result<Node> {
        let depth = self.depth;
        loop {
            self.skip_comments()?;
            let Some(quantifier) = self.quantifier()? else { break };
            self.descend()?;
            node = Node::Repeat(Box::new(node), quantifier);
        }
        self.depth = depth;
        Ok(node)
    }

    fn quantifier(&mut self) -> Result<Option<String>> {
        if let Some(sign @ ('*' | '+' | '?')) = self.peek() {
            self.next();
            let manner = ["?", "+"].into_iter().find(|manner| self.eat(manner)).unwrap_or_default();
            return Ok(Some(format!("{sign}{manner}")));
        }
        // A brace that opens no well-formed interval is an ordinary character.
        let Some(inside) = self.rest.strip_prefix('{') else { return Ok(None) };
        let (bounds, rest) = inside.split_at(inside.find(|c: char| !c.is_ascii_digit() && c != ',').unwrap_or(0));
        let (low, high) = bounds.split_once(',').unwrap_or((bounds, bounds));
        if !rest.starts_with('}') || high.contains(',') || (low.is_empty() && high.is_empty()) {
            return Ok(None);
        }
        self.rest = &rest[1..];
        let count = |digits: &str| match digits.parse() {
            Ok(count @ ..=MAX_REPEAT) => Ok(count),
            _ => refuse(format!("`{{{bounds}}}` repeats more than {MAX_REPEAT} times")),
        };
        let low = if low.is_empty() { 0 } else { count(low)? };
        if !high.is_empty() && count(high)? < low {
            return refuse(format!("`{{{bounds}}}` has the larger number first"));
        }
        let lazy = if bounds.contains(',') && self.eat("?") { "?" } else { "" };
        Ok(Some(format!("{{{low},{high}}}{lazy}")))
    }
}

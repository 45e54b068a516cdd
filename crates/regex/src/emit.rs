//! Writes a pattern's tree in PCRE2's syntax.
//!
//! All groups go by number, so any name will do. A call (`\g<name>`) is written as a copy of the group, because in
//! Ruby what a call captures stays captured and in PCRE2 it doesn't; only recursion is left to PCRE2.

use crate::PatternError;
use crate::syntax::{Node, Target, Tree, refuse};

/// Bounds on what copying called groups may grow to. PCRE2 would refuse more anyway.
const MAX_LENGTH: usize = 1 << 20;
const MAX_DEPTH: usize = 600;

type Result<T = ()> = std::result::Result<T, PatternError>;

pub struct Translation {
    pub text: String,
    /// For each of Ruby's group numbers, PCRE2's numbers for it.
    pub copies: Vec<Vec<usize>>,
}

pub fn translate(tree: &Tree) -> Result<Translation> {
    // A reference may come before its group, so a first pass numbers the groups.
    let numbered = Writer::write(tree, &vec![Vec::new(); tree.groups.len()])?.copies;
    let text = Writer::write(tree, &numbered)?.text;
    Ok(Translation { text, copies: tree.capturing().into_iter().map(|index| numbered[index].clone()).collect() })
}

struct Writer<'a> {
    tree: &'a Tree,
    has_names: bool,
    text: String,
    /// PCRE2's numbers for each of the tree's groups: all of them, and those written so far.
    numbered: &'a [Vec<usize>],
    copies: Vec<Vec<usize>>,
    last_number: usize,
    /// The groups being written, with PCRE2's number for each.
    open: Vec<(usize, usize)>,
    depth: usize,
}

impl<'a> Writer<'a> {
    fn write(tree: &'a Tree, numbered: &'a [Vec<usize>]) -> Result<Self> {
        let whole = &tree.groups[0];
        let mut writer = Self {
            tree,
            has_names: tree.has_names(),
            text: if whole.ignore_case { "(?i)" } else { "" }.into(),
            numbered,
            copies: vec![Vec::new(); tree.groups.len()],
            last_number: 0,
            open: vec![(0, 0)],
            depth: 0,
        };
        writer.copies[0].push(0);
        writer.node(&whole.body)?;
        Ok(writer)
    }

    fn node(&mut self, node: &Node) -> Result {
        self.depth += 1;
        if self.depth > MAX_DEPTH || self.text.len() > MAX_LENGTH {
            return refuse("it is too large");
        }
        match node {
            Node::Atom(text) => self.text += text,
            Node::Anchor(text) => self.text += text,
            Node::Sequence(nodes) => self.joined(nodes, "")?,
            Node::Alternatives(branches) => self.joined(branches, "|")?,
            Node::Group(opening, body) => self.enclosed(opening, body)?,
            Node::Capture(index) => self.capture(*index)?,
            Node::Repeat(body, quantifier) => {
                match **body {
                    Node::Atom(_) | Node::Capture(_) | Node::Group("(?:", _) => self.node(body)?,
                    _ => self.enclosed("(?:", body)?,
                }
                self.text += quantifier;
            }
            Node::Backreference(target) => self.backreference(target)?,
            Node::Call(target) => self.call(target)?,
            Node::Conditional(target, branches) => {
                let index = self.resolve(target)?[0];
                self.text += &format!("(?({})", self.numbered[index].first().unwrap_or(&0));
                self.joined(branches, "|")?;
                self.text.push(')');
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn joined(&mut self, nodes: &[Node], separator: &str) -> Result {
        for (position, node) in nodes.iter().enumerate() {
            self.text += if position == 0 { "" } else { separator };
            self.node(node)?;
        }
        Ok(())
    }

    fn enclosed(&mut self, opening: &str, body: &Node) -> Result {
        self.text += opening;
        self.node(body)?;
        self.text.push(')');
        Ok(())
    }

    fn capture(&mut self, index: usize) -> Result {
        let group = &self.tree.groups[index];
        if self.has_names && group.name.is_none() {
            return self.enclosed("(?:", &group.body);
        }
        self.last_number += 1;
        self.copies[index].push(self.last_number);
        self.open.push((index, self.last_number));
        self.enclosed("(", &group.body)?;
        self.open.pop();
        Ok(())
    }

    /// Of the groups with one name the last is tried first, and once one has matched the others are not tried.
    fn backreference(&mut self, target: &Target) -> Result {
        let mut choices = Vec::new();
        for index in self.resolve(target)?.into_iter().rev() {
            let copies = if self.copies[index].is_empty() { &self.numbered[index] } else { &self.copies[index] };
            let latest = |earlier, copy| format!("(?({copy})\\g{{{copy}}}|{earlier})");
            let first = format!("\\g{{{}}}", copies.first().unwrap_or(&0));
            choices.push(copies.iter().skip(1).fold(first, latest));
        }
        self.text += &if choices.len() == 1 { choices.concat() } else { format!("(?>{})", choices.join("|")) };
        Ok(())
    }

    fn call(&mut self, target: &Target) -> Result {
        let index = match target {
            Target::Number(0) => 0,
            _ => match self.resolve(target)?[..] {
                [index] => index,
                _ => return refuse("`\\g` calls a name that several groups have"),
            },
        };
        if let Some((_, number)) = self.open.iter().find(|(open, _)| *open == index) {
            self.text += &format!("(?{number})");
            return Ok(());
        }
        self.enclosed(if self.tree.groups[index].ignore_case { "(?i:" } else { "(?-i:" }, &Node::Capture(index))
    }

    /// The indexes of the groups that `target` means: at least one.
    fn resolve(&self, target: &Target) -> Result<Vec<usize>> {
        let groups = &self.tree.groups;
        match target {
            Target::Number(_) if self.has_names => refuse("beside named groups, refer to a group by name: `\\k<name>`"),
            Target::Number(number) if (1..groups.len()).contains(number) => Ok(vec![*number]),
            Target::Number(number) => refuse(format!("there is no group {number}")),
            Target::Name(name) => {
                let found: Vec<_> = (0..groups.len()).filter(|&at| groups[at].name.as_ref() == Some(name)).collect();
                if found.is_empty() { refuse(format!("there is no group named `{name}`")) } else { Ok(found) }
            }
        }
    }
}

//! Everything that starts with `(`.

use super::{Charset, Group, Node, Reader, Result, Target, refuse};

const PLAIN_GROUPS: [&str; 6] = ["(?:", "(?=", "(?!", "(?>", "(?<=", "(?<!"];

impl Reader<'_> {
    /// Reads a group after its `(`.
    pub(super) fn group(&mut self) -> Result<Node> {
        let node = if let Some(opening) = PLAIN_GROUPS.into_iter().find(|opening| self.eat(&opening[1..])) {
            Node::Group(opening, Box::new(Node::Alternatives(self.branches()?)))
        } else if !self.eat("?") {
            self.capture(None)?
        } else if let Some(name) = self.bracketed_name()? {
            if name.starts_with(|c: char| c.is_numeric() || c == '-') || name.contains(')') {
                return refuse(format!("`{name}` can't be the name of a group"));
            }
            self.capture(Some(name))?
        } else if self.eat("(") {
            self.conditional()?
        } else if self.eat("~") {
            return refuse("the absence operator `(?~...)` is not supported; `(?:(?!...).)*` mostly does the same");
        } else if self.eat("P<") {
            return refuse("a named group is written `(?<name>...)`, without the `P`");
        } else {
            return self.flag_group();
        };
        self.close()?;
        Ok(node)
    }

    fn close(&mut self) -> Result<()> {
        if self.eat(")") { Ok(()) } else { refuse("a `(` is never closed; write `\\(` for the character") }
    }

    pub(super) fn capture(&mut self, name: Option<String>) -> Result<Node> {
        let index = self.groups.len();
        self.groups.push(Group { name, body: Node::Sequence(Vec::new()), ignore_case: self.flags.ignore_case });
        self.groups[index].body = Node::Alternatives(self.branches()?);
        Ok(Node::Capture(index))
    }

    /// Reads `<name>` or `'name'`, if one comes next.
    pub(super) fn bracketed_name(&mut self) -> Result<Option<String>> {
        let end = match self.peek() {
            Some('<') => '>',
            Some('\'') => '\'',
            _ => return Ok(None),
        };
        self.next();
        match self.until(end) {
            Some("") => refuse("the name of a group is empty"),
            Some(name) => Ok(Some(name.into())),
            None => refuse(format!("the name of a group lacks its closing `{end}`")),
        }
    }

    /// A name, a number, or a number of groups before (`-1`) or after (`+1`) this point.
    pub(super) fn target(&self, text: String) -> Result<Target> {
        let Ok(number) = text.parse::<isize>() else { return Ok(Target::Name(text)) };
        let base = match text.as_bytes()[0] {
            b'-' => self.groups.len(),
            b'+' => self.groups.len() - 1,
            _ => return Ok(Target::Number(number.unsigned_abs())),
        };
        match base.checked_add_signed(number) {
            Some(number @ 1..) => Ok(Target::Number(number)),
            _ => refuse(format!("there is no group {text}")),
        }
    }

    fn conditional(&mut self) -> Result<Node> {
        let condition = match self.bracketed_name()? {
            Some(name) => self.eat(")").then_some(name),
            None => self.until(')').filter(|number| number.parse::<u32>().is_ok()).map(String::from),
        };
        let Some(condition) = condition else { return refuse("a condition is written `(?(1)` or `(?(<name>)`") };
        let target = self.target(condition)?;
        let branches = self.branches()?;
        if branches.len() > 2 {
            return refuse("a conditional group has more than two branches");
        }
        Ok(Node::Conditional(target, branches))
    }

    /// Reads `(?i:...)` or `(?i)`. The second takes in the rest of the group around it: `a(?i)b|c` is `a(?i:b|c)`.
    fn flag_group(&mut self) -> Result<Node> {
        let outer = (self.flags, self.charset);
        let mut on = true;
        let has_own_body = loop {
            match self.next() {
                Some(':') => break true,
                Some(')') => break false,
                Some('-') => on = false,
                Some('i') => self.flags.ignore_case = on,
                Some('m') => self.flags.dot_all = on,
                Some('x') => self.flags.extended = on,
                Some('a') if on => self.charset = Charset::Ascii,
                Some('d') if on => self.charset = Charset::Default,
                Some('u') if on => self.charset = Charset::Unicode,
                Some('s') => return refuse("there is no flag `s`; `(?m)` makes a dot match a newline"),
                Some(c) => return refuse(format!("`{c}` after `(?` is neither a flag nor a kind of group")),
                None => return refuse("a `(?` is never closed"),
            }
        };
        let opening = if self.flags.ignore_case { "(?i:" } else { "(?-i:" };
        let body = Node::Alternatives(self.branches()?);
        if has_own_body {
            self.close()?;
        }
        (self.flags, self.charset) = outer;
        Ok(Node::Group(opening, Box::new(body)))
    }
}

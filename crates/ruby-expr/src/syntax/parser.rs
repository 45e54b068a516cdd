//! Statements, operators, calls and assignments.

use super::lexer::is_name;
use super::{MAX_ARGUMENTS, MAX_NESTING, Node, Parsed, Parser};
use crate::methods::Method;
use crate::value::Val;

const EQUALITY: u8 = 3;
const POWER: u8 = 8;

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "==" | "!=" | "=~" | "!~" => EQUALITY,
        "<" | "<=" | ">" | ">=" => 4,
        "<<" => 5,
        "+" | "-" => 6,
        "*" | "/" | "%" => 7,
        "**" => POWER,
        _ => return None,
    })
}

/// Where Ruby tests a literal pattern or range for truth, it means something else.
pub(super) fn condition(node: Node) -> Parsed {
    fn is_special(node: &Node) -> bool {
        match node {
            Node::Literal(Val::Regex(_)) | Node::Range { .. } => true,
            Node::And(both) | Node::Or(both) => both.iter().any(is_special),
            Node::Sequence(all) => all.last().is_some_and(is_special),
            _ => false,
        }
    }
    if is_special(&node) { Err("a pattern or range as a condition".into()) } else { Ok(node) }
}

fn not(node: Node) -> Parsed {
    Ok(Node::Not(Box::new(condition(node)?)))
}

impl Parser<'_> {
    fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(format!("nesting of more than {MAX_NESTING} levels")) } else { Ok(()) }
    }

    pub(super) fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        let depth = self.depth;
        self.deepen()?;
        let node = parse(self);
        self.depth = depth;
        node
    }

    pub(super) fn statements(&mut self) -> Parsed {
        let mut all = Vec::new();
        self.lexer.skip_separators();
        while !matches!(self.lexer.peek(), "" | ")" | "}" | "end" | "else" | "elsif" | "when") {
            all.push(self.nested(Self::statement)?);
            if !self.lexer.skip_separators() {
                break;
            }
        }
        Ok(if all.len() > 1 { Node::Sequence(all) } else { all.pop().unwrap_or(Node::NIL) })
    }

    fn statement(&mut self) -> Parsed {
        let mut node = self.expression()?;
        while let word @ ("if" | "unless" | "rescue") = self.lexer.peek() {
            self.lexer.next();
            self.deepen()?;
            let other = self.expression()?;
            node = match word {
                "if" => Node::If(Box::new([condition(other)?, node, Node::NIL])),
                "unless" => Node::If(Box::new([condition(other)?, Node::NIL, node])),
                _ => Node::Rescue(Box::new([node, other])),
            };
        }
        Ok(node)
    }

    pub(super) fn expression(&mut self) -> Parsed {
        let mut node = self.negation()?;
        while let word @ ("and" | "or") = self.lexer.peek() {
            self.lexer.next();
            self.deepen()?;
            let both = Box::new([node, self.negation()?]);
            node = if word == "and" { Node::And(both) } else { Node::Or(both) };
        }
        Ok(node)
    }

    fn negation(&mut self) -> Parsed {
        self.lexer.skip_lines();
        if !self.lexer.take("not") {
            return self.argument();
        }
        // `not(a) || b` groups otherwise than `not (a) || b`.
        if self.lexer.has_blank() { not(self.nested(Self::negation)?) } else { Err(self.lexer.unexpected()) }
    }

    /// Anything down to the ternary operator.
    pub(super) fn argument(&mut self) -> Parsed {
        let mut node = self.binary(0)?;
        if let dots @ (".." | "...") = self.lexer.peek() {
            self.lexer.next();
            let end = if matches!(self.lexer.peek(), "]" | ")") { Node::NIL } else { self.binary(0)? };
            node = Node::Range { ends: Box::new([node, end]), exclusive: dots == "..." };
        }
        if !self.lexer.take("?") {
            return Ok(node);
        }
        let yes = self.nested(Self::argument)?;
        self.lexer.expect(":")?;
        Ok(Node::If(Box::new([condition(node)?, yes, self.nested(Self::argument)?])))
    }

    fn binary(&mut self, lowest: u8) -> Parsed {
        let depth = self.depth;
        let mut left = self.unary()?;
        while let Some(level) = precedence(self.lexer.peek()).filter(|&level| level >= lowest) {
            let operator = self.lexer.next();
            self.deepen()?;
            let right = self.binary(level + u8::from(level != POWER))?;
            if level == EQUALITY && precedence(self.lexer.peek()) == Some(EQUALITY) {
                return Err(self.lexer.unexpected());
            }
            left = self.operation(left, operator, right)?;
        }
        self.depth = depth;
        Ok(left)
    }

    fn operation(&mut self, left: Node, operator: &str, right: Node) -> Parsed {
        if let (Node::Literal(Val::Regex(index)), "=~") = (&left, operator)
            && !self.pool.regexes[*index].named_groups().is_empty()
        {
            return Err("named groups that become variables".into());
        }
        match operator {
            "||" => Ok(Node::Or(Box::new([left, right]))),
            "&&" => Ok(Node::And(Box::new([left, right]))),
            "!=" => not(Node::call(left, Method::Equal, vec![right])),
            "!~" => not(Node::call(left, Method::MatchOffset, vec![right])),
            _ => Ok(Node::call(left, self.method(operator, 1)?, vec![right])),
        }
    }

    fn method(&mut self, name: &str, argument_count: usize) -> Parsed<Method> {
        let method = Method::find(name, argument_count)?;
        self.pool.mutates |= method.mutates();
        Ok(method)
    }

    fn unary(&mut self) -> Parsed {
        self.lexer.skip_lines();
        if self.lexer.take("!") {
            return not(self.nested(Self::unary)?);
        }
        let start = if !self.lexer.take("-") {
            self.nested(Self::primary)?
        } else if self.lexer.rest().starts_with(|first: char| first.is_ascii_digit()) {
            let number = self.number(true)?;
            if self.lexer.peek() == "**" {
                return Err("a power of a negative literal".into());
            }
            number
        } else {
            return Ok(Node::call(self.nested(|parser| parser.binary(POWER))?, Method::Negate, Vec::new()));
        };
        self.nested(|parser| parser.postfix(start))
    }

    fn postfix(&mut self, mut node: Node) -> Parsed {
        loop {
            node = match self.lexer.peek() {
                "[" if !self.lexer.has_blank() => {
                    self.lexer.next();
                    let arguments = self.list("]")?;
                    if let Some(operator) = self.assignment_operator() {
                        return self.assign_index(node, arguments, operator);
                    }
                    Node::call(node, self.method("[]", arguments.len())?, arguments)
                }
                dot @ ("." | "&.") => {
                    self.lexer.next();
                    if let Some(block) = self.block()? {
                        node =
                            Node::Iterate { receiver: Box::new(node), block: Box::new(block), skips_nil: dot == "&." };
                        self.deepen()?;
                        continue;
                    }
                    // An unknown name explains more than whatever is odd about its arguments.
                    let unknown = Some(self.lexer.peek()).filter(|name| is_name(name) && !Method::exists(name));
                    if let Some(name) = unknown {
                        return Err(format!("the method `{name}`"));
                    }
                    let (name, arguments) = self.message()?;
                    let method = self.method(name, arguments.len())?;
                    Node::Call { receiver: Box::new(node), method, arguments, skips_nil: dot == "&." }
                }
                _ => return Ok(node),
            };
            self.deepen()?;
        }
    }

    /// Items with commas between them, up to `close`.
    pub(super) fn list(&mut self, close: &str) -> Parsed<Vec<Node>> {
        let mut items = Vec::new();
        loop {
            self.lexer.skip_lines();
            if self.lexer.take(close) {
                return Ok(items);
            }
            let item = self.argument()?;
            if close == ")" && self.lexer.take("=>") {
                let pair = (item, self.argument()?);
                let rest = if self.lexer.take(",") { self.pairs(close)? } else { self.close(close, Vec::new())? };
                items.push(Node::Hash(std::iter::once(pair).chain(rest).collect()));
                return Ok(items);
            }
            items.push(item);
            if !self.lexer.take(",") {
                return self.close(close, items);
            }
        }
    }

    pub(super) fn close<T>(&mut self, close: &str, content: T) -> Parsed<T> {
        self.lexer.skip_lines();
        self.lexer.expect(close).map(|()| content)
    }

    /// The operator before the `=`, which is empty for a plain assignment.
    pub(super) fn assignment_operator(&mut self) -> Option<&'static str> {
        let operator = self.lexer.peek().strip_suffix('=')?;
        let operator = ["", "||", "&&", "+", "-", "*", "/"].into_iter().find(|known| *known == operator)?;
        self.lexer.next();
        Some(operator)
    }

    /// `write` makes the node that stores a value where `read` reads it.
    pub(super) fn assign(&mut self, read: Node, operator: &str, write: impl FnOnce(Node) -> Node) -> Parsed {
        let mut value = self.nested(Self::argument)?;
        if self.lexer.take("rescue") {
            value = Node::Rescue(Box::new([value, self.nested(Self::argument)?]));
        }
        match operator {
            "" => Ok(write(value)),
            "||" | "&&" => self.operation(read, operator, write(value)),
            _ => self.operation(read, operator, value).map(write),
        }
    }

    /// The receiver and the index are evaluated once, into variables without a name.
    fn assign_index(&mut self, receiver: Node, arguments: Vec<Node>, operator: &str) -> Parsed {
        let [index] = <[Node; 1]>::try_from(arguments).map_err(|_| "assignment to a slice")?;
        let method = self.method("[]=", 2)?;
        let (receiver_slot, index_slot) = (self.locals.len(), self.locals.len() + 1);
        self.locals.extend(["", ""]);
        let read = Node::call(Node::Local(receiver_slot), Method::Index, vec![Node::Local(index_slot)]);
        let write = |value| Node::call(Node::Local(receiver_slot), method, vec![Node::Local(index_slot), value]);
        Ok(Node::Sequence(vec![
            Node::Assign(receiver_slot, Box::new(receiver)),
            Node::Assign(index_slot, Box::new(index)),
            self.assign(read, operator, write)?,
        ]))
    }

    /// Refuses what Ruby takes for an argument without parentheses, such as the `-1` of `a.size -1`.
    pub(super) fn refuse_bare_argument(&self) -> Parsed<()> {
        let (token, ahead) = (self.lexer.peek(), self.lexer.ahead());
        let is_tight = !ahead[token.len()..].starts_with([' ', '\t']);
        let is_ambiguous = match token {
            "?" | ":" => is_tight,
            "-" | "+" | "*" | "**" | "/" | "%" | "<<" => is_tight && self.lexer.has_blank(),
            _ => false,
        };
        if is_ambiguous { Err(self.lexer.unexpected()) } else { Ok(()) }
    }
}

impl<'a> Parser<'a> {
    /// The name and the arguments that follow a dot.
    pub(super) fn message(&mut self) -> Parsed<(&'a str, Vec<Node>)> {
        self.lexer.skip_lines();
        let name = match self.lexer.take_adjacent("[]") {
            true => "[]",
            false if is_name(self.lexer.peek()) => self.lexer.next(),
            false => return Err(self.lexer.unexpected()),
        };
        if !self.lexer.take_adjacent("(") {
            return self.refuse_bare_argument().map(|()| (name, Vec::new()));
        }
        let arguments = self.list(")")?;
        if arguments.len() > MAX_ARGUMENTS {
            return Err(format!("a call with more than {MAX_ARGUMENTS} arguments"));
        }
        Ok((name, arguments))
    }
}

//! Calls with a block: `map { |item| ... }` and `map(&:name)`.

use super::lexer::is_name;
use super::primary::variable;
use super::{Block, Node, Parsed, Parser};
use crate::methods::{Iteration, Method};

impl Parser<'_> {
    /// The call that follows a dot, if it is one with a block.
    pub(super) fn block(&mut self) -> Parsed<Option<Block>> {
        let name = self.lexer.peek();
        let after = &self.lexer.ahead()[name.len()..];
        let has_block = after.starts_with("(&:") || after.trim_start_matches(' ').starts_with('{');
        let Some(iteration) = Iteration::named(name).filter(|_| has_block) else { return Ok(None) };
        self.lexer.next();
        let (first, mutated) = (self.locals.len(), std::mem::take(&mut self.pool.mutates));
        let (takes_pair, body) =
            if self.lexer.take_adjacent("(&:") { (false, self.symbol_block()?) } else { self.brace_block()? };
        if std::mem::replace(&mut self.pool.mutates, mutated) {
            return Err("a block that changes a hash or an array".into());
        }
        self.locals[first..].fill("");
        Ok(Some(Block { iteration, locals: first..self.locals.len(), takes_pair, body }))
    }

    fn symbol_block(&mut self) -> Parsed {
        let method = Method::find(self.lexer.next(), 0)?;
        self.pool.mutates |= method.mutates();
        self.locals.push("");
        self.close(")", Node::call(Node::Local(self.locals.len() - 1), method, Vec::new()))
    }

    fn brace_block(&mut self) -> Parsed<(bool, Node)> {
        self.lexer.expect("{")?;
        self.lexer.expect("|")?;
        self.parameter()?;
        let takes_pair = self.lexer.take(",");
        if takes_pair {
            self.parameter()?;
        }
        self.lexer.expect("|")?;
        let body = self.statements()?;
        self.close("}", (takes_pair, body))
    }

    fn parameter(&mut self) -> Parsed<()> {
        let name = self.lexer.next();
        let is_variable = is_name(name) && !name.starts_with(char::is_uppercase) && !name.ends_with(['?', '!']);
        if !is_variable || self.locals.contains(&name) || variable(self.scope, name).is_some() {
            return Err(format!("the block parameter `{name}`"));
        }
        self.locals.push(name);
        Ok(())
    }
}

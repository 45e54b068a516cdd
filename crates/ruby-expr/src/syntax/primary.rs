//! What an expression starts with: names, brackets, `if` and `case`.

use super::lexer::is_name;
use super::parser::condition;
use super::{Node, Parsed, Parser, Scope, Variable};
use crate::methods::Function;
use crate::value::{Class, Val};

/// The keywords, and the methods that every object has. Any other unknown name raises a `NameError`.
const RESERVED: &str = "alias and begin break case class def do else elsif end ensure for in module next not or redo \
    rescue retry return self super then undef until when while yield \
    abort at_exit autoload binding caller caller_locations catch clone define_singleton_method display dup enum_for \
    eval exec exit expand extend fail fork format freeze gem gets global_variables hash initialize inspect \
    instance_eval instance_exec instance_variables it itself j jj lambda load local_variables loop method methods \
    object_id open p param_value pp print printf private_methods proc protected_methods public_methods public_send \
    putc puts raise rand readline readlines require select send singleton_class singleton_methods sleep spawn \
    sprintf srand syscall system taint tap test throw to_enum to_json to_msgpack to_s to_yaml trap trust untaint \
    untrust warn yield_self";

fn is_reserved(name: &str) -> bool {
    name.starts_with("__") || name.ends_with(['?', '!']) || RESERVED.split(' ').any(|word| word == name)
}

pub(super) fn variable(scope: Scope, name: &str) -> Option<Variable> {
    use Scope::{Config, Modifier, Transformer};
    Some(match (scope, name) {
        (Transformer | Modifier, "record") => Variable::Record,
        (Transformer | Modifier, "tag") => Variable::Tag,
        (Transformer | Modifier, "tag_parts") => Variable::TagParts,
        (Transformer, "tag_prefix") => Variable::TagPrefix,
        (Transformer, "tag_suffix") => Variable::TagSuffix,
        (Transformer, "time") => Variable::Time,
        (Modifier, "time") => Variable::EventTime,
        (Transformer | Config, "hostname") => Variable::Hostname,
        (Config, "worker_id") => Variable::WorkerId,
        (Config, "use_default") => Variable::UseDefault,
        (Config, "use_nil") => Variable::UseNil,
        _ => return None,
    })
}

impl<'a> Parser<'a> {
    pub(super) fn primary(&mut self) -> Parsed {
        let rest = self.lexer.rest();
        if rest.starts_with(|first: char| first.is_ascii_digit()) {
            return self.number(false);
        }
        if is_name(rest) {
            let name = self.lexer.next();
            return self.word(name);
        }
        if !rest.starts_with(['"', '\'', '/', '%', ':', '(', '[', '{', '$']) {
            return Err(self.lexer.unexpected());
        }
        match self.lexer.take_char()? {
            '"' => self.double_quoted('"', '"'),
            '\'' => self.single_quoted(),
            '/' => self.regex(),
            '%' => self.percent_literal(),
            ':' => self.symbol(),
            '(' => self.statements().and_then(|inner| self.close(")", inner)),
            '[' => self.list("]").map(Node::Array),
            '{' => self.pairs("}").map(Node::Hash),
            _ => {
                let digits = self.lexer.advance(self.lexer.rest().bytes().take_while(u8::is_ascii_digit).count());
                let number = digits.parse().ok().filter(|_| !digits.starts_with('0'));
                number.map(Node::Group).ok_or_else(|| "a global variable".into())
            }
        }
    }

    fn word(&mut self, name: &'a str) -> Parsed {
        if self.lexer.rest().starts_with(':') {
            return Err(format!("`{name}:`"));
        }
        match name {
            "nil" => Ok(Node::NIL),
            "true" | "false" => Ok(Node::Literal(Val::Bool(name == "true"))),
            "if" | "unless" => self.conditional(name),
            "case" => self.case(),
            _ if name.starts_with(|first: char| first.is_ascii_uppercase()) => self.constant(name),
            _ if is_reserved(name) && !self.locals.contains(&name) && self.lexer.peek() != "=" => {
                Err(format!("`{name}`"))
            }
            _ => self.name(name),
        }
    }

    fn name(&mut self, name: &'a str) -> Parsed {
        if let Some(variable) = variable(self.scope, name) {
            if matches!(variable, Variable::UseDefault | Variable::UseNil) {
                self.refuse_bare_argument()?;
            }
            return Ok(Node::Variable(variable));
        }
        let slot = self.locals.iter().position(|local| *local == name);
        if let Some(operator) = self.assignment_operator() {
            let slot = slot.unwrap_or_else(|| {
                self.locals.push(name);
                self.locals.len() - 1
            });
            return self.assign(Node::Local(slot), operator, |value| Node::Assign(slot, Box::new(value)));
        }
        match slot {
            Some(slot) => Ok(Node::Local(slot)),
            // In a config it may be a method of a file that was loaded with `-r`.
            None if self.scope == Scope::Config || self.lexer.peek() == "(" => Err(format!("`{name}`")),
            None => self.refuse_bare_argument().map(|()| Node::Undefined(name.into())),
        }
    }

    fn constant(&mut self, name: &str) -> Parsed {
        let (method, arguments) = if self.lexer.take_adjacent("[") {
            ("[]", self.list("]")?)
        } else if self.lexer.take(".") {
            self.message()?
        } else {
            self.refuse_bare_argument()?;
            return Class::named(name).map(|class| Node::Literal(Val::Class(class))).ok_or_else(|| format!("`{name}`"));
        };
        Ok(Node::Function(Function::find(name, method, arguments.len())?, arguments))
    }

    /// The entries of a hash, up to `close`.
    pub(super) fn pairs(&mut self, close: &str) -> Parsed<Vec<(Node, Node)>> {
        let mut pairs = Vec::new();
        loop {
            self.lexer.skip_lines();
            if self.lexer.take(close) {
                return Ok(pairs);
            }
            let name = self.lexer.peek();
            let after = &self.lexer.rest()[name.len()..];
            let key = if is_name(name) && after.starts_with(':') && !after.starts_with("::") {
                self.lexer.advance(name.len() + 1);
                Node::Symbol(self.pool.add(name))
            } else {
                let key = self.argument()?;
                self.lexer.expect("=>")?;
                key
            };
            if pairs.iter().any(|(earlier, _)| self.is_same_literal(earlier, &key)) {
                // Versions of Ruby differ on the order that results.
                return Err("a hash literal with the same key twice".into());
            }
            pairs.push((key, self.argument()?));
            if !self.lexer.take(",") {
                return self.close(close, pairs);
            }
        }
    }

    fn is_same_literal(&self, a: &Node, b: &Node) -> bool {
        match (a, b) {
            (Node::Str(a), Node::Str(b)) | (Node::Symbol(a), Node::Symbol(b)) => {
                self.pool.text[a.clone()] == self.pool.text[b.clone()]
            }
            (Node::Literal(Val::Int(a)), Node::Literal(Val::Int(b))) => a == b,
            _ => false,
        }
    }

    fn then(&mut self) -> Parsed {
        let has_separator = self.lexer.skip_separators();
        if self.lexer.take("then") || has_separator { self.statements() } else { Err(self.lexer.unexpected()) }
    }

    fn otherwise(&mut self) -> Parsed {
        let node = if self.lexer.take("else") { self.statements()? } else { Node::NIL };
        self.close("end", node)
    }

    fn conditional(&mut self, keyword: &str) -> Parsed {
        let test = condition(self.expression()?)?;
        let first = self.then()?;
        Ok(Node::If(Box::new(if keyword == "unless" {
            [test, self.otherwise()?, first]
        } else if self.lexer.take("elsif") {
            [test, first, self.nested(|parser| parser.conditional("if"))?]
        } else {
            [test, first, self.otherwise()?]
        })))
    }

    fn case(&mut self) -> Parsed {
        let subject = Box::new(self.expression()?);
        self.lexer.skip_separators();
        let mut arms = Vec::new();
        while self.lexer.take("when") {
            let mut patterns = vec![self.argument()?];
            while self.lexer.take(",") {
                patterns.push(self.argument()?);
            }
            arms.push((patterns, self.then()?));
        }
        if arms.is_empty() {
            return Err(self.lexer.unexpected());
        }
        Ok(Node::Case { subject, arms, otherwise: Box::new(self.otherwise()?) })
    }
}

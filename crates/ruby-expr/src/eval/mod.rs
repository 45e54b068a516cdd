//! Evaluates a tree on a record of a batch.

mod arrays;
mod blocks;
mod compare;
mod convert;
mod hashes;
mod json;
mod library;
mod numbers;
mod patterns;
mod strings;
mod time;
mod time_parse;

use std::ops::Range;

use skidway_record::{Record, Store, Text, Time, Value};

pub use self::numbers::leading_float;
pub use self::patterns::gsub;
use self::patterns::{LastMatch, Matches};
use self::time::{Formats, Moment};
use crate::heap::{Entry, Heap};
use crate::methods::Method;
use crate::syntax::{MAX_ARGUMENTS, Node, Pool, Tree, Variable};
use crate::value::{End, Failure, Id, Outcome, Span, Val, past_limit, raise, unsure};

/// The longest string that an expression may build.
const MAX_STRING: usize = 64 << 20;

/// Memory that serves one record after another.
#[derive(Debug, Default)]
pub struct Memory {
    heap: Heap,
    locals: Vec<Val>,
    /// The finished parts of the interpolations under way.
    parts: Vec<Text>,
    buffer: Vec<u8>,
    matches: Matches,
    /// The first is the record's own.
    times: Vec<Moment>,
    formats: Formats,
}

/// A key that was looked up in something that is no hash.
#[derive(Clone, Copy, Debug)]
pub struct Slip {
    /// The string of JSON that it was looked up in, if it wasn't nil.
    pub json: Option<Text>,
    pub key: Text,
}

/// Evaluates expressions on the records of one batch.
pub struct Machine<'a> {
    pub store: &'a mut Store,
    pub slip: Option<Slip>,
    memory: &'a mut Memory,
    pool: &'a Pool,
    /// The store's copy of the pool's text.
    literals: Text,
    tag: Text,
    record: Id,
    time: Time,
    /// `tag_parts`, `tag_prefix` and `tag_suffix`, once this record has asked for them.
    tag_pieces: [Option<Id>; 3],
    last_match: LastMatch,
}

impl<'a> Machine<'a> {
    pub fn new(store: &'a mut Store, memory: &'a mut Memory, pool: &'a Pool, tag: &str) -> Machine<'a> {
        let (literals, tag) = (store.add_text(&pool.text), store.add_text(tag));
        let (time, last_match) = (Time::default(), LastMatch::None);
        Machine { store, slip: None, memory, pool, literals, tag, record: 0, time, tag_pieces: [None; 3], last_match }
    }

    /// Turns to a record, and gives the value of `record`.
    #[inline]
    pub fn begin(&mut self, record: &Record) -> Val {
        self.memory.heap.clear();
        self.memory.matches.clear();
        self.memory.parts.clear();
        self.record = self.memory.heap.add_map(record.body);
        self.time = record.time;
        self.memory.times.clear();
        self.memory.times.push(Moment::local(record.time));
        self.tag_pieces = [None; 3];
        Val::Hash(self.record)
    }

    #[inline]
    pub fn run(&mut self, tree: &Tree) -> Outcome {
        self.memory.locals.clear();
        self.memory.locals.resize(tree.local_count, Val::Nil);
        self.last_match = LastMatch::None;
        self.slip = None;
        self.eval(&tree.root)
    }

    #[inline]
    fn literal(&self, range: &Range<usize>) -> Text {
        self.literals.slice(range.clone())
    }

    fn eval(&mut self, node: &Node) -> Outcome {
        Ok(match node {
            Node::Literal(value) => *value,
            Node::Str(range) => Val::Str(self.literal(range)),
            Node::Symbol(range) => Val::Symbol(self.literal(range)),
            Node::Interpolation(parts) => self.interpolate(parts)?,
            Node::Array(items) => self.array_literal(items)?,
            Node::Hash(pairs) => self.hash_literal(pairs)?,
            Node::Range { ends, exclusive } => range(self.eval(&ends[0])?, self.eval(&ends[1])?, *exclusive)?,
            Node::Variable(Variable::Record) => Val::Hash(self.record),
            Node::Variable(variable) => self.variable(*variable)?,
            Node::Local(slot) => self.memory.locals[*slot],
            Node::Assign(slot, value) => self.eval(value).inspect(|value| self.memory.locals[*slot] = *value)?,
            Node::Group(number) => self.last_group(*number)?,
            Node::Undefined(name) => return undefined(name),
            Node::Call { receiver, method, arguments, skips_nil } => match (self.eval(receiver)?, &arguments[..]) {
                (Val::Nil, _) if *skips_nil => Val::Nil,
                (Val::Hash(hash), [Node::Str(key)]) if *method == Method::Index => {
                    self.lookup(hash, Val::Str(self.literal(key)))?.unwrap_or(Val::Nil)
                }
                (receiver, _) => self.with_arguments(arguments, |this, values| this.call(receiver, *method, values))?,
            },
            Node::Iterate { receiver, block, skips_nil } => match self.eval(receiver)? {
                Val::Nil if *skips_nil => Val::Nil,
                receiver => self.iterate(receiver, block)?,
            },
            Node::Function(function, arguments) => {
                self.with_arguments(arguments, |this, values| this.call_function(*function, values))?
            }
            Node::And(both) | Node::Or(both) => match self.eval(&both[0])? {
                left if left.is_truthy() == matches!(node, Node::Or(_)) => left,
                _ => self.eval(&both[1])?,
            },
            Node::Not(inner) => Val::Bool(!self.eval(inner)?.is_truthy()),
            Node::If(parts) => {
                let branch = if self.eval(&parts[0])?.is_truthy() { &parts[1] } else { &parts[2] };
                self.eval(branch)?
            }
            Node::Case { subject, arms, otherwise } => self.case(subject, arms, otherwise)?,
            Node::Rescue(both) => self.rescue(&both[0], &both[1])?,
            Node::Sequence(all) => all.iter().try_fold(Val::Nil, |_, statement| self.eval(statement))?,
        })
    }

    #[inline]
    fn with_arguments(&mut self, nodes: &[Node], call: impl FnOnce(&mut Self, &[Val]) -> Outcome) -> Outcome {
        let (mut few, mut many);
        let values = if nodes.len() <= 3 {
            few = [Val::Nil; 3];
            &mut few[..nodes.len()]
        } else {
            many = [Val::Nil; MAX_ARGUMENTS];
            &mut many[..nodes.len()]
        };
        for (value, node) in values.iter_mut().zip(nodes) {
            *value = self.eval(node)?;
        }
        call(self, values)
    }

    pub fn call(&mut self, receiver: Val, method: Method, arguments: &[Val]) -> Outcome {
        use Method::*;
        match (receiver, method, arguments) {
            (_, IsNil, _) => Ok(Val::Bool(matches!(receiver, Val::Nil))),
            (_, Equal, &[other]) => self.equal(receiver, other, 0).map(Val::Bool),
            (_, IsA | KindOf, &[Val::Class(class)]) => class.includes(receiver).map(Val::Bool),
            (_, ToS, _) => self.text_of(receiver).map(Val::Str),
            (_, Inspect, _) => self.build(|this, out| this.inspect(out, receiver, 0)).map(Val::Str),
            (_, ToJson, _) => self.generate_json(receiver),
            (
                Val::Int(_) | Val::Float(_) | Val::Str(_) | Val::Time(_),
                Less | LessOrEqual | Greater | GreaterOrEqual | Between,
                _,
            ) => self.compare(receiver, method, arguments),
            (Val::Str(text), ..) => self.call_string(text, method, arguments),
            (Val::Int(_) | Val::Float(_), ..) => numbers::call(receiver, method, arguments),
            (Val::Hash(hash), ..) => self.call_hash(hash, method, arguments),
            (Val::Array(array), ..) => self.call_array(array, method, arguments),
            (Val::Time(time), ..) => self.call_time(time, method, arguments),
            (Val::EventTime(time), ..) => self.call_event_time(time, method, arguments),
            (Val::Date(date), ..) => self.call_date(date, method, arguments),
            (Val::Match(found), ..) => self.call_match(found, method, arguments),
            (Val::Regex(_), MatchOffset | Match | Matches, &[Val::Str(text)]) => {
                self.call_string(text, method, &[receiver])
            }
            (Val::Range(span), Include | Cover, &[value]) => compare::covers(span, value).map(Val::Bool),
            (Val::IpAddr { is_v6 }, Ipv4 | Ipv6, _) => Ok(Val::Bool(is_v6 == (method == Ipv6))),
            (Val::Nil, ..) => self.call_nil(method, arguments),
            _ => unknown(receiver, method),
        }
    }

    fn call_nil(&mut self, method: Method, arguments: &[Val]) -> Outcome {
        Ok(match (method, arguments) {
            (Method::ToI, _) => Val::Int(0),
            (Method::ToF, _) => Val::Float(0.0),
            (Method::ToA, _) => Val::Array(self.memory.heap.add_empty()),
            (Method::ToH, _) => Val::Hash(self.memory.heap.add_empty()),
            (Method::MatchOffset | Method::Dup, _) => Val::Nil,
            _ => {
                if let (Method::Index | Method::Dig, &[Val::Str(key), ..]) = (method, arguments) {
                    self.slip.get_or_insert(Slip { json: None, key });
                }
                return unknown(Val::Nil, method);
            }
        })
    }

    fn variable(&mut self, variable: Variable) -> Outcome {
        Ok(match variable {
            Variable::Record => Val::Hash(self.record),
            Variable::Tag => Val::Str(self.tag),
            Variable::TagParts => self.tag_pieces(0, |part, _| part),
            Variable::TagPrefix => self.tag_pieces(1, |part, _| 0..part.end),
            Variable::TagSuffix => self.tag_pieces(2, |part, length| part.start..length),
            Variable::Time => Val::Time(0),
            Variable::EventTime => Val::EventTime(self.time),
            Variable::Hostname => Val::Str(self.store.add_text(&*library::HOSTNAME)),
            Variable::WorkerId => Val::Str(self.store.add_text(library::WORKER_ID)),
            Variable::UseDefault => return Err(Box::new(Failure::UseDefault)),
            Variable::UseNil => return Err(Box::new(Failure::UseNil)),
        })
    }

    /// `piece` gets where a part of the tag lies, and where the last one ends.
    fn tag_pieces(&mut self, slot: usize, piece: fn(Range<usize>, usize) -> Range<usize>) -> Val {
        Val::Array(*self.tag_pieces[slot].get_or_insert_with(|| {
            let bytes = self.store.text(self.tag);
            let length = bytes.iter().rposition(|&byte| byte != b'.').map_or(0, |last| last + 1);
            let (array, mut start) = (self.memory.heap.add_empty(), 0);
            while start < length {
                let end = memchr::memchr(b'.', &bytes[start..length]).map_or(length, |at| start + at);
                self.memory.heap.push(array, Val::Str(self.tag.slice(piece(start..end, length))));
                start = end + 1;
            }
            array
        }))
    }

    fn interpolate(&mut self, parts: &[Node]) -> Outcome {
        let start = self.memory.parts.len();
        for part in parts {
            let value = self.eval(part)?;
            let text = self.text_of(value)?;
            self.memory.parts.push(text);
        }
        if let [only] = self.memory.parts[start..] {
            self.memory.parts.pop();
            return Ok(Val::Str(only));
        }
        check_room(self.store, self.memory.parts[start..].iter().map(|part| part.len()).sum())?;
        Ok(Val::Str(self.store.concat(self.memory.parts.drain(start..))))
    }

    fn array_literal(&mut self, items: &[Node]) -> Outcome {
        let array = self.memory.heap.add_empty();
        for item in items {
            let value = self.eval(item)?;
            self.memory.heap.push(array, value);
        }
        Ok(Val::Array(array))
    }

    fn hash_literal(&mut self, pairs: &[(Node, Node)]) -> Outcome {
        let hash = self.memory.heap.add_empty();
        for (key, value) in pairs {
            let entry = Entry { key: self.eval(key)?, value: self.eval(value)? };
            self.memory.heap.entries_mut(hash).push(entry);
        }
        self.memory.heap.merge_equal_keys(self.store, hash).map(|()| Val::Hash(hash))
    }

    fn case(&mut self, subject: &Node, arms: &[(Vec<Node>, Node)], otherwise: &Node) -> Outcome {
        let subject = self.eval(subject)?;
        for (patterns, body) in arms {
            for pattern in patterns {
                let pattern = self.eval(pattern)?;
                if self.fits(pattern, subject)? {
                    return self.eval(body);
                }
            }
        }
        self.eval(otherwise)
    }

    fn rescue(&mut self, attempt: &Node, fallback: &Node) -> Outcome {
        let parts = self.memory.parts.len();
        match self.eval(attempt) {
            Err(failure) if matches!(*failure, Failure::Raised { .. }) => {
                self.memory.parts.truncate(parts);
                self.eval(fallback)
            }
            other => other,
        }
    }

    /// Stores the text that `write` makes.
    fn build(&mut self, write: impl FnOnce(&mut Self, &mut Vec<u8>) -> Outcome<()>) -> Outcome<Text> {
        let mut buffer = std::mem::take(&mut self.memory.buffer);
        buffer.clear();
        let written = write(self, &mut buffer).and_then(|()| check_room(self.store, buffer.len()));
        let text = written.map(|()| self.store.add_text(&buffer));
        self.memory.buffer = buffer;
        text
    }

    /// A stored hash or array is taken as it is, unless some expression could change it and another name see that.
    #[inline]
    fn child(&mut self, value: Value) -> Option<Val> {
        let needs_identity = self.pool.mutates && matches!(value, Value::Map(_) | Value::Array(_));
        (!needs_identity).then(|| self.memory.heap.import(self.store, value))
    }
}

fn check_room(store: &Store, length: usize) -> Outcome<()> {
    if length <= MAX_STRING && store.has_room(length) {
        Ok(())
    } else {
        past_limit(format_args!("a string would be longer than {} MiB, or than its batch can hold", MAX_STRING >> 20))
    }
}

fn range(first: Val, last: Val, exclusive: bool) -> Outcome {
    match (first, last) {
        (Val::Int(first), Val::Nil) => Ok(Val::Range(Span { first, last: 0, end: End::Endless })),
        (Val::Int(first), Val::Int(last)) => {
            Ok(Val::Range(Span { first, last, end: if exclusive { End::Excluded } else { End::Included } }))
        }
        _ => unsure("this kind of range"),
    }
}

#[cold]
fn undefined(name: &str) -> Outcome {
    raise("NameError", format_args!("undefined local variable or method `{name}'; a field is record[\"{name}\"]"))
}

/// Fails for a call that has no native implementation.
#[cold]
fn unknown(receiver: Val, method: Method) -> Outcome {
    let (name, kind) = (method.name(), receiver.kind());
    if method.is_undefined_for(receiver) {
        raise("NoMethodError", format_args!("undefined method `{name}' for {kind}"))
    } else {
        unsure(format_args!("this use of `{name}` on {kind}"))
    }
}

//! Runs a block on each entry of an array or a hash.

use super::Machine;
use crate::heap::Entry;
use crate::methods::{Iteration, Method};
use crate::syntax::Block;
use crate::value::{Outcome, Val, raise, unsure};

impl Machine<'_> {
    pub(super) fn iterate(&mut self, receiver: Val, block: &Block) -> Outcome {
        use Iteration::*;
        let (source, is_hash) = match (receiver, block.iteration) {
            (Val::Array(array), how) if !matches!(how, TransformKeys | TransformValues) => (array, false),
            (Val::Hash(hash), how) if block.takes_pair != matches!(how, TransformKeys | TransformValues) => {
                (hash, true)
            }
            (Val::Nil, _) => return raise("NoMethodError", "nil has no items to give to a block"),
            _ => return unsure(format_args!("this block on {}", receiver.kind())),
        };
        let kept = self.memory.heap.add_empty();
        for index in 0..self.memory.heap.open(self.store, source)? {
            let entry = self.memory.heap.entries(source)[index];
            let result = self.run_block(block, entry, is_hash)?;
            let entry = match (block.iteration, result.is_truthy()) {
                (Any, true) => return Ok(Val::Bool(true)),
                (All, false) | (NoneOf, true) => return Ok(Val::Bool(false)),
                (Find, true) => return Ok(if is_hash { self.array_of([entry.key, entry.value]) } else { entry.value }),
                (Select | Count, true) | (Reject, false) => entry,
                (Map, _) | (FilterMap, true) => Entry { key: Val::Nil, value: result },
                (TransformKeys, _) => Entry { key: result, ..entry },
                (TransformValues, _) => Entry { value: result, ..entry },
                _ => continue,
            };
            self.memory.heap.entries_mut(kept).push(entry);
        }
        Ok(match block.iteration {
            Any => Val::Bool(false),
            All | NoneOf => Val::Bool(true),
            Find => Val::Nil,
            Count => Val::count(self.memory.heap.entries(kept).len()),
            TransformKeys => self.memory.heap.merge_equal_keys(self.store, kept).map(|()| Val::Hash(kept))?,
            Select | Reject | TransformValues if is_hash => Val::Hash(kept),
            _ => Val::Array(kept),
        })
    }

    fn run_block(&mut self, block: &Block, entry: Entry, is_hash: bool) -> Outcome {
        let arguments = match entry.value {
            _ if is_hash && block.iteration != Iteration::TransformValues => [entry.key, entry.value],
            pair @ Val::Array(_) if block.takes_pair => {
                [self.call(pair, Method::First, &[])?, self.call(pair, Method::Index, &[Val::Int(1)])?]
            }
            item => [item, Val::Nil],
        };
        let (locals, count) = (&mut self.memory.locals[block.locals.clone()], 1 + usize::from(block.takes_pair));
        locals.fill(Val::Nil);
        locals[..count].copy_from_slice(&arguments[..count]);
        self.eval(&block.body)
    }

    pub(super) fn array_of(&mut self, items: impl IntoIterator<Item = Val>) -> Val {
        let array = self.memory.heap.add_empty();
        items.into_iter().for_each(|item| self.memory.heap.push(array, item));
        Val::Array(array)
    }
}

//! A Lua state with a compiled script, and all that scripts find there.

use std::ffi::{CStr, CString};
use std::io::Write;

use crate::cjson;
use crate::filter::Spec;
use crate::origin::{KIND_ARRAY, KIND_FIELD, NULL, NULLS_ITEM};
use crate::push::Pusher;
use crate::read::Aids;
use crate::stack::{Item, Native, Slot, Stack};

/// The Lua values that the filter works with. They stay at the bottom of the stack, out of the script's reach.
pub struct Runtime {
    pub aids: Aids,
    pub globals: Slot,
    /// The error handler for calls into the script.
    pub locate: Slot,
    describe: Slot,
    end_line: Slot,
    script: Slot,
}

/// What is known of the function that takes the records.
#[derive(Default)]
pub struct Callback {
    /// Whether it has five parameters, and so takes the group and the metadata too.
    pub takes_metadata: bool,
    pub file: String,
    pub line: usize,
}

impl Runtime {
    /// Compiles the script, and runs nothing of it.
    pub fn new(stack: &mut Stack, spec: &Spec) -> Result<(Runtime, Pusher), String> {
        let name = CString::new(format!("@{}", spec.script.name)).map_err(|error| error.to_string())?;
        let end_line = run(stack, c"=stdout", include_str!("stdout.lua"), 1, |stack| {
            stack.push_native::<WriteStdout>();
        })?;
        let globals = run(stack, c"=inspect", include_str!("inspect.lua"), 3, |stack| {
            stack.push_str(name.as_bytes());
        })?;
        let array_metatable = run(stack, c"=records", include_str!("records.lua"), 3, |stack| {
            stack.push_str(KIND_FIELD.as_bytes());
            stack.push_number(KIND_ARRAY);
            stack.push_number(NULLS_ITEM.into());
        })?;
        let aids = Aids { assigned_nulls: array_metatable.above(2), kind_field: stack.push_str(KIND_FIELD.as_bytes()) };
        let pusher = Pusher::new(stack, array_metatable, array_metatable.above(1), spec.null_as_marker);
        cjson::install(stack, array_metatable, aids)?;
        set_globals(stack, globals, spec);
        if spec.sandbox {
            run(stack, c"=sandbox", include_str!("sandbox.lua"), 0, |_| {})?;
            if spec.script.is_bytecode() {
                return Err(format!("{} is bytecode, which loads only with `sandbox: off`", spec.script.name));
            }
        }
        let script = stack.load(&spec.script.source, &name)?;
        Ok((Runtime { aids, globals, locate: globals.above(1), describe: globals.above(2), end_line, script }, pusher))
    }

    pub fn run_script(&self, stack: &mut Stack) -> Result<(), String> {
        let script = stack.push_copy(self.script);
        stack.call(script, 0, Some(self.locate)).map(drop)
    }

    /// Calls the global function `name` if there is one, and returns its result if that reports a failure.
    pub fn call_hook(&self, stack: &mut Stack, name: &str) -> Result<Option<String>, String> {
        let hook = stack.push_field(self.globals, name);
        let mut failure = None;
        if matches!(stack.get(hook), Item::Function) {
            let result = stack.call(hook, 1, Some(self.locate))?;
            failure = match stack.get(result) {
                Item::Number(status) if status != 0.0 => Some(status.to_string()),
                Item::Bool(false) => Some("false".into()),
                _ => None,
            };
        }
        stack.pop();
        Ok(failure)
    }

    /// `None` if there is no global function of this name.
    pub fn callback(&self, stack: &mut Stack, name: &str) -> Option<Callback> {
        let height = stack.height();
        let describe = stack.push_copy(self.describe);
        let function = stack.push_field(self.globals, name);
        let is_function = matches!(stack.get(function), Item::Function);
        let results = is_function.then(|| stack.call(describe, 3, None).ok()).flatten();
        let callback = results.and_then(|first| match [0, 1, 2].map(|result| stack.get(first.above(result))) {
            [Item::Number(parameters), Item::Str(file), Item::Number(line)] => Some(Callback {
                takes_metadata: parameters >= 5.0,
                file: String::from_utf8_lossy(file).into_owned(),
                line: line as usize,
            }),
            _ => None,
        });
        stack.truncate(height);
        callback
    }

    /// Writes out what the script has printed without a newline.
    pub fn end_line(&self, stack: &mut Stack) -> Result<(), String> {
        let end_line = stack.push_copy(self.end_line);
        stack.call(end_line, 0, None).map(drop)
    }
}

/// Runs a chunk of our own. Its results stay on the stack; returns the first.
pub fn run(
    stack: &mut Stack,
    name: &CStr,
    source: &str,
    results: u16,
    push_arguments: impl FnOnce(&mut Stack),
) -> Result<Slot, String> {
    let chunk = stack.load(source.as_bytes(), name)?;
    push_arguments(stack);
    stack.call(chunk, results, None)
}

fn set_globals(stack: &mut Stack, globals: Slot, spec: &Spec) {
    stack.push_str(b"FLB_ENV");
    let variables = stack.push_table(0, spec.variables.len());
    for (name, value) in spec.variables.iter().filter(|(_, value)| !value.is_empty()) {
        stack.push_str(name.as_bytes());
        stack.push_str(value.as_bytes());
        stack.set_field(variables);
    }
    stack.set_field(globals);
    if spec.null_as_marker {
        stack.push_str(b"flb_null");
        stack.push_marker(NULL);
        stack.set_field(globals);
    }
}

/// Writes whole lines under the lock that outputs take too.
struct WriteStdout;

impl Native for WriteStdout {
    fn call(stack: &mut Stack) -> u16 {
        if let Item::Str(lines) = stack.get(Slot::argument(1)) {
            // Like Lua's own `print`, this doesn't fail a record because standard output is closed.
            let _ = std::io::stdout().lock().write_all(lines);
        }
        0
    }
}

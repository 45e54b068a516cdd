//! `"#{...}"` in a config, evaluated once at load time.

pub use skidway_ruby::Embedded;

use skidway_record::Store;

use crate::eval::{Machine, Memory};
use crate::script::describe;
use crate::syntax::{self, Pool, Scope};
use crate::value::{Failure, Outcome, unsure};

/// Evaluates `code`, which may use `hostname` and `worker_id`. An error is a whole message that names the code.
pub fn evaluate_embedded(code: &str) -> Result<Embedded, String> {
    let shown = format!("#{{{code}}}");
    match natively(code).map_err(|failure| *failure) {
        Ok(text) => Ok(Embedded::Text(text)),
        Err(Failure::UseDefault) => Ok(Embedded::Default),
        Err(Failure::UseNil) => Ok(Embedded::Nil),
        Err(Failure::Unsure(what)) => {
            skidway_ruby::evaluate_embedded(code).map_err(|error| describe(&shown, &what, &error))
        }
        Err(failure) => Err(format!("`{shown}` failed: {failure}")),
    }
}

fn natively(code: &str) -> Outcome<String> {
    let (mut pool, mut store, mut memory) = (Pool::default(), Store::default(), Memory::default());
    let tree = syntax::parse(code, Scope::Config, &mut pool).or_else(unsure)?;
    let mut machine = Machine::new(&mut store, &mut memory, &pool, "");
    let value = machine.run(&tree)?;
    let text = machine.text_of(value)?;
    Ok(String::from_utf8_lossy(store.text(text)).into_owned())
}

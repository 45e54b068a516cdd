//! Ways to point into a record: an [`Accessor`] names a value, a [`Template`] makes text from values, and a
//! [`Condition`] decides on a record.

mod accessor;
mod condition;
pub mod leading;
mod rules;
mod template;
mod test;
pub mod wildcard;

pub use accessor::{Accessor, Step};
pub use condition::{Condition, Context};
pub use template::{Scope, Template};
pub use test::{Comparison, Literal, Test};

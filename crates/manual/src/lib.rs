//! What `skidway generate` prints. The man page and the completions come from each command's `--help` (`help`), and the
//! JSON Schema from the option tables, so that none is a copy to keep up.

pub mod completions;
mod help;
mod man;
mod schema;

pub use self::help::Help;
pub use self::man::man_page;
pub use self::schema::schema;

//! The `sql` processor.

use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Fields, Store, Text, Verdict};

use crate::ast::{Column, Select};
use crate::parse;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "sql",
    help: "Keeps the records and the keys that a query selects.",
    options: &[SqlOptions::TABLE],
    build,
};

options! {
    struct SqlOptions {
        /// `SELECT keys FROM STREAM [WHERE condition];`. The keys are `*`, or top-level names, each perhaps with
        /// `AS new_name`; they keep their order in the record. A condition compares a key with a number, `'text'`,
        /// `true` or `false` by `=`, `!=`, `<`, `<=`, `>` or `>=`, or asks `key IS [NOT] NULL`. `NOT`, `AND` and `OR`
        /// bind in that order, and parentheses nest up to 64 levels. A missing key equals nothing, not even NULL.
        "query" => query: String,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let SqlOptions { query } = build.options()?;
    let parsed = parse(&query).map_err(|error| build.error_at("query", format!("bad `query`: {error}")))?;
    if parsed.fluent_bit_groups_otherwise {
        let message = "NOT binds tighter than AND here, and AND tighter than OR, while in Fluent Bit each takes all \
                       that follows it; add parentheses to say which is meant";
        build.warn_at("query", message);
    }
    let columns = &parsed.select.columns;
    for (place, column) in columns.iter().enumerate() {
        if let Column::Key { name, alias: Some(alias) } = column
            && column_of(columns, name.as_bytes()) != Some(place)
        {
            build.warn_at("query", format!("`{name} AS {alias}` has no effect, since `{name}` is selected before it"));
        }
    }
    Ok(Box::new(Sql(parsed.select)))
}

/// The first column that selects a key.
fn column_of(columns: &[Column], key: &[u8]) -> Option<usize> {
    columns.iter().position(|column| match column {
        Column::All => true,
        Column::Key { name, .. } => name.as_bytes() == key,
    })
}

struct Sql(Select);

impl Filter for Sql {
    fn apply(&mut self, batch: &mut Batch, _context: &mut FilterContext) {
        let Select { columns, condition } = &self.0;
        let alias = |column: &Column| match column {
            Column::Key { alias: Some(alias), .. } => Some(batch.store.add_text(alias)),
            _ => None,
        };
        let aliases: Vec<_> = columns.iter().map(alias).collect();
        let keeps_all = columns.first() == Some(&Column::All);
        batch.edit(|store, record| {
            if condition.as_ref().is_some_and(|condition| !condition.holds(store, record.body)) {
                return Verdict::Drop;
            }
            if !keeps_all {
                record.body = project(store, record.body, columns, &aliases);
            }
            Verdict::Keep
        });
    }
}

fn project(store: &mut Store, body: Fields, columns: &[Column], aliases: &[Option<Text>]) -> Fields {
    let selected = store.begin();
    for place in 0..body.len() {
        let field = store.fields(body)[place];
        if let Some(column) = column_of(columns, store.text(field.key)) {
            store.push(aliases[column].unwrap_or(field.key), field.value);
        }
    }
    store.finish(selected)
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::{apply, bodies, build};

    use super::*;

    #[test]
    fn each_key_follows_the_first_column_that_selects_it() {
        for (columns, expected) in [
            ("c, a AS b, b AS a", r#"{"b":1,"a":2,"c":3}"#),
            ("b AS x, b AS y", r#"{"x":2}"#),
            ("b AS x, *", r#"{"a":1,"x":2,"c":3}"#),
            ("*, b AS x", r#"{"a":1,"b":2,"c":3}"#),
            ("z", "{}"),
        ] {
            let mut sql = build(&PLUGIN, &format!("query SELECT {columns} FROM STREAM;")).unwrap();
            assert_eq!(bodies(&apply(&mut *sql, &[r#"{"a":1,"b":2,"c":3}"#])), [expected], "{columns}");
        }
    }
}

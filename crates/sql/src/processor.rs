//! The `sql` processor.

use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Fields, Record, Store, Text, Verdict};

use crate::ast::{Column, Expr, Select, Statement};
use crate::{Dialect, Parsed, Row, Setting, parse};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "sql",
    help: "Keeps the records and the keys that a query selects.",
    options: &[SqlOptions::TABLE],
    build,
};

options! {
    struct SqlOptions {
        /// `SELECT columns FROM STREAM [WHERE condition];`, with the expressions of stream tasks but no aggregates.
        /// Top-level keys, each perhaps with `AS new_name`, keep their order in the record; other columns follow them.
        /// A missing key equals nothing, not even NULL.
        "query" => query: String,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let SqlOptions { query } = build.options()?;
    let Parsed { statement: Statement { select, .. }, warnings } =
        parse(&query, Dialect::Processor).map_err(|error| build.error_at("query", format!("bad `query`: {error}")))?;
    warnings.iter().for_each(|warning| build.warn_at("query", warning));
    for (place, column) in select.columns.iter().enumerate() {
        if let Some((key, Some(alias))) = plain_key(column)
            && column_of(&select.columns, key.as_bytes()) != Some(place)
        {
            build.warn_at("query", format!("`{key} AS {alias}` has no effect, since `{key}` is selected before it"));
        }
    }
    Ok(Box::new(Sql { select, computed: Store::default() }))
}

/// The top-level key that the column is, and its new name.
fn plain_key(column: &Column) -> Option<(&str, Option<&str>)> {
    match column {
        Column::Named { name, value: Expr::Key(key, sub_keys) } if sub_keys.is_empty() => {
            Some((key, (name != key).then_some(name)))
        }
        _ => None,
    }
}

/// The first column that selects a key.
fn column_of(columns: &[Column], key: &[u8]) -> Option<usize> {
    let selects = |column| plain_key(column).is_some_and(|(name, _)| name.as_bytes() == key);
    columns.iter().position(|column| matches!(column, Column::All) || selects(column))
}

#[derive(Clone)]
struct Sql {
    select: Select,
    /// Holds a computed value while the record's store is being read.
    computed: Store,
}

impl Filter for Sql {
    fn apply(&mut self, batch: &mut Batch, _context: &mut FilterContext) {
        let name = |column: &Column| match column {
            Column::Named { name, .. } => Some(batch.store.add_text(name)),
            Column::All => None,
        };
        let names: Vec<_> = self.select.columns.iter().map(name).collect();
        let (setting, keeps_all) = (Setting::new(&batch.tag), self.select.columns == [Column::All]);
        batch.edit(|store, record| {
            if !Row::of(&setting, store, record).meets(&self.select.condition) {
                return Verdict::Drop;
            }
            if !keeps_all {
                record.body = self.project(&setting, store, record, &names);
            }
            Verdict::Keep
        });
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

impl Sql {
    fn project(&mut self, setting: &Setting, store: &mut Store, record: &Record, names: &[Option<Text>]) -> Fields {
        let (columns, selected) = (&self.select.columns, store.begin());
        for place in 0..record.body.len() {
            let field = store.fields(record.body)[place];
            if let Some(column) = column_of(columns, store.text(field.key)) {
                store.push(names[column].unwrap_or(field.key), field.value);
            }
        }
        for (column, name) in columns.iter().zip(names).filter(|(column, _)| plain_key(column).is_none()) {
            let (Column::Named { value, .. }, Some(name)) = (column, name) else { continue };
            let empty = self.computed.checkpoint();
            if let Some(value) = value.export(&Row::of(setting, store, record), &mut self.computed) {
                let value = store.import(&self.computed, value);
                store.push(*name, value);
            }
            self.computed.roll_back(empty);
        }
        store.finish(selected)
    }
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
            ("a + c AS sum, RECORD_TAG(), b", r#"{"b":2,"sum":4,"RECORD_TAG()":"test"}"#),
        ] {
            let mut sql = build(&PLUGIN, &format!("query SELECT {columns} FROM STREAM;")).unwrap();
            assert_eq!(bodies(&apply(&mut *sql, &[r#"{"a":1,"b":2,"c":3}"#])), [expected], "{columns}");
        }
    }
}

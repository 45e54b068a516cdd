//! The results of a query.

use skidway_record::msgpack::Reader;
use skidway_record::{Batch, Fields, Record, Store, Tag, Text, Time, Value};
use skidway_sql::ast::{Column, Select};
use skidway_sql::{Row, Setting};

use crate::pane::Pane;

const BATCH_SIZE: usize = 256 << 10;
/// Work that can stop does so at this many batches.
const ENOUGH_BATCHES: usize = 8;

pub struct Rows<'a> {
    tag: Tag,
    batches: Vec<Batch>,
    /// Takes each batch once it is full.
    reader: Option<&'a mut dyn FnMut(Batch)>,
    /// The names of the columns, in the last batch.
    names: Vec<Text>,
    /// Whether any stands for records that no source will give again.
    pub(crate) must_be_kept: bool,
    pub(crate) has_partial: bool,
}

impl Rows<'_> {
    pub fn new(tag: Tag) -> Self {
        Rows { tag, batches: Vec::new(), reader: None, names: Vec::new(), must_be_kept: false, has_partial: false }
    }

    /// Hands the rows that `make` adds to `reader` as they come, so that only one batch of them is in memory.
    pub fn stream(tag: Tag, make: impl FnOnce(&mut Rows), mut reader: impl FnMut(Batch)) {
        let mut rows = Rows { reader: Some(&mut reader), ..Rows::new(tag) };
        make(&mut rows);
        rows.hand_over();
    }

    fn hand_over(&mut self) {
        if let Some(reader) = &mut self.reader {
            self.batches.drain(..).filter(|batch| !batch.records.is_empty()).for_each(reader);
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.batches.len() >= ENOUGH_BATCHES
    }

    pub fn into_batches(self) -> impl Iterator<Item = Batch> {
        self.batches.into_iter().filter(|batch| !batch.records.is_empty())
    }

    /// A row without any value is left out. `mark` names a last column, which is true.
    pub(crate) fn add(&mut self, columns: &[Column], row: &Row<'_>, metadata: Fields, mark: Option<&str>) {
        if self.batches.last().is_none_or(|batch| batch.size() > BATCH_SIZE) {
            self.start_batch(columns);
        }
        let Some(Batch { store, records, .. }) = self.batches.last_mut() else { return };
        let start = store.begin();
        for (column, &name) in columns.iter().zip(&self.names) {
            match column {
                Column::All => {
                    let all = store.import_fields(row.store, row.body);
                    store.push_all(all);
                }
                Column::Named { value, .. } => value.export(row, store).into_iter().for_each(|it| store.push(name, it)),
            }
        }
        if let Some(mark) = mark {
            let name = store.add_text(mark);
            store.push(name, Value::Bool(true));
        }
        let body = store.finish(start);
        if !body.is_empty() {
            records.push(Record { time: row.time, body, metadata: store.import_fields(row.store, metadata) });
        }
    }

    fn start_batch(&mut self, columns: &[Column]) {
        self.hand_over();
        let mut batch = Batch::new(self.tag.clone());
        let name = |column: &Column| match column {
            Column::All => Text::EMPTY,
            Column::Named { name, .. } => batch.store.add_text(name),
        };
        self.names = columns.iter().map(name).collect();
        self.batches.push(batch);
    }

    /// A row for each group that meets HAVING.
    pub(crate) fn add_groups(
        &mut self,
        select: &Select,
        setting: &Setting,
        pane: &Pane,
        time: Time,
        mark: Option<&str>,
    ) {
        let (mut store, mut slots) = (Store::default(), Vec::new());
        let empty = store.checkpoint();
        for (key, partials) in pane.groups() {
            store.roll_back(empty);
            slots.clear();
            let results = partials.iter().zip(&select.aggregates).map(|(it, aggregate)| it.result(aggregate.function));
            slots.extend(results.map(|result| result.store_in(&mut store).unwrap_or(Value::Null)));
            let mut reader = Reader::new(store.add_text(key));
            slots.extend(select.group_by.iter().map(|_| reader.value(&mut store).unwrap_or(Value::Null)));
            let row = Row { setting, store: &store, time, body: Fields::EMPTY, slots: &slots };
            if row.meets(&select.having) {
                self.add(&select.columns, &row, Fields::EMPTY, mark);
            }
        }
    }
}

//! One task of a pipeline.

use std::collections::VecDeque;
use std::io::{self, Write};

use skidway_formats::display::{self, Floats};
use skidway_plugin::{Ack, Level, Log};
use skidway_record::{Batch, Tag, Value};
use skidway_sql::ast::Purpose;

use crate::snapshot::Snapshot;
use crate::wiring::{Definition, stream_of};
use crate::{Mode, Query, Rows};

/// With no disk to save to, so many tokens may wait for their windows to close.
pub const MAX_HELD: usize = 1 << 16;

pub struct Task {
    pub log: Log,
    pub text: String,
    pub purpose: Purpose,
    /// The name of its stream, and the tag of its results. A bare `SELECT` has neither.
    pub stream: Option<(String, Tag)>,
    pub query: Query,
    pub snapshot: Option<Snapshot>,
    /// Whether it has counted records that no source will give again, so that its windows must be saved.
    pub has_state: bool,
    /// Tokens that wait for rows, each with the latest second of its records.
    held: VecDeque<(i64, Ack)>,
}

impl Task {
    pub fn new(Definition { log, text, statement }: Definition, mode: Mode) -> Task {
        let (stream, purpose, select) = (stream_of(&statement), statement.purpose, statement.select);
        let snapshot = match &purpose {
            Purpose::CreateSnapshot(stream) => Some(Snapshot::new(select.limit, stream.seconds)),
            _ => None,
        };
        let query = Query::new(select, mode);
        Task { log, text, purpose, stream, query, snapshot, has_state: false, held: VecDeque::new() }
    }

    pub fn rows(&self) -> Rows<'static> {
        Rows::new(self.stream.as_ref().map_or_else(|| "".into(), |(_, tag)| tag.clone()))
    }

    pub fn name(&self) -> &str {
        self.stream.as_ref().map_or("", |(name, _)| name)
    }

    pub fn is_private(&self) -> bool {
        matches!(&self.purpose, Purpose::CreateStream(stream) | Purpose::FlushSnapshot(stream) if stream.is_private)
    }

    /// Whether it counts just as the other does, so that it can go on with its windows.
    pub fn continues(&self, other: &Task) -> bool {
        let (own, old) = (self.query.select(), other.query.select());
        (self.name(), &own.source, own.window, &own.condition, &own.aggregates, &own.group_by)
            == (other.name(), &old.source, old.window, &old.condition, &old.aggregates, &old.group_by)
    }

    pub fn hold(&mut self, batch: &Batch, ack: Ack) {
        self.held.push_back((batch.records.iter().map(|record| record.time.seconds()).max().unwrap_or_default(), ack));
    }

    pub fn holds_tokens(&self) -> bool {
        !self.held.is_empty()
    }

    pub fn take_held(&mut self) -> impl Iterator<Item = Ack> {
        self.held.drain(..).map(|(_, ack)| ack)
    }

    /// Whether the held tokens can't wait for their windows: a sender would time out, and send its records again.
    pub fn must_let_go(&self) -> bool {
        self.held.len() > MAX_HELD || self.held.iter().any(|(_, ack)| ack.is_awaited())
    }

    /// Makes the token of new rows stand for the held tokens, and lets go of those whose records are all emitted.
    pub fn pass_on_held(&mut self, rows: Option<&mut Ack>) {
        if let Some(rows) = rows {
            self.held.iter().for_each(|(_, ack)| rows.merge(ack.share()));
        }
        let oldest = self.query.oldest();
        while let Some((_, ack)) = self.held.pop_front_if(|(latest, _)| oldest.is_none_or(|oldest| *latest < oldest)) {
            ack.settle();
        }
    }

    /// Writes the results of a bare `SELECT` as Fluent Bit does.
    pub fn show(&self, batch: &Batch) {
        let mut out = Vec::new();
        for (index, record) in batch.records.iter().enumerate() {
            out.push(b'[');
            skidway_record::number::write_integer(&mut out, index);
            out.extend_from_slice(b"] [[");
            display::time_in_nanos(&mut out, record.time);
            for (before, map) in [(", ", record.metadata), ("], ", record.body)] {
                out.extend_from_slice(before.as_bytes());
                display::value(&mut out, &batch.store, Value::Map(map), Floats::SixDecimals);
            }
            out.extend_from_slice(b"]\n");
        }
        if let Err(error) = io::stdout().write_all(&out) {
            self.log.sparingly(Level::Error, format_args!("can't write to standard output: {error}"));
        }
    }
}

mod against_sqlite;
mod event_time;
mod restarts;

use skidway_plugin::testing::{batch, bodies};
use skidway_record::{Batch, Time};
use skidway_sql::{Dialect, parse};

use crate::{Mode, Query};

/// 2024-03-01 10:00:00 UTC. The tests count seconds from here.
const START: i64 = 1_709_287_200;

fn query(text: &str) -> Query {
    Query::new(parse(text, Dialect::Command).unwrap().statement.select, Mode::Pipe)
}

fn records(timed: &[(i64, &str)]) -> Batch {
    let mut batch = batch(&timed.iter().map(|(_, body)| *body).collect::<Vec<_>>());
    batch.records.iter_mut().zip(timed).for_each(|(record, (second, _))| record.time = Time::new(START + second, 0));
    batch
}

fn empty_records(seconds: &[i64]) -> Batch {
    records(&seconds.iter().map(|&second| (second, "{}")).collect::<Vec<_>>())
}

/// Each row as its second and its body.
fn lines(batches: impl IntoIterator<Item = Batch>) -> Vec<String> {
    let of_batch = |batch: Batch| -> Vec<_> {
        batch
            .records
            .iter()
            .zip(bodies(&batch))
            .map(|(it, body)| format!("{} {body}", it.time.seconds() - START))
            .collect()
    };
    batches.into_iter().flat_map(of_batch).collect()
}

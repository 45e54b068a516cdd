//! Random records, windows and batchings, with SQLite as the judge.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rusqlite::Connection;
use skidway_record::Value;

use super::{START, query, records};
use crate::Rows;

const AGGREGATES: &str = "COUNT(*), COUNT(v), SUM(v), MIN(v), MAX(v), AVG(v), COUNT(DISTINCT v)";
const CONDITION: &str = "g IN ('a', 'b') OR g LIKE 'c%'";

/// The values of each row, by its window's end and its group.
type Results = BTreeMap<(i64, String), Vec<Vec<Option<f64>>>>;

struct Case {
    size: i64,
    step: i64,
    records: Vec<(i64, &'static str, Option<i64>)>,
}

impl Case {
    fn new(rng: &mut Rng) -> Case {
        let (size, mut second) = (rng.i64(1..=12), 0);
        let step = if rng.u8(..3) == 0 { size } else { rng.i64(1..=size) };
        let count = rng.usize(1..120);
        let record = |_| {
            second += if rng.u8(..40) == 0 { rng.i64(0..2000) } else { rng.i64(0..3) };
            (second, ["a", "b", "cd", "e"][rng.usize(..4)], (rng.u8(..5) > 0).then(|| rng.i64(-20..20)))
        };
        Case { size, step, records: (0..count).map(record).collect() }
    }

    fn by_sqlite(&self) -> Results {
        let (db, Case { size, step, .. }) = (Connection::open_in_memory().unwrap(), self);
        db.execute("CREATE TABLE r (t, g, v)", ()).unwrap();
        for &(second, group, value) in &self.records {
            db.execute("INSERT INTO r VALUES (?, ?, ?)", (START + second, group, value)).unwrap();
        }
        let text = format!(
            "WITH RECURSIVE k(k) AS (SELECT 0 UNION SELECT k + 1 FROM k WHERE k < {size})
             SELECT (t / {step} - k) * {step} + {size} AS e, g, {AGGREGATES} FROM r, k
             WHERE t < e AND ({CONDITION}) GROUP BY e, g"
        );
        let mut statement = db.prepare(&text).unwrap();
        let rows = statement.query_map((), |row| {
            Ok(((row.get(0)?, row.get(1)?), vec![(2..9).map(|column| row.get(column).unwrap()).collect()]))
        });
        rows.unwrap().map(Result::unwrap).collect()
    }

    /// `is_rough` brings in several sources, silences and a small cap on groups.
    fn by_skidway(&self, rng: &mut Rng, is_rough: bool) -> Results {
        let window = match self {
            Case { size, step, .. } if size == step => format!("TUMBLING ({size} SECOND)"),
            Case { size, step, .. } => format!("HOPPING ({size} SECOND, ADVANCE BY {step} SECOND)"),
        };
        let mut query = query(&format!("SELECT g, {AGGREGATES} WINDOW {window} WHERE {CONDITION} GROUP BY g"));
        if is_rough && rng.bool() {
            query.max_size = 8000;
        }
        let (mut rows, mut now, mut rest) = (Rows::new("".into()), Instant::now(), &self.records[..]);
        while !rest.is_empty() {
            let part = rest.split_off(..rng.usize(1..=rest.len().min(20))).unwrap();
            let json = |&(_, group, value): &(_, _, Option<i64>)| {
                format!(r#"{{"g":"{group}"{}}}"#, value.map_or(String::new(), |value| format!(r#","v":{value}"#)))
            };
            let bodies: Vec<_> = part.iter().map(json).collect();
            let mut batch = records(&part.iter().zip(&bodies).map(|(it, body)| (it.0, &**body)).collect::<Vec<_>>());
            batch.source = if is_rough { rng.u32(..2) } else { 0 };
            query.feed(&batch, is_rough && rng.bool(), now, &mut rows);
            now += Duration::from_secs(if is_rough && rng.bool() { rng.u64(..20) } else { 0 });
            while let Some(deadline) = query.deadline().filter(|&deadline| deadline <= now) {
                query.tick(deadline, false, &mut rows);
            }
        }
        query.finish(&mut rows);
        let mut results = Results::new();
        for batch in rows.into_batches() {
            for record in &batch.records {
                let values: Vec<Value> = batch.store.fields(record.body).iter().map(|field| field.value).collect();
                let group = String::from_utf8_lossy(batch.store.str(values[0]).unwrap()).into_owned();
                let row = values[1..].iter().map(|value| value.as_f64()).collect();
                results.entry((record.time.seconds(), group)).or_default().push(row);
            }
        }
        results
    }
}

#[test]
fn records_in_order_give_the_same_rows_in_any_batching() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let case = Case::new(rng);
        assert_eq!(case.by_skidway(rng, false), case.by_sqlite(), "seed {seed}");
    }
}

#[test]
fn records_in_any_order_give_rows_that_add_up() {
    let totals = |results: Results| -> Vec<_> {
        let sum = |rows: &[Vec<Option<f64>>], column: usize| rows.iter().filter_map(|row| row[column]).sum::<f64>();
        results.into_iter().map(|(key, rows)| (key, [0, 1, 2].map(|column| sum(&rows, column)))).collect()
    };
    for seed in 0..400 {
        let rng = &mut Rng::with_seed(seed);
        let mut case = Case::new(rng);
        case.records.chunks_mut(rng.usize(1..120)).for_each(|run| rng.shuffle(run));
        assert_eq!(totals(case.by_skidway(rng, true)), totals(case.by_sqlite()), "seed {seed}");
    }
}

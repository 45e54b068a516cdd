use std::cell::Cell;
use std::time::{Duration, Instant};

use skidway_record::{Batch, Time};

use super::{START, empty_records, lines, query, records};
use crate::{Query, Rows};

const COUNT: &str = "SELECT COUNT(*) AS n WINDOW TUMBLING (10 SECOND)";
const CENTURY: i64 = 100 * 365 * 86_400;

/// A query on a clock that the test moves.
struct Rig(Query, Instant);

impl Rig {
    fn new(text: &str) -> Rig {
        Rig(query(text), Instant::now())
    }

    fn act(&mut self, act: impl FnOnce(&mut Query, Instant, &mut Rows)) -> Vec<String> {
        let mut rows = Rows::new("".into());
        act(&mut self.0, self.1, &mut rows);
        lines(rows.into_batches())
    }

    fn feed(&mut self, source: u32, seconds: &[i64]) -> Vec<String> {
        self.act(|query, now, rows| query.feed(&Batch { source, ..empty_records(seconds) }, false, now, rows))
    }

    fn wait(&mut self, seconds: u64, is_held_up: bool) -> Vec<String> {
        self.1 += Duration::from_secs(seconds);
        self.act(|query, now, rows| {
            while let Some(deadline) = query.deadline().filter(|&deadline| deadline <= now) {
                query.tick(deadline, is_held_up, rows);
            }
        })
    }
}

#[test]
fn a_late_record_gets_a_further_row() {
    let mut rig = Rig::new(COUNT);
    assert_eq!(rig.feed(0, &[1, 2, 11, 3]), [r#"10 {"n":2}"#]);
    assert_eq!(rig.wait(1, false), [r#"10 {"n":1,"late":true}"#]);
}

#[test]
fn the_slowest_active_source_holds_a_window_open() {
    let mut rig = Rig::new(COUNT);
    assert!([rig.feed(0, &[1, 2]), rig.feed(1, &[3, 15]), rig.wait(1, false), rig.feed(1, &[16])].concat().is_empty());
    assert_eq!(rig.wait(1, false), [r#"10 {"n":3}"#]);
}

#[test]
fn silence_moves_time_unless_the_source_is_held_up() {
    let mut rig = Rig::new(COUNT);
    assert!([rig.feed(0, &[4, 5]), rig.wait(60, true), rig.wait(6, false)].concat().is_empty());
    assert_eq!(rig.wait(1, false), [r#"10 {"n":2}"#]);
    assert_eq!(rig.wait(60, false).len() + usize::from(rig.0.deadline().is_some()), 0);
    assert_eq!(rig.feed(0, &[12, 13, 21]), [r#"20 {"n":2}"#]);
}

#[test]
fn a_stall_of_the_process_is_no_silence() {
    let mut rig = Rig::new(COUNT);
    rig.feed(0, &[8, 8]);
    assert!(rig.act(|query, now, rows| query.tick(now + Duration::from_secs(30), false, rows)).is_empty());
}

#[test]
fn records_far_ahead_make_no_others_late() {
    for before in [&[1, 2, 86_400][..], &[86_400, 1, 2], &[1, 2, CENTURY, CENTURY + 1], &[CENTURY, CENTURY, 1, 2]] {
        let mut rig = Rig::new(COUNT);
        let mut rows = [rig.feed(0, before), rig.wait(3, false), rig.feed(0, &[3, 4, 11])].concat();
        rows.extend(rig.act(|query, _, rows| query.finish(rows)));
        assert!(rows.contains(&r#"10 {"n":4}"#.into()) && rows.len() == 3, "{before:?}: {rows:?}");
    }
}

#[test]
fn a_record_some_minutes_ahead_of_the_wall_clock_makes_no_others_late() {
    let start = (Time::now().seconds() - START) / 10 * 10 - 20;
    for seconds in [[1, 2, 300, 3, 4, 11], [1, 300, 2, 3, 4, 11], [300, 1, 2, 3, 4, 11]] {
        let rows = Rig::new(COUNT).feed(0, &seconds.map(|second| start + second));
        assert_eq!(rows, [format!(r#"{} {{"n":4}}"#, start + 10)], "{seconds:?}");
    }
}

#[test]
fn a_source_whose_clock_is_some_minutes_ahead_closes_its_windows() {
    let (mut rig, start) = (Rig::new(COUNT), (Time::now().seconds() - START) / 10 * 10 - 20);
    let rows = rig.feed(0, &[1, 2, 301, 302, 311].map(|second| start + second));
    assert_eq!(rows, [10, 310].map(|end| format!(r#"{} {{"n":2}}"#, start + end)));
}

#[test]
fn past_the_cap_rows_come_early_and_none_is_dropped() {
    let mut rig = Rig::new("SELECT COUNT(*) AS n WINDOW TUMBLING (1 HOUR) GROUP BY id");
    rig.0.max_size = 10_000;
    let bodies: Vec<_> = (0..1000).map(|id| format!(r#"{{"id":{id}}}"#)).collect();
    let batch = records(&bodies.iter().map(|body| (0, &**body)).collect::<Vec<_>>());
    let early = rig.act(|query, now, rows| query.feed(&batch, false, now, rows));
    assert!(early.len() > 900 && early.iter().all(|row| row == r#"3600 {"n":1,"partial":true}"#));
    assert_eq!(early.len() + rig.act(|query, _, rows| query.finish(rows)).len(), 1000);
}

#[test]
fn streamed_rows_are_read_while_they_are_made() {
    let mut rig = Rig::new("SELECT COUNT(*) AS n WINDOW HOPPING (1 DAY, ADVANCE BY 1 SECOND)");
    rig.feed(0, &[0]);
    let read = Cell::new(0);
    let make = |rows: &mut Rows| {
        rig.0.finish(rows);
        assert!(read.get() > 70_000, "{read:?}");
    };
    Rows::stream("".into(), make, |batch| read.set(read.get() + batch.records.len()));
    assert_eq!(read.get(), 86_400);
}

#[test]
fn aggregates_skip_what_is_no_number_and_sums_do_not_wrap() {
    let mut rig = Rig::new("SELECT SUM(v) AS s, SUM(big) AS b, MAX(no) AS m, COUNT(v) AS n WINDOW TUMBLING (1 SECOND)");
    let big = r#"{"v":"12ms","big":9223372036854775807}"#;
    let batch = records(&[(0, r#"{"v":1}"#), (0, r#"{"v":"2"}"#), (0, r#"{"v":null}"#), (0, big), (0, big), (1, "{}")]);
    let rows = rig.act(|query, now, rows| query.feed(&batch, false, now, rows));
    assert_eq!(rows, [r#"1 {"s":3,"b":18446744073709551614,"m":null,"n":4}"#]);
}

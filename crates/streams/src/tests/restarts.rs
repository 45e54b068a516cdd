use std::fs;
use std::path::Path;
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use skidway_plugin::testing::watched_ack;
use skidway_plugin::{Ack, Environment, Filter, FilterContext, Level, Log, Outcome, Release, StateFolder};
use skidway_record::Batch;
use skidway_sql::{Dialect, parse};

use super::{START, empty_records, lines};
use crate::saver::Saver;
use crate::task::MAX_HELD;
use crate::{Definition, Processor, Wiring, state};

const COUNT: &str = "CREATE STREAM s AS SELECT COUNT(*) AS n FROM STREAM:input WINDOW TUMBLING (10 SECOND)";
const SAMPLE: &[u8] = include_bytes!("../../samples/v1/windows");

fn build(folder: &Path, texts: &[&str]) -> Processor {
    let log = Log::new("test", Level::Off);
    let define = |&text: &&str| Definition {
        log: log.clone(),
        text: text.into(),
        statement: parse(text, Dialect::Task).unwrap().statement,
    };
    let wiring = Wiring::new(texts.iter().map(define).collect(), &[vec!["input".into()]], |a, b| a == b).ok().unwrap();
    Processor::new(wiring, &Environment::new(StateFolder::at(folder.into(), log.clone())), log)
}

fn start(folder: &Path, texts: &[&str]) -> Processor {
    let mut processor = build(folder, texts);
    processor.start().unwrap();
    processor
}

/// The rows are delivered only if the token that it gives is settled.
fn apply(processor: &mut Processor, seconds: &[i64], ack: Ack) -> (Vec<String>, Ack) {
    let mut context = FilterContext { ack, ..FilterContext::default() };
    processor.apply(&mut empty_records(seconds), &mut context);
    (lines(context.retagged), context.ack)
}

fn end(mut processor: Processor, is_complete: bool) -> Vec<String> {
    if is_complete {
        processor.input_is_complete();
    }
    let mut batches: Vec<Batch> = Vec::new();
    for (batch, ack) in (0..3).flat_map(|_| processor.release(Release::All)) {
        ack.settle();
        batches.push(batch);
    }
    processor.close();
    lines(batches)
}

#[test]
fn windows_go_on_after_a_signal_unless_their_source_repeats_itself() {
    for (ack, expected) in [(Ack::none(), r#"10 {"n":3}"#), (Ack::repeated(), r#"10 {"n":1}"#)] {
        let folder = tempfile::tempdir().unwrap();
        let mut first = start(folder.path(), &[COUNT]);
        apply(&mut first, &[1, 2], ack).1.settle();
        assert!(end(first, false).is_empty());
        let mut second = start(folder.path(), &[COUNT]);
        apply(&mut second, &[3], Ack::none()).1.settle();
        assert_eq!(end(second, true), [expected]);
        assert!(!folder.path().join("windows").exists());
    }
}

#[test]
fn an_awaited_token_settles_once_its_records_and_undelivered_rows_are_on_disk() {
    let (folder, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (mut killed, (sender, outcome)) = (start(folder.path(), &[COUNT]), channel());
    let (rows, undelivered) = apply(&mut killed, &[1, 2, 11], Ack::none());
    assert_eq!(rows, [r#"10 {"n":2}"#]);
    apply(&mut killed, &[12], Ack::awaited(move |outcome| sender.send(outcome).unwrap())).1.settle();
    assert!(outcome.try_recv().is_err());
    assert!(killed.release(Release::Due(Instant::now())).is_empty());
    assert_eq!(outcome.recv_timeout(Duration::from_secs(60)), Ok(Outcome::Settled));
    fs::copy(folder.path().join("windows"), copy.path().join("windows")).unwrap();
    assert_eq!(end(start(copy.path(), &[COUNT]), true), [r#"10 {"n":2}"#, r#"20 {"n":2}"#]);
    undelivered.settle();
    killed.close();
}

#[test]
fn an_edited_query_goes_on_if_it_counts_alike_and_else_the_old_one_emits() {
    let old = r#"10 {"n":2,"partial":true}"#;
    for (edited, expected) in [
        (vec![&*COUNT.replace("AS n", "AS m")], r#"10 {"m":2}"#),
        (vec![&*COUNT.replace("10", "20")], old),
        (vec![], old),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let mut first = start(folder.path(), &[COUNT]);
        apply(&mut first, &[1, 2], Ack::none()).1.settle();
        end(first, false);
        assert_eq!(end(start(folder.path(), &edited), true), [expected]);
    }
}

#[test]
fn without_a_disk_tokens_wait_for_their_rows_and_a_signal_emits() {
    let (mut processor, (ack, outcome)) = (start(Path::new("/dev/null/state"), &[COUNT]), watched_ack());
    apply(&mut processor, &[1, 2], ack).1.settle();
    let (_, of_rows) = apply(&mut processor, &[11], Ack::none());
    assert_eq!(outcome.get(), None);
    of_rows.settle();
    assert_eq!(outcome.get(), Some(&Outcome::Settled));
    assert_eq!(end(processor, false), [r#"20 {"n":1,"partial":true}"#]);
}

/// The rows that come due within a minute, and their token.
fn release_due(processor: &mut Processor) -> (Vec<String>, Ack) {
    let (batch, ack) = processor.release(Release::Due(Instant::now() + Duration::from_secs(60))).remove(0);
    (lines([batch]), ack)
}

#[test]
fn without_a_disk_a_sender_hears_once_early_rows_are_delivered() {
    let (mut processor, (sender, outcome)) = (start(Path::new("/dev/null/state"), &[COUNT]), channel());
    apply(&mut processor, &[1, 2], Ack::awaited(move |outcome| sender.send(outcome).unwrap())).1.settle();
    assert!(outcome.try_recv().is_err());
    let (rows, of_rows) = release_due(&mut processor);
    assert_eq!(rows, [r#"10 {"n":2,"partial":true}"#]);
    assert!(outcome.try_recv().is_err());
    of_rows.settle();
    assert_eq!(outcome.try_recv(), Ok(Outcome::Settled));
    assert!(end(processor, true).is_empty());
}

#[test]
fn without_a_disk_too_many_tokens_bring_early_rows_and_none_settles_before() {
    let (mut processor, (ack, outcome)) = (start(Path::new("/dev/null/state"), &[COUNT]), watched_ack());
    let more = (0..MAX_HELD).map(|_| Ack::new(drop));
    [ack].into_iter().chain(more).for_each(|ack| apply(&mut processor, &[1], ack).1.settle());
    let (rows, of_rows) = release_due(&mut processor);
    assert_eq!((rows, outcome.get()), (vec![format!(r#"10 {{"n":{},"partial":true}}"#, MAX_HELD + 1)], None));
    of_rows.settle();
    assert_eq!(outcome.get(), Some(&Outcome::Settled));
    assert!(end(processor, true).is_empty());
}

#[test]
fn a_task_goes_on_with_its_windows_when_the_one_that_it_reads_is_edited() {
    let (folder, private) = (tempfile::tempdir().unwrap(), COUNT.replace("s AS", "s WITH (routable='false') AS"));
    let total = "CREATE STREAM total AS SELECT SUM(n) AS n FROM STREAM:s WINDOW TUMBLING (1 HOUR)";
    let mut first = start(folder.path(), &[&private, total]);
    apply(&mut first, &[1, 2, 11], Ack::none()).1.settle();
    end(first, false);
    assert_eq!(end(start(folder.path(), &[&private.replace("10", "20"), total]), true), [r#"3600 {"n":3}"#]);
}

#[test]
fn the_sample_of_version_1_opens() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("windows"), SAMPLE).unwrap();
    let row = r#"{"g":"a","n":3,"s":7.5,"lo":1.0,"f":5.5,"d":3,"p":2.5,"partial":true}"#;
    assert_eq!(end(start(folder.path(), &[]), true), [format!("3600 {row}"), format!("7200 {row}")]);
}

#[test]
fn a_damaged_file_is_set_aside_and_a_newer_one_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("windows");
    fs::write(&path, &SAMPLE[..SAMPLE.len() - 1]).unwrap();
    assert!(end(start(folder.path(), &[]), true).is_empty() && path.with_extension("damaged").exists());
    let newer = b"SKIDWAYW\x02\0\0\0";
    fs::write(&path, [&newer[..], &xxhash_rust::xxh3::xxh3_64(newer).to_le_bytes()].concat()).unwrap();
    assert!(build(folder.path(), &[]).start().unwrap_err().to_string().contains("newer"));
}

#[test]
fn repeated_rows_never_share_a_token_with_saved_ones() {
    let folder = tempfile::tempdir().unwrap();
    let copy = "CREATE STREAM copy AS SELECT 1 AS one FROM STREAM:input";
    let mut processor = start(folder.path(), &[COUNT, copy]);
    apply(&mut processor, &[1, 2], Ack::repeated()).1.settle();
    let (rows, ack) = apply(&mut processor, &[11], Ack::none());
    assert_eq!((rows, ack.is_repeated()), (vec![r#"10 {"n":2}"#.into()], true));
    assert!(processor.deadline().unwrap() <= Instant::now());
    let (batch, ack) = processor.release(Release::Due(Instant::now())).remove(0);
    assert_eq!((lines([batch]), ack.is_repeated()), (vec![r#"11 {"one":1}"#.into()], false));
    processor.close();
}

#[test]
fn the_windows_of_a_removed_private_stream_reach_its_reader_and_no_output() {
    let (folder, private) = (tempfile::tempdir().unwrap(), COUNT.replace("s AS", "s WITH (routable='false') AS"));
    let total = "CREATE STREAM total AS SELECT SUM(n) AS n FROM STREAM:s WINDOW TUMBLING (1 HOUR)";
    let mut first = start(folder.path(), &[total, &private]);
    apply(&mut first, &[1, 2, 11], Ack::none()).1.settle();
    end(first, false);
    assert_eq!(end(start(folder.path(), &[]), true), [r#"3600 {"n":3,"partial":true}"#]);
}

#[test]
fn undelivered_rows_of_a_removed_stream_are_routed_unless_it_was_private() {
    for (is_private, expected) in [(false, 1), (true, 0)] {
        let (folder, rows) = (tempfile::tempdir().unwrap(), state::encode_rows("s", is_private, &empty_records(&[1])));
        state::write(folder.path(), &state::encode(&[], [rows].iter())).unwrap();
        assert_eq!(end(start(folder.path(), &[]), true).len(), expected);
    }
}

#[test]
fn the_end_of_the_input_gives_the_rows_of_a_fine_hopping_window_in_parts() {
    let folder = tempfile::tempdir().unwrap();
    let text = "CREATE STREAM s AS SELECT COUNT(*) AS n, 'TEXT' AS text FROM STREAM:input \
                WINDOW HOPPING (1 HOUR, ADVANCE BY 1 SECOND)";
    let mut processor = start(folder.path(), &[&text.replace("TEXT", &"x".repeat(2000))]);
    apply(&mut processor, &[1, 1], Ack::repeated()).1.settle();
    processor.input_is_complete();
    let mut parts = vec![processor.release(Release::All)];
    while let Some(deadline) = processor.deadline() {
        parts.push(processor.release(Release::Due(deadline)));
    }
    assert!(parts.len() > 2);
    let records = parts.iter().flatten().flat_map(|(batch, _)| &batch.records);
    assert!(records.map(|record| record.time.seconds() - START).eq(2..3602));
    assert!(end(processor, true).is_empty());
}

#[test]
fn while_saves_fail_tokens_beyond_a_limit_wait_for_their_rows() {
    let (folder, log) = (tempfile::tempdir().unwrap(), Log::new("test", Level::Off));
    let (saver, obstacle) = (Saver::new(StateFolder::at(folder.path().into(), log.clone()), log), "windows.new");
    fs::create_dir(folder.path().join(obstacle)).unwrap();
    saver.submit(vec![(COUNT.into(), Vec::new())], vec![Ack::new(drop)]);
    assert!(!saver.flush() && saver.takes_tokens());
    saver.submit(vec![(COUNT.into(), Vec::new())], (0..MAX_HELD).map(|_| Ack::new(drop)).collect());
    assert!(!saver.flush() && !saver.takes_tokens());
    fs::remove_dir(folder.path().join(obstacle)).unwrap();
    assert!(saver.flush() && saver.takes_tokens());
}

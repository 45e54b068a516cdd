use std::sync::mpsc::Receiver;

use skidway_plugin::Stop;
use skidway_plugin::testing::batch;
use skidway_record::Time;
use skidway_stand_in::{Seen, serve};

use super::*;
use crate::testing::{fluentd, fluentd_until, send};

const MISSING: &str = "ResourceNotFoundException";

/// It gets these answers in turn: a body of JSON, or the type of an error.
fn output(options: &str, answers: &'static [&str]) -> (Box<dyn Output>, Receiver<Seen>) {
    let mut answers = answers.iter();
    let (url, requests) = serve(move |_| match answers.next().unwrap() {
        body if body.starts_with(['{', '<']) => (200, body.to_string()),
        name => (400, format!(r#"{{"__type":"com.amazonaws.logs#{name}","message":"why"}}"#)),
    });
    (fluentd(&fluentd::PLUGIN, &format!("region eu-west-1\nendpoint {url}\nlog_group_name g\n{options}")), requests)
}

fn actions(requests: &Receiver<Seen>) -> String {
    let action = |seen: Seen| seen.header("x-amz-target").replace("Logs_20140328.", "");
    requests.try_iter().map(action).collect::<Vec<_>>().join(" ")
}

#[test]
fn what_is_missing_is_created_and_retention_outlasts_throttling() {
    let answers = &[MISSING, MISSING, "{}", "ResourceAlreadyExistsException", "{}", "ThrottlingException", "{}", "{}"];
    let (mut output, requests) = output("log_stream_name s\nauto_create_stream true\nretention_in_days 7", answers);
    (0..2).for_each(|_| assert_eq!(send(&mut *output, batch(&["{}"])), "ok"));
    let expected = "PutLogEvents CreateLogStream CreateLogGroup CreateLogStream PutLogEvents PutRetentionPolicy \
                    PutLogEvents PutRetentionPolicy";
    assert_eq!(actions(&requests), expected);
}

#[test]
fn throttling_sends_again_only_what_is_not_stored() {
    let (mut output, _) = output("log_stream_name_key s", &["{}", "ThrottlingException"]);
    let records = [r#"{"s":"a"}"#, r#"{"s":"b"}"#, r#"{"s":"a"}"#, "{}", r#"{"s":"c"}"#];
    assert_eq!(send(&mut *output, batch(&records)), "[(1, true), (3, false), (4, true)]");
}

#[test]
fn a_missing_stream_is_waited_for_only_if_the_config_names_it() {
    assert!(send(&mut *output("log_stream_name s", &[MISSING]).0, batch(&["{}"])).starts_with("retry"));
    let records = batch(&[r#"{"s":"a"}"#, r#"{"s":"b"}"#]);
    assert_eq!(send(&mut *output("log_stream_name_key s", &[MISSING, "{}"]).0, records), "[(0, false)]");
}

#[test]
fn rejected_events_are_traced_to_their_records() {
    let answers = &[r#"{"rejectedLogEventsInfo":{"tooOldLogEventEndIndex":1,"tooNewLogEventStartIndex":3}}"#];
    let mut records = batch(&["{}"; 4]);
    for (record, offset) in records.records.iter_mut().zip([9000, 0, -9000, 1]) {
        record.time = Time::new(Time::now().seconds() + offset, 0);
    }
    assert_eq!(send(&mut *output("log_stream_name s", answers).0, records), "[(0, false), (2, false)]");
}

#[test]
fn an_event_that_is_too_large_or_invalid_fails_alone() {
    let answers = &["InvalidParameterException", "{}", "InvalidParameterException"];
    let large = format!(r#"{{"a":"{}"}}"#, "x".repeat(1 << 20));
    let result = send(&mut *output("log_stream_name s", answers).0, batch(&["{}", &large, "{}"]));
    assert_eq!(result, "[(1, false), (2, false)]");
}

#[test]
fn a_forbidden_stream_that_a_record_names_is_given_up_once_others_are_allowed() {
    const DENIED: &str = "AccessDeniedException";
    let (mut output, _) = output("log_stream_name_key s", &[DENIED, DENIED, "{}", DENIED]);
    let (forbidden, allowed) = (r#"{"s":"a"}"#, r#"{"s":"b"}"#);
    assert!(send(&mut *output, batch(&[forbidden])).starts_with("retry"));
    assert_eq!(send(&mut *output, batch(&[forbidden, allowed])), "[(0, false)]");
    assert_eq!(send(&mut *output, batch(&[forbidden])), "[(0, false)]");
}

#[test]
fn a_page_from_something_else_stores_nothing() {
    assert!(send(&mut *output("log_stream_name s", &["<html>"]).0, batch(&["{}"])).contains("is not JSON"));
}

#[test]
fn a_retention_of_nil_is_none() {
    let options = "log_stream_name s\nauto_create_stream true\nretention_in_days nil";
    let (mut output, requests) = output(options, &[MISSING, MISSING, "{}", "{}", "{}", "{}"]);
    assert_eq!(send(&mut *output, batch(&["{}"])), "ok");
    assert!(actions(&requests).ends_with("CreateLogGroup CreateLogStream PutLogEvents"));
}

#[test]
fn a_stop_ends_a_long_search_for_invalid_events() {
    let ((url, requests), stop) =
        (serve(|_| (400, r#"{"__type":"InvalidParameterException"}"#.into())), Stop::default());
    stop.request(0);
    let options = format!("region eu-west-1\nendpoint {url}\nlog_group_name g\nlog_stream_name s");
    let result = send(&mut *fluentd_until(stop, &fluentd::PLUGIN, &options), batch(&["{}"; 1000]));
    assert!(result.starts_with("[(0, false)") && result.ends_with("(999, true)]"), "{result}");
    assert!(requests.try_iter().count() <= 2 * LAST_REFUSALS);
}

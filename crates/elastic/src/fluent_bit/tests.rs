use skidway_plugin::testing::build;
use skidway_plugin::{Output, OutputPlugin, SendError};

use super::{ES, OPENSEARCH};
use crate::testing::{STORED, failures, gives_up, lines, send, stand_in};

fn output(plugin: &OutputPlugin, port: u16, options: &str) -> Box<dyn Output> {
    build(plugin, &format!("port {port}\nnet.proxy_env_ignore on\n{options}")).unwrap()
}

#[test]
fn a_records_text_stays_text_in_its_action() {
    let (port, requests) = stand_in(|_| (200, STORED));
    let mut output = output(&OPENSEARCH, port, "index $app\nid_key id\nsuppress_type_name on\npipeline a&b");
    let text = r#"x\"}}\n{\"delete\":{\"_id\":\"\\"#;
    send(&mut *output, &[&format!(r#"{{"app":"{text}","id":"{text}"}}"#)]).unwrap();
    let seen = requests.try_recv().unwrap();
    assert_eq!(seen.line, "POST /_bulk/?pipeline=a%26b");
    assert_eq!(seen.text().lines().count(), 2);
    assert_eq!(seen.text().lines().next().unwrap(), format!(r#"{{"create":{{"_index":"{text}","_id":"{text}"}}}}"#));
}

#[test]
fn items_of_the_reply_are_matched_to_records_past_those_that_were_not_sent() {
    let reply =
        r#"{"errors":true,"items":[{"update":{"status":429}},{"update":{"status":200}},{"update":{"status":400}}]}"#;
    let (port, requests) = stand_in(move |_| (200, reply));
    let mut output = output(&ES, port, "write_operation upsert\nid_key id");
    let long = format!(r#"{{"id":"{}"}}"#, "x".repeat(513));
    let sent = send(&mut *output, &["{}", r#"{"id":"a"}"#, &long, r#"{"id":"b"}"#, r#"{"id":"c"}"#]);
    assert_eq!(failures(sent), [(0, false), (1, true), (2, false), (4, false)]);
    assert_eq!(lines(&requests).len(), 6);
    assert_eq!(failures(send(&mut *output, &[r#"{"id":""}"#])), [(0, false)]);
    assert!(requests.try_recv().is_err());
}

#[test]
fn the_type_is_left_out_once_the_server_has_turned_it_down() {
    let refusal = r#"{"error":{"reason":"Action/metadata line [1] contains an unknown parameter [_type]"}}"#;
    let (port, requests) =
        stand_in(move |seen| if seen.text().contains("_type") { (400, refusal) } else { (200, STORED) });
    let mut output = output(&ES, port, "");
    for _ in 0..2 {
        send(&mut *output, &["{}"]).unwrap();
    }
    assert_eq!(Vec::from_iter(requests.try_iter().map(|seen| seen.text().contains("_type"))), [true, false, false]);
}

#[test]
fn a_failure_of_the_whole_request_goes_by_its_status_and_shows_no_secret() {
    let outcome = |status, body| {
        let (port, _requests) = stand_in(move |_| (status, body));
        send(&mut *output(&ES, port, "http_user ana\nhttp_passwd hunter2"), &["{}"]).unwrap_err()
    };
    assert!(matches!(outcome(200, "<html>Log in</html>"), SendError::Retry(_)));
    assert!(matches!(outcome(413, ""), SendError::TooLarge(_)));
    assert!(matches!(outcome(400, "unknown parameter [_type]"), SendError::Refused(_)));
    let SendError::Retry(error) = outcome(401, "not hunter2, nor Basic YW5hOmh1bnRlcjI=") else { panic!() };
    assert!(error.to_string().ends_with("401 Unauthorized: not ******, nor ******"), "{error}");
}

#[test]
fn a_generated_id_goes_by_the_records_own_time() {
    let (port, requests) = stand_in(|_| (200, STORED));
    for options in ["generate_id on", "generate_id on\ncurrent_time_index on"] {
        send(&mut *output(&ES, port, options), &[r#"{"n":1}"#, r#"{"n":2}"#]).unwrap();
    }
    let (own, by_clock) = (lines(&requests), lines(&requests));
    assert_eq!([&own[0], &own[2]], [&by_clock[0], &by_clock[2]]);
    assert_ne!(own[0], own[2]);
    assert_ne!(own[1], by_clock[1]);
}

#[test]
fn options_that_can_not_work_are_refused() {
    for (options, cause) in [
        ("write_operation update", "`id_key` or `generate_id`"),
        ("write_operation delete", "write_operation"),
        ("cloud_id nonsense", "Cloud ID"),
        ("cloud_auth hunter2", "USER:PASSWORD"),
        ("include_tag_key on\ntag_key @timestamp", "same key"),
    ] {
        assert!(build(&ES, options).is_err_and(|errors| errors.contains(cause)), "{options}");
    }
}

#[test]
fn only_an_index_that_the_record_chose_is_given_up() {
    for (options, days, expected) in [
        ("", 9, false),
        ("index logs-$app", 0, true),
        ("logstash_format on", 0, false),
        ("logstash_format on", 9, true),
        ("logstash_format on\nlogstash_dateformat all", 9, false),
        ("logstash_format on\nlogstash_prefix_key app", 0, true),
        ("logstash_format on\nlogstash_prefix_key absent", 0, false),
    ] {
        let found = gives_up(|port| output(&OPENSEARCH, port, options), r#"{"app":"a"}"#, days);
        assert_eq!(found, expected, "{options} {days}");
    }
}

use skidway_fluentd_base::testing::build;
use skidway_fluentd_base::{Destination, OutputPlugin};
use skidway_plugin::{Output, SendError};

use super::{ELASTICSEARCH, OPENSEARCH};
use crate::testing::{STORED, Seen, failures, gives_up, lines, send, stand_in};

const UNASKED: &str = "verify_es_version_at_startup false\ndefault_elasticsearch_version 8";

fn output(plugin: &OutputPlugin, port: u16, options: &str) -> Box<dyn Output> {
    match *build(plugin, &format!("host 127.0.0.1\nport {port}\n{options}")).unwrap() {
        Destination::Output { output, .. } => output,
        Destination::Consumer(_) => unreachable!(),
    }
}

fn sent(options: &str, records: &[&str]) -> Vec<String> {
    let (port, requests) = stand_in(|_| (200, STORED));
    send(&mut *output(&ELASTICSEARCH, port, &format!("{UNASKED}\n{options}")), records).unwrap();
    lines(&requests)
}

/// A cluster that has nothing yet, and takes everything.
fn empty_cluster(seen: &Seen) -> (u16, &'static str) {
    if seen.line.starts_with("GET") { (404, "{}") } else { (200, STORED) }
}

fn template_file(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

#[test]
fn the_servers_version_decides_on_the_type_and_is_asked_for_once() {
    for (status, about, expected) in [
        (200, r#"{"version":{"number":"6.8.0"}}"#, r#","_type":"fluentd","_routing":1"#),
        (200, r#"{"version":{"number":"7.17.0"}}"#, r#","_type":"_doc","routing":1"#),
        (200, r#"{"version":{"number":"9.0.0"}}"#, r#","routing":1"#),
        (200, r#"{"version":{"number":"2.19.1","distribution":"opensearch"}}"#, r#","routing":1"#),
        (403, "{}", r#","_type":"fluentd","_routing":1"#),
    ] {
        let (port, requests) = stand_in(move |seen| if seen.line == "GET /" { (status, about) } else { (200, STORED) });
        let mut first = output(&ELASTICSEARCH, port, "routing_key n");
        send(&mut *first, &[r#"{"n":1}"#]).unwrap();
        send(&mut *first.worker().unwrap(), &[r#"{"n":1}"#]).unwrap();
        let seen: Vec<_> = requests.try_iter().collect();
        assert_eq!(Vec::from_iter(seen.iter().map(|it| &it.line)), ["GET /", "POST /_bulk", "POST /_bulk"]);
        assert_eq!(seen[2].text(), format!("{{\"index\":{{\"_index\":\"fluentd\"{expected}}}}}\n{{\"n\":1}}\n"));
    }
}

#[test]
fn a_records_own_time_keeps_its_zone() {
    let records = [r#"{"at":"2024-03-02T01:30:00.5+02:00"}"#, r#"{"at":"x","@timestamp":"2020-01-01T23:00:00-0330"}"#];
    let expected = [
        r#"{"index":{"_index":"logstash-2024.03.01"}}"#,
        r#"{"at":"2024-03-02T01:30:00.5+02:00","@timestamp":"2024-03-02T01:30:00.500+02:00"}"#,
        r#"{"index":{"_index":"logstash-2020.01.02"}}"#,
        records[1],
    ];
    assert_eq!(sent("logstash_format true\ntime_key at\ntime_precision 3", &records), expected);
    let local = sent("logstash_format true\ntime_key at\nutc_index false\ntime_key_exclude_timestamp true", &records);
    assert!(local[0].contains("2024.03.02") && local[1] == records[0] && local[2].contains("2020.01.01"), "{local:?}");
    for (time, index) in [("\"soon\"", "2024.03.01"), ("86400.5", "1970.01.02")] {
        assert!(sent("logstash_format true", &[&format!(r#"{{"@timestamp":{time}}}"#)])[0].contains(index), "{time}");
    }
}

#[test]
fn updates_leave_out_what_the_config_or_the_record_says() {
    let options =
        "write_operation upsert\nid_key o.id\nremove_keys o\nremove_keys_on_update a\nremove_keys_on_update_key k";
    let records = [r#"{"o":{"id":1},"a":1,"b":2}"#, r#"{"o":{"id":"x"},"a":1,"k":["c"]}"#];
    let expected = [
        r#"{"update":{"_index":"fluentd","_id":1}}"#,
        r#"{"doc":{"b":2},"upsert":{"a":1,"b":2}}"#,
        r#"{"update":{"_index":"fluentd","_id":"x"}}"#,
        r#"{"doc":{"a":1},"doc_as_upsert":true}"#,
    ];
    assert_eq!(sent(options, &records), expected);
}

#[test]
fn a_record_that_would_spoil_the_request_is_set_aside() {
    let (port, requests) = stand_in(|_| (200, STORED));
    let options = format!("{UNASKED}\nwrite_operation update\nid_key id\ntarget_index_key to");
    let records = ["{}", r#"{"id":{"a":1}}"#, r#"{"id":1,"to":""}"#, r#"{"id":"\"\n","to":"É\"\n"}"#];
    let result = send(&mut *output(&ELASTICSEARCH, port, &options), &records);
    assert_eq!(failures(result), [(0, false), (1, false), (2, false)]);
    assert_eq!(lines(&requests), [r#"{"update":{"_index":"é\"\n","_id":"\"\n"}}"#, r#"{"doc":{"id":"\"\n"}}"#]);
}

#[test]
fn hosts_take_turns_and_one_that_fails_rests() {
    let [(a, seen_a), (b, seen_b), (c, seen_c)] = [200, 503, 200].map(|status| stand_in(move |_| (status, STORED)));
    let hosts = format!("hosts 127.0.0.1,127.0.0.1:{b}, http://ana:pw@127.0.0.1:{c}/es");
    let mut output = output(&ELASTICSEARCH, a, &format!("{UNASKED}\n{hosts}"));
    for _ in 0..6 {
        send(&mut *output, &["{}"]).unwrap();
    }
    let last = seen_c.try_recv().unwrap();
    assert_eq!((&*last.line, last.header("authorization")), ("POST /es/_bulk", "Basic YW5hOnB3"));
    assert_eq!([seen_a, seen_b, seen_c].map(|seen| seen.try_iter().count()), [3, 1, 2]);
}

#[test]
fn a_managed_index_gets_its_policy_template_and_alias_once() {
    let file = template_file("\u{feff}{\"order\":1,\r\n\"aliases\":{\"NAME\":{}}}");
    let options = format!(
        "{UNASKED}\nenable_ilm true\ntemplate_name unused\ntemplate_file {}\nlogstash_format true\n\
         logstash_prefix ${{app}}\ncustomize_template {{\"NAME\":\"${{note}}\"}}\nilm_policy {{\"policy\":{{}}}}\n\
         <buffer app,note>\n</buffer>",
        file.path().display()
    );
    let (port, requests) = stand_in(empty_cluster);
    let mut output = output(&ELASTICSEARCH, port, &options);
    for app in ["Shop", "Shop", "../*"] {
        send(&mut *output, &[&format!(r#"{{"app":"{app}","note":"A\"b"}}"#)]).unwrap();
    }
    let seen: Vec<_> = requests.try_iter().collect();
    let puts = seen.iter().filter(|it| it.line.starts_with("PUT")).map(|it| format!("{} {}", it.line, it.text()));
    let expected = [
        r#"PUT /_ilm/policy/logstash-policy {"policy":{}}"#,
        concat!(
            r#"PUT /_template/shop-2024.03.01 {"order":4,"aliases":{"a\"b":{}},"#,
            r#""index_patterns":"shop-default-2024.03.01-*","settings":{"index.lifecycle.name":"logstash-policy","#,
            r#""index.lifecycle.rollover_alias":"shop-2024.03.01"}}"#
        ),
        r#"PUT /%3Cshop-default-2024.03.01-000001%3E {"aliases":{"shop-2024.03.01":{"is_write_index":true}}}"#,
    ];
    assert_eq!(Vec::from_iter(puts), expected);
    assert_eq!(seen.len(), 3 + 3 + 3);
}

#[test]
fn records_wait_for_their_template_unless_the_config_gives_up_on_it() {
    let file = template_file("{}");
    let (port, _requests) = stand_in(|seen| if seen.line.starts_with("PUT") { (403, "") } else { empty_cluster(seen) });
    for (insists, expected) in [(true, [true; 3]), (false, [true, false, false])] {
        let options = format!(
            "{UNASKED}\ntemplates a:{}\nmax_retry_putting_template 1\nfail_on_putting_template_retry_exceed {insists}",
            file.path().display()
        );
        let mut output = output(&ELASTICSEARCH, port, &options);
        assert_eq!([(); 3].map(|()| matches!(send(&mut *output, &["{}"]), Err(SendError::Retry(_)))), expected);
    }
}

#[test]
fn requests_to_an_endpoint_are_signed() {
    let (port, requests) = stand_in(empty_cluster);
    let options = format!(
        "<endpoint>\nurl http://127.0.0.1:{port}/\nregion eu-west-1\naws_service_name aoss\naccess_key_id KEY\n\
         secret_access_key made-up\n</endpoint>"
    );
    send(&mut *output(&OPENSEARCH, port, &options), &["{}"]).unwrap();
    let bulk = requests.try_iter().last().unwrap();
    assert_eq!(bulk.line, "POST /_bulk");
    assert!(bulk.header("authorization").contains("/eu-west-1/aoss/aws4_request"));
}

#[test]
fn what_is_not_supported_is_refused_by_name() {
    for (options, cause) in [
        ("target_index_affinity true", "`target_index_affinity` is not supported"),
        ("include_index_in_url true", "`include_index_in_url` is not supported"),
        ("host ${tag}.example", "records would choose the host"),
        ("index_name ${app}", "needs the chunk key `app`"),
        ("template_name a\ntemplate_file /nonexistent.json", "can't read the template"),
        ("user ana", "needs `password`"),
    ] {
        assert!(build(&ELASTICSEARCH, options).is_err_and(|errors| errors.contains(cause)), "{options}");
    }
}

#[test]
fn only_an_index_that_the_record_chose_is_given_up() {
    const DATED: &str = "index_name a-%Y%m%d\n<buffer time>\ntimekey 1d\n</buffer>";
    for (options, days, expected) in [
        ("index_name Logs", 9, false),
        ("index_name ${tag}", 0, true),
        ("target_index_key app", 0, true),
        ("target_index_key absent", 0, false),
        ("logstash_format true", 0, false),
        ("logstash_format true", 9, true),
        (DATED, 0, false),
        (DATED, 9, true),
    ] {
        let make = |port| output(&ELASTICSEARCH, port, &format!("{UNASKED}\n{options}"));
        assert_eq!(gives_up(make, r#"{"app":"a"}"#, days), expected, "{options} {days}");
    }
}

#[test]
fn a_failed_check_of_the_version_is_not_remembered() {
    for (status, waits) in [(500, true), (302, true), (407, true), (404, false), (200, false)] {
        let mut answers = [(status, "<html>"), (200, r#"{"version":{"number":"7.17.0"}}"#)].into_iter();
        let (port, requests) =
            stand_in(move |seen| if seen.line == "GET /" { answers.next().unwrap() } else { (200, STORED) });
        let mut output = output(&ELASTICSEARCH, port, "");
        assert_eq!(send(&mut *output, &["{}"]).is_err(), waits, "{status}");
        send(&mut *output, &["{}"]).unwrap();
        assert!(requests.try_iter().last().unwrap().text().contains(r#""_type":"_doc""#), "{status}");
    }
}

#[test]
fn versions_of_tls_are_taken_as_the_plugin_spells_them() {
    for options in ["ssl_min_version TLSv1_2", "ssl_min_version TLSv1_2\nssl_max_version TLSv1_3", "ssl_version TLSv1"]
    {
        assert_eq!(build(&ELASTICSEARCH, &format!("scheme https\n{options}")).err(), None, "{options}");
    }
}

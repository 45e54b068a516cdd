use std::collections::{HashMap, HashSet};
use std::sync::mpsc::Receiver;

use md5::{Digest, Md5};
use skidway_aws_auth::hex;
use skidway_plugin::testing::batch;
use skidway_stand_in::{Seen, serve, serve_with_headers};

use super::*;
use crate::testing::{fluentd, send};

fn output(url: &str, options: &str) -> Box<dyn Output> {
    fluentd(&fluentd::PLUGIN, &format!("s3_bucket b\ns3_endpoint {url}\nstore_as json\n{options}"))
}

fn error(status: u16, code: &str) -> (u16, String) {
    (status, format!("<Error><Code>{code}</Code></Error>"))
}

/// Answers uploads in turn, and finds nothing when asked.
fn scripted(answers: &[(u16, &str)]) -> (String, Receiver<Seen>) {
    let mut answers = Vec::from_iter(answers.iter().map(|(status, code)| error(*status, code))).into_iter();
    serve(move |seen| if seen.line.starts_with("HEAD") { (404, String::new()) } else { answers.next().unwrap() })
}

fn uploads(requests: &Receiver<Seen>) -> Vec<String> {
    requests.try_iter().filter_map(|seen| Some(seen.line.strip_prefix("PUT /b")?.to_owned())).collect()
}

#[test]
fn a_new_run_overwrites_nothing_whichever_guard_the_store_has() {
    for (format, answers_lookups) in [("%{index}", true), ("%{index}", false), ("same", true), ("same", false)] {
        let mut keys = HashSet::new();
        let (url, _) = serve(move |seen| {
            let status = match seen.line.split_once(' ').unwrap() {
                ("HEAD", _) if !answers_lookups => 403,
                ("HEAD", key) if keys.contains(key) => 200,
                ("HEAD", _) => 404,
                (_, key) if keys.insert(key.to_owned()) => 200,
                _ if !answers_lookups && seen.header("if-none-match") == "*" => 412,
                _ => 500,
            };
            (status, String::new())
        });
        for _ in 0..3 {
            let mut output = output(&url, &format!("s3_object_key_format {format}"));
            (0..3).for_each(|_| assert_eq!(send(&mut *output, batch(&["{}"])), "ok", "{format} {answers_lookups}"));
        }
    }
}

#[test]
fn a_second_try_has_the_same_key_and_a_second_object_has_not() {
    let (url, requests) = scripted(&[(500, ""), (200, ""), (200, "")]);
    let mut output = output(&url, "s3_object_key_format %{uuid_flush}");
    assert!(send(&mut *output, batch(&["{}"])).starts_with("retry"));
    (0..2).for_each(|_| assert_eq!(send(&mut *output, batch(&["{}"])), "ok"));
    let keys = uploads(&requests);
    assert!(keys[0] == keys[1] && keys[1] != keys[2] && keys[0].len() == 37, "{keys:?}");
}

#[test]
fn only_a_key_or_a_size_is_the_fault_of_records() {
    for (status, code) in [(400, "ExpiredToken"), (400, "RequestTimeout"), (403, "AccessDenied"), (503, "SlowDown")] {
        let result = send(&mut *output(&scripted(&[(status, code)]).0, ""), batch(&["{}"]));
        assert!(result.starts_with("retry") && result.ends_with(code), "{result}");
    }
    let (url, _) = scripted(&[(400, "EntityTooLarge"), (413, ""), (200, "")]);
    assert_eq!(send(&mut *output(&url, ""), batch(&["{}", "{}"])), "[(0, false)]");
}

#[test]
fn only_the_parts_that_are_not_stored_are_sent_again() {
    let (url, requests) = scripted(&[(200, ""), (503, "")]);
    let mut output = output(&url, "s3_object_key_format p/${k}/%{index}\n<buffer k>\n</buffer>");
    let records = [r#"{"k":"../a b?%"}"#, r#"{"k":"2"}"#, r#"{"k":"3"}"#];
    assert_eq!(send(&mut *output, batch(&records)), "[(1, true), (2, true)]");
    assert_eq!(uploads(&requests), ["/p/__/a%20b%3F%25/0", "/p/2/0"]);
}

#[test]
fn a_missing_bucket_is_created_and_a_store_without_conditions_is_served() {
    let (url, requests) = scripted(&[(404, "NoSuchBucket"), (200, ""), (501, "NotImplemented"), (200, "")]);
    assert_eq!(send(&mut *output(&url, "s3_object_key_format k"), batch(&["{}"])), "ok");
    assert_eq!(uploads(&requests), ["/k", "", "/k", "/k"]);
}

/// Keeps each upload, and answers these with an error all the same.
fn store_that_loses_answers(lost: &'static [usize]) -> (String, Receiver<Seen>) {
    let (mut sums, mut count) = (HashMap::new(), 0);
    serve_with_headers(move |seen| {
        let (method, key) = seen.line.split_once(' ').unwrap();
        if method == "HEAD" {
            let header = sums.get(key).map(|sum| format!("ETag: \"{sum}\"\r\n"));
            return ((if header.is_some() { 200 } else { 404 }, String::new()), header.unwrap_or_default());
        }
        sums.insert(key.to_owned(), hex(&Md5::digest(&seen.body)));
        count += 1;
        ((if lost.contains(&count) { 504 } else { 200 }, String::new()), String::new())
    })
}

#[test]
fn a_lost_answer_makes_no_second_object_and_equal_records_make_their_own() {
    for format in ["%{index}", "same"] {
        let (url, requests) = store_that_loses_answers(&[1, 2]);
        let mut output = output(&url, &format!("s3_object_key_format {format}"));
        let results = [(); 5].map(|()| send(&mut *output, batch(&["{}"])) == "ok");
        assert_eq!(results, [false, true, false, true, true], "{format}");
        assert_eq!(HashSet::<_>::from_iter(uploads(&requests)).len(), 3, "{format}");
    }
}

#[test]
fn overwrite_replaces_an_earlier_object_but_none_of_the_same_flush() {
    let (url, requests) = store_that_loses_answers(&[]);
    for _ in 0..2 {
        let mut output =
            output(&url, "s3_object_key_format k\noverwrite true\n<buffer tag>\nflush_interval 1h\n</buffer>");
        (0..2).for_each(|_| assert_eq!(send(&mut *output, batch(&["{}"])), "ok"));
        let keys = uploads(&requests);
        assert!(keys[0] == "/k" && keys[1] != "/k", "{keys:?}");
    }
}

#[test]
fn an_otlp_line_has_only_the_records_of_its_tag() {
    let of = |tag: &str, log| Arc::new(Batch { tag: tag.into(), ..batch(&[&format!(r#"{{"log":"{log}"}}"#)]) });
    let batches = [of("a", "one"), of("b", "two"), of("a", "three")];
    let parts = ChunkKeys { tag: true, ..ChunkKeys::default() }.split(&Chunk::new(&batches));
    let mut out = Vec::new();
    Content::Otlp.write(&mut out, &parts[0].records, &mut Failures::default());
    let text = String::from_utf8(out).unwrap();
    assert_eq!((text.lines().count(), ["one", "two", "three"].map(|log| text.contains(log))), (1, [true, false, true]));
}

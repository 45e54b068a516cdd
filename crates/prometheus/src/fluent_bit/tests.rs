use std::time::{Duration, Instant};

use skidway_otlp::json::{EmptyLists, to_protobuf};
use skidway_otlp::{Message, request_schema};
use skidway_plugin::metrics::{Kind, Snapshot};
use skidway_plugin::testing::{apply, build};
use skidway_plugin::{FilterContext, FilterPlugin, Level, Log, Release};
use skidway_record::{Batch, Signal};
use skidway_watch::{Role, Stage, View};

use super::exporter::{Latest, Limit, text};
use super::{batch_of, encode, labels, log_to_metrics, own_metrics, selector};
use crate::series::{REFUSED, Refusals};

const METRIC: &str = "tag m.x\nmetric_description Help.\nmetric_namespace\nmetric_subsystem s\n";

fn request(batch: &Batch) -> Message<'_> {
    let request = batch.records[0].otlp(&batch.store);
    assert_eq!(request_schema(Signal::Metrics).check(request), Ok(()));
    Message(request)
}

fn measure(lines: &str, records: &[&str]) -> Batch {
    let mut filter = build(&log_to_metrics::PLUGIN, &format!("{METRIC}{lines}")).unwrap();
    assert_eq!(apply(&mut *filter, records).records.len(), records.len());
    filter.release(Release::All).remove(0).0
}

fn limit(name: &str, max_series: usize) -> Limit {
    Limit { max_series, refusals: Refusals::new(&Log::new(name, Level::Off)) }
}

/// An exporter that has been sent these.
fn latest(batches: &[Batch], limit: &Limit, view: &View, now: Instant) -> Latest {
    let mut latest = Latest::default();
    batches.iter().for_each(|batch| latest.take(&batch.tag, request(batch), limit, view, now));
    latest
}

fn samples(latest: &mut Latest, now: Instant) -> Vec<String> {
    let text = text(&latest.scopes(now), &Vec::new(), false);
    text.lines().filter(|line| !line.starts_with('#')).map(str::to_owned).collect()
}

fn exported(batch: &Batch) -> Vec<String> {
    let limit = limit("exporter", usize::MAX);
    let mut latest = latest(std::slice::from_ref(batch), &limit, &View::default(), Instant::now());
    samples(&mut latest, Instant::now())
}

/// A request of one sender, with these metrics in OTLP's JSON.
fn foreign(sender: &str, metrics: &str) -> Batch {
    let resource = format!(r#"{{"attributes":[{{"key":"service.name","value":{{"stringValue":"{sender}"}}}}]}}"#);
    let json =
        format!(r#"{{"resourceMetrics":[{{"resource":{resource},"scopeMetrics":[{{"metrics":[{metrics}]}}]}}]}}"#);
    let request = to_protobuf(request_schema(Signal::Metrics), json.into_bytes(), EmptyLists::LeftOut).unwrap();
    batch_of(&"otlp".into(), &request)
}

fn gauge(name: &str, value: u32) -> String {
    format!(r#"{{"name":"{name}","gauge":{{"dataPoints":[{{"asInt":"{value}"}}]}}}}"#)
}

fn processed(plugin: &FilterPlugin, lines: &str) -> Vec<String> {
    let mut batch = measure("label_field k\nlabel_field j", &[r#"{"k":"abc","j":1}"#, r#"{"j":2}"#]);
    build(plugin, lines).unwrap().apply(&mut batch, &mut FilterContext::default());
    exported(&batch)
}

#[test]
fn a_value_that_is_no_number_gives_no_sample() {
    let records = [r#"{"v":"1.5ms"}"#, r#"{"v":"x"}"#, r#"{"v":"1e999"}"#, r#"{"v":true}"#, "{}", r#"{"v":2}"#];
    let expected = [r#"s_a_bucket{le="1.5"} 1"#, r#"s_a_bucket{le="+Inf"} 2"#, "s_a_sum 3.5", "s_a_count 2"];
    assert_eq!(exported(&measure("metric_mode histogram\nvalue_field v\nbucket 1.5\nbucket 1.5", &records)), expected);
}

#[test]
fn changes_are_given_once_when_they_are_due() {
    let mut filter = build(&log_to_metrics::PLUGIN, &format!("{METRIC}regex k x\nflush_interval_sec 60")).unwrap();
    apply(&mut *filter, &[r#"{"k":"y"}"#]);
    assert_eq!(filter.deadline(), None);
    apply(&mut *filter, &[r#"{"k":"x"}"#]);
    let due = filter.deadline().unwrap();
    let times = [Release::Due(due - Duration::from_secs(1)), Release::Due(due), Release::All];
    assert_eq!(times.map(|which| filter.release(which).len()), [0, 1, 0]);
}

#[test]
fn no_label_can_spoil_the_page() {
    let lines = "label_field a.b\nlabel_field a_b\nadd_label __name__ a_b\nadd_label 1 $m['k']";
    let batch = measure(lines, &[r#"{"a.b":"first","a_b":"x\"} 1\nforged\\","m":{"k":0.5}}"#]);
    assert_eq!(exported(&batch), [r#"s_a{a_b="x\"} 1\nforged\\",_1="0.500000"} 1"#]);
}

#[test]
fn a_source_replaces_only_its_own_metrics_and_a_silent_sender_goes() {
    let (mut view, now) = (View::default(), Instant::now());
    view.add(Stage::new(Role::Filter, &Log::new("filter:log_to_metrics:own", Level::Off), None, None));
    let bare = |scope| {
        let mut snapshot = Snapshot::default();
        let family = snapshot.family(scope, "", Kind::Gauge);
        family.set("", Vec::new(), 1.0);
        let (definition, series) = own_metrics::as_series(family);
        batch_of(&"m".into(), &encode::request(scope, |writer| encode::write_metric(writer, &definition, &series, 0)))
    };
    let senders = [foreign("a", &gauge("gone", 1)), foreign("b", &gauge("b", 2)), foreign("a", &gauge("a", 3))];
    let mut latest = latest(&[&senders[..], &[bare("own"), bare("far")]].concat(), &limit("exporter", 9), &view, now);
    assert_eq!(samples(&mut latest, now), ["far 1", "own 1", "a 3", "b 2"]);
    assert_eq!(samples(&mut latest, now + Duration::from_secs(301)), ["own 1"]);
    drop(view);
    assert_eq!(samples(&mut latest, now + Duration::from_secs(303)), [""; 0]);
}

#[test]
fn a_source_past_a_limit_is_left_out_and_counted() {
    let (large, now) = ("x".repeat(2 << 20), Instant::now());
    let batches = [
        foreign(&large, &gauge("a", 1)),
        foreign("many", &[gauge("b", 2), gauge("c", 3)].join(",")),
        foreign("large", &gauge(&large, 4)),
    ];
    assert_eq!(samples(&mut latest(&batches, &limit("small", 2), &View::default(), now), now), ["a 1"]);
    assert_eq!(REFUSED.counter(&[("stage", "small")]).get(), 3);
}

#[test]
fn summaries_and_exponential_histograms_are_served() {
    let metrics = r#"
        {"name":"e.x","exponentialHistogram":{"dataPoints":[{"count":"10","sum":7,"scale":-1,"zeroCount":"2",
            "negative":{"bucketCounts":["1"]},"positive":{"offset":-1,"bucketCounts":["3","4"]}}]}},
        {"name":"s","summary":{"dataPoints":[{"count":"2","sum":3,"quantileValues":[{"quantile":0.5,"value":1}]}]}},
        {"name":"ended","gauge":{"dataPoints":[{"flags":1}]}}"#;
    let expected = r#"s{quantile="0.5"} 1,s_sum 3,s_count 2,e_x_bucket{le="-1.0"} 1,e_x_bucket{le="0.0"} 3,"#
        .to_owned()
        + r#"e_x_bucket{le="1.0"} 6,e_x_bucket{le="4.0"} 10,e_x_bucket{le="+Inf"} 10,e_x_sum 7,e_x_count 10"#;
    assert_eq!(exported(&foreign("a", metrics)).join(","), expected);
}

#[test]
fn an_own_histogram_comes_through_as_it_was() {
    let mut snapshot = Snapshot::default();
    let family = snapshot.family("h", "", Kind::Histogram);
    for (suffix, bound, value) in
        [("_bucket", "0.5", 1.0), ("_bucket", "+Inf", 3.0), ("_sum", "", 9.0), ("_count", "", 3.0)]
    {
        family.set(suffix, (!bound.is_empty()).then(|| ("le".into(), bound.into())).into_iter().collect(), value);
    }
    let (definition, series) = own_metrics::as_series(family);
    let request = encode::request("own", |writer| encode::write_metric(writer, &definition, &series, 0));
    let expected = [r#"h_bucket{le="0.5"} 1"#, r#"h_bucket{le="+Inf"} 3"#, "h_sum 9", "h_count 3"];
    assert_eq!(exported(&batch_of(&"own".into(), &request)), expected);
}

#[test]
fn labels_are_edited_in_a_fixed_order() {
    const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let hashed = [format!(r#"s_a{{k="{ABC}",j="1"}} 1"#), r#"s_a{k="",j="2"} 1"#.into()];
    assert_eq!(processed(&labels::PLUGIN, "hash K\ninsert j 9\nupdate none 9"), hashed);
    let edited = processed(&labels::PLUGIN, "insert k $TAG[1]\ndelete k\nupsert new \"a b\"\nupdate j $TAG");
    assert_eq!(edited, [r#"s_a{new="a b",j="m.x",k="x"} 1"#]);
}

#[test]
fn the_selector_goes_by_name_or_by_label() {
    for (lines, left) in [
        ("metric_name s_", 2),
        ("metric_name _a", 0),
        ("metric_name _a\noperation_type SUBSTRING", 2),
        ("metric_name /^s.a$/\naction EXCLUDE", 0),
        ("context delete_label_value\nlabel j 1", 1),
    ] {
        assert_eq!(processed(&selector::PLUGIN, lines).len(), left, "{lines}");
    }
    assert!(build(&selector::PLUGIN, "action include").err().unwrap().contains("needs `metric_name`"));
}

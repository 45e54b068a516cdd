use skidway_plugin::Outcome;
use skidway_plugin::testing::watched_ack;

use super::*;

#[test]
fn held_records_keep_their_order_and_their_token_while_other_tags_pass() {
    let api = Api::start();
    api.answer(POD, 503, "{}");
    let (mut filter, (ack, outcome)) = (fluent_bit(&api, ""), watched_ack());
    let mut context = FilterContext { ack, retagged: Vec::new() };
    for (tag, record, left) in [(tag("cart-0", 'a'), r#"{"n":1}"#, 0), ("other".into(), "{}", 1)] {
        let mut batch = batch(&tag, &[record]);
        filter.apply(&mut batch, &mut context);
        assert_eq!(batch.records.len(), left);
    }
    context.ack.settle();
    wait_until(|| api.requests_with(POD) == 1);
    api.answer(POD, 200, &pod("first", 2020, "v1", 'a'));
    let mut later = batch(&tag("cart-0", 'a'), &[r#"{"n":2}"#]);
    filter.apply(&mut later, &mut FilterContext::default());
    assert!(later.records.is_empty() && outcome.get().is_none());
    let (batches, acks): (Vec<_>, Vec<_>) = filter.release(Release::All).into_iter().unzip();
    let records: Vec<_> = batches.iter().flat_map(bodies).collect();
    assert!(records[0].starts_with(r#"{"n":1,"kubernetes""#) && records[1].starts_with(r#"{"n":2,"kubernetes""#));
    acks.into_iter().for_each(|ack| ack.settle());
    assert_eq!(outcome.get(), Some(&Outcome::Settled));
}

#[test]
fn in_an_outage_records_go_on_without_metadata_and_are_counted() {
    let api = Api::start();
    api.answer(POD, 500, "{}");
    let mut filter = fluentd(&api, "skip_namespace_metadata true");
    let counter = crate::filter::LACKING.counter(&[("name", "kubernetes_metadata.0")]);
    let names = r#""kubernetes":{"container_name":"app","namespace_name":"shop","pod_name":"cart-0"}}"#;
    let records = pass(&mut *filter, &tag("cart-0", 'a'), &["{}"; 100]);
    assert!(records.len() == 100 && records.iter().all(|record| record.ends_with(names)), "{records:?}");
    assert!(counter.get() >= 100);
}

#[test]
fn a_refused_token_is_read_again() {
    let (api, folder) = (Api::start(), tempfile::tempdir().unwrap());
    let file = folder.path().join("token");
    for (option, value) in [("file", file.display().to_string()), ("command", format!("cat {}", file.display()))] {
        let mut filter = fluent_bit(&api, &format!("kube_token_{option} {value}"));
        for (token, container) in [("old", 'a'), ("new", 'b')] {
            std::fs::write(&file, format!("{token}\r\n")).unwrap();
            api.require_token(token);
            api.answer(POD, 200, &pod(token, 2020, "", container));
            wait_until(|| one(&mut *filter, &tag("cart-0", container)).contains(token));
        }
    }
}

#[test]
fn a_name_that_no_object_can_have_reaches_no_url() {
    let api = Api::start();
    let mut filter = fluentd(&api, "watch false\nallow_orphans false");
    for name in ["..", "a/b", "a?b", "a b", "a%2fb", ""] {
        let names = format!(r#"{{"namespace_name":"{name}","pod_name":"{name}","container_name":"app"}}"#);
        let record = format!(r#"{{"kubernetes":{names},"docker":{{"container_id":"1"}}}}"#);
        assert_eq!(pass(&mut *filter, "tag", &[&record]).len(), 1);
    }
    assert_eq!(api.requests_with("/"), 0);
}

#[test]
fn records_wait_out_a_server_that_forbids_everything_while_starting() {
    let api = Api::start();
    api.answer(POD, 403, "{}");
    let mut filter = fluent_bit(&api, "");
    filter.apply(&mut batch(&tag("cart-0", 'a'), &["{}"]), &mut FilterContext::default());
    wait_until(|| api.requests_with(POD) == 1);
    api.answer(POD, 200, &pod("first", 2020, "v1", 'a'));
    assert!(bodies(&filter.release(Release::All)[0].0)[0].contains("first"));
}

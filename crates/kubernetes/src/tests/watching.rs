use super::*;

const PODS: &str = "/api/v1/pods";

/// The filter has learnt its node from the pod, and watches it.
fn watching() -> (Api, Box<dyn Filter>) {
    let api = Api::start();
    api.answer(POD, 200, &pod("first", 2020, "v1", 'a'));
    api.list(PODS, 7, &[pod("first", 2020, "v1", 'a')]);
    let mut filter = fluent_bit(&api, "");
    assert!(one(&mut *filter, &tag("cart-0", 'a')).contains("v1"));
    wait_until(|| api.requests_with("resourceVersion=7") == 1);
    (api, filter)
}

#[test]
fn a_changed_label_shows_without_another_request() {
    let (api, mut filter) = watching();
    api.event("MODIFIED", &pod("first", 2020, "v2", 'a'));
    wait_until(|| one(&mut *filter, &tag("cart-0", 'a')).contains("v2"));
    assert!(api.requests_with(POD) <= 1);
    assert_eq!(api.requests_with("/api/v1/pods?fieldSelector=spec.nodeName%3D"), 2);
}

#[test]
fn a_pod_that_is_gone_before_its_log_is_read_keeps_its_metadata() {
    let (api, mut filter) = watching();
    let job = pod("brief", 2021, "job", 'b').replace("cart-0", "job-0");
    api.event("ADDED", &job);
    api.event("DELETED", &job);
    api.event("MODIFIED", &pod("first", 2020, "v2", 'a'));
    wait_until(|| one(&mut *filter, &tag("cart-0", 'a')).contains("v2"));
    assert!(one(&mut *filter, &tag("job-0", 'b')).contains(r#""pod_id":"brief""#));
}

#[test]
fn a_watch_goes_on_from_its_bookmark_and_lists_again_after_410() {
    let (api, mut filter) = watching();
    api.event("BOOKMARK", r#"{"metadata":{"resourceVersion":"99"}}"#);
    api.end_watches();
    wait_until(|| api.requests_with("resourceVersion=99") == 1);
    assert_eq!(api.requests_with("resourceVersion=0"), 1);
    api.list(PODS, 200, &[pod("first", 2020, "v2", 'a')]);
    api.event("ERROR", r#"{"kind":"Status","reason":"Expired","code":410}"#);
    wait_until(|| api.requests_with("resourceVersion=200") == 1);
    assert!(one(&mut *filter, &tag("cart-0", 'a')).contains("v2"));
}

#[test]
fn a_watch_outlasts_a_server_that_forbids_it_while_starting() {
    let (api, mut filter) = watching();
    api.answer(PODS, 403, "{}");
    api.end_watches();
    wait_until(|| api.requests_with("resourceVersion=7") >= 2);
    api.list(PODS, 7, &[]);
    api.event("MODIFIED", &pod("first", 2020, "v2", 'a'));
    wait_until(|| one(&mut *filter, &tag("cart-0", 'a')).contains("v2"));
}

#[test]
fn each_pod_of_one_name_keeps_its_own_metadata_with_only_the_right_to_get() {
    let api = Api::start();
    api.answer(PODS, 403, "{}");
    api.answer(POD, 200, &pod("first", 2020, "v1", 'a'));
    let mut filter = fluent_bit(&api, "");
    assert!(one(&mut *filter, &tag("cart-0", 'a')).contains("first"));
    // Its status doesn't show the container yet.
    api.answer(POD, 200, &pod("second", 2021, "v2", '0'));
    assert!(one(&mut *filter, &tag("cart-0", 'b')).contains("second"));
    assert!(one(&mut *filter, &tag("cart-0", 'a')).contains("first"));
    assert_eq!(api.requests_with(POD), 2);
}

#[test]
fn a_container_that_no_status_names_belongs_to_the_pod_of_its_time() {
    let (api, mut filter) = watching();
    api.answer(POD, 200, &pod("second", 2025, "v2", 'b'));
    assert!(one(&mut *filter, &tag("cart-0", 'c')).contains("first"));
}

#[test]
fn the_kubelet_is_asked_in_the_place_of_the_api_server() {
    let (api, kubelet) = (Api::start(), Api::start());
    kubelet.list("/pods", 0, &[pod("other", 2020, "", 'b').replace("cart-0", "cart-00"), pod("first", 2020, "", 'a')]);
    let lines = format!("use_kubelet on\nkubelet_port {}\nkube_meta_preload_cache_dir /var/empty", kubelet.port);
    let mut filter = fluent_bit(&api, &lines);
    assert!(one(&mut *filter, &tag("cart-0", 'a')).contains("first"));
    assert!(one(&mut *filter, &tag("cart-00", 'b')).contains("other"));
    assert_eq!(one(&mut *filter, &tag("gone", 'c')), "{}");
    assert_eq!(api.requests_with("/"), 0);
}

#[test]
fn a_watch_that_brings_no_events_but_a_page_lists_again() {
    for page in ["<html>\n", "<html>", "{}\n"] {
        let (api, mut filter) = watching();
        api.list(PODS, 200, &[pod("first", 2020, "v2", 'a')]);
        api.end_watch_with(page);
        wait_until(|| one(&mut *filter, &tag("cart-0", 'a')).contains("v2"));
    }
}

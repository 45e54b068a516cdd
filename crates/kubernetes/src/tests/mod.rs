//! Both filters against a stand-in for the API server.

mod api;
mod fields;
mod outages;
mod watching;

use std::time::{Duration, Instant};

use skidway_plugin::testing::{self, bodies};
use skidway_plugin::{Filter, FilterContext, Release};
use skidway_record::Batch;

use self::api::Api;

const POD: &str = "/api/v1/namespaces/shop/pods/cart-0";
const NAMESPACE: &str = "/api/v1/namespaces/shop";

/// A container's id.
fn id(digit: char) -> String {
    digit.to_string().repeat(64)
}

fn tag(pod: &str, container: char) -> String {
    format!("kube.var.log.containers.{pod}_shop_app-{}.log", id(container))
}

/// `cart-0`, made in this year, with one container.
fn pod(uid: &str, year: u32, label: &str, container: char) -> String {
    let metadata = format!(
        r#""name":"cart-0","namespace":"shop","uid":"{uid}","creationTimestamp":"{year}-01-01T00:00:00Z",
        "resourceVersion":"{year}","labels":{{"app.kubernetes.io/version":"{label}"}},"annotations":{{"a":"1","b":"2"}},
        "ownerReferences":[{{"kind":"ReplicaSet","name":"cart-7d9f8b"}}]"#
    );
    let id = id(container);
    let status = format!(r#"{{"name":"app","image":"app:1","imageID":"app@sha256:ab","containerID":"cri-o://{id}"}}"#);
    let rest = format!(r#""spec":{{"nodeName":"n1"}},"status":{{"podIP":"192.0.2.1","containerStatuses":[{status}]}}"#);
    format!(r#"{{"metadata":{{{metadata}}},{rest}}}"#).replace('\n', "")
}

fn fluent_bit(api: &Api, lines: &str) -> Box<dyn Filter> {
    let files = "kube_namespace_file /dev/null\nkube_token_file /dev/null";
    let lines = format!("kube_url {}\n{files}\n{lines}", api.url);
    let mut filter = testing::build(&crate::fluent_bit::PLUGIN, &lines).unwrap();
    filter.start().unwrap();
    filter
}

fn fluentd(api: &Api, lines: &str) -> Box<dyn Filter> {
    let lines = format!("kubernetes_url {}/api\nsecret_dir /var/empty\nskip_master_url true\n{lines}", api.url);
    let mut filter = testing::build(&crate::fluentd::PLUGIN, &lines).unwrap();
    filter.start().unwrap();
    filter
}

fn batch(tag: &str, objects: &[&str]) -> Batch {
    Batch { tag: tag.into(), ..testing::batch(objects) }
}

/// The records as they leave the filter, at once or when it releases them.
fn pass(filter: &mut dyn Filter, tag: &str, objects: &[&str]) -> Vec<String> {
    let mut batch = batch(tag, objects);
    filter.apply(&mut batch, &mut FilterContext::default());
    let mut records = bodies(&batch);
    wait_until(|| {
        records.extend(filter.release(Release::Due(Instant::now())).iter().flat_map(|(batch, _)| bodies(batch)));
        filter.deadline().is_none()
    });
    records
}

fn one(filter: &mut dyn Filter, tag: &str) -> String {
    pass(filter, tag, &["{}"]).remove(0)
}

#[track_caller]
fn wait_until(mut holds: impl FnMut() -> bool) {
    let end = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < end, "it never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}

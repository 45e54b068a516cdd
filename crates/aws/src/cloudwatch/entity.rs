//! `add_entity`: the service that events belong to, from the `aws_entity_*` fields that filters have added.

use serde_json::{Map, Value, json};
use skidway_record::{Field, Fields, Store};

const POD: &[u8] = b"kubernetes";

/// The `entity` of a call, if the record names a service and an account.
pub fn describe(store: &Store, body: Fields) -> Option<Value> {
    let text = |map, key: &str| str::from_utf8(store.str(store.get(map, key.as_bytes())?)?).ok();
    let pod = store.get(body, POD)?.as_map()?;
    let [service, workload, platform, cluster, namespace] = [
        "aws_entity_service_name",
        "aws_entity_workload",
        "aws_entity_platform",
        "aws_entity_cluster",
        "namespace_name",
    ]
    .map(|key| text(pod, key));
    let (name, source) = match (service, text(pod, "aws_entity_name_source")) {
        (None, None) => (workload?, Some("K8sWorkload")),
        (name, source) => (name?, source),
    };
    let environment = text(pod, "aws_entity_environment").map(String::from);
    let environment = environment.or_else(|| Some(format!("{}:{}/{}", platform?, cluster?, namespace?)));
    let keys = filled(&[
        ("Type", Some("Service")),
        ("Name", Some(name)),
        ("Environment", environment.as_deref()),
        ("AwsAccountId", Some(text(body, "aws_entity_account_id")?)),
    ]);
    let (kind, cluster) = match platform {
        Some("eks") => ("AWS::EKS", ("EKS.Cluster", cluster)),
        Some("k8s") => ("K8s", ("K8s.Cluster", cluster)),
        _ => ("Generic", ("", None)),
    };
    let others = filled(&[
        ("PlatformType", Some(kind)),
        cluster,
        ("K8s.Namespace", namespace),
        ("K8s.Node", text(pod, "host")),
        ("K8s.Workload", workload),
        ("EC2.InstanceId", text(body, "aws_entity_ec2_instance_id")),
        ("AWS.ServiceNameSource", source),
    ]);
    Some(json!({"keyAttributes": keys, "attributes": others}))
}

fn filled(all: &[(&str, Option<&str>)]) -> Map<String, Value> {
    all.iter().filter_map(|(key, text)| Some((key.to_string(), text.filter(|it| !it.is_empty())?.into()))).collect()
}

/// A copy of the record in `scratch`, without those fields.
pub fn strip(scratch: &mut Store, store: &Store, body: Fields) -> Fields {
    let is_kept = |store: &Store, field: Field| !store.text(field.key).starts_with(b"aws_entity");
    let mut body = scratch.import_fields(store, body);
    scratch.retain(&mut body, is_kept);
    if let Some(position) = scratch.position(body, POD)
        && let Some(mut pod) = scratch.fields(body)[position].value.as_map()
    {
        scratch.retain(&mut pod, is_kept);
        scratch.fields_mut(body)[position].value = skidway_record::Value::Map(pod);
    }
    body
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::batch;
    use skidway_record::json::to_string;

    use super::*;

    #[test]
    fn a_workload_stands_in_for_the_service_and_the_fields_leave_the_message() {
        let pod = r#""kubernetes":{"namespace_name":"shop","aws_entity_platform":"eks","aws_entity_cluster":"c",
                                   "aws_entity_workload":"w\"eb"}"#;
        let records = batch(&[&format!(r#"{{{pod},"aws_entity_account_id":"1"}}"#), &format!("{{{pod}}}")]);
        let (store, body, mut scratch) = (&records.store, records.records[0].body, Store::default());
        let expected = json!({
            "keyAttributes": {"Type": "Service", "Name": "w\"eb", "Environment": "eks:c/shop", "AwsAccountId": "1"},
            "attributes": {"PlatformType": "AWS::EKS", "EKS.Cluster": "c", "K8s.Namespace": "shop",
                           "K8s.Workload": "w\"eb", "AWS.ServiceNameSource": "K8sWorkload"},
        });
        assert_eq!(describe(store, body), Some(expected));
        assert_eq!(describe(store, records.records[1].body), None);
        let left = skidway_record::Value::Map(strip(&mut scratch, store, body));
        assert_eq!(to_string(&scratch, left), r#"{"kubernetes":{"namespace_name":"shop"}}"#);
    }
}

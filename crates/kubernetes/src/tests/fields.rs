use super::*;

const SHOP: &str = r#"{"metadata":{"uid":"ns","labels":{"env":"test"},"annotations":{"b":"3"}}}"#;

fn with_cart() -> Api {
    let api = Api::start();
    api.answer(POD, 200, &pod("first", 2020, "v1", 'a'));
    api.answer(NAMESPACE, 200, SHOP);
    api
}

fn short(record: String) -> String {
    record.replace(&id('a'), "ID")
}

#[test]
fn fluentd_gets_the_pod_and_its_namespace() {
    let lines = "annotation_match [\"^b\", \"^a\"]\ninclude_ownerrefs_metadata true\nde_dot true";
    let expected = concat!(
        r#"{"docker":{"container_id":"ID"},"kubernetes":{"container_name":"app","namespace_name":"shop","#,
        r#""pod_name":"cart-0","container_image":"app:1","container_image_id":"app@sha256:ab","pod_id":"first","#,
        r#""pod_ip":"192.0.2.1","host":"n1","ownerrefs":[{"kind":"ReplicaSet","name":"cart-7d9f8b"}],"#,
        r#""labels":{"app_kubernetes_io/version":"v1"},"annotations":{"b":"2","a":"1"},"namespace_id":"ns","#,
        r#""namespace_labels":{"env":"test"},"namespace_annotations":{"b":"3"}}}"#
    );
    let mut filter = fluentd(&with_cart(), lines);
    assert_eq!(short(one(&mut *filter, &tag("cart-0", 'a'))), expected);
    assert_eq!(short(one(&mut *filter, "var.log.pods.shop_cart-0_first.app.0.log")), expected);
}

#[test]
fn fluentd_tells_a_pod_that_is_gone_from_an_orphan() {
    let mut filter = fluentd(&with_cart(), "skip_labels true");
    let earlier = r#""namespace_name":"shop","pod_name":"cart-0","pod_id":"earlier","namespace_id":"ns"}}"#;
    assert!(one(&mut *filter, "var.log.pods.shop_cart-0_earlier.app.0.log").ends_with(earlier));
    let orphan =
        r#""namespace_name":".orphaned","pod_name":"p","orphaned_namespace":"old","namespace_id":"orphaned"}}"#;
    assert!(one(&mut *filter, "var.log.pods.old_p_1.app.0.log").ends_with(orphan));
}

#[test]
fn records_of_the_journal_name_their_own_containers() {
    let mut filter = fluent_bit(&with_cart(), "use_journal on\nlabels off\nannotations off");
    let (cart, other) = (r#"{"CONTAINER_NAME":"k8s_app_cart-0_shop_first_0"}"#, r#"{"CONTAINER_NAME":"plain"}"#);
    let expected = concat!(
        r#"{"CONTAINER_NAME":"k8s_app_cart-0_shop_first_0","kubernetes":{"pod_name":"cart-0","namespace_name":"shop","#,
        r#""pod_id":"first","host":"n1","pod_ip":"192.0.2.1","container_name":"app","docker_id":"ID","#,
        r#""container_hash":"app@sha256:ab","container_image":"app:1"}}"#
    );
    let records: Vec<_> = pass(&mut *filter, "host", &[cart, other, "{}", cart, cart]).into_iter().map(short).collect();
    assert_eq!(records, [expected, other, "{}", expected, expected]);
}

#[test]
fn a_log_that_is_no_text_is_never_lost() {
    let mut filter = fluent_bit(&Api::start(), "merge_log on\nkeep_log off");
    let records = pass(&mut *filter, &tag("gone", 'a'), &[r#"{"log":7}"#, r#"{"log":{"a":"b\n"},"c":1}"#]);
    assert_eq!(records, [r#"{"log":7}"#, r#"{"c":1,"a":"b\n"}"#]);
}

#[test]
fn a_pod_is_associated_with_its_service() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("pods.map"), r#"{"cart-0":{"ServiceName":"cart","Environment":"eu"}}"#).unwrap();
    let lines = format!("use_pod_association on\naws_pod_service_preload_cache_dir {}/pods", folder.path().display());
    let record = one(&mut *fluent_bit(&with_cart(), &lines), &tag("cart-0", 'a'));
    let service = r#""aws_entity_service_name":"cart","aws_entity_environment":"eu","aws_entity_platform":"k8s""#;
    assert!(record.contains(service) && record.contains(r#""aws_entity_workload":"cart","pod_id""#), "{record}");
}

#[test]
fn a_line_never_stands_in_for_metadata_that_is_lacking() {
    let mut filter = fluent_bit(&Api::start(), "merge_log on\nkeep_log off");
    let log = r#""log":"{\"kubernetes\":{\"namespace_name\":\"other\"},\"a\":1,\"kubernetes_namespace\":2}""#;
    assert_eq!(pass(&mut *filter, &tag("gone", 'a'), &[&format!("{{{log}}}")]), [format!(r#"{{{log},"a":1}}"#)]);
}

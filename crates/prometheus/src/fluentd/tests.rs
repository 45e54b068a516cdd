use skidway_fluentd_base::testing::{build, build_in};
use skidway_plugin::testing::{batch, environment};
use skidway_plugin::{ERROR_LABEL, Filter, FilterContext};
use skidway_record::Batch;

use super::instrument::FILTER;
use super::{monitors, registry};

fn metric(name: &str, lines: &str) -> String {
    format!("<metric>\nname {name}\ndesc Help.\n{lines}\n</metric>")
}

fn started(lines: &str) -> Box<dyn Filter> {
    let mut filter = build(&FILTER, lines).unwrap();
    filter.start().unwrap();
    filter
}

fn feed(filter: &mut dyn Filter, records: &[&str]) -> FilterContext {
    let (mut batch, mut context) = (Batch { tag: "a.b.c".into(), ..batch(records) }, FilterContext::default());
    filter.apply(&mut batch, &mut context);
    assert_eq!(batch.records.len(), records.len());
    context
}

/// The tests share the registry, so each has metrics of its own.
fn samples(name: &str) -> Vec<String> {
    registry::text().lines().filter_map(|line| line.strip_prefix(name)).map(str::to_owned).collect()
}

#[test]
fn placeholders_are_filled_from_the_tag_and_the_record() {
    let value = concat!(
        "${tag} ${tag_parts[-1]} ${tag_prefix[1]} ${tag_suffix[1]} ${tag_suffix[2]} ${tag_parts[3]} ${worker_id} ",
        r#"${n} ${list[-1]} ${map["k"]} ${map} ${none} ${open"#
    );
    let mut filter = started(&metric("filled", &format!("type counter\n<labels>\nv {value}\nw $.map\n</labels>")));
    feed(&mut *filter, &[r#"{"tag":"x","worker_id":9,"n":1.0,"list":[1,"z"],"map":{"k":"\n"}}"#]);
    let expected =
        r#"{v="a.b.c c a.b b.c a.b.c ${tag_parts[3]} 0 1.0 z \n ${map} ${none} ${open",w="{\"k\"=>\"\\n\"}"} 1.0"#;
    assert_eq!(samples("filled"), [expected]);
}

#[test]
fn a_record_without_a_number_goes_on_and_is_copied_to_the_error_label() {
    let mut filter = started(&metric("picky", "type counter\nkey n"));
    let context = feed(&mut *filter, &[r#"{"n":2}"#, r#"{"n":"3"}"#, r#"{"n":-1}"#, r#"{"n":null}"#, r#"{"n":0.5}"#]);
    assert_eq!(samples("picky"), [" 2.5"]);
    let copies: Vec<_> = context.retagged.iter().map(|it| (it.label.as_deref(), it.records.len())).collect();
    assert_eq!(copies, [(Some(ERROR_LABEL), 2)]);
}

#[test]
fn a_metric_outlives_a_reload_unless_it_is_declared_anew() {
    let mut old = started(&metric("lasting", "type counter"));
    feed(&mut *old, &["{}"]);
    let mut same = started(&metric("lasting", "type counter"));
    old.close();
    feed(&mut *same, &["{}"]);
    assert_eq!(samples("lasting"), [" 2.0"]);
    let mut changed = started(&metric("lasting", "type gauge\nkey n"));
    assert_eq!(samples("lasting"), [" 0.0"]);
    same.close();
    changed.close();
    assert_eq!(samples("lasting"), [""; 0]);
}

#[test]
fn series_past_the_limit_are_counted_on_the_page() {
    let mut filter = started(&format!("max_series 1\n{}", metric("few", "type counter\n<labels>\nk $.k\n</labels>")));
    feed(&mut *filter, &[r#"{"k":1}"#, r#"{"k":2}"#, r#"{"k":1}"#, r#"{"k":3}"#]);
    assert_eq!(samples("few"), [r#"{k="1"} 2.0"#]);
    assert_eq!(samples(r#"skidway_refused_samples_total{stage="test"}"#), [" 2.0"]);
}

#[test]
fn a_faulty_metric_is_refused_with_the_cause() {
    let dynamic = "type counter\ninitialized true\n<labels>\na $.a\nb fixed\n</labels>";
    for (name, lines, cause) in [
        ("a-b", "type counter", "`a-b` is no name for a metric"),
        ("m", "type gauge", "needs `key`"),
        ("m", "type histogram\nkey k\nbuckets 2,1", "they must rise"),
        ("m", "type histogram\nkey k\n<labels>\nle x\n</labels>", "the label `le`"),
        ("m", "type counter\n<labels>\na.b x\n</labels>", "`a.b` is no name for a label"),
        ("m", dynamic, "each <initlabels> must set `a`"),
        ("m", &format!("{dynamic}\n<initlabels>\nb x\n</initlabels>"), "no label `b` comes from records"),
        ("m", &format!("{dynamic}\n<initlabels>\na ${{tag}}\n</initlabels>"), "`a` must be a constant"),
    ] {
        let errors = build(&FILTER, &metric(name, lines)).err().unwrap_or_default();
        assert!(errors.contains(cause), "{lines}: {errors}");
    }
    let environment = &mut environment();
    assert!(build_in(environment, &FILTER, &metric("m", "type counter")).is_ok());
    let errors = build_in(environment, &FILTER, &metric("m", "type gauge\nkey k")).err().unwrap();
    assert!(errors.contains("another `type` or `desc`"), "{errors}");
    assert!(build(&monitors::TAIL, "<labels>\na $.a\n</labels>").err().unwrap().contains("no record accessor"));
}

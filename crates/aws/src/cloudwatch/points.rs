//! Metrics as records in the embedded metric format, one for each point.

use serde_json::{Map, Value, json};
use skidway_otlp::schema::{
    exponential_point, histogram_point, key_value, metric, number_point, quantile, sum, summary_point,
};
use skidway_otlp::{Message, metrics, values};
use skidway_record::{Batch, Record, Signal, Store, Tag, Time};

const MAX_DIMENSIONS: usize = 30;

/// They have the present time, and the point's own within. A point that JSON has no number for is left out.
pub fn records(tag: &Tag, request: Message<'_>) -> Batch {
    let (mut batch, now) = (Batch { signal: Signal::Metrics, ..Batch::new(tag.clone()) }, Time::now());
    for metric in metrics::all(request) {
        let Some((kind, data)) = metrics::data(metric) else { continue };
        let name = String::from_utf8_lossy(metric.bytes(metric::NAME));
        for event in metrics::points(data).filter_map(|point| event(&name, kind, data, point)) {
            let text = batch.store.add_text(event.to_string());
            let body = skidway_record::json::parse(&mut batch.store, text).ok().and_then(|body| body.as_map());
            batch.records.extend(body.map(|body| Record::new(now, body)));
        }
    }
    batch
}

fn event(name: &str, kind: u32, data: Message<'_>, point: Message<'_>) -> Option<Value> {
    let labels: Map<_, _> = point.messages(metrics::attributes_field(kind)?).map(label).collect();
    let type_name = match kind {
        metric::SUM if data.integer(sum::IS_MONOTONIC) != 0 => "counter",
        metric::SUM | metric::GAUGE => "gauge",
        metric::SUMMARY => "summary",
        _ => "histogram",
    };
    let definition = match type_name {
        "counter" => json!({"Name": name, "Unit": "Count", "StorageResolution": 60}),
        _ => json!({"Name": name, "StorageResolution": 60}),
    };
    let dimensions = Vec::from_iter(labels.keys().take(MAX_DIMENSIONS));
    let declaration = json!({"Namespace": namespace(name), "Dimensions": [dimensions], "Metrics": [definition]});
    let millis = point.integer(number_point::TIME) / 1_000_000;
    let mut event = json!({"_aws": {"Timestamp": millis, "CloudWatchMetrics": [declaration]}});
    event.as_object_mut()?.extend(labels.into_iter().filter(|(key, _)| key != "_aws"));
    event["prom_metric_type"] = type_name.into();
    event[name] = value(kind, point)?;
    Some(event)
}

/// Fluent Bit's is the first part of the name.
fn namespace(name: &str) -> &str {
    match name.split_once('_') {
        _ if name.starts_with("log_metric_") => "log_metric",
        Some((first, _)) if !first.is_empty() => first,
        _ => "cmetrics-metrics",
    }
}

/// The value of a dimension must be text.
fn label(entry: Message<'_>) -> (String, Value) {
    let (mut store, text) = (Store::default(), |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
    let value = values::read(&mut store, entry.message(key_value::VALUE).unwrap_or_default());
    let value = store.str(value).map_or_else(|| skidway_record::json::to_string(&store, value), text);
    (text(entry.bytes(key_value::KEY)), value.into())
}

fn value(kind: u32, point: Message<'_>) -> Option<Value> {
    let (least, most) = match kind {
        metric::GAUGE | metric::SUM => {
            let whole = || Some(point.get(number_point::INT)?.bits()? as i64 as f64);
            return point.double(number_point::DOUBLE).or_else(whole).filter(|it| it.is_finite()).map(Value::from);
        }
        metric::HISTOGRAM => (point.double(histogram_point::MIN), point.double(histogram_point::MAX)),
        metric::EXPONENTIAL => (point.double(exponential_point::MIN), point.double(exponential_point::MAX)),
        _ => {
            let all = || point.messages(summary_point::QUANTILES).filter_map(|pair| pair.double(quantile::VALUE));
            (all().reduce(f64::min), all().reduce(f64::max))
        }
    };
    let (sum, count) = (point.double(histogram_point::SUM).unwrap_or(0.0), point.integer(histogram_point::COUNT));
    let mean = sum / count.max(1) as f64;
    let [least, most] = [least, most].map(|end| end.filter(|end| end.is_finite()).unwrap_or(mean));
    sum.is_finite().then(|| json!({"Min": least, "Max": most, "Sum": sum, "Count": count}))
}

#[cfg(test)]
mod tests {
    use skidway_otlp::json::{EmptyLists, to_protobuf};
    use skidway_otlp::request_schema;
    use skidway_plugin::testing::bodies;

    use super::*;

    #[test]
    fn each_point_declares_its_metric() {
        let request = r#"{"resourceMetrics":[{"scopeMetrics":[{"metrics":[
          {"name":"node_hits","sum":{"isMonotonic":true,"dataPoints":[
            {"timeUnixNano":"5000000","asInt":"3","attributes":[{"key":"code","value":{"intValue":"200"}}]},
            {"asDouble":"NaN"}]}},
          {"name":"wait","histogram":{"dataPoints":[{"count":"4","sum":2,"max":1.5}]}}]}]}]}"#;
        let request = to_protobuf(request_schema(Signal::Metrics), request.into(), EmptyLists::LeftOut).unwrap();
        let [hits, wait] = &bodies(&records(&"t".into(), Message(&request)))[..] else { panic!("not two points") };
        let expected = concat!(
            r#"{"_aws":{"Timestamp":5,"CloudWatchMetrics":[{"Namespace":"node","Dimensions":[["code"]],"Metrics":"#,
            r#"[{"Name":"node_hits","Unit":"Count","StorageResolution":60}]}]},"#,
            r#""code":"200","prom_metric_type":"counter","node_hits":3.0}"#
        );
        assert_eq!(hits, expected);
        assert!(wait.ends_with(r#""histogram","wait":{"Min":0.5,"Max":1.5,"Sum":2.0,"Count":4}}"#), "{wait}");
    }
}

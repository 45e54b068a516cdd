//! Series to OTLP.

use skidway_otlp::schema::{
    histogram_point, metric, metrics_request, number_point, resource_metrics, scope, scope_metrics, sum,
};
use skidway_otlp::values::write_label;
use skidway_otlp::{Wire, Writer, metrics};
use skidway_plugin::metrics::Kind;

use crate::series::{Definition, Series};

const CUMULATIVE: u64 = 2;

/// A request with the metrics that `fill` writes. Its scope is the plugin's name, by which an exporter knows that it
/// replaces the request before.
pub fn request(plugin: &str, fill: impl FnOnce(&mut Writer<'_>)) -> Vec<u8> {
    let mut request = Vec::new();
    Writer::new(&mut request).message(metrics_request::RESOURCES, |writer| {
        writer.message(resource_metrics::SCOPES, |writer| {
            writer.message(scope_metrics::SCOPE, |writer| writer.string(scope::NAME, plugin.as_bytes()));
            fill(writer);
        });
    });
    request
}

pub fn write_metric(writer: &mut Writer<'_>, definition: &Definition, series: &[Series], now: u64) {
    let data = match definition.kind {
        Kind::Counter => metric::SUM,
        Kind::Gauge | Kind::Untyped => metric::GAUGE,
        Kind::Histogram => metric::HISTOGRAM,
        Kind::Summary => metric::SUMMARY,
    };
    writer.message(scope_metrics::METRICS, |writer| {
        writer.string(metric::NAME, definition.name.as_bytes());
        writer.string(metric::DESCRIPTION, definition.help.as_bytes());
        writer.message(data, |writer| {
            for series in series {
                writer.message(sum::POINTS, |writer| write_point(writer, data, &definition.bounds, series, now));
            }
            if let metric::SUM | metric::HISTOGRAM = data {
                writer.field(sum::TEMPORALITY, Wire::Varint(CUMULATIVE));
            }
            if data == metric::SUM {
                writer.field(sum::IS_MONOTONIC, Wire::Varint(1));
            }
        });
    });
}

/// All kinds of point keep their times, count and sum under the same numbers.
fn write_point(writer: &mut Writer<'_>, data: u32, bounds: &[f64], series: &Series, now: u64) {
    let double = |number: f64| Wire::Fixed64(number.to_bits());
    writer.field(number_point::START, Wire::Fixed64(series.since));
    writer.field(number_point::TIME, Wire::Fixed64(now));
    if let metric::SUM | metric::GAUGE = data {
        writer.field(number_point::DOUBLE, double(series.value));
    } else {
        writer.field(histogram_point::COUNT, Wire::Fixed64(series.count));
        writer.field(histogram_point::SUM, double(series.value));
    }
    if data == metric::HISTOGRAM {
        writer.message(histogram_point::BUCKET_COUNTS, |writer| {
            series.buckets.iter().for_each(|count| writer.value(Wire::Fixed64(*count)));
        });
        writer.message(histogram_point::BOUNDS, |writer| bounds.iter().for_each(|bound| writer.value(double(*bound))));
    }
    if let Some(attributes) = metrics::attributes_field(data) {
        series
            .labels
            .iter()
            .for_each(|(name, value)| write_label(writer, attributes, name.as_bytes(), value.as_bytes()));
    }
}

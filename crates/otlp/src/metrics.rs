//! The way through a checked metrics request.

use crate::schema::{
    exponential_point, gauge, histogram_point, key_value, metric, metrics_request, number_point, resource_metrics,
    scope_metrics, summary_point,
};
use crate::values::write_label;
use crate::wire::{Message, Wire, Writer};

/// Every `Metric` of a request.
pub fn all(request: Message<'_>) -> impl Iterator<Item = Message<'_>> {
    let scopes = request.messages(metrics_request::RESOURCES).flat_map(|each| each.messages(resource_metrics::SCOPES));
    scopes.flat_map(|scope| scope.messages(scope_metrics::METRICS))
}

/// A metric's data, with the number of its field, such as [`metric::GAUGE`].
pub fn data(metric: Message<'_>) -> Option<(u32, Message<'_>)> {
    let data = metric.fields().filter_map(|field| match field {
        (kind, Wire::Bytes(data)) => attributes_field(kind).map(|_| (kind, Message(data))),
        _ => None,
    });
    data.last()
}

/// The points of any kind of data.
pub fn points(data: Message<'_>) -> impl Iterator<Item = Message<'_>> {
    data.messages(gauge::POINTS)
}

/// Where the points of this kind of data keep their attributes.
pub fn attributes_field(kind: u32) -> Option<u32> {
    match kind {
        metric::GAUGE | metric::SUM => Some(number_point::ATTRIBUTES),
        metric::HISTOGRAM => Some(histogram_point::ATTRIBUTES),
        metric::EXPONENTIAL => Some(exponential_point::ATTRIBUTES),
        metric::SUMMARY => Some(summary_point::ATTRIBUTES),
        _ => None,
    }
}

/// Copies a request, and gives each point those of the labels for which it has no attribute of its own.
pub fn add_labels(writer: &mut Writer<'_>, request: Message<'_>, labels: &[(String, String)]) {
    rewrite(writer, request, &|_| true, &|writer, point, attributes| {
        writer.message(gauge::POINTS, |writer| label(writer, point, attributes, labels));
    });
}

/// Copies a request with the metrics that `keeps` takes. `edit` is given each of their points and the field of its
/// attributes, and writes what is to stand in its place, if anything, as the field [`gauge::POINTS`].
pub fn rewrite(
    writer: &mut Writer<'_>,
    request: Message<'_>,
    keeps: &dyn Fn(Message<'_>) -> bool,
    edit: &dyn Fn(&mut Writer<'_>, Message<'_>, u32),
) {
    let copy_metric = |writer: &mut Writer<'_>, metric: Message<'_>| {
        for (kind, wire) in metric.fields() {
            match (attributes_field(kind), wire) {
                (Some(attributes), Wire::Bytes(data)) => writer.message(kind, |writer| {
                    copy(writer, Message(data), &[gauge::POINTS], &|writer, point| edit(writer, point, attributes));
                }),
                _ => writer.field(kind, wire),
            }
        }
    };
    let to_metrics = [metrics_request::RESOURCES, resource_metrics::SCOPES, scope_metrics::METRICS];
    copy(writer, request, &to_metrics, &|writer, metric| {
        if keeps(metric) {
            writer.message(scope_metrics::METRICS, |writer| copy_metric(writer, metric));
        }
    });
}

fn label(writer: &mut Writer<'_>, point: Message<'_>, attributes: u32, labels: &[(String, String)]) {
    for (key, text) in labels {
        if point.messages(attributes).all(|own| own.bytes(key_value::KEY) != key.as_bytes()) {
            write_label(writer, attributes, key.as_bytes(), text.as_bytes());
        }
    }
    writer.out.extend_from_slice(point.0);
}

/// Copies a message, but leaves it to `replace` to write the fields at the end of `path`.
fn copy(writer: &mut Writer<'_>, message: Message<'_>, path: &[u32], replace: &dyn Fn(&mut Writer<'_>, Message<'_>)) {
    for (number, wire) in message.fields() {
        match (wire, path) {
            (Wire::Bytes(inner), &[last]) if number == last => replace(writer, Message(inner)),
            (Wire::Bytes(inner), [step, rest @ ..]) if number == *step => {
                writer.message(number, |writer| copy(writer, Message(inner), rest, replace));
            }
            _ => writer.field(number, wire),
        }
    }
}

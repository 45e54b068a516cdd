//! Checked metrics and traces requests for people to read: a line for each point or span.

use std::io::Write;

use skidway_record::{Store, json};

use crate::schema::{
    SPAN_KINDS, STATUS_CODES, histogram_point, key_value, metric, number_point, quantile, resource, resource_spans,
    scope_spans, span, status, summary_point, traces_request,
};
use crate::wire::{Message, Reader};
use crate::{metrics, values, write_hex};

/// `TIME name{key="value"} = 3`, as Fluent Bit shows metrics.
pub fn metrics(out: &mut Vec<u8>, request: Message<'_>) {
    for metric in metrics::all(request) {
        let Some((kind, data)) = metrics::data(metric) else { continue };
        for point in metrics::points(data) {
            // All kinds of point keep their time, count and sum under the same numbers.
            time(out, point.integer(number_point::TIME));
            name(out, metric.bytes(metric::NAME));
            attributes(out, metrics::attributes_field(kind).into_iter().flat_map(|field| point.messages(field)));
            if let metric::GAUGE | metric::SUM = kind {
                _ = match point.double(number_point::DOUBLE) {
                    Some(number) => writeln!(out, " = {number}"),
                    None => writeln!(out, " = {}", point.integer(number_point::INT) as i64),
                };
                continue;
            }
            out.extend_from_slice(b" = { ");
            distribution(out, kind, point);
            let (sum, count) = (point.double(histogram_point::SUM), point.integer(histogram_point::COUNT));
            _ = writeln!(out, "sum={}, count={count} }}", sum.unwrap_or_default());
        }
    }
}

fn distribution(out: &mut Vec<u8>, kind: u32, point: Message<'_>) {
    let (title, parts): (_, Vec<_>) = match kind {
        metric::HISTOGRAM => {
            let mut bounds = point.numbers(histogram_point::BOUNDS, Reader::fixed64).map(f64::from_bits);
            // OTLP counts each bucket alone. Fluent Bit's own histograms show all that is up to the bound.
            let mut total = 0u64;
            let bucket = |count| {
                total = total.saturating_add(count);
                bounds.next().map_or_else(|| format!("+Inf={total}"), |le| format!("{le}={total}"))
            };
            ("buckets", point.numbers(histogram_point::BUCKET_COUNTS, Reader::fixed64).map(bucket).collect())
        }
        metric::SUMMARY => {
            let pairs = point.messages(summary_point::QUANTILES);
            let pairs =
                pairs.map(|pair| [quantile::QUANTILE, quantile::VALUE].map(|at| pair.double(at).unwrap_or(0.0)));
            ("quantiles", pairs.map(|[share, value]| format!("{share}={value}")).collect())
        }
        _ => return,
    };
    _ = write!(out, "{title} = {{ {} }}, ", parts.join(", "));
}

/// A line for each resource, and below it `TIME name{key="value"} trace=… span=… parent=… kind=… duration=…`.
pub fn traces(out: &mut Vec<u8>, request: Message<'_>) {
    for spans in request.messages(traces_request::RESOURCES) {
        out.extend_from_slice(b"resource");
        attributes(out, spans.message(resource_spans::RESOURCE).unwrap_or_default().messages(resource::ATTRIBUTES));
        out.push(b'\n');
        let scopes = spans.messages(resource_spans::SCOPES);
        scopes.flat_map(|scope| scope.messages(scope_spans::SPANS)).for_each(|span| span_line(out, span));
    }
}

fn span_line(out: &mut Vec<u8>, span: Message<'_>) {
    time(out, span.integer(span::START));
    name(out, span.bytes(span::NAME));
    attributes(out, span.messages(span::ATTRIBUTES));
    for (title, id) in [("trace", span::TRACE_ID), ("span", span::SPAN_ID), ("parent", span::PARENT_ID)] {
        if !span.bytes(id).is_empty() {
            _ = write!(out, " {title}=");
            write_hex(out, span.bytes(id));
        }
    }
    let code = span.message(span::STATUS).unwrap_or_default().integer(status::CODE);
    for (title, names, number) in [("kind", SPAN_KINDS, span.integer(span::KIND)), ("status", STATUS_CODES, code)] {
        if let Some(word) = names.get(number as usize).filter(|_| number > 0) {
            _ = write!(out, " {title}={}", word.to_lowercase());
        }
    }
    let nanos = span.integer(span::END).saturating_sub(span.integer(span::START));
    _ = writeln!(out, " duration={:?}", std::time::Duration::from_nanos(nanos));
}

fn time(out: &mut Vec<u8>, nanos: u64) {
    _ = write!(out, "{:.9} ", jiff::Timestamp::from_nanosecond(nanos.into()).unwrap_or_default());
}

/// A name can't start a line of its own.
fn name(out: &mut Vec<u8>, name: &[u8]) {
    out.extend(name.iter().map(|&byte| if byte.is_ascii_control() { b' ' } else { byte }));
}

fn attributes<'a>(out: &mut Vec<u8>, entries: impl Iterator<Item = Message<'a>>) {
    let (mut store, start) = (Store::default(), out.len());
    for entry in entries {
        out.push(if out.len() == start { b'{' } else { b',' });
        name(out, entry.bytes(key_value::KEY));
        out.push(b'=');
        let value = values::read(&mut store, entry.message(key_value::VALUE).unwrap_or_default());
        json::Writer::UTF8.value(out, &store, value);
    }
    if out.len() > start {
        out.push(b'}');
    }
}

//! What a scrape is answered with, laid out as each product does.

use std::fmt::Write;

use skidway_http::header::{CONTENT_TYPE, HeaderValue};
use skidway_http::server::Response;
use skidway_plugin::metrics::{Family, Kind, Snapshot};
use skidway_record::number::write_ruby_float;
use skidway_watch::exposition::{self, heading};

/// A scrape has none.
pub const MAX_REQUEST_BODY: usize = 4 << 10;

/// Families in the order in which they came. No name and no series is on it twice.
#[derive(Default)]
pub struct Page {
    snapshot: Snapshot,
    names: Vec<String>,
}

impl Page {
    /// `None` if the name is taken by a metric of another kind.
    pub fn family(&mut self, name: &str, help: &str, kind: Kind) -> Option<&mut Family> {
        if self.snapshot.get(name).is_none() {
            self.names.push(name.to_owned());
        }
        Some(self.snapshot.family(name, help, kind)).filter(|family| family.kind == kind)
    }

    pub fn copy(&mut self, from: &Family) {
        if let Some(family) = self.family(&from.name, &from.help, from.kind) {
            from.samples().iter().for_each(|sample| family.set(sample.suffix, sample.labels.clone(), sample.value));
        }
    }

    fn families(&self) -> impl Iterator<Item = &Family> {
        self.names.iter().filter_map(|name| self.snapshot.get(name))
    }

    /// `millis` gives the time of a family's samples, if they are to show one.
    pub fn as_fluent_bit(&self, millis: impl Fn(&str) -> Option<u64>) -> String {
        const ORDER: [Kind; 5] = [Kind::Counter, Kind::Gauge, Kind::Summary, Kind::Histogram, Kind::Untyped];
        let mut families: Vec<_> = self.families().filter(|family| !family.samples().is_empty()).collect();
        families.sort_by_key(|family| ORDER.iter().position(|kind| *kind == family.kind));
        let mut text = String::new();
        for family in families {
            let [help, kind] = heading(family);
            let time = millis(&family.name).map(|millis| format!(" {millis}")).unwrap_or_default();
            let _ = writeln!(text, "{help}\n{kind}");
            for sample in family.samples() {
                let _ = writeln!(text, "{} {}{time}", exposition::series(family, sample), c_number(sample.value, 17));
            }
        }
        text
    }

    pub fn as_fluentd(&self) -> String {
        let mut text = String::new();
        for family in self.families() {
            let [help, kind] = heading(family);
            let _ = writeln!(text, "{kind}\n{help}");
            for sample in family.samples() {
                let _ = writeln!(text, "{} {}", exposition::series(family, sample), ruby_number(sample.value));
            }
        }
        text
    }
}

pub fn response(body: Vec<u8>) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(exposition::CONTENT_TYPE));
    response
}

pub fn ruby_number(number: f64) -> String {
    if !number.is_finite() {
        return exposition::number(number);
    }
    let mut text = Vec::new();
    write_ruby_float(&mut text, number);
    String::from_utf8_lossy(&text).into_owned()
}

/// The value of Fluent Bit's `le` and `quantile` labels, which queries spell out.
pub fn fluent_bit_bound(bound: f64) -> String {
    let short = Some(c_number(bound, 6)).filter(|short| short.parse() == Ok(bound) && !short.contains('e'));
    let text = short.unwrap_or_else(|| c_number(bound, 17));
    if bound.is_finite() && !text.contains(['.', 'e']) { text + ".0" } else { text }
}

/// As C's `%.*g`.
fn c_number(number: f64, digits: usize) -> String {
    let scientific = format!("{number:.*e}", digits - 1);
    let Some((mantissa, Ok(exponent))) = scientific.split_once('e').map(|(it, power)| (it, power.parse::<i32>()))
    else {
        return exposition::number(number);
    };
    let trim = |text: &str| {
        if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text }.to_owned()
    };
    match usize::try_from(digits as i32 - 1 - exponent) {
        Ok(decimals) if exponent >= -4 => trim(&format!("{number:.decimals$}")),
        _ => format!("{}e{exponent:+03}", trim(mantissa)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_c_does() {
        let numbers = [0.0, 100.0, -0.1, 1e16, 1e17, 2.5e-5, f64::INFINITY];
        let expected =
            ["0", "100", "-0.10000000000000001", "10000000000000000", "1e+17", "2.5000000000000001e-05", "+Inf"];
        assert_eq!(numbers.map(|number| c_number(number, 17)), expected);
        let bounds = [0.005, 10.0, 1e6, 1e-5, 0.123_456_7, f64::INFINITY];
        let expected = ["0.005", "10.0", "1000000.0", "1.0000000000000001e-05", "0.1234567", "+Inf"];
        assert_eq!(bounds.map(fluent_bit_bound), expected);
    }
}

//! Metrics as text: Prometheus's exposition format 0.0.4.

use std::fmt::Write;

use skidway_plugin::metrics::{Family, Kind, Sample, Snapshot};

pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4";

pub fn prometheus(snapshot: &Snapshot) -> String {
    let mut text = String::new();
    snapshot.families().for_each(|family| write_family(&mut text, family, None));
    text
}

/// `millis` is a time for each sample, since 1970. Characters that a name may not have become `_`.
pub fn write_family(out: &mut String, family: &Family, millis: Option<i64>) {
    let _ = writeln!(out, "{}", heading(family).join("\n"));
    for sample in family.samples() {
        let _ = write!(out, "{} {}", series(family, sample), number(sample.value));
        let _ = millis.map(|millis| write!(out, " {millis}"));
        out.push('\n');
    }
}

/// The `HELP` line and the `TYPE` line.
pub fn heading(family: &Family) -> [String; 2] {
    let kind = match family.kind {
        Kind::Counter => "counter",
        Kind::Gauge => "gauge",
        Kind::Histogram => "histogram",
        Kind::Summary => "summary",
        Kind::Untyped => "untyped",
    };
    let (name, help) = (metric_name(&family.name), family.help.replace('\\', r"\\").replace('\n', r"\n"));
    [format!("# HELP {name} {help}"), format!("# TYPE {name} {kind}")]
}

/// Such as `name_bucket{le="1"}`.
pub fn series(family: &Family, sample: &Sample) -> String {
    let mut text = metric_name(&family.name) + sample.suffix;
    for (index, (name, value)) in sample.labels.iter().enumerate() {
        let value = value.replace('\\', r"\\").replace('\n', r"\n").replace('"', "\\\"");
        let _ = write!(text, "{}{}=\"{value}\"", if index == 0 { '{' } else { ',' }, label_name(name));
    }
    if !sample.labels.is_empty() {
        text.push('}');
    }
    text
}

pub fn number(value: f64) -> String {
    match value {
        f64::INFINITY => "+Inf".into(),
        f64::NEG_INFINITY => "-Inf".into(),
        _ => value.to_string(),
    }
}

/// As Prometheus takes it: of letters, digits, `_` and `:`.
pub fn metric_name(name: &str) -> String {
    valid_name(name, "_:")
}

/// The same, without `:`.
pub fn label_name(name: &str) -> String {
    valid_name(name, "_")
}

fn valid_name(name: &str, signs: &str) -> String {
    let start = if name.is_empty() || name.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" };
    start
        .chars()
        .chain(name.chars().map(|c| if c.is_ascii_alphanumeric() || signs.contains(c) { c } else { '_' }))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_texts_cannot_break_a_line() {
        let mut snapshot = Snapshot::default();
        let family = snapshot.family("9 a:b\n", "x\\\ny", Kind::Histogram);
        family.set("_bucket", vec![("a:b".into(), "\"\\\n".into()), ("le".into(), "+Inf".into())], 3.0);
        family.set("_sum", Vec::new(), f64::NEG_INFINITY);
        let expected = r#"# HELP _9_a:b_ x\\\ny
# TYPE _9_a:b_ histogram
_9_a:b__bucket{a_b="\"\\\n",le="+Inf"} 3
_9_a:b__sum -Inf
"#;
        assert_eq!(prometheus(&snapshot), expected);
    }
}

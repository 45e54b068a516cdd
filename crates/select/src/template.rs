use std::io::Write;

use skidway_options::OptionValue;
use skidway_record::{Fields, Store, Value, json, number};
use skidway_regex::Captures;

use crate::Accessor;

/// Text with `$key['subkey']`, `$TAG`, `$TAG[n]` and `$0` to `$9` in it.
///
/// A key is made of letters, digits, `_`, `-` and `/`; any other character ends it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Literal(Box<str>),
    Field(Accessor),
    Tag,
    TagSegment(usize),
    Capture(usize),
}

/// What a [`Template`] is filled from.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub tag: &'a str,
    pub store: &'a Store,
    pub body: Fields,
    /// The subject and the groups of a match, for `$0` to `$9`.
    pub matched: Option<(&'a [u8], &'a Captures)>,
}

impl<'a> Scope<'a> {
    pub fn new(tag: &'a str, store: &'a Store, body: Fields) -> Scope<'a> {
        Scope { tag, store, body, matched: None }
    }
}

impl Template {
    /// The text before the first placeholder, which no record can change.
    pub fn literal_prefix(&self) -> &str {
        match self.parts.first() {
            Some(Part::Literal(text)) => text,
            _ => "",
        }
    }

    /// Whether it has no placeholder.
    pub fn is_constant(&self) -> bool {
        self.parts.iter().all(|part| matches!(part, Part::Literal(_)))
    }

    /// Whether records with the same tag may give different text.
    pub fn reads_record(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Field(_) | Part::Capture(_)))
    }

    /// Appends the text to `out`. What is missing leaves a gap; the first field that is missing is returned.
    #[inline]
    pub fn render(&self, scope: Scope<'_>, out: &mut Vec<u8>) -> Option<&Accessor> {
        self.render_guarded(scope, out, |_, _| {})
    }

    /// Like [`render`](Template::render), and calls `guard(out, start)` after each placeholder: `out[start..]` came
    /// from the record or its tag, and may be checked or rewritten.
    pub fn render_guarded(
        &self,
        scope: Scope<'_>,
        out: &mut Vec<u8>,
        mut guard: impl FnMut(&mut Vec<u8>, usize),
    ) -> Option<&Accessor> {
        let mut missing = None;
        for part in &self.parts {
            let start = out.len();
            match part {
                Part::Literal(text) => {
                    out.extend_from_slice(text.as_bytes());
                    continue;
                }
                Part::Field(accessor) => match accessor.get(scope.store, scope.body) {
                    None | Some(Value::Array(_) | Value::Ext(..)) => missing = missing.or(Some(accessor)),
                    Some(value) => write_value(out, scope.store, value),
                },
                Part::Tag => out.extend_from_slice(scope.tag.as_bytes()),
                Part::TagSegment(index) => {
                    out.extend_from_slice(scope.tag.split('.').nth(*index).unwrap_or("").as_bytes())
                }
                Part::Capture(group) => {
                    let taken = scope.matched.and_then(|(subject, captures)| subject.get(captures.get(*group)?));
                    out.extend_from_slice(taken.unwrap_or_default());
                }
            }
            guard(out, start);
        }
        missing
    }
}

/// Floats have six decimals, so that tags and file names come out as in Fluent Bit.
fn write_value(out: &mut Vec<u8>, store: &Store, value: Value) {
    const INFALLIBLE: &str = "a vector takes any write";
    match value {
        Value::Str(text) => out.extend_from_slice(store.text(text)),
        Value::Int(integer) => number::write_integer(out, integer),
        Value::Float(float) => write!(out, "{float:.6}").expect(INFALLIBLE),
        Value::Bin(text) => store.text(text).iter().for_each(|byte| write!(out, "{byte:02x}").expect(INFALLIBLE)),
        _ => json::Writer::ASCII.value(out, store, value),
    }
}

/// Reads the placeholder that follows a `$`, and gives back the text after it.
fn placeholder(text: &str) -> Result<(Part, &str), String> {
    if let Some(group) = text.chars().next().and_then(|first| first.to_digit(10)) {
        return Ok((Part::Capture(group as usize), &text[1..]));
    }
    if let Some(rest) = text.strip_prefix("TAG") {
        let Some(inside) = rest.strip_prefix('[') else { return Ok((Part::Tag, rest)) };
        let part = inside.split_once(']').and_then(|(index, rest)| Some((Part::TagSegment(index.parse().ok()?), rest)));
        return part.ok_or_else(|| "a part of the tag is written as $TAG[0]".into());
    }
    let end = text.find(|c: char| !c.is_alphanumeric() && !"_-/".contains(c)).unwrap_or(text.len());
    // In `$a-$b` and `$a/$b` the sign stands between the keys.
    let key = if text[end..].starts_with('$') { text[..end].trim_end_matches(['_', '-', '/']) } else { &text[..end] };
    if key.is_empty() {
        return Err("a key, a digit or TAG must follow `$`".into());
    }
    Accessor::with_brackets(key, &text[key.len()..]).map(|(accessor, rest)| (Part::Field(accessor), rest))
}

impl OptionValue for Template {
    fn kind() -> String {
        "template".into()
    }

    fn parse(text: &str) -> Result<Template, String> {
        let literal = |text: &str| (!text.is_empty()).then(|| Part::Literal(text.into()));
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some((before, after)) = rest.split_once('$').filter(|(_, after)| !after.is_empty()) {
            let (part, after) = placeholder(after).map_err(|why| format!("in `{text}`, {why}"))?;
            parts.extend(literal(before));
            parts.push(part);
            rest = after;
        }
        parts.extend(literal(rest));
        Ok(Template { parts })
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::batch;
    use skidway_regex::Regex;

    use super::*;

    const RECORD: &str = r#"{"a":"x","b-c":{"d.e":7},"f":1.5,"n":null,"t":true,"list":[1]}"#;

    fn render(template: &str) -> (String, Option<String>) {
        let (batch, mut captures, mut out) = (batch(&[RECORD]), Captures::new(), Vec::new());
        assert!(Regex::new("(b)(z)?c").unwrap().captures(b"abcd", &mut captures).unwrap());
        let scope = Scope::new("one.two", &batch.store, batch.records[0].body);
        let template = Template::parse(template).unwrap();
        let missing = template.render(Scope { matched: Some((b"abcd", &captures)), ..scope }, &mut out);
        (String::from_utf8(out).unwrap(), missing.map(Accessor::to_string))
    }

    #[test]
    fn placeholders_are_filled() {
        for (template, expected) in [
            ("$TAG-$TAG[1]$TAG[0].$TAG[2].", "one.two-twoone.."),
            ("$a.$b-c['d.e']-z,$b-c", r#"x.7-z,{"d.e":7}"#),
            ("$a/$a-$a", "x/x-x"),
            ("$f $n $t $list[0]", "1.500000 null true 1"),
            ("$0.$1x.$2.$9", "bc.bx.."),
            ("é$", "é$"),
        ] {
            assert_eq!(render(template), (expected.into(), None), "{template}");
        }
    }

    #[test]
    fn the_first_missing_field_is_named() {
        assert_eq!(render("$a.$b-c['x'].$gone.$list!"), ("x...!".into(), Some("$b-c['x']".into())));
    }

    #[test]
    fn the_guard_sees_all_but_the_literal_text() {
        let (batch, mut out) = (batch(&[RECORD]), b"kept ".to_vec());
        let template = Template::parse("logs/$TAG/$a.log").unwrap();
        let scope = Scope::new("app", &batch.store, batch.records[0].body);
        template.render_guarded(scope, &mut out, |out, start| out[start..].make_ascii_uppercase());
        assert_eq!(out, b"kept logs/APP/X.log");
        assert_eq!(
            (template.literal_prefix(), template.is_constant(), template.reads_record()),
            ("logs/", false, true)
        );
    }

    #[test]
    fn malformed_placeholders_are_refused() {
        for text in ["$.a", "$TAG[x]", "$TAG[1", "$a[b]", "$$a"] {
            assert!(Template::parse(text).is_err(), "{text}");
        }
    }
}

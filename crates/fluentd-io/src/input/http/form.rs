//! The parameters of a query or a form.

use std::borrow::Cow;

use memchr::memmem;
use percent_encoding::percent_decode;

/// A name and a value.
pub type Parameter<'a> = (Cow<'a, [u8]>, Cow<'a, [u8]>);

pub fn urlencoded(text: &[u8]) -> impl Iterator<Item = Parameter<'_>> {
    text.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()).map(|pair| {
        let (name, value) = split_once(pair, b"=").unwrap_or((pair, b""));
        (decode(name), decode(value))
    })
}

fn decode(text: &[u8]) -> Cow<'_, [u8]> {
    if !text.contains(&b'+') {
        return percent_decode(text).into();
    }
    let spaced: Vec<_> = text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
    percent_decode(&spaced).collect()
}

/// The parts that are whole and have a name.
pub fn multipart<'a>(body: &'a [u8], boundary: &str) -> impl Iterator<Item = Parameter<'a>> + use<'a> {
    let delimiter = format!("\r\n--{}", boundary.trim_matches('"')).into_bytes();
    let mut rest = split_once(body, &delimiter[2..]).map(|(_, rest)| rest);
    let parts = std::iter::from_fn(move || {
        let (part, after) = split_once(rest?, &delimiter)?;
        rest = Some(after);
        Some(part)
    });
    parts.filter_map(|part| {
        let (head, value) = split_once(part, b"\r\n\r\n")?;
        let mut words = head.split(|byte| b";\r\n".contains(byte));
        let name = words.find_map(|word| word.trim_ascii().strip_prefix(b"name="))?;
        let name = name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\"")).unwrap_or(name);
        Some((name.into(), value.into()))
    })
}

fn split_once<'a>(text: &'a [u8], mark: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    memmem::find(text, mark).map(|at| (&text[..at], &text[at + mark.len()..]))
}

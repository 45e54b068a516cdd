//! Users' text as headers and request targets, where it stays text.

use hyper::HeaderMap;
use hyper::header::{CONNECTION, CONTENT_LENGTH, EXPECT, HeaderName, HeaderValue, TE, TRANSFER_ENCODING, UPGRADE};
use hyper::http::uri::PathAndQuery;
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use skidway_options::{OptionValue, Words};

const NOT_IN_TARGET: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#').add(b'<').add(b'>').add(b'`');
const NOT_IN_COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// How many characters of an answer a message quotes.
const QUOTED: usize = 512;
/// A shorter word of a header is no token, and hiding it would garble the quote.
const SHORTEST_TOKEN: usize = 8;
/// The same for a step of the path, where webhooks keep their tokens among ordinary words.
const SHORTEST_PATH_TOKEN: usize = 16;

/// The text as a header's value, with control characters percent-encoded so that it can't end its line.
pub fn value(text: &[u8]) -> HeaderValue {
    HeaderValue::from_bytes(text).unwrap_or_else(|_| {
        let mut safe = Vec::new();
        for &byte in text {
            if byte.is_ascii_control() { safe.extend(format!("%{byte:02X}").bytes()) } else { safe.push(byte) }
        }
        HeaderValue::from_bytes(&safe).expect("only control characters are invalid")
    })
}

/// As [`value`], for one that no log may show.
pub fn secret(text: &str) -> HeaderValue {
    let mut value = value(text.as_bytes());
    value.set_sensitive(true);
    value
}

/// Whether the header decides where a message ends or what follows it on the connection.
pub fn is_framing(name: &HeaderName) -> bool {
    [CONNECTION, CONTENT_LENGTH, EXPECT, TE, TRANSFER_ENCODING, UPGRADE].contains(name)
}

/// The text as one part of a path, a query or a form.
pub fn component(text: &str) -> impl std::fmt::Display + '_ {
    utf8_percent_encode(text, NOT_IN_COMPONENT)
}

/// The start of an answer, for a message. Receivers echo the credentials that they turn down, so those of the request
/// are struck from it.
pub fn quote(answer: &str, sent: &HeaderMap, target: &PathAndQuery, password: Option<&str>) -> String {
    let hidden = sent.values().filter(|value| value.is_sensitive()).filter_map(|value| value.to_str().ok());
    // Whole values come first, as with its name a short token is long enough to be told from ordinary words.
    let values = hidden.chain(target.query().into_iter().flat_map(|query| query.split('&')));
    let words = values.flat_map(|value| std::iter::once(value).chain(value.split([' ', '&', '='])));
    let words = words.chain(target.path().split('/').filter(|step| step.len() >= SHORTEST_PATH_TOKEN));
    let secrets = words.filter(|word| word.len() >= SHORTEST_TOKEN).chain(password.filter(|word| !word.is_empty()));
    let answer = secrets.fold(answer.to_owned(), |answer, secret| answer.replace(secret, "******"));
    answer.trim().chars().take(QUOTED).collect()
}

/// A path, perhaps with a query. Errors don't quote it, as it may hold a token.
#[derive(Clone)]
pub struct Target(pub PathAndQuery);

impl OptionValue for Target {
    fn kind() -> String {
        "text".into()
    }

    fn parse(text: &str) -> Result<Target, String> {
        let encoded = format!("/{}", utf8_percent_encode(text.strip_prefix('/').unwrap_or(text), NOT_IN_TARGET));
        encoded.parse().map(Target).map_err(|error| format!("it is not a path and a query: {error}"))
    }
}

/// A header's name.
#[derive(Clone, Debug)]
pub struct Name(pub HeaderName);

impl OptionValue for Name {
    fn kind() -> String {
        "text".into()
    }

    fn parse(text: &str) -> Result<Name, String> {
        text.parse().map(Name).map_err(|_| "a header's name has only letters, digits and marks such as `-`".into())
    }
}

/// `NAME VALUE`. Errors don't quote it, as it may hold a token.
#[derive(Clone, Debug)]
pub struct Header {
    pub name: HeaderName,
    pub value: HeaderValue,
}

impl OptionValue for Header {
    fn kind() -> String {
        "name and value".into()
    }

    fn parse(text: &str) -> Result<Header, String> {
        let words = Words(text.trim().to_owned());
        match words.first(1) {
            (name, value) if !value.is_empty() => {
                Ok(Header { name: Name::parse(name[0].trim_end_matches(':'))?.0, value: secret(value) })
            }
            _ => Err("it takes a name, a blank and a value".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_within_its_header_or_target() {
        assert_eq!(value("a\r\nX-Admin: é".as_bytes()), "a%0D%0AX-Admin: é");
        assert_eq!(Target::parse("a b/é?q=%20#1\r\n").unwrap().0, "/a%20b/%C3%A9?q=%20%231%0D%0A");
        assert_eq!(component("a/b&c=d").to_string(), "a%2Fb%26c%3Dd");
    }

    #[test]
    fn a_header_is_a_name_and_the_rest_of_the_line() {
        let header = Header::parse("Authorization:  Bearer a b").unwrap();
        assert_eq!((header.name.as_str(), header.value.as_bytes()), ("authorization", &b"Bearer a b"[..]));
        for text in ["", "Authorization:hunter2", "Token=hunter2 x"] {
            assert!(!Header::parse(text).unwrap_err().contains("hunter2"));
        }
    }
}

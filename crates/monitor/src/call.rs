//! A request as the APIs see it, and their answers.

use serde_json::{Value, json};
use skidway_http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE, HeaderValue, X_CONTENT_TYPE_OPTIONS};
use skidway_http::server::{Request, Response};
use skidway_http::{Bytes, Method, StatusCode};

use crate::access::{self, Token};

pub const JSON: &str = "application/json";
pub const TEXT: &str = "text/plain; charset=utf-8";

pub struct Call {
    pub method: Method,
    pub path: String,
    query: Vec<(String, String)>,
    pub wants_html: bool,
    /// Whether it may see records, dead letters, messages and settings.
    pub is_trusted: bool,
    may_command: bool,
}

impl Call {
    pub fn new(Request { head, peer, .. }: Request, token: Option<&Token>, own_host: &str) -> Call {
        let is_cross_site = access::is_cross_site(&head.headers);
        let has_token = token.is_some_and(|token| token.is_in(&head.headers));
        Call {
            path: head.uri.path().to_owned(),
            query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
            wants_html: head.headers.get(ACCEPT).is_some_and(|accepted| accepted.as_bytes().starts_with(b"text/html")),
            is_trusted: has_token || !is_cross_site && access::is_local(peer, &head.headers),
            may_command: has_token || !access::may_be_of_a_page(peer, &head.headers, own_host),
            method: head.method,
        }
    }

    pub fn parameters<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.query.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn parameter<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.parameters(name).next()
    }

    /// The answer if the caller is trusted, else a refusal that says how to be.
    pub fn privately(&self, answer: impl FnOnce() -> Response) -> Response {
        const WHY: &str = "this is shown only to callers on the same machine that ask for `localhost` or a loopback \
                           address, and to those who send the token as `Authorization: Bearer TOKEN`";
        if self.is_trusted { answer() } else { refusal(StatusCode::FORBIDDEN, WHY) }
    }

    /// For a request that changes something, which no web page may bring about.
    pub fn command(&self, answer: impl FnOnce() -> Response) -> Response {
        const WHY: &str = "a web page may not do this; ask for `localhost` or a loopback address, or send the token as \
                           `Authorization: Bearer TOKEN`";
        if self.may_command { answer() } else { refusal(StatusCode::FORBIDDEN, WHY) }
    }
}

pub fn answer(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(body.into().into());
    *response.status_mut() = status;
    for (name, value) in
        [(CONTENT_TYPE, content_type), (CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")]
    {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

pub fn json(value: Value) -> Response {
    answer(StatusCode::OK, JSON, value.to_string())
}

pub fn refusal(status: StatusCode, why: impl ToString) -> Response {
    answer(status, JSON, json!({ "message": why.to_string() }).to_string())
}

//! The files of the page, which are part of the binary.

use skidway_http::StatusCode;
use skidway_http::header::{CONTENT_SECURITY_POLICY, HeaderValue};
use skidway_http::server::Response;

use crate::call::{self, Call};

/// Nothing is loaded from elsewhere, and the browser refuses any script that would turn text into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files! {
    "index.html" "icon.svg" "page.css" "api.js" "dom.js" "format.js" "graph.js" "inspector.js" "layout.js" "main.js"
    "rates.js" "records.js" "summary.js"
};

pub fn answer(call: &Call) -> Option<Response> {
    let name = match call.path.as_str() {
        "/" | "/ui" => "index.html",
        path => path.strip_prefix("/ui/").filter(|name| *name != "index.html")?,
    };
    let (_, text) = FILES.iter().find(|(known, _)| *known == name)?;
    let content_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => "text/javascript; charset=utf-8",
    };
    let mut response = call::answer(StatusCode::OK, content_type, *text);
    response.headers_mut().insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    Some(response)
}

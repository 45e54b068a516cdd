//! Which web pages may post.

use skidway_fluentd_base::Array;
use skidway_http::header::{self, HeaderValue};
use skidway_http::server::Response;
use skidway_http::{HeaderMap, StatusCode};

use super::empty;

#[derive(Clone)]
pub struct Cors {
    /// With `None`, nothing is checked and nothing granted.
    origins: Option<Vec<String>>,
    allows_credentials: bool,
}

impl Cors {
    pub fn new(origins: Option<Array>, allows_credentials: bool) -> Result<Cors, &'static str> {
        if allows_credentials && origins.as_ref().is_none_or(|origins| origins.0.iter().any(|origin| origin == "*")) {
            return Err("`cors_allow_credentials` needs `cors_allow_origins` other than `*`");
        }
        Ok(Cors { origins: origins.map(|origins| origins.0), allows_credentials })
    }

    /// The headers for the answer; `None` if the request is refused.
    pub fn grant(&self, request: &HeaderMap) -> Option<HeaderMap> {
        let mut granted = HeaderMap::new();
        let Some(origins) = &self.origins else { return Some(granted) };
        let origin = match origins.iter().any(|pattern| pattern == "*") {
            true => HeaderValue::from_static("*"),
            false => request.get(header::ORIGIN).filter(|it| origins.iter().any(|pattern| fits(pattern, it)))?.clone(),
        };
        granted.insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
        if self.allows_credentials {
            granted.insert(header::ACCESS_CONTROL_ALLOW_CREDENTIALS, HeaderValue::from_static("true"));
        }
        Some(granted)
    }

    pub fn preflight(&self, request: &HeaderMap) -> Response {
        let is_post = request.get(header::ACCESS_CONTROL_REQUEST_METHOD).is_some_and(|method| method == "POST");
        let Some(mut granted) = self.grant(request).filter(|_| is_post && self.origins.is_some()) else {
            return empty(StatusCode::FORBIDDEN);
        };
        let asked = request.get(header::ACCESS_CONTROL_REQUEST_HEADERS).cloned();
        granted.insert(header::ACCESS_CONTROL_ALLOW_METHODS, HeaderValue::from_static("POST"));
        granted.insert(header::ACCESS_CONTROL_ALLOW_HEADERS, asked.unwrap_or(HeaderValue::from_static("")));
        let mut response = empty(StatusCode::OK);
        response.headers_mut().extend(granted);
        response
    }
}

fn fits(pattern: &str, origin: &HeaderValue) -> bool {
    let Ok(origin) = origin.to_str() else { return false };
    match pattern.split_once('*') {
        Some((start, end)) => origin.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => origin == pattern,
    }
}

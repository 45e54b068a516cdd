//! What a receiver's answer means for the records of a request.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use percent_encoding::percent_decode;
use skidway_http::StatusCode;
use skidway_http::client::{Response, judge};
use skidway_http::header::{CONTENT_TYPE, RETRY_AFTER};
use skidway_otlp::Message;
use skidway_otlp::schema::{partial_success, response};
use skidway_plugin::SendError;
use skidway_record::{Store, Text, Value, json};

use super::MAX_RESPONSE;
use crate::grpc::{self, code, status};

/// gRPC's libraries, and the `opentelemetry` input, put these words in the status of a request that is too large.
const TOO_LARGE: [&str; 5] = ["larger than", "exceeds maximum size", "too large", "more than the limit", "too big"];
/// And these in that of one which they can't decode, for instance because it nests too deeply.
const UNREADABLE: [&str; 4] = ["unmarshal", "deserializ", "invalid protobuf", "failed to decode"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Stored,
    /// It kept all but so many logs, points or spans, and doesn't say which.
    Rejected(u64),
    /// With the wait that the receiver asks for.
    Retry(Option<Duration>),
    /// Nothing there takes this signal.
    Absent,
    TooLarge,
    Refused,
}

pub struct Answer {
    pub verdict: Verdict,
    /// The status, by name.
    pub summary: String,
    /// The receiver's own words.
    pub words: String,
}

impl Answer {
    pub fn of_http(response: &Response) -> Answer {
        let (summary, body) = (response.status.to_string(), Message(&response.body));
        let content_type = response.headers.get(CONTENT_TYPE).and_then(|name| name.to_str().ok());
        let is_protobuf = content_type.is_some_and(|name| name.contains("protobuf"));
        let verdict = match judge(response.status, String::new) {
            Ok(()) if is_protobuf => return Answer::of_export(summary, body),
            Ok(()) => rejected_in_json(&response.body).map_or(Verdict::Stored, Verdict::Rejected),
            Err(SendError::TooLarge(_)) => Verdict::TooLarge,
            Err(SendError::Refused(_)) => Verdict::Refused,
            Err(_) if response.status == StatusCode::NOT_FOUND => Verdict::Absent,
            Err(_) => Verdict::Retry(retry_after(response)),
        };
        let words = if is_protobuf { body.bytes(status::MESSAGE) } else { body.0 };
        Answer { verdict, summary, words: String::from_utf8_lossy(words).into() }
    }

    pub fn of_grpc(response: &Response) -> Answer {
        let header = |name| response.headers.get(name).and_then(|value| value.to_str().ok());
        let Some(code) = header(grpc::STATUS).and_then(|code| code.parse().ok()) else {
            // Whatever answered is not the receiver, so the records are not at fault.
            let verdict = match response.status {
                StatusCode::PAYLOAD_TOO_LARGE => Verdict::TooLarge,
                _ => Verdict::Retry(retry_after(response)),
            };
            return Answer {
                verdict,
                summary: format!("{} with no gRPC status", response.status),
                words: String::new(),
            };
        };
        let summary = code::name(code).to_owned();
        if code == code::OK {
            let export = grpc::unframe(response.body.clone(), header(grpc::ENCODING), MAX_RESPONSE);
            return Answer::of_export(summary, Message(&export.unwrap_or_default()));
        }
        let words = response.headers.get(grpc::MESSAGE).map_or(&[][..], |words| words.as_bytes());
        let (words, wait) = (percent_decode(words).decode_utf8_lossy(), header(grpc::DETAILS).and_then(retry_info));
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.to_lowercase().contains(phrase));
        let verdict = match code {
            code::INVALID_ARGUMENT | code::ALREADY_EXISTS | code::FAILED_PRECONDITION => Verdict::Refused,
            code::UNIMPLEMENTED if !says(&["compress"]) => Verdict::Absent,
            code::INTERNAL if says(&UNREADABLE) => Verdict::Refused,
            code::RESOURCE_EXHAUSTED if wait.is_none() && says(&TOO_LARGE) => Verdict::TooLarge,
            _ => Verdict::Retry(wait),
        };
        Answer { verdict, summary, words: words.into() }
    }

    fn of_export(summary: String, export: Message<'_>) -> Answer {
        let partial = export.message(response::PARTIAL_SUCCESS).unwrap_or_default();
        let verdict = match partial.integer(partial_success::REJECTED) as i64 {
            ..=0 => Verdict::Stored,
            count => Verdict::Rejected(count as u64),
        };
        Answer { verdict, summary, words: String::from_utf8_lossy(partial.bytes(partial_success::MESSAGE)).into() }
    }
}

/// Some receivers answer in JSON whatever they are sent.
fn rejected_in_json(body: &[u8]) -> Option<u64> {
    let mut store = Store::from_block(body.to_vec());
    let root = json::parse(&mut store, Text::at(0..body.len())).ok()?.as_map()?;
    let partial = store.get(root, b"partialSuccess").or_else(|| store.get(root, b"partial_success"))?.as_map()?;
    let count = match store.fields(partial).iter().find(|field| store.text(field.key).starts_with(b"rejected"))?.value {
        Value::Int(count) => count.try_into().ok()?,
        other => str::from_utf8(store.str(other)?).ok()?.parse().ok()?,
    };
    (count > 0).then_some(count)
}

/// Seconds, or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let by_date = || httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok();
    text.parse().ok().map(Duration::from_secs).or_else(by_date)
}

/// The delay in a `google.rpc.RetryInfo` among the details of a status.
fn retry_info(encoded: &str) -> Option<Duration> {
    let (type_url, value, delay, seconds, nanos) = (1, 2, 1, 1, 2);
    let status = BASE64_STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).ok()?;
    let info = Message(&status).messages(status::DETAILS).find(|any| any.bytes(type_url).ends_with(b".RetryInfo"))?;
    let delay = Message(info.bytes(value)).message(delay).unwrap_or_default();
    let whole = Duration::from_secs((delay.integer(seconds) as i64).try_into().unwrap_or(0));
    Some(whole.saturating_add(Duration::from_nanos((delay.integer(nanos) as i64).try_into().unwrap_or(0))))
}

#[cfg(test)]
mod tests {
    use skidway_http::header::HeaderName;

    use super::Verdict::*;
    use super::*;

    fn response(status: u16, headers: &[(&'static str, &str)], body: &[u8]) -> Response {
        let headers = headers.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap()));
        Response { status: status.try_into().unwrap(), headers: headers.collect(), body: body.into(), is_whole: true }
    }

    #[test]
    fn http_answers_are_judged_by_status_and_partial_success() {
        let (protobuf, wait) = (("content-type", crate::PROTOBUF), Some(Duration::from_secs(7)));
        for (status, headers, body, verdict, words) in [
            (200, &[protobuf][..], &b""[..], Stored, ""),
            (200, &[protobuf], b"\x0a\x05\x12\x03old", Stored, "old"),
            (200, &[protobuf], b"\x0a\x07\x08\x02\x12\x03old", Rejected(2), "old"),
            (200, &[], br#"{"partialSuccess":{"rejectedSpans":"3"}}"#, Rejected(3), "rejectedSpans"),
            (200, &[], br#"{"partialSuccess":{}}"#, Stored, ""),
            (400, &[protobuf], b"\x08\x03\x12\x03bad", Refused, "bad"),
            (401, &[], b"who?", Retry(None), "who?"),
            (404, &[], b"", Absent, ""),
            (413, &[], b"", TooLarge, ""),
            (429, &[("retry-after", "7")], b"", Retry(wait), ""),
            (503, &[("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT")], b"", Retry(None), ""),
        ] {
            let answer = Answer::of_http(&response(status, headers, body));
            assert!(answer.verdict == verdict && answer.words.contains(words), "{status} {}", body.escape_ascii());
        }
    }

    #[test]
    fn grpc_answers_are_judged_by_code_and_words() {
        for (code, words, verdict) in [
            ("0", "", Stored),
            ("3", "", Refused),
            ("8", "grpc: received message larger%20than max (5 vs. 4)", TooLarge),
            ("8", "quota", Retry(None)),
            ("13", "grpc: error unmarshalling request", Refused),
            ("13", "disk fault", Retry(None)),
            ("12", "unknown service", Absent),
            ("12", "grpc: Decompressor is not installed", Retry(None)),
            ("16", "", Retry(None)),
            ("none", "", Retry(None)),
        ] {
            let answer = Answer::of_grpc(&response(200, &[(grpc::STATUS, code), (grpc::MESSAGE, words)], &[0; 5]));
            assert_eq!(answer.verdict, verdict, "{code} {words}");
        }
    }
}

//! The three forms of OTLP, and how each is answered.

use skidway_http::header::{CONTENT_TYPE, HeaderName, HeaderValue};
use skidway_http::server::{Refusal, Response, Trailers};
use skidway_http::{Bytes, HeaderMap, StatusCode, headers};
use skidway_otlp::{Wire, Writer};
use skidway_record::json;

use crate::PROTOBUF;
use crate::grpc::{self, code};

const JSON: &str = "application/json";
/// An empty export response, with its prefix.
const GRPC_SUCCESS: &[u8] = &[0; 5];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Json,
    Protobuf,
    Grpc,
}

impl Protocol {
    /// Without a type, a body is JSON.
    pub fn of(content_type: Option<&HeaderValue>) -> Option<Protocol> {
        let whole = content_type.map_or(Ok(JSON), HeaderValue::to_str).ok()?;
        match whole.split(';').next()?.trim().to_ascii_lowercase().as_str() {
            JSON => Some(Protocol::Json),
            PROTOBUF | "application/protobuf" => Some(Protocol::Protobuf),
            grpc::CONTENT_TYPE | "application/grpc+proto" => Some(Protocol::Grpc),
            _ => None,
        }
    }

    pub fn success(self, status: StatusCode) -> Response {
        match self {
            Protocol::Json => response(status, None, Bytes::new()),
            Protocol::Protobuf => response(status, Some(PROTOBUF), Bytes::new()),
            Protocol::Grpc => {
                let mut response = response(StatusCode::OK, Some(grpc::CONTENT_TYPE), GRPC_SUCCESS);
                let trailers = HeaderMap::from_iter([(HeaderName::from_static(grpc::STATUS), code::OK.into())]);
                response.extensions_mut().insert(Trailers(trailers));
                response
            }
        }
    }

    /// Tells the sender by a code whether to try again, and in words why.
    pub fn refuse(self, Refusal { status, reason }: Refusal) -> Response {
        let code = match status {
            StatusCode::NOT_FOUND | StatusCode::UNSUPPORTED_MEDIA_TYPE => code::UNIMPLEMENTED,
            StatusCode::REQUEST_TIMEOUT => code::DEADLINE_EXCEEDED,
            StatusCode::PAYLOAD_TOO_LARGE => code::RESOURCE_EXHAUSTED,
            StatusCode::SERVICE_UNAVAILABLE => code::UNAVAILABLE,
            _ => code::INVALID_ARGUMENT,
        };
        // Senders of OTLP give up after a 408.
        let status = if status == StatusCode::REQUEST_TIMEOUT { StatusCode::SERVICE_UNAVAILABLE } else { status };
        match self {
            Protocol::Json => {
                let mut body = format!(r#"{{"code":{code},"message":"#).into_bytes();
                json::Writer::UTF8.string(&mut body, reason.as_bytes());
                body.extend_from_slice(b"}\n");
                response(status, Some(JSON), body)
            }
            Protocol::Protobuf => {
                let mut body = Vec::new();
                let mut writer = Writer::new(&mut body);
                writer.field(grpc::status::CODE, Wire::Varint(code.into()));
                writer.string(grpc::status::MESSAGE, reason.as_bytes());
                response(status, Some(PROTOBUF), body)
            }
            Protocol::Grpc => {
                let mut response = response(StatusCode::OK, Some(grpc::CONTENT_TYPE), Bytes::new());
                let message = headers::value(headers::component(&reason).to_string().as_bytes());
                response.headers_mut().insert(grpc::STATUS, code.into());
                response.headers_mut().insert(grpc::MESSAGE, message);
                response
            }
        }
    }
}

fn response(status: StatusCode, content_type: Option<&'static str>, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(body.into().into());
    *response.status_mut() = status;
    response.headers_mut().extend(content_type.map(|name| (CONTENT_TYPE, HeaderValue::from_static(name))));
    response
}

//! What unary gRPC adds to HTTP/2: a prefix for each message, and a status of its own.

use std::io;

use skidway_net::compression::{Compression, InflateError};
use skidway_options::OptionValue;

pub const CONTENT_TYPE: &str = "application/grpc";
pub const ENCODING: &str = "grpc-encoding";
pub const STATUS: &str = "grpc-status";
pub const MESSAGE: &str = "grpc-message";
/// A `google.rpc.Status` in base64.
pub const DETAILS: &str = "grpc-status-details-bin";

pub mod code {
    pub const OK: u32 = 0;
    pub const INVALID_ARGUMENT: u32 = 3;
    pub const DEADLINE_EXCEEDED: u32 = 4;
    pub const ALREADY_EXISTS: u32 = 6;
    pub const RESOURCE_EXHAUSTED: u32 = 8;
    pub const FAILED_PRECONDITION: u32 = 9;
    pub const UNIMPLEMENTED: u32 = 12;
    pub const INTERNAL: u32 = 13;
    pub const UNAVAILABLE: u32 = 14;
    pub const UNAUTHENTICATED: u32 = 16;

    pub fn name(code: u32) -> &'static str {
        let names = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS \
                     PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED \
                     INTERNAL UNAVAILABLE DATA_LOSS UNAUTHENTICATED";
        names.split(' ').nth(code as usize).unwrap_or("an unknown status")
    }
}

/// The fields of `google.rpc.Status`, which is also the body of an error in OTLP/HTTP.
pub mod status {
    pub const CODE: u32 = 1;
    pub const MESSAGE: u32 = 2;
    pub const DETAILS: u32 = 3;
}

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("it is not a whole gRPC message")]
    Cut,
    #[error("its `grpc-encoding` is none of gzip, zstd, snappy and deflate")]
    UnknownEncoding,
    #[error(transparent)]
    Inflate(#[from] InflateError),
}

/// Appends a message with its prefix.
pub fn frame(out: &mut Vec<u8>, message: &[u8], compression: Option<Compression>) -> io::Result<()> {
    out.extend_from_slice(&[compression.is_some().into(), 0, 0, 0, 0]);
    let start = out.len();
    match compression {
        Some(compression) => compression.compress(message, out)?,
        None => out.extend_from_slice(message),
    }
    let length = u32::try_from(out.len() - start).map_err(io::Error::other)?;
    out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    Ok(())
}

/// The one message of a unary call's body, decompressed to at most `limit` bytes.
pub fn unframe(mut body: Vec<u8>, encoding: Option<&str>, limit: usize) -> Result<Vec<u8>, FrameError> {
    let (&[is_compressed, length @ ..], message) = body.split_first_chunk::<5>().ok_or(FrameError::Cut)?;
    if message.len() != u32::from_be_bytes(length) as usize {
        return Err(FrameError::Cut);
    }
    if is_compressed == 0 {
        body.drain(..5);
        return Ok(body);
    }
    let compression = encoding.and_then(|name| Compression::parse(name).ok()).ok_or(FrameError::UnknownEncoding)?;
    Ok(compression.decompress(message, limit)?)
}

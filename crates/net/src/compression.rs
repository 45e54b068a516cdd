//! Compression of request bodies, and decompression within a limit.

use std::io::{self, Read, Write};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use flate2::write::{GzEncoder, ZlibEncoder};
use skidway_options::choice;

choice! {
    pub enum Compression { Gzip = "gzip", Zstd = "zstd", Snappy = "snappy", Deflate = "deflate" }
}

#[derive(Debug, thiserror::Error)]
pub enum InflateError {
    #[error("it holds more than the limit of {0} bytes after decompression")]
    TooLarge(usize),
    #[error("it can't be decompressed: {0}")]
    Corrupt(#[from] io::Error),
}

/// Logs compress nearly as well as at the usual 6, in a third of the time.
const DEFLATE_LEVEL: flate2::Compression = flate2::Compression::new(2);
const ZSTD_LEVEL: i32 = 1;
const SNAPPY_FRAMES: &[u8] = b"\xff\x06\0\0sNaPpY";

impl Compression {
    /// The name in `Content-Encoding` and in the forward protocol.
    pub fn name(self) -> &'static str {
        match self {
            Compression::Gzip => "gzip",
            Compression::Zstd => "zstd",
            Compression::Snappy => "snappy",
            Compression::Deflate => "deflate",
        }
    }

    /// Appends the compressed form of `plain` to `out`.
    pub fn compress(self, plain: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Compression::Gzip => {
                let mut encoder = GzEncoder::new(out, DEFLATE_LEVEL);
                encoder.write_all(plain).and_then(|()| encoder.try_finish())
            }
            Compression::Deflate => {
                let mut encoder = ZlibEncoder::new(out, DEFLATE_LEVEL);
                encoder.write_all(plain).and_then(|()| encoder.try_finish())
            }
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(out, ZSTD_LEVEL)?;
                encoder.set_pledged_src_size(Some(plain.len() as u64))?;
                encoder.write_all(plain).and_then(|()| encoder.do_finish())
            }
            Compression::Snappy => {
                let start = out.len();
                out.resize(start + snap::raw::max_compress_len(plain.len()), 0);
                let size = snap::raw::Encoder::new().compress(plain, &mut out[start..])?;
                out.truncate(start + size);
                Ok(())
            }
        }
    }

    /// Inflates all members or frames, and stops as soon as they pass `limit` bytes.
    pub fn decompress(self, packed: &[u8], limit: usize) -> Result<Vec<u8>, InflateError> {
        match self {
            Compression::Gzip => read_within(MultiGzDecoder::new(packed), limit),
            Compression::Deflate => read_within(ZlibDecoder::new(packed), limit),
            Compression::Zstd => read_within(zstd::Decoder::with_buffer(packed)?, limit),
            Compression::Snappy if packed.starts_with(SNAPPY_FRAMES) => {
                read_within(snap::read::FrameDecoder::new(packed), limit)
            }
            Compression::Snappy => {
                if snap::raw::decompress_len(packed).map_err(io::Error::from)? > limit {
                    return Err(InflateError::TooLarge(limit));
                }
                Ok(snap::raw::Decoder::new().decompress_vec(packed).map_err(io::Error::from)?)
            }
        }
    }
}

fn read_within(reader: impl Read, limit: usize) -> Result<Vec<u8>, InflateError> {
    let mut plain = Vec::new();
    reader.take((limit as u64).saturating_add(1)).read_to_end(&mut plain)?;
    if plain.len() > limit { Err(InflateError::TooLarge(limit)) } else { Ok(plain) }
}

#[cfg(test)]
mod tests {
    use super::Compression::*;
    use super::*;

    #[test]
    fn the_limit_is_exact_and_a_cut_stream_is_corrupt() {
        for kind in [Gzip, Zstd, Snappy, Deflate] {
            let (plain, mut packed) = (b"0123456789".repeat(1000), Vec::new());
            kind.compress(&plain, &mut packed).unwrap();
            assert_eq!(kind.decompress(&packed, 10_000).unwrap(), plain);
            assert!(matches!(kind.decompress(&packed, 9_999), Err(InflateError::TooLarge(9_999))), "{kind:?}");
            let cut = kind.decompress(&packed[..packed.len() / 2], 10_000);
            assert!(matches!(cut, Err(InflateError::Corrupt(_))), "{kind:?}");
        }
    }

    #[test]
    fn members_in_a_row_are_all_read() {
        for kind in [Gzip, Zstd] {
            let mut packed = Vec::new();
            kind.compress(b"one ", &mut packed).unwrap();
            kind.compress(b"two", &mut packed).unwrap();
            assert_eq!(kind.decompress(&packed, 100).unwrap(), b"one two");
        }
    }
}

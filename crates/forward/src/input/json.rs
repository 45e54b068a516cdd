//! Messages that are written as JSON.

use skidway_formats::split::{Framing, Piece, Splitter};
use skidway_plugin::{Result, anyhow};
use skidway_record::msgpack::write;

/// Rewrites a stream of JSON values as MessagePack.
pub struct Translator {
    splitter: Splitter,
    limit: usize,
}

impl Translator {
    /// `None` unless the stream starts as JSON does.
    pub fn for_stream(start: &[u8], limit: usize) -> Option<Translator> {
        matches!(start, [b'[' | b'{', ..])
            .then(|| Translator { splitter: Splitter::new(Framing::Json(|_, _| true), limit), limit })
    }

    /// The unfinished message. New bytes are appended here.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        self.splitter.buffer()
    }

    /// The messages that are whole, and the fault of what follows them.
    pub fn take_whole_messages(&mut self) -> (Vec<u8>, Result<()>) {
        let mut messages = Vec::new();
        let Some(block) = self.splitter.split() else { return (messages, Ok(())) };
        for piece in block.pieces {
            let fault = match piece {
                Piece::Json(value, _) => {
                    write::value(&mut messages, &block.store, value);
                    continue;
                }
                Piece::Line(text) if block.store.text(text).trim_ascii().is_empty() => continue,
                Piece::Line(_) => anyhow!("a message is not valid JSON"),
                Piece::TooLong(_) => crate::frame::Error::TooLarge(self.limit).into(),
                Piece::TooDeep(_) => anyhow!("a message is past the limit of nesting"),
            };
            return (messages, Err(fault));
        }
        (messages, Ok(()))
    }
}

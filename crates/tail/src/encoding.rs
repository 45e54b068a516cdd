//! Text encodings: their names in a config, byte order marks, and where their lines end.

use encoding_rs::{self as known, Encoding};

/// The encoding that `generic.encoding` names.
pub fn legacy(name: &str) -> Option<&'static Encoding> {
    let name = name.to_ascii_lowercase();
    let page = ["windows-", "win", "cp"].iter().find_map(|prefix| name.strip_prefix(prefix));
    match page.unwrap_or(&name) {
        "shiftjis" | "sjis" | "932" | "31j" => Some(known::SHIFT_JIS),
        "uhc" | "949" => Some(known::EUC_KR),
        "936" => Some(known::GBK),
        "950" => Some(known::BIG5),
        "866" => Some(known::IBM866),
        "874" => Some(known::WINDOWS_874),
        _ => Encoding::for_label(page.map_or_else(|| name.clone(), |page| format!("windows-{page}")).as_bytes())
            .filter(|encoding| encoding.is_ascii_compatible()),
    }
}

/// The bytes of a character below 128, such as a line feed.
#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Byte,
    /// Two bytes, of which the one with this index holds the character and the other is zero.
    Pair(usize),
}

impl Unit {
    pub fn of(encoding: &'static Encoding) -> Self {
        match encoding {
            _ if encoding == known::UTF_16LE => Self::Pair(0),
            _ if encoding == known::UTF_16BE => Self::Pair(1),
            _ => Self::Byte,
        }
    }

    pub fn size(self) -> usize {
        match self {
            Self::Byte => 1,
            Self::Pair(_) => 2,
        }
    }

    /// The index of the first line feed. `bytes` starts at a whole unit.
    #[inline]
    pub fn find_line_feed(self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Byte => memchr::memchr(b'\n', bytes),
            Self::Pair(low) => memchr::memchr_iter(b'\n', bytes)
                .find(|&at| at % 2 == low && bytes.get(at ^ 1) == Some(&0))
                .map(|at| at - low),
        }
    }

    #[inline]
    pub fn ends_with_return(self, line: &[u8]) -> bool {
        match self {
            Self::Byte => line.ends_with(b"\r"),
            Self::Pair(0) => line.ends_with(b"\r\0"),
            Self::Pair(_) => line.ends_with(b"\0\r"),
        }
    }
}

/// Appends one line as UTF-8. A line that was cut loses its unfinished last character.
pub fn append_as_utf8(encoding: &'static Encoding, line: &[u8], whole: bool, text: &mut String) {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    text.reserve(decoder.max_utf8_buffer_length(line.len()).unwrap_or_default());
    // With that much room the decoder takes everything, and it replaces what is malformed.
    let _ = decoder.decode_to_string(line, text, whole);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fluent_bit_names_and_standard_labels_are_known() {
        for (name, expected) in [
            ("ShiftJIS", "Shift_JIS"),
            ("Windows-31J", "Shift_JIS"),
            ("UHC", "EUC-KR"),
            ("CP936", "GBK"),
            ("GB18030", "gb18030"),
            ("Big5", "Big5"),
            ("Win866", "IBM866"),
            ("Win874", "windows-874"),
            ("Win1251", "windows-1251"),
            ("CP1256", "windows-1256"),
            ("ISO-8859-2", "ISO-8859-2"),
        ] {
            assert_eq!(legacy(name).map(Encoding::name), Some(expected), "{name}");
        }
        assert_eq!(legacy("Win9999"), None);
        assert_eq!(legacy("ISO-2022-JP"), None);
    }
}

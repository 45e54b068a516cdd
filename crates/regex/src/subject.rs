//! Subjects that are not UTF-8.
//!
//! To Ruby's engine a stray byte is one character, which `.` and `[^x]` match; to PCRE2 it is a barrier that nothing
//! matches. So such a subject is searched as a copy in which a private-use character stands in for each stray byte.

const FIRST_STAND_IN: u32 = 0x10_FE00;
const GROWTH_PER_STAND_IN: usize = 3;

/// The code point that stands for a stray byte, in subjects and in patterns.
pub fn stand_in(byte: u8) -> u32 {
    FIRST_STAND_IN + u32::from(byte)
}

/// The stray byte that a code point stands for, if any.
pub fn stray_byte(code: u32) -> Option<u8> {
    u8::try_from(code.checked_sub(FIRST_STAND_IN)?).ok().filter(|byte| !byte.is_ascii())
}

pub struct Repaired {
    text: String,
    /// The offsets in `text` of the stand-ins, ascending.
    stand_ins: Vec<usize>,
}

impl Repaired {
    pub fn new(subject: &[u8]) -> Self {
        let mut text = String::with_capacity(subject.len());
        let mut stand_ins = Vec::new();
        for chunk in subject.utf8_chunks() {
            text.push_str(chunk.valid());
            for &byte in chunk.invalid() {
                stand_ins.push(text.len());
                text.extend(char::from_u32(stand_in(byte)));
            }
        }
        Self { text, stand_ins }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn original_offset(&self, offset: usize) -> usize {
        offset - GROWTH_PER_STAND_IN * self.stand_ins.partition_point(|&start| start < offset)
    }
}

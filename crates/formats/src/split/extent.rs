//! Where a JSON value ends, found a read at a time.

/// Follows brackets and strings. It stops early at what no JSON holds, so that a value that was cut short doesn't
/// hold up the lines after it; the full check is left to the parser.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// Whether a comma, a colon or a closing bracket must come before the next string or container.
    after_value: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The value ends before this offset.
    Closed(usize),
    /// The byte at this offset can't belong to it.
    Broken(usize),
}

impl Extent {
    /// Reads on. The first call starts at the opening bracket.
    pub fn scan(&mut self, bytes: &[u8]) -> Option<End> {
        for (at, &byte) in bytes.iter().enumerate() {
            match byte {
                b'\n' if self.in_string => return Some(End::Broken(at)),
                _ if self.in_string => {
                    self.in_string = self.escaped || byte != b'"';
                    self.escaped = !self.escaped && byte == b'\\';
                }
                b' ' | b'\t' | b'\r' | b'\n' => {}
                b'"' | b'{' | b'[' if self.after_value => return Some(End::Broken(at)),
                b'"' => (self.in_string, self.after_value) = (true, true),
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' if self.depth <= 1 => return Some(End::Closed(at + 1)),
                b'}' | b']' => (self.depth, self.after_value) = (self.depth - 1, true),
                b',' | b':' => self.after_value = false,
                _ if byte.is_ascii_digit() || b"+-.Etruefalsn".contains(&byte) => self.after_value = true,
                _ => return Some(End::Broken(at)),
            }
        }
        None
    }
}

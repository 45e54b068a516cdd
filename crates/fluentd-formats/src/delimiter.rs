use std::ops::Range;

use memchr::memmem::Finder;
use skidway_options::OptionValue;
use skidway_record::{Store, Text};

/// What a text is split at. As in Ruby, a single blank stands for any run of white space.
#[derive(Clone, Debug)]
pub struct Delimiter(Finder<'static>);

impl OptionValue for Delimiter {
    fn kind() -> String {
        String::kind()
    }

    fn parse(text: &str) -> Result<Delimiter, String> {
        if text.is_empty() { Err("it is empty".into()) } else { Ok(Delimiter(Finder::new(text).into_owned())) }
    }
}

impl Delimiter {
    pub fn tab() -> Delimiter {
        Delimiter(Finder::new("\t"))
    }

    fn as_bytes(&self) -> &[u8] {
        self.0.needle()
    }

    fn is_blank(&self) -> bool {
        self.as_bytes() == b" "
    }

    #[inline]
    pub fn find(&self, text: &[u8]) -> Option<Range<usize>> {
        if self.is_blank() {
            let start = text.iter().position(u8::is_ascii_whitespace)?;
            return Some(start..text.len() - text[start..].trim_ascii_start().len());
        }
        self.0.find(text).map(|start| start..start + self.as_bytes().len())
    }

    /// What there is to split: `None` of an empty text.
    pub fn begin(&self, store: &Store, text: Text) -> Option<Text> {
        let blanks = if self.is_blank() { text.len() - store.text(text).trim_ascii_start().len() } else { 0 };
        (!text.is_empty()).then(|| text.skip(blanks))
    }

    /// Takes the next piece off `rest`.
    #[inline]
    pub fn next(&self, store: &Store, rest: &mut Option<Text>) -> Option<Text> {
        let text = rest.take()?;
        let Some(found) = self.find(store.text(text)) else { return Some(text) };
        *rest = Some(text.skip(found.end));
        Some(text.slice(0..found.start))
    }
}

/// The text without one line end.
#[inline]
pub fn chomp(store: &Store, text: Text) -> Text {
    let bytes = store.text(text);
    let bytes = bytes.strip_suffix(b"\n").unwrap_or(bytes);
    text.slice(0..bytes.strip_suffix(b"\r").unwrap_or(bytes).len())
}

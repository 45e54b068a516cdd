//! The names of objects.

use std::io::Write;

use skidway_fluentd_base::{ChunkKey, Placeholders, Strftime};
use skidway_options::OptionValue;
use skidway_record::Time;

const MAX_KEY: usize = 1024;
const RANDOM_LETTERS: usize = 8;
const LONGEST_EXTENSION: usize = 7;

#[derive(Clone)]
pub struct KeyFormat(pub Vec<Piece>);

#[derive(Clone)]
pub enum Piece {
    Text(String),
    /// Of the object's span, or else of its first record.
    Time(Box<Strftime>),
    Clock(Box<Strftime>),
    Tag,
    /// Any of these characters parts the tag.
    TagPart {
        position: usize,
        delimiters: Vec<char>,
    },
    Index(IndexFormat),
    Letters,
    Hex(usize),
    Uuid,
    Placeholders {
        text: Placeholders,
        has_id: bool,
    },
}

/// What sets one object apart from others.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub key: &'a ChunkKey,
    pub time: Time,
    pub index: u64,
    /// All that is random in a key comes from this, so that a second try can have the same key.
    pub seed: u128,
}

impl KeyFormat {
    /// Whether chance keeps any two keys apart.
    pub fn is_unique(&self) -> bool {
        self.0.iter().any(|it| matches!(it, Piece::Letters | Piece::Uuid | Piece::Placeholders { has_id: true, .. }))
    }

    pub fn has_index(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Index(_)))
    }

    pub fn render(&mut self, subject: Subject<'_>) -> String {
        let (mut out, tag, seed) = (Vec::new(), subject.key.tag.as_deref().unwrap_or_default(), subject.seed);
        let hex = format!("{seed:032x}");
        for piece in &mut self.0 {
            match piece {
                Piece::Text(text) => out.extend_from_slice(text.as_bytes()),
                Piece::Time(format) => format.write(&mut out, subject.time),
                Piece::Clock(format) => format.write(&mut out, Time::now()),
                Piece::Tag => out.extend_from_slice(tag.as_bytes()),
                Piece::TagPart { position, delimiters } => {
                    match tag.split(&delimiters[..]).filter(|part| !part.is_empty()).nth(*position) {
                        Some(part) => out.extend_from_slice(part.as_bytes()),
                        // What Fluent Bit makes of a part that isn't there.
                        None => _ = write!(out, "{tag}[{position}]"),
                    }
                }
                Piece::Index(format) => format.write(&mut out, subject.index),
                Piece::Letters => out.extend_from_slice(letters(seed).as_bytes()),
                Piece::Hex(length) => out.extend_from_slice(&hex.as_bytes()[..*length]),
                Piece::Uuid => {
                    let variant = 8 + (seed >> 60 & 3);
                    _ = write!(
                        out,
                        "{}-{}-4{}-{variant:x}{}-{}",
                        &hex[..8],
                        &hex[8..12],
                        &hex[13..16],
                        &hex[17..20],
                        &hex[20..]
                    );
                }
                Piece::Placeholders { text, .. } => out.extend(text.render(subject.key, &hex, Vec::extend_from_slice)),
            }
        }
        String::from_utf8_lossy(&out).into_owned()
    }
}

pub fn letters(seed: u128) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..RANDOM_LETTERS).map(|_| random.alphanumeric()).collect()
}

/// The key without steps that a server, a proxy or a later download would follow upwards, or control characters.
pub fn confine(key: &str) -> Result<String, String> {
    let steps = key.split_inclusive(['/', '\\']).map(|step| match step.trim_end_matches(['/', '\\']) {
        "." | ".." => step.replace('.', "_"),
        _ => step.replace(char::is_control, "_"),
    });
    match steps.collect::<String>() {
        key if key.is_empty() => Err("the object's key is empty".into()),
        key if key.len() > MAX_KEY => Err(format!("the object's key is past S3's limit of {MAX_KEY} bytes")),
        key => Ok(key),
    }
}

/// For a key that is taken. The extension stays last, since readers go by it.
pub fn set_apart(key: &str, seed: u128) -> String {
    let is_extension = |end: &str| end.len() <= LONGEST_EXTENSION && end.chars().all(|c| c.is_ascii_alphanumeric());
    let dot = key.rfind('.').filter(|dot| is_extension(&key[dot + 1..]));
    let (stem, extension) = key.split_at(dot.unwrap_or(key.len()));
    format!("{stem}-{}{extension}", letters(seed))
}

/// `%d`, `%x` or `%X`, perhaps with a width as in `%04d`.
#[derive(Clone, Copy)]
pub struct IndexFormat {
    width: usize,
    letter: char,
}

impl IndexFormat {
    pub const PLAIN: IndexFormat = IndexFormat { width: 0, letter: 'd' };

    fn write(self, out: &mut Vec<u8>, index: u64) {
        let width = self.width;
        _ = match self.letter {
            'x' => write!(out, "{index:0width$x}"),
            'X' => write!(out, "{index:0width$X}"),
            _ => write!(out, "{index:0width$}"),
        };
    }
}

impl OptionValue for IndexFormat {
    fn kind() -> String {
        "text".into()
    }

    fn parse(text: &str) -> Result<IndexFormat, String> {
        let width = text.strip_prefix('%').and_then(|rest| rest.strip_suffix(['d', 'x', 'X']));
        let width = width.and_then(|width| match width {
            "" => Some(0),
            _ => width.parse::<u8>().ok().filter(|_| width.starts_with('0')),
        });
        let format = width.zip(text.chars().last()).map(|(width, letter)| IndexFormat { width: width.into(), letter });
        format.ok_or_else(|| format!("`{text}` is not a format such as %d, %04d or %x"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_never_climbs() {
        assert_eq!(confine("logs/../a/./..\\b..c/\r\n/..").unwrap(), "logs/__/a/_/__\\b..c/__/__");
        assert!(confine("").is_err() && confine(&"é".repeat(513)).is_err());
    }

    #[test]
    fn a_second_key_keeps_its_extension() {
        assert_eq!(set_apart("a/b.gz", 1), format!("a/b-{}.gz", letters(1)));
        assert_eq!(set_apart("a.b/c", 1), format!("a.b/c-{}", letters(1)));
    }
}

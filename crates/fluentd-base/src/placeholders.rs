//! `${tag}`, `${tag[0]}`, `${key}`, `${chunk_id}` and `%Y` in an output's settings.

use jiff::tz::TimeZone;
use skidway_record::Time;

use crate::{ChunkKey, ChunkKeys, Strftime};

#[derive(Clone, Debug)]
pub struct Placeholders(Vec<Piece>);

#[derive(Clone, Debug)]
enum Piece {
    Text(String),
    Time(Box<Strftime>),
    Tag,
    TagPart(isize),
    /// A position in [`ChunkKeys::fields`].
    Field(usize),
    ChunkId,
}

impl Placeholders {
    /// A `${...}` that names no chunk key is an error. `%` is special only if `time` is a chunk key.
    pub fn new(mut text: &str, keys: &ChunkKeys) -> Result<Placeholders, String> {
        let literal = |text: &str| match &keys.time {
            Some(span) if text.contains('%') => Piece::Time(Box::new(Strftime::new(text, span.zone.clone()))),
            _ => Piece::Text(text.to_owned()),
        };
        let mut pieces = Vec::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((name, after)) = rest.split_once('}')
        {
            pieces.extend([literal(before), Piece::named(name, keys)?]);
            text = after;
        }
        pieces.push(literal(text));
        Ok(Placeholders(pieces))
    }

    /// For a file's path: every chunk key must show in it, and it may show no time that they don't fix.
    pub fn check_names_each_chunk(text: &str, keys: &ChunkKeys) -> Result<(), String> {
        let pieces = Placeholders::new(text, keys)?.0;
        let lacks = |name: &str| Err(format!("`{name}` is a chunk key, so it needs a placeholder"));
        if keys.tag && !pieces.iter().any(|piece| matches!(piece, Piece::Tag | Piece::TagPart(_))) {
            return lacks("tag");
        }
        let shows = |index| pieces.iter().any(|piece| matches!(piece, Piece::Field(shown) if *shown == index));
        if let Some(index) = (0..keys.fields.len()).find(|index| !shows(*index)) {
            return lacks(&keys.fields[index].0);
        }
        match (&keys.time, finest_unit(text)) {
            (None, Some(_)) => Err("it shows the time, so `time` must be a chunk key".into()),
            (Some(_), None) => lacks("time"),
            (Some(span), Some(unit)) if span.seconds < unit => {
                Err("it shows the time less finely than `timekey`".into())
            }
            _ => Ok(()),
        }
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.0[..], [Piece::Text(_)])
    }

    /// Tags and record values go through `escape`, which keeps them from changing the path, host or header.
    pub fn render(&mut self, key: &ChunkKey, chunk_id: &str, mut escape: impl FnMut(&mut Vec<u8>, &[u8])) -> Vec<u8> {
        let (mut out, tag) = (Vec::new(), key.tag.as_deref().unwrap_or_default());
        for piece in &mut self.0 {
            match piece {
                Piece::Text(text) => out.extend_from_slice(text.as_bytes()),
                Piece::Time(format) => format.write(&mut out, Time::new(key.timekey.unwrap_or_default(), 0)),
                Piece::Tag => escape(&mut out, tag.as_bytes()),
                Piece::TagPart(index) => {
                    let count = index.unsigned_abs();
                    let part = if *index < 0 { tag.rsplit('.').nth(count - 1) } else { tag.split('.').nth(count) };
                    escape(&mut out, part.unwrap_or_default().as_bytes());
                }
                Piece::Field(index) => escape(&mut out, &key.values[*index]),
                Piece::ChunkId => out.extend_from_slice(chunk_id.as_bytes()),
            }
        }
        out
    }
}

impl Piece {
    fn named(name: &str, keys: &ChunkKeys) -> Result<Piece, String> {
        let index = name.strip_prefix("tag[").and_then(|rest| rest.strip_suffix(']')?.parse().ok());
        let (piece, key) = match name {
            "chunk_id" => return Ok(Piece::ChunkId),
            _ if name == "tag" || index.is_some() => {
                (keys.tag.then(|| index.map_or(Piece::Tag, Piece::TagPart)), "tag")
            }
            _ => (keys.fields.iter().position(|(written, _)| written == name).map(Piece::Field), name),
        };
        piece.ok_or_else(|| format!("the placeholder `${{{name}}}` needs the chunk key `{key}`, as in <buffer {key}>"))
    }
}

/// The shortest of a second, a minute, an hour and a day that changes what the format gives.
fn finest_unit(format: &str) -> Option<i64> {
    let mut format = Strftime::new(format, TimeZone::UTC);
    let mut at = |seconds| {
        let mut out = Vec::new();
        format.write(&mut out, Time::new(seconds, 0));
        out
    };
    [1, 60, 3600, 86400].into_iter().find(|unit| at(*unit) != at(0))
}

/// A value for `${chunk_id}`: 32 hexadecimal digits.
pub fn new_chunk_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use skidway_plugin::Chunk;
    use skidway_plugin::testing::batch;

    use super::*;
    use crate::Timekey;

    fn keys(names: &[&str]) -> ChunkKeys {
        let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
        ChunkKeys::new(&names, Some(Timekey { seconds: 86400, zone: TimeZone::fixed(jiff::tz::offset(-11)) })).unwrap()
    }

    #[test]
    fn each_part_of_a_chunk_fills_the_placeholders() {
        let keys = keys(&["tag", "time", "$.a.b"]);
        let batches = [Arc::new(batch(&[r#"{"a":{"b":"%Y"}}"#, "{}", r#"{"a":{"b":"%Y"}}"#]))];
        let mut path = Placeholders::new("${tag[-1]}/${$.a.b}/%F %H.${chunk_id}", &keys).unwrap();
        let mut render = |key| String::from_utf8(path.render(key, "id", Vec::extend_from_slice)).unwrap();
        let parts = keys.split(&Chunk::new(&batches));
        let rendered: Vec<_> = parts.iter().map(|part| (render(&part.key), part.records.len())).collect();
        assert_eq!(rendered, [("test/%Y/2024-02-29 00.id".into(), 2), ("test//2024-02-29 00.id".into(), 1)]);
    }

    #[test]
    fn placeholders_and_chunk_keys_must_agree() {
        for (text, names) in [("${tag}", &[][..]), ("x", &["tag"]), ("x", &["a"]), ("%d", &[]), ("%Y", &["time"])] {
            assert!(Placeholders::check_names_each_chunk(text, &keys(names)).is_err(), "{text} {names:?}");
        }
        assert_eq!(Placeholders::check_names_each_chunk("${a}%F", &keys(&["a", "time"])), Ok(()));
    }
}

//! The records in a request's body.

use percent_encoding::percent_decode;
use skidway_record::{Fields, Store, Text, Value, json};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Clone, Copy)]
pub enum Kind {
    Json,
    Form,
}

impl Kind {
    pub fn of(content_type: &[u8]) -> Option<Kind> {
        match &content_type.split(|byte| *byte == b';').next()?.trim_ascii().to_ascii_lowercase()[..] {
            b"application/json" => Some(Kind::Json),
            b"application/x-www-form-urlencoded" => Some(Kind::Form),
            _ => None,
        }
    }

    /// All the records, or why there are none.
    pub fn decode(self, body: Vec<u8>) -> Result<(Store, Vec<Fields>), String> {
        let start = if body.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        match self {
            _ if body.is_empty() => Err("no payload found".into()),
            Kind::Json => objects(Text::at(start..body.len()), Store::from_block(body)),
            Kind::Form => form(&body[start..]),
        }
    }
}

/// Objects and arrays of objects, in a row. Senders also put commas or a NUL after them.
fn objects(mut rest: Text, mut store: Store) -> Result<(Store, Vec<Fields>), String> {
    let mut maps = Vec::new();
    let object = |value: Value| value.as_map().ok_or("each record must be a JSON object");
    loop {
        let (value, size) = json::parse_prefix(&mut store, rest).map_err(|error| match error {
            json::Error::Invalid(at) => json::Error::Invalid(rest.range().start + at).to_string(),
            other => other.to_string(),
        })?;
        match value {
            Value::Array(items) => {
                for item in store.fields(items) {
                    maps.push(object(item.value)?);
                }
            }
            other => maps.push(object(other)?),
        }
        if store.value_count().max(maps.len()) > json::MAX_VALUES {
            return Err(json::Error::TooManyValues.to_string());
        }
        let is_gap = |byte: &&u8| b", \t\r\n\0".contains(byte);
        rest = rest.skip(size + store.text(rest)[size..].iter().take_while(is_gap).count());
        if rest.is_empty() {
            return Ok((store, maps));
        }
    }
}

/// One record of strings. As in Fluent Bit, names stay as they were sent, and so does a value with a stray `%`.
fn form(body: &[u8]) -> Result<(Store, Vec<Fields>), String> {
    let (mut store, mut spaced) = (Store::default(), Vec::new());
    let mark = store.begin();
    for pair in body.split(|byte| *byte == b'&').map(<[u8]>::trim_ascii) {
        let Some(equals) = pair.iter().position(|byte| *byte == b'=').filter(|at| *at > 0) else { continue };
        let (key, value) = (store.add_text(pair[..equals].trim_ascii()), pair[equals + 1..].trim_ascii());
        let mut escapes = value.split(|byte| *byte == b'%').skip(1);
        let value = if escapes.all(|after| after.get(..2).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit))) {
            spaced.clear();
            spaced.extend(value.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }));
            store.write_text(|_, out| out.extend(percent_decode(&spaced)))
        } else {
            store.add_text(value)
        };
        store.push(key, Value::Str(value));
    }
    let map = store.finish(mark);
    if map.is_empty() {
        return Err("the form has no `name=value`; for JSON, set `Content-Type: application/json`".into());
    }
    Ok((store, vec![map]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_of_too_many_tiny_values_is_refused() {
        let body = format!("[{}{{}}]", "{},".repeat(json::MAX_VALUES));
        assert_eq!(Kind::Json.decode(body.into_bytes()).err(), Some(json::Error::TooManyValues.to_string()));
    }
}

//! Values as Ruby 3.1 shows them.

use std::io::Write;

use skidway_record::number::write_ruby_float;
use skidway_record::{Store, Value, json};

/// Appends what Ruby's `to_s` makes of a value.
pub fn write_to_s(out: &mut Vec<u8>, store: &Store, value: Value) {
    match value {
        Value::Null => {}
        Value::Str(text) | Value::Bin(text) => out.extend_from_slice(store.text(text)),
        _ => write_inspect(out, store, value),
    }
}

/// Appends what Ruby's `inspect` makes of a value, such as `{"a"=>[1, nil]}`.
fn write_inspect(out: &mut Vec<u8>, store: &Store, value: Value) {
    match value {
        Value::Null => out.extend_from_slice(b"nil"),
        Value::Float(number) => write_ruby_float(out, number),
        Value::Str(text) | Value::Bin(text) => inspect_string(out, store.text(text)),
        Value::Array(fields) | Value::Map(fields) => {
            let is_map = value.as_map().is_some();
            out.push(if is_map { b'{' } else { b'[' });
            for (index, field) in store.fields(fields).iter().enumerate() {
                out.extend_from_slice(if index > 0 { b", " } else { b"" });
                if is_map {
                    inspect_string(out, store.text(field.key));
                    out.extend_from_slice(b"=>");
                }
                write_inspect(out, store, field.value);
            }
            out.push(if is_map { b'}' } else { b']' });
        }
        _ => json::Writer::UTF8.value(out, store, value),
    }
}

/// Appends what `inspect` makes of a string in UTF-8.
pub fn inspect_string(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(b'"');
    for chunk in bytes.utf8_chunks() {
        for (at, next) in chunk.valid().char_indices() {
            match next {
                '"' | '\\' => out.extend([b'\\', next as u8]),
                '#' if chunk.valid()[at + 1..].starts_with(['{', '$', '@']) => out.extend(b"\\#"),
                '\x07'..='\r' => out.extend([b'\\', b"abtnvfr"[next as usize - 7]]),
                '\x1b' => out.extend(b"\\e"),
                '\x7f' => out.extend(b"\\x7F"),
                _ if next.is_control() => _ = write!(out, "\\u{:04X}", next as u32),
                _ => out.extend_from_slice(next.encode_utf8(&mut [0; 4]).as_bytes()),
            }
        }
        chunk.invalid().iter().for_each(|byte| _ = write!(out, "\\x{byte:02X}"));
    }
    out.push(b'"');
}

/// Without one line end.
pub fn chomp(text: &[u8]) -> &[u8] {
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    text.strip_suffix(b"\r").unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::batch;

    use super::*;

    #[test]
    fn what_is_nested_is_inspected() {
        let (batch, mut out) = (batch(&[r##"{"a":[1,null,1e20,true],"b":{"é":"#{\n\u0001\""}}"##]), Vec::new());
        write_to_s(&mut out, &batch.store, Value::Map(batch.records[0].body));
        assert_eq!(String::from_utf8(out).unwrap(), r##"{"a"=>[1, nil, 1.0e+20, true], "b"=>{"é"=>"\#{\n\u0001\""}}"##);
    }
}

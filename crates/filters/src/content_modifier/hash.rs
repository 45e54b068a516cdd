//! The `hash` action. Digests are joined with those that Fluent Bit made earlier, so the same text must be hashed.

use std::io::Write;

use sha2::{Digest, Sha256};
use skidway_record::{Store, Value, json};

/// An empty string stays empty. Maps and arrays are hashed as JSON.
pub fn hash(store: &mut Store, value: Value) -> Value {
    Value::Str(store.write_text(|store, out| {
        let digest = match value {
            Value::Str(text) | Value::Bin(text) if text.is_empty() => return,
            Value::Str(text) | Value::Bin(text) => Sha256::digest(store.text(text)),
            Value::Float(float) => Sha256::digest(seventeen_digits(float)),
            _ => {
                json::Writer::UTF8.value(out, store, value);
                Sha256::digest(&out)
            }
        };
        out.clear();
        write!(out, "{digest:x}").expect("a vector takes any write");
    }))
}

/// What C's `%.17g` writes.
fn seventeen_digits(float: f64) -> String {
    let trim = |digits: &str| digits.trim_end_matches('0').trim_end_matches('.').to_owned();
    let scientific = format!("{float:.16e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        None => scientific.to_lowercase(),
        Some((_, 16)) => format!("{float:.0}"),
        Some((_, exponent @ -4..16)) => trim(&format!("{float:.*}", (16 - exponent) as usize)),
        Some((digits, exponent)) => format!("{}e{exponent:+03}", trim(digits)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_hashed_as_c_prints_them() {
        for (float, text) in [
            (0.0, "0"),
            (100.0, "100"),
            (0.1, "0.10000000000000001"),
            (1e16, "10000000000000000"),
            (1e17, "1e+17"),
            (-1.5e-5, "-1.5e-05"),
            (f64::NAN, "nan"),
        ] {
            assert_eq!(seventeen_digits(float), text);
        }
    }
}

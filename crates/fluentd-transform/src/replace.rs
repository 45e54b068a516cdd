//! The `<replace>` sections of `record_modifier`.

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use skidway_options::{OptionValue, options};
use skidway_record::{Fields, Store, Value};
use skidway_regex::{Captures, Regex};
use skidway_ruby_expr::gsub;

options! {
    pub struct ReplaceOptions {
        /// The field to change.
        "key" => key: String,
        /// The pattern, between slashes.
        "expression" => expression: Pattern,
        /// What stands in for each match. `\1` and `\k<name>` are its groups.
        "replace" => replacement: String,
    }
    last_wins: true,
}

/// It takes no flags after its slashes.
pub struct Pattern(Regex);

impl OptionValue for Pattern {
    fn kind() -> String {
        Regex::kind()
    }

    fn parse(text: &str) -> Result<Pattern, String> {
        let pattern = text.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')).unwrap_or(text);
        Regex::new(pattern).map(Pattern).map_err(|error| error.to_string())
    }

    fn caution(text: &str) -> Option<String> {
        (!text.starts_with('/') || !text.ends_with('/'))
            .then(|| format!("all of `{text}` is the pattern: write it between slashes, with flags as `(?i)`"))
    }
}

pub struct Replacer {
    rules: Vec<ReplaceOptions>,
    captures: Captures,
    buffer: Vec<u8>,
}

impl Replacer {
    pub fn new(rules: Vec<ReplaceOptions>) -> Replacer {
        Replacer { rules, captures: Captures::new(), buffer: Vec::new() }
    }

    pub fn apply(&mut self, store: &mut Store, body: Fields) -> Result<(), String> {
        for rule in &self.rules {
            let Some(index) = store.position(body, rule.key.as_bytes()) else { continue };
            let failed = |why: &str| format!("can't replace in `{}`: {why}", rule.key);
            let subject = match store.fields(body)[index].value {
                Value::Null => continue,
                Value::Str(text) | Value::Bin(text) => store.text(text),
                _ => return Err(failed("it is no string")),
            };
            self.buffer.clear();
            rule.write(&mut self.buffer, subject, &mut self.captures).map_err(|why| failed(&why))?;
            if self.buffer != subject {
                if !store.has_room(self.buffer.len()) {
                    return Err(failed("its batch has grown too large"));
                }
                let replaced = store.add_str(&self.buffer);
                store.fields_mut(body)[index].value = replaced;
            }
        }
        Ok(())
    }
}

impl ReplaceOptions {
    fn write(&self, out: &mut Vec<u8>, subject: &[u8], captures: &mut Captures) -> Result<(), String> {
        if let Ok(subject) = std::str::from_utf8(subject) {
            return gsub(out, subject, &self.expression.0, &self.replacement, captures);
        }
        // As in Ruby's binary strings, each byte is a character.
        let replacement = decode_latin1(self.replacement.as_bytes());
        gsub(out, &decode_latin1(subject), &self.expression.0, &replacement, captures)?;
        *out = encode_latin1_lossy(&String::from_utf8_lossy(out)).into_owned();
        Ok(())
    }
}

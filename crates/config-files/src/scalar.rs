//! Writing text as a YAML scalar that any reader takes for the same text.

use std::fmt::Write;

/// The text as it is if that is safe as a value on a line of its own, else in quotes.
pub fn plain_or_quoted(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_alphanumeric() || "/._$^\\(+".contains(first))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.starts_with("...")
        && !text.contains(needs_escape);
    if is_plain { text.to_owned() } else { quoted(text) }
}

/// Single quotes where they spare escapes, as they do in regular expressions and JSON.
pub fn quoted(text: &str) -> String {
    if text.contains(['"', '\\']) && !text.contains(needs_escape) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let mut out = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            '\t' => out.push_str("\\t"),
            _ if needs_escape(character) => _ = write!(out, "\\u{:04X}", u32::from(character)),
            _ => out.push(character),
        }
    }
    out + "\""
}

/// What YAML forbids, and what its version 1.1 takes for a line end.
pub fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use skidway_options::{NodeKind, Source};

    use super::*;
    use crate::yaml::{Features, parse};

    #[test]
    fn every_text_reads_back_the_same() {
        let pieces =
            ["", " ", "a", ":", "#", "*", "'", "\"", "\\", "-", "\t", "\n", "\u{85}", "é", "{", "]", "${A}", "|"];
        for text in pieces.iter().flat_map(|a| pieces.iter().flat_map(move |b| pieces.map(|c| format!("{a}{b}{c}")))) {
            let written = format!("key: {}\n", plain_or_quoted(&text));
            let roots = parse(&Source::new("test", &written), Features::None).ok().expect(&written);
            let NodeKind::Map(entries) = &roots[0].kind else { panic!("{written}") };
            assert_eq!(entries[0].value.as_text(), Some(text.as_str()), "{written}");
        }
    }
}

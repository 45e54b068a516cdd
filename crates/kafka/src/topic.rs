//! Topic names.

const MAX_LENGTH: usize = 249;

/// The name, if a broker would take it.
pub fn checked(name: &[u8]) -> Result<&str, String> {
    let is_legal = |byte: &u8| byte.is_ascii_alphanumeric() || b"._-".contains(byte);
    match str::from_utf8(name) {
        Ok(text) if !matches!(text, "" | "." | "..") && name.len() <= MAX_LENGTH && name.iter().all(is_legal) => {
            Ok(text)
        }
        _ => Err(format!(
            "`{}` is no topic name, which is 1 to {MAX_LENGTH} letters, digits, `.`, `_` and `-`",
            name[..name.len().min(60)].escape_ascii()
        )),
    }
}

/// A name to subscribe to. librdkafka takes one that starts with `^` as a POSIX pattern.
pub fn subscription(name: &str) -> Result<String, String> {
    if name.starts_with('^') { Ok(name.into()) } else { checked(name.as_bytes()).map(str::to_owned) }
}

/// The subscription to every topic in which a Ruby pattern finds a match.
pub fn from_ruby_pattern(pattern: &str) -> Result<String, String> {
    let unsupported = |what: &str| Err(format!("a topic pattern can't hold `{what}`"));
    if let Some(found) = ["(?", "*?", "+?"].into_iter().find(|syntax| pattern.contains(syntax)) {
        return unsupported(found);
    }
    let (mut posix, mut is_in_class, mut rest) = (String::new(), false, pattern.chars());
    while let Some(next) = rest.next() {
        if next != '\\' {
            is_in_class = next == '[' || is_in_class && next != ']';
            posix.push(next);
            continue;
        }
        posix.push_str(match (rest.next(), is_in_class) {
            (Some('d'), false) => "[0-9]",
            (Some('d'), true) => "0-9",
            (Some('w'), false) => "[[:alnum:]_]",
            (Some('w'), true) => "a-zA-Z0-9_",
            (Some('.'), false) => "[.]",
            (Some('.'), true) => ".",
            (Some('-'), false) => "-",
            (Some('-'), true) => "[.-.]",
            (Some('A'), false) => "^",
            (Some('z' | 'Z'), false) => "$",
            (other, _) => return unsupported(&format!("\\{}", other.unwrap_or(' '))),
        });
    }
    Ok(format!("^.*({posix})"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_legal_names_pass() {
        assert_eq!(checked(b"logs.App_1-a"), Ok("logs.App_1-a"));
        assert!(checked(&[b'a'; MAX_LENGTH]).is_ok());
        for name in [&b""[..], b".", b"..", b"a b", b"a,b", b"a\0b", b"a/b", "é".as_bytes(), &[b'a'; MAX_LENGTH + 1]] {
            assert!(checked(name).is_err());
        }
    }

    #[test]
    fn a_ruby_pattern_is_translated_or_refused() {
        assert_eq!(from_ruby_pattern(r"\Aapp\.[\w\.]+\d\z").unwrap(), "^.*(^app[.][a-zA-Z0-9_.]+[0-9]$)");
        assert!(from_ruby_pattern("^(?!audit)").is_err());
        assert!(from_ruby_pattern(r"\bapp").is_err());
    }
}

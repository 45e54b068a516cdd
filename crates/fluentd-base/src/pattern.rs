//! The tag patterns of `<filter>`, `<match>` and `<format>`.

use skidway_regex::Regex;

pub type TagMatcher = Box<dyn Fn(&str) -> bool + Send + Sync>;

/// Patterns with blanks between them; none at all takes every tag.
pub fn matcher(patterns: &str) -> Result<TagMatcher, String> {
    if matches!(patterns.trim(), "" | "**") {
        return Ok(Box::new(|_| true));
    }
    let compile = |pattern| {
        let regex = Regex::new(&format!(r"\A{}\Z", to_regex(pattern)?));
        regex.map_err(|error| format!("bad pattern `{pattern}`: {error}"))
    };
    let regexes: Vec<_> = patterns.split_whitespace().map(compile).collect::<Result<_, _>>()?;
    Ok(Box::new(move |tag| regexes.iter().any(|regex| regex.is_match(tag.as_bytes()).unwrap_or(false))))
}

fn to_regex(pattern: &str) -> Result<String, String> {
    if let Some(rest) = pattern.strip_prefix('/') {
        let inside = rest.strip_suffix('/').map(str::to_owned);
        return inside.ok_or_else(|| format!("the pattern `{pattern}` needs a closing `/`, and may hold no blank"));
    }
    let (mut regex, mut open_braces, mut rest) = (String::new(), 0, pattern);
    while let Some(next) = rest.chars().next() {
        // The dot beside `**` is there only if `**` stands for something.
        let (length, part) = match next {
            '.' if rest.starts_with(".**") => (1, r"(?![^.])"),
            '.' if rest == "." => (1, ""),
            '*' if rest.starts_with("**.") => (3, r"(?:.*\.|\A)"),
            '*' if rest.starts_with("**") => (2, ".*"),
            '*' => (1, "[^.]*"),
            '{' => (1, "(?:"),
            ',' if open_braces > 0 => (1, "|"),
            '}' if open_braces > 0 => (1, ")"),
            _ => {
                let escaped = rest.strip_prefix('\\').filter(|escaped| !escaped.is_empty());
                let mut chars = escaped.unwrap_or(rest).chars();
                let literal = chars.next().unwrap_or(next);
                regex.extend(literal.is_ascii_punctuation().then_some('\\').into_iter().chain([literal]));
                rest = chars.as_str();
                continue;
            }
        };
        open_braces = open_braces + usize::from(next == '{') - usize::from(next == '}');
        regex += part;
        rest = &rest[length..];
    }
    Ok(regex + &")".repeat(open_braces))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_take_the_tags_that_fluentd_gives_them() {
        for (pattern, taken, left) in [
            ("a.*", "a.b", "a a.b.c"),
            ("a.**", "a a.b.c", "ab"),
            ("**.z", "z a.b.z", "az"),
            ("a.**.z", "a.z a.b.c.z", "az a.bz"),
            ("a.{b,c.**}.{x,{y,z}} q_-é", "a.b.x a.c.d.z q_-é", "a.d.x q"),
            (r"/(?!a\.).*/", "b a", "a.b"),
            (r"a\*", "a*", "ab"),
            ("a,b", "a,b", "a"),
        ] {
            let takes = matcher(pattern).unwrap();
            assert!(taken.split(' ').all(&takes) && !left.split(' ').any(&takes), "{pattern}");
        }
        assert!(matcher("/a b/").is_err());
    }
}

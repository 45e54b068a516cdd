//! Fluent Bit's patterns for tags.

/// `*` stands for any text, dots included. Taking the first place for each piece is enough, so nothing is retried.
pub fn fits(pattern: &str, tag: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == tag };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = tag.strip_prefix(first).and_then(|tag| tag.strip_suffix(last));
    between.and_then(|tag| middle.split('*').try_fold(tag, |tag, piece| Some(tag.split_once(piece)?.1))).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, tag) in [("*", ""), ("a.*", "a.b.c"), ("*.b.*", "a.b.c"), ("a**c", "ac"), ("*a*ab", "aab")] {
            assert!(fits(pattern, tag), "{pattern} {tag}");
        }
        for (pattern, tag) in [("a", "A"), ("a", "ab"), ("a.*", "a"), ("a*a", "a"), ("*b*a*", "ab"), ("a?", "ab")] {
            assert!(!fits(pattern, tag), "{pattern} {tag}");
        }
    }

    #[test]
    fn many_stars_do_not_backtrack() {
        assert!(!fits(&format!("{}b*", "*a".repeat(200)), &"a".repeat(10_000)));
    }
}

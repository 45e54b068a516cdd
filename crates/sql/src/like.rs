//! The patterns of `LIKE`.

#[derive(Debug, Clone, PartialEq)]
pub struct Pattern {
    /// What stands between the `%`s. `None` is any one character.
    pieces: Vec<Vec<Option<u8>>>,
    ignores_case: bool,
}

impl Pattern {
    pub(crate) fn new(text: &str, escape: Option<char>, ignores_case: bool) -> Pattern {
        let (mut pieces, mut piece, mut characters) = (Vec::new(), Vec::new(), text.chars());
        while let Some(character) = characters.next() {
            let escaped = if Some(character) == escape { characters.next() } else { None };
            match (escaped, character) {
                (None, '%') => pieces.push(std::mem::take(&mut piece)),
                (None, '_') => piece.push(None),
                (Some(plain), _) | (None, plain) => piece.extend(plain.encode_utf8(&mut [0; 4]).bytes().map(Some)),
            }
        }
        pieces.push(piece);
        Pattern { pieces, ignores_case }
    }

    /// Taking the first place for each piece is enough, so nothing is retried.
    pub(crate) fn fits(&self, text: &[u8]) -> bool {
        let Some(rest) = self.strip(&self.pieces[0], text) else { return false };
        let [_, middle @ .., last] = self.pieces.as_slice() else { return rest.is_empty() };
        let rest = middle.iter().try_fold(rest, |rest, piece| self.search(piece, rest).next());
        rest.is_some_and(|rest| {
            // A character has at most 4 bytes.
            self.search(last, &rest[rest.len().saturating_sub(last.len() * 4)..]).any(<[u8]>::is_empty)
        })
    }

    /// What follows each place where the piece fits.
    fn search<'t>(&self, piece: &[Option<u8>], text: &'t [u8]) -> impl Iterator<Item = &'t [u8]> {
        let starts = (0..=text.len()).map(|start| &text[start..]);
        starts.filter(|rest| !rest.first().is_some_and(continues)).filter_map(move |rest| self.strip(piece, rest))
    }

    fn strip<'t>(&self, piece: &[Option<u8>], text: &'t [u8]) -> Option<&'t [u8]> {
        piece.iter().try_fold(text, |text, wanted| {
            let (first, rest) = text.split_first()?;
            match wanted {
                None => Some(&rest[rest.iter().take(3).take_while(|byte| continues(byte)).count()..]),
                Some(byte) => (byte == first || self.ignores_case && byte.eq_ignore_ascii_case(first)).then_some(rest),
            }
        })
    }
}

/// Whether the byte is a later one of a UTF-8 character.
fn continues(byte: &u8) -> bool {
    byte & 0xC0 == 0x80
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_stand_for_characters() {
        let fits = |pattern, text: &str| Pattern::new(pattern, Some('!'), false).fits(text.as_bytes());
        for (pattern, text) in [("%", ""), ("a_c", "aéc"), ("%a%ab", "aab"), ("%__", "éé"), ("5!%%", "5% off")] {
            assert!(fits(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("a", "A"), ("a", "ab"), ("a%a", "a"), ("%__", "é"), ("a!_", "ab"), ("_", "")] {
            assert!(!fits(pattern, text), "{pattern} {text}");
        }
        assert!(!fits(&format!("{}b%", "%a".repeat(200)), &"a".repeat(10_000)));
    }
}

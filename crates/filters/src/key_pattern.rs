use skidway_options::OptionValue;

/// A key, or with a `*` at its end the start of keys.
#[derive(Clone, Debug)]
pub struct KeyPattern {
    stem: Box<[u8]>,
    is_prefix: bool,
}

impl KeyPattern {
    #[inline]
    pub fn fits(&self, key: &[u8]) -> bool {
        self.part_to_compare(key).is_some_and(|part| *part == *self.stem)
    }

    #[inline]
    pub fn fits_in_any_case(&self, key: &[u8]) -> bool {
        self.part_to_compare(key).is_some_and(|part| part.eq_ignore_ascii_case(&self.stem))
    }

    fn part_to_compare<'a>(&self, key: &'a [u8]) -> Option<&'a [u8]> {
        if self.is_prefix { key.get(..self.stem.len()) } else { Some(key) }
    }
}

impl OptionValue for KeyPattern {
    fn kind() -> String {
        "KEY or PREFIX*".into()
    }

    fn parse(text: &str) -> Result<KeyPattern, String> {
        let prefix = text.strip_suffix('*');
        Ok(KeyPattern { stem: prefix.unwrap_or(text).as_bytes().into(), is_prefix: prefix.is_some() })
    }

    fn caution(text: &str) -> Option<String> {
        let stem = text.strip_suffix('*').unwrap_or(text);
        stem.contains('*').then(|| format!("in `{text}`, a `*` that is not at the end stands for itself"))
    }
}

//! A file's tag, which may be made from its path.

use std::path::Path;

use skidway_record::Tag;
use skidway_regex::{Captures, Regex};

#[derive(Debug)]
pub enum TagRule {
    Fixed(Tag),
    /// The path stands between these two.
    Around(String, String),
    /// The same, but only the path's own slashes and dots are touched.
    Between(String, String),
    /// Pairs of text and the name of a group, then the last text.
    Groups(Regex, Vec<(String, String)>, String),
}

impl TagRule {
    pub fn new(tag: &Tag, regex: Option<Regex>) -> Result<Self, String> {
        let Some(regex) = regex else {
            return Ok(tag.split_once('*').map_or(Self::Fixed(tag.clone()), |(a, b)| Self::Around(a.into(), b.into())));
        };
        let (mut parts, mut rest) = (Vec::new(), &**tag);
        while let Some((text, after)) = rest.split_once('<') {
            let closed = after.split_once('>').filter(|(name, _)| !name.contains('<'));
            let (name, after) = closed.ok_or_else(|| format!("a `<` in the tag `{tag}` has no `>`"))?;
            parts.push((text.into(), name.into()));
            rest = after;
        }
        Ok(Self::Groups(regex, parts, rest.into()))
    }

    /// `None` if the path doesn't match the regular expression.
    pub fn tag_of(&self, path: &Path) -> Option<Tag> {
        let path = path.to_string_lossy();
        match self {
            Self::Fixed(tag) => Some(tag.clone()),
            Self::Around(before, after) => Some(dotted(&format!("{before}{path}{after}")).into()),
            Self::Between(before, after) => {
                let names: Vec<_> = path.split(['/', '.']).filter(|name| !name.is_empty()).collect();
                Some(format!("{before}{}{after}", names.join(".")).into())
            }
            Self::Groups(regex, parts, last) => {
                let mut captures = Captures::default();
                regex.captures(path.as_bytes(), &mut captures).ok()?.then_some(())?;
                let group = |name| regex.named(&captures, name).and_then(|range| path.get(range));
                let filled =
                    parts.iter().flat_map(|(text, name)| [text, group(name).filter(|g| !g.is_empty()).unwrap_or("_")]);
                Some(filled.chain([last.as_str()]).collect::<String>().into())
            }
        }
    }
}

/// Turns separators into single dots, and drops stars and what would dangle at either end.
fn dotted(text: &str) -> String {
    const SEPARATORS: [char; 3] = ['/', '\\', ':'];
    let mut tag = String::new();
    for character in text.trim_start_matches(SEPARATORS).chars().filter(|&character| character != '*') {
        let character = if SEPARATORS.contains(&character) { '.' } else { character };
        if !(character == '.' && tag.ends_with('.')) {
            tag.push(character);
        }
    }
    tag.strip_suffix('.').map_or_else(|| tag.clone(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tag_of(tag: &str, regex: Option<&str>, path: &str) -> Option<String> {
        let rule = TagRule::new(&tag.into(), regex.map(|regex| Regex::new(regex).unwrap())).unwrap();
        rule.tag_of(Path::new(path)).map(|tag| tag.to_string())
    }

    #[test]
    fn a_star_stands_for_the_path() {
        assert_eq!(tag_of("kube.*", None, "/var/log/a.log").unwrap(), "kube.var.log.a.log");
        assert_eq!(tag_of("*", None, "/var/../c:d.log").unwrap(), "var.c.d.log");
        assert_eq!(tag_of("*.x.*", None, "./a").unwrap(), ".a.x");
    }

    #[test]
    fn groups_fill_the_tag() {
        let regex = Some(r"(?<app>\w+)-(?<id>\d*)\.log");
        assert_eq!(tag_of("<app>.<id>.<other>.*", regex, "web-.log").unwrap(), "web._._.*");
        assert_eq!(tag_of("<app>", regex, "web.txt"), None);
        assert!(TagRule::new(&"a.<b".into(), Regex::new("x").ok()).is_err());
    }
}

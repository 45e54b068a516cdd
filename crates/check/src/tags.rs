//! What is known of the tags that records may have.

use std::collections::BTreeSet;
use std::fmt;

use skidway_options::suggestion;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tags {
    Exactly(String),
    StartingWith(String),
}

impl Tags {
    pub const ANY: Tags = Tags::StartingWith(String::new());

    /// Those of a template, which is plain text up to the first of these marks.
    pub fn of_template(template: &str, marks: &[&str]) -> Tags {
        match marks.iter().filter_map(|mark| template.find(mark)).min() {
            Some(end) => Tags::StartingWith(template[..end].into()),
            None => Tags::Exactly(template.into()),
        }
    }

    /// Whether some tag may be among both.
    pub fn overlap(&self, other: &Tags) -> bool {
        self.include(other) || other.include(self)
    }

    pub fn include(&self, other: &Tags) -> bool {
        match (self, other) {
            (Tags::StartingWith(start), Tags::Exactly(text) | Tags::StartingWith(text)) => text.starts_with(start),
            (Tags::Exactly(_), _) => self == other,
        }
    }
}

impl fmt::Display for Tags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Tags::Exactly(tag) => write!(f, "{tag}"),
            Tags::StartingWith(start) => write!(f, "{start}*"),
        }
    }
}

/// The end of a message about a pattern that takes none of these.
pub fn instead_of(pattern: &str, tags: &BTreeSet<Tags>) -> String {
    const MAX_SHOWN: usize = 8;
    let names: Vec<_> = tags.iter().map(Tags::to_string).collect();
    let shown: Vec<_> = names.iter().take(MAX_SHOWN).map(|name| format!("`{name}`")).collect();
    let more = if names.len() > MAX_SHOWN { " and more" } else { "" };
    format!("the tags here are {}{more}{}", shown.join(", "), suggestion(pattern, &names))
}

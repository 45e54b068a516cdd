//! Sets of characters and their algebra.
//!
//! What one PCRE2 class can't say is said with lookahead. PCRE2's own nested classes fail beside a lookbehind.

use super::literal;
use crate::subject::{stand_in, stray_byte};

pub(super) enum Set {
    /// The text between the brackets of a class.
    Class { negated: bool, members: String },
    /// A group that matches one character.
    Group(String),
}

impl Set {
    pub fn of(members: impl Into<String>) -> Set {
        Set::Class { negated: false, members: members.into() }
    }

    /// Ruby holds a range of bytes, such as `\x80-\xff`, against the first byte of a character.
    pub fn range(low: u32, high: u32) -> Set {
        let Some(last_byte) = stray_byte(high).filter(|_| low < 0x80 || stray_byte(low).is_some()) else {
            return Set::code_points(low, high);
        };
        let first_byte = stray_byte(low).unwrap_or(0x80);
        let characters = (first_led_by(first_byte.into()), first_led_by(u32::from(last_byte) + 1) - 1);
        let ranges = [(low, 0x7F), (stand_in(first_byte), high), characters];
        Set::union(
            ranges
                .into_iter()
                .filter(|(low, high)| low <= high)
                .map(|(low, high)| Set::code_points(low, high))
                .collect(),
        )
    }

    fn code_points(low: u32, high: u32) -> Set {
        Set::of(if low == high { literal(low) } else { format!("{}-{}", literal(low), literal(high)) })
    }

    pub fn complement_if(self, wanted: bool) -> Set {
        match self {
            set if !wanted => set,
            Set::Class { negated, members } => Set::Class { negated: !negated, members },
            Set::Group(group) => Set::Group(format!("(?:(?!{group})\\p{{Any}})")),
        }
    }

    pub fn union(sets: Vec<Set>) -> Set {
        let (mut plain, mut others) = (String::new(), Vec::new());
        for set in sets {
            match set {
                Set::Class { negated: false, members } => plain += &members,
                other => others.push(other),
            }
        }
        if !plain.is_empty() {
            others.push(Set::of(plain));
        }
        match others.len() {
            0 => Set::of(r"\P{Any}"),
            1 => others.remove(0),
            // Atomic, or members in common would multiply the ways to backtrack.
            _ => Set::Group(format!("(?>{})", others.into_iter().map(Set::into_atom).collect::<Vec<_>>().join("|"))),
        }
    }

    pub fn intersection(self, other: Set) -> Set {
        Set::Group(format!("(?:(?={}){})", other.into_atom(), self.into_atom()))
    }

    pub fn into_atom(self) -> String {
        match self {
            Set::Class { negated: false, members } if members.len() == 2 && members.starts_with('\\') => members,
            Set::Class { negated, members } => format!("[{}{members}]", if negated { "^" } else { "" }),
            Set::Group(group) => group,
        }
    }
}

/// The first code point whose UTF-8 starts with `byte` or a later one, for a byte beyond ASCII.
fn first_led_by(byte: u32) -> u32 {
    match byte {
        ..0xC2 => 0x80,
        0xC2..=0xE0 => (byte - 0xC0) << 6,
        0xE1..=0xF0 => (byte - 0xE0) << 12,
        _ => ((byte - 0xF0) << 18).min(stand_in(0x80)),
    }
}

use std::ops::Deref;

use crate::{Diagnostics, Node, Place, Reported, Table};

/// One place where an option is set.
#[derive(Clone, Copy, Debug)]
pub struct Occurrence<'a> {
    /// The key, as the user wrote it.
    pub key: &'a str,
    pub node: &'a Node,
    /// The position of the key in its section.
    pub order: usize,
}

/// A type that one option value can have. Errors say what is wrong; the option's name is added to them.
pub trait OptionValue: Sized {
    /// The options within it, if it is a section.
    const TABLES: &'static [&'static Table] = &[];

    /// The name of the type in the reference, such as "size".
    fn kind() -> String;

    fn parse(text: &str) -> Result<Self, String>;

    /// Override it to take lists or maps as well.
    fn read(found: Occurrence<'_>) -> Result<Self, String> {
        Self::parse(found.node.as_text().ok_or("it takes one value, not a list or a map")?)
    }

    /// Override it for a section, which may have many faults, each at a line of its own.
    fn read_reporting(found: Occurrence<'_>, diagnostics: &mut Diagnostics) -> Result<Self, Reported> {
        Self::read(found).map_err(|why| diagnostics.error(&found.node.place, format!("bad `{}`: {why}", found.key)))
    }

    /// A warning about a text that parses, but perhaps not as its writer meant.
    fn caution(_text: &str) -> Option<String> {
        None
    }
}

/// The type of a field in [`options!`](crate::options): a value that is required unless it has a default, an
/// `Option` of one, or a `Vec` of them for a key that may repeat or take a list.
pub trait OptionField: Sized {
    type Value: OptionValue;
    const REPEATS: bool = false;

    /// `None` if a required value is missing.
    fn from_values(values: Vec<Self::Value>) -> Option<Self>;

    fn read_values(found: &[Occurrence<'_>], diagnostics: &mut Diagnostics) -> Result<Vec<Self::Value>, Reported> {
        let mut values = Vec::new();
        for found in found {
            let nodes = if Self::REPEATS { found.node.items() } else { std::slice::from_ref(found.node) };
            values.extend(nodes.iter().map(|node| read_value(Occurrence { node, ..*found }, diagnostics)));
        }
        values.into_iter().collect()
    }
}

fn read_value<T: OptionValue>(found: Occurrence<'_>, diagnostics: &mut Diagnostics) -> Result<T, Reported> {
    let Occurrence { key, node, .. } = found;
    let value = T::read_reporting(found, diagnostics)?;
    if let Some(caution) = node.as_text().and_then(T::caution) {
        diagnostics.warn(&node.place, format!("`{key}`: {caution}"));
    }
    Ok(value)
}

impl<T: OptionValue> OptionField for T {
    type Value = T;

    fn from_values(mut values: Vec<T>) -> Option<T> {
        values.pop()
    }
}

impl<T: OptionValue> OptionField for Option<T> {
    type Value = T;

    fn from_values(mut values: Vec<T>) -> Option<Option<T>> {
        Some(values.pop())
    }
}

impl<T: OptionValue> OptionField for Vec<T> {
    type Value = T;
    const REPEATS: bool = true;

    fn from_values(values: Vec<T>) -> Option<Vec<T>> {
        Some(values)
    }
}

/// A value with where it was written: for an error found later, or to put the rules of several keys in order.
#[derive(Clone, Debug)]
pub struct Located<T> {
    pub value: T,
    pub place: Place,
    /// The position of its key in the section. A stable sort by it gives the order of writing.
    pub order: usize,
}

impl<T> Deref for Located<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: OptionValue> OptionValue for Located<T> {
    fn kind() -> String {
        T::kind()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let place = Place::new(&crate::Source::new("default", ""), 0);
        Ok(Located { value: T::parse(text)?, place, order: 0 })
    }

    fn read(found: Occurrence<'_>) -> Result<Self, String> {
        Ok(Located { value: T::read(found)?, place: found.node.place.clone(), order: found.order })
    }

    fn caution(text: &str) -> Option<String> {
        T::caution(text)
    }
}

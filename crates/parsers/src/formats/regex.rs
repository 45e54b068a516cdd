use std::cell::{Cell, RefCell};
use std::ops::Range;

use skidway_record::{Field, Fields, Store, Text, Value};
use skidway_regex::{Captures, MatchError, Regex};

thread_local! {
    static CAPTURES: RefCell<Captures> = const { RefCell::new(Captures::new()) };
    static LAST_NAMES: Cell<Text> = const { Cell::new(Text::EMPTY) };
}

/// A regular expression whose named groups become fields.
#[derive(Debug)]
pub struct Pattern {
    regex: Regex,
    /// All the names end to end, so that one copy brings them into a store.
    names: String,
    /// Each group's number, and its part of `names`.
    groups: Vec<(usize, Range<usize>)>,
    skip_empty: bool,
}

impl Pattern {
    pub fn new(regex: Regex, skip_empty: bool) -> Pattern {
        let (mut names, mut groups) = (String::new(), Vec::new());
        for group in regex.named_groups() {
            groups.push((group.number, names.len()..names.len() + group.name.len()));
            names += &group.name;
        }
        Pattern { regex, names, groups, skip_empty }
    }

    /// The text fits if the pattern matches and one of the named groups takes part.
    #[inline]
    pub fn parse(&self, store: &mut Store, text: Text) -> Result<Option<Fields>, MatchError> {
        CAPTURES.with_borrow_mut(|captures| {
            let fits = self.regex.captures(store.text(text), captures)?
                && self.groups.iter().any(|(number, _)| captures.get(*number).is_some());
            Ok(fits.then(|| self.fields(store, text, captures)))
        })
    }

    #[inline]
    fn fields(&self, store: &mut Store, text: Text, captures: &Captures) -> Fields {
        let names = store.add_text_again(self.names.as_bytes(), LAST_NAMES.get());
        LAST_NAMES.set(names);
        let mut has_empty = false;
        let mut fields = store.add_fields(self.groups.iter().map(|(number, name)| {
            let value = text.slice(captures.get(*number).unwrap_or_default());
            has_empty |= value.is_empty();
            Field::new(names.slice(name.clone()), Value::Str(value))
        }));
        if has_empty && self.skip_empty {
            store.retain(&mut fields, |_, field| field.value.as_str().is_some_and(|text| !text.is_empty()));
        }
        fields
    }
}

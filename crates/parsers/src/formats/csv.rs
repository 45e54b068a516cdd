//! One row of CSV.

use memchr::memchr;
use memchr::memmem::Finder;
use skidway_record::{Fields, Store, Text, Value};

/// Reads rows whose columns have these names.
#[derive(Clone, Debug)]
pub struct Csv {
    keys: Vec<String>,
    delimiter: Finder<'static>,
    /// Whether a quote within an unquoted value is an ordinary character.
    is_lenient: bool,
}

pub struct Row {
    /// The columns that have a name. An empty one is null, unless it is quoted.
    pub fields: Fields,
    pub has_more_columns: bool,
}

impl Csv {
    pub fn new(keys: Vec<String>, delimiter: &str, is_lenient: bool) -> Result<Csv, String> {
        if delimiter.is_empty() || delimiter.contains('"') {
            return Err("the delimiter can't be empty or hold a quote".into());
        }
        Ok(Csv { keys, delimiter: Finder::new(delimiter).into_owned(), is_lenient })
    }

    pub fn keys(&self) -> &[String] {
        &self.keys
    }

    /// `None` if the text is empty or its quotes are wrong. A line end may follow it.
    pub fn row(&self, store: &mut Store, text: Text) -> Option<Row> {
        let length = store.text(text).iter().rposition(|byte| !b"\r\n".contains(byte))? + 1;
        let (mark, mut rest) = (store.begin(), Some(text.slice(0..length)));
        for key in &self.keys {
            let Some(text) = rest else { break };
            let Some((value, after)) = self.column(store, text) else {
                store.discard(mark);
                return None;
            };
            let key = store.add_text(key);
            store.push(key, value);
            rest = (!after.is_empty()).then(|| after.skip(self.delimiter.needle().len()));
        }
        Some(Row { fields: store.finish(mark), has_more_columns: rest.is_some() })
    }

    /// A row with exactly one column for each name.
    pub(crate) fn whole_row(&self, store: &mut Store, text: Text) -> Option<Fields> {
        let Row { fields, has_more_columns } = self.row(store, text)?;
        (fields.len() == self.keys.len() && !has_more_columns).then_some(fields)
    }

    /// The first value, and the rest from its delimiter on.
    fn column(&self, store: &mut Store, text: Text) -> Option<(Value, Text)> {
        let bytes = store.text(text);
        if bytes.first() == Some(&b'"') {
            return self.quoted(store, text.skip(1));
        }
        let end = self.delimiter.find(bytes).unwrap_or(bytes.len());
        let value = if end == 0 { Value::Null } else { Value::Str(text.slice(0..end)) };
        (self.is_lenient || !bytes[..end].contains(&b'"')).then(|| (value, text.skip(end)))
    }

    fn quoted(&self, store: &mut Store, text: Text) -> Option<(Value, Text)> {
        let bytes = store.text(text);
        let first = memchr(b'"', bytes)?;
        let mut end = first;
        while bytes.get(end + 1) == Some(&b'"') {
            end += 2 + memchr(b'"', &bytes[end + 2..])?;
        }
        let (mut value, after) = (text.slice(0..end), &bytes[end + 1..]);
        if !(after.is_empty() || after.starts_with(self.delimiter.needle())) {
            return None;
        }
        if end > first {
            value = store.write_text(|store, out| {
                // Every other piece is the second quote of a pair.
                let pieces = store.text(value).split_inclusive(|&byte| byte == b'"');
                pieces.step_by(2).for_each(|piece| out.extend_from_slice(piece));
            });
        }
        Some((Value::Str(value), text.skip(end + 1)))
    }
}

//! Reads the JSON of an answer by its keys.

use skidway_plugin::{Result, anyhow, ensure};
use skidway_record::{Store, Text, Value, json};

/// A parsed JSON object.
pub struct Document {
    store: Store,
    root: Value,
}

impl Document {
    pub fn parse(bytes: Vec<u8>) -> Result<Document> {
        const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
        let text = Text::at(if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }..bytes.len());
        let mut store = Store::from_block(bytes);
        let root = json::parse(&mut store, text).map_err(|error| anyhow!("it is not JSON: {error}"))?;
        ensure!(root.as_map().is_some(), "it is not a JSON object");
        Ok(Document { store, root })
    }

    pub fn root(&self) -> Json<'_> {
        Json { store: &self.store, value: self.root }
    }
}

/// A place in a [`Document`]. What is absent reads as null.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    store: &'a Store,
    value: Value,
}

impl<'a> Json<'a> {
    pub fn at(self, key: &str) -> Json<'a> {
        let value = self.value.as_map().and_then(|map| self.store.get(map, key.as_bytes()));
        Json { value: value.unwrap_or(Value::Null), ..self }
    }

    pub fn is_null(self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn text(self) -> Option<String> {
        self.store.str(self.value).map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn items(self) -> impl Iterator<Item = Json<'a>> {
        let items = if let Value::Array(items) = self.value { self.store.fields(items) } else { &[] };
        items.iter().map(move |item| Json { value: item.value, ..self })
    }

    pub fn entries(self) -> impl Iterator<Item = (String, Json<'a>)> {
        self.store.fields(self.value.as_map().unwrap_or_default()).iter().map(move |entry| {
            (String::from_utf8_lossy(self.store.text(entry.key)).into_owned(), Json { value: entry.value, ..self })
        })
    }

    /// The entries of a map that are text.
    pub fn pairs(self) -> Option<Vec<(String, String)>> {
        self.value.as_map()?;
        Some(self.entries().filter_map(|(key, value)| Some((key, value.text()?))).collect())
    }

    /// An array, as JSON.
    pub fn array_text(self) -> Option<String> {
        matches!(self.value, Value::Array(_)).then(|| json::to_string(self.store, self.value))
    }
}

use skidway_record::{Fields, Store, Text, json};

use crate::LimitError;

/// Only a single object fits.
#[inline]
pub fn parse(store: &mut Store, text: Text) -> Result<Option<Fields>, LimitError> {
    if !store.text(text).trim_ascii_start().starts_with(b"{") {
        return Ok(None);
    }
    match json::parse(store, text) {
        Ok(value) => Ok(value.as_map()),
        Err(json::Error::TooDeep) => Err(LimitError::Nesting),
        Err(_) => Ok(None),
    }
}

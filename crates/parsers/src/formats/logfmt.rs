//! `key=value key="quoted value" key`

use memchr::memchr2;
use skidway_record::{Fields, Store, Text, Value};

use crate::unescape;

#[derive(Debug)]
pub struct Logfmt {
    /// Whether a text with a key that has no `=` fits.
    pub bare_keys: bool,
    /// Leaves escapes as they are and makes a bare key an empty string, as Fluent Bit does once `types` is set.
    pub verbatim: bool,
}

impl Logfmt {
    pub fn parse(&self, store: &mut Store, mut rest: Text) -> Option<Fields> {
        let in_key = |byte| byte > b' ' && byte != b'=' && byte != b'"';
        let mark = store.begin();
        loop {
            take_while(store, &mut rest, |byte| !in_key(byte));
            let key = take_while(store, &mut rest, in_key);
            let value = match store.text(rest) {
                _ if key.is_empty() => return Some(store.finish(mark)),
                [b'=', b'"', ..] => {
                    rest = rest.skip(2);
                    Value::Str(self.quoted(store, &mut rest))
                }
                [b'=', ..] => {
                    rest = rest.skip(1);
                    Value::Str(take_while(store, &mut rest, |byte| byte > b' '))
                }
                _ if !self.bare_keys => break,
                _ if self.verbatim => Value::Str(Text::EMPTY),
                _ => Value::Bool(true),
            };
            store.push(key, value);
        }
        store.discard(mark);
        None
    }

    /// Takes a value up to its closing quote, or to the end if it has none.
    fn quoted(&self, store: &mut Store, rest: &mut Text) -> Text {
        let bytes = store.text(*rest);
        let (mut end, mut has_escapes) = (0, false);
        loop {
            end = memchr2(b'"', b'\\', &bytes[end..]).map_or(bytes.len(), |found| end + found);
            if bytes.get(end) != Some(&b'\\') {
                break;
            }
            (end, has_escapes) = (bytes.len().min(end + 2), true);
        }
        let value = rest.slice(0..end);
        *rest = rest.skip(end);
        if has_escapes && !self.verbatim { unescape::apply(store, value, unescape::unicode) } else { value }
    }
}

fn take_while(store: &Store, rest: &mut Text, wanted: impl Fn(u8) -> bool) -> Text {
    let taken = rest.slice(0..store.text(*rest).iter().take_while(|&&byte| wanted(byte)).count());
    *rest = rest.skip(taken.len());
    taken
}

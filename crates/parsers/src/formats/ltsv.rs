//! Labeled tab-separated values: `label:value<TAB>label:value`

use memchr::memchr;
use skidway_record::{Fields, Store, Text, Value};

pub fn parse(store: &mut Store, text: Text) -> Option<Fields> {
    let line_end = store.text(text).iter().rev().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
    let mut rest = text.slice(0..text.len() - line_end);
    let mark = store.begin();
    while !rest.is_empty() {
        let field = rest.slice(0..memchr(b'\t', store.text(rest)).unwrap_or(rest.len()));
        rest = rest.skip(rest.len().min(field.len() + 1));
        match memchr(b':', store.text(field)) {
            Some(colon) => store.push(field.slice(0..colon), Value::Str(field.skip(colon + 1))),
            None if field.is_empty() => {}
            None => {
                store.discard(mark);
                return None;
            }
        }
    }
    let body = store.finish(mark);
    match store.fields(body) {
        // Any label will do among others, but a sentence with a colon in it is no LTSV.
        [only] if !is_standard_label(store.text(only.key)) => None,
        _ => Some(body),
    }
}

fn is_standard_label(label: &[u8]) -> bool {
    !label.is_empty() && label.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(byte))
}

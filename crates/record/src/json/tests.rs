//! The portable path and the one that this processor takes must agree. `tests/codecs.rs` holds the latter against
//! `serde_json`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::read::read_with;
use super::vectors::{Portable, Vectors, with_best};
use super::write::Pen;
use super::{Error, Writer};
use crate::{Store, Value};

/// Pieces of JSON and of what goes wrong in it, in runs that cross the windows.
fn soup() -> impl Strategy<Value = Vec<u8>> {
    let marks = ["\"", "\\", "\\\"", "\\n", "\\u00e9", "\\ud83d", "\\ude00", "\n", "\t", "\r", "\x7f", " ", "\",\""];
    let piece = prop_oneof![
        3 => "[a-z ]{0,70}".prop_map(String::into_bytes),
        4 => prop::sample::select(marks.to_vec()).prop_map(Vec::from),
        2 => any::<char>().prop_map(|character| character.to_string().into_bytes()),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    prop::collection::vec(piece, 0..24).prop_map(|pieces| pieces.concat())
}

fn rewrite(vectors: impl Vectors, source: &[u8], padding: usize) -> Result<Vec<u8>, Error> {
    let (mut store, mut out) = (Store::default(), Vec::new());
    let text = store.add_text(source);
    store.add_text("\"".repeat(padding));
    let (value, _) = read_with(vectors, &mut store, text, true, false)?;
    Pen { writer: Writer::UTF8, vectors }.value(&mut out, &store, value);
    Ok(out)
}

fn quote(vectors: impl Vectors, writer: Writer, bytes: &[u8], padding: usize) -> Vec<u8> {
    let (mut store, mut out) = (Store::default(), Vec::new());
    let item = crate::Field::item(store.add_str(bytes));
    store.add_text("\u{e9}".repeat(padding));
    let array = Value::Array(store.add_fields([item]));
    Pen { writer, vectors }.value(&mut out, &store, array);
    out
}

#[test]
fn a_shared_map_is_written_as_any_other() {
    for source in [r#"[{"a":1,"a":[2]},{"a":3}]"#, r#"[{"é":1}]"#, r#"[{"a":1e15}]"#] {
        let mut store = Store::default();
        let text = store.add_text(source);
        let Ok(value @ Value::Array(items)) = super::parse(&mut store, text) else { panic!("{source}") };
        let written = |store: &Store| {
            [Writer::ASCII, Writer::UTF8, Writer::RUBY].map(|writer| {
                let mut out = Vec::new();
                writer.value(&mut out, store, value);
                out
            })
        };
        let (before, first) = (written(&store), store.fields(items)[0].value.as_map().unwrap());
        super::prepare_shared(&mut store, first);
        assert_eq!(written(&store), before);
    }
}

proptest! {
    #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_path_reads_alike(text in soup(), padding in 0..80usize) {
        let source = [b"[\"", &text[..], b"\"]"].concat();
        prop_assert_eq!(with_best!(vectors => rewrite(vectors, &source, padding)), rewrite(Portable, &source, 0));
    }

    #[test]
    fn every_path_writes_the_lossy_text(text in soup(), padding in 0..40usize, escape_unicode: bool) {
        let writer = Writer { escape_unicode, ..Writer::UTF8 };
        let written = quote(Portable, writer, &text, 0);
        prop_assert_eq!(&with_best!(vectors => quote(vectors, writer, &text, padding)), &written);
        prop_assert_eq!(serde_json::from_slice::<[String; 1]>(&written).unwrap(), [String::from_utf8_lossy(&text)]);
        prop_assert_eq!(rewrite(Portable, &written, padding), Ok(quote(Portable, Writer::UTF8, &text, 0)));
    }
}

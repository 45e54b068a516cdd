//! What the fuzz targets share. The first byte of an input chooses among a target's decoders.

mod confine;

use skidway_plugin::{Plugin, testing};
use skidway_record::json::Writer;
use skidway_record::msgpack::{Reader, write};
use skidway_record::{Batch, Store, Text, Value};

pub use confine::{confine, scratch};

/// Gives the input, past its first byte, to the case which that byte chooses.
pub fn choose(input: &[u8], cases: &[fn(&[u8])]) {
    if let Some((&choice, rest)) = input.split_first() {
        cases[usize::from(choice) % cases.len()](rest);
    }
}

/// The text before a line of `--`, such as a pattern, and the bytes after it, to which that is applied.
pub fn two_parts(input: &[u8]) -> (String, &[u8]) {
    let end = input.windows(4).position(|window| window == b"\n--\n").unwrap_or(input.len());
    (String::from_utf8_lossy(&input[..end]).into_owned(), input.get(end + 4..).unwrap_or_default())
}

pub fn named<T: ?Sized>(plugins: &'static [Plugin<T>], name: &str) -> &'static Plugin<T> {
    plugins.iter().find(|plugin| plugin.name == name).expect("a plugin of this name")
}

/// Records with each kind of value, for filters and expressions.
pub fn sample_batch() -> Batch {
    testing::batch(&[
        r#"{"log":"GET /a?b=1 200 größe","message":"a b,c","level":"info","n":7,"f":-1.5,"ok":true,"none":null}"#,
        r#"{"a":{"b":[1,"two",{"c":3}]},"log":"{\"x\":1}","time":"2024-03-01T10:00:00Z","n":9223372036854775807}"#,
        r#"{"a":"","b":[],"n":-9223372036854775808,"f":1e308}"#,
        "{}",
    ])
}

/// Whatever was decoded must come out as valid JSON, and as MessagePack that reads back the same. Gives the latter.
pub fn check_value(store: &Store, value: Value) -> Vec<u8> {
    for writer in [Writer::ASCII, Writer::UTF8] {
        let mut json = Vec::new();
        writer.value(&mut json, store, value);
        if let Err(error) = serde_json::from_slice::<serde_json::Value>(&json) {
            assert!(error.to_string().starts_with("recursion limit"), "{error}: {}", json.escape_ascii());
        }
    }
    let packed = pack(store, value);
    let mut reader = Reader::new(Text::at(0..packed.len())).with_max_depth(usize::MAX);
    let mut copy = Store::from_block(packed.clone());
    let read = reader.value(&mut copy).expect("valid MessagePack");
    assert!(reader.rest().is_empty());
    assert_eq!(pack(&copy, read), packed);
    packed
}

fn pack(store: &Store, value: Value) -> Vec<u8> {
    let mut packed = Vec::new();
    write::value(&mut packed, store, value);
    packed
}

/// Checks all values of the batch, and gives the body of each record that goes on.
pub fn check_batch(batch: &Batch) -> Vec<String> {
    let check = |fields| check_value(&batch.store, Value::Map(fields)).escape_ascii().to_string();
    batch.rejected.iter().for_each(|rejected| _ = check(rejected.record.body));
    for record in &batch.records {
        assert!(record.time.nanos() < 1_000_000_000);
        check(record.metadata);
    }
    batch.records.iter().map(|record| check(record.body)).collect()
}

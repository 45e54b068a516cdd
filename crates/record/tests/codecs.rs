//! Holds the codecs against `serde_json` and `rmpv`, on generated values and on damaged encodings of them.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value as Json;
use skidway_record::{MAX_DEPTH, Store, Text, Value, json, msgpack};

fn seeded() -> Config {
    Config { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Rich in what needs escapes, and long enough to cross the scanner's windows.
fn text() -> impl Strategy<Value = String> + Clone {
    let character =
        prop_oneof![6 => proptest::char::range('a', 'e'), 1 => any::<char>(), 1 => Just('"'), 1 => Just('\\')];
    prop::collection::vec(character, 0..40).prop_map(String::from_iter)
}

fn json_value() -> impl Strategy<Value = Json> {
    let leaf = prop_oneof![
        Just(Json::Null),
        any::<bool>().prop_map(Json::from),
        any::<i64>().prop_map(Json::from),
        any::<u64>().prop_map(Json::from),
        any::<f64>().prop_map(Json::from),
        (any::<i32>(), 0..9).prop_map(|(digits, places)| Json::from(f64::from(digits) / 10f64.powi(places))),
        text().prop_map(Json::from),
    ];
    leaf.prop_recursive(4, 40, 6, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..6).prop_map(Json::from),
            prop::collection::vec((text(), inner), 0..6).prop_map(Json::from_iter),
        ]
    })
}

fn msgpack_value() -> impl Strategy<Value = rmpv::Value> {
    let bytes = || prop::collection::vec(any::<u8>(), 0..300);
    let leaf = prop_oneof![
        Just(rmpv::Value::Nil),
        any::<bool>().prop_map(rmpv::Value::from),
        (any::<i64>(), 0..64).prop_map(|(number, shift)| rmpv::Value::from(number >> shift)),
        any::<u64>().prop_map(rmpv::Value::from),
        any::<f64>().prop_map(rmpv::Value::F64),
        text().prop_map(rmpv::Value::from),
        bytes().prop_map(rmpv::Value::Binary),
        (any::<i8>(), bytes()).prop_map(|(kind, bytes)| rmpv::Value::Ext(kind, bytes)),
    ];
    leaf.prop_recursive(3, 60, 20, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..20).prop_map(rmpv::Value::Array),
            prop::collection::vec((text().prop_map(rmpv::Value::from), inner), 0..20).prop_map(rmpv::Value::Map),
        ]
    })
}

/// Parses with other text around it in the store, as a line of a block has.
fn parse(bytes: &[u8]) -> Result<(Store, Value), json::Error> {
    let mut store = Store::from_block([b"1", bytes, b"1\"}] and the next line"].concat());
    json::parse(&mut store, Text::at(1..1 + bytes.len())).map(|value| (store, value))
}

fn rewrite(bytes: &[u8], writer: json::Writer) -> Result<Vec<u8>, json::Error> {
    let (store, value) = parse(bytes)?;
    let mut out = Vec::new();
    writer.value(&mut out, &store, value);
    Ok(out)
}

fn repack(bytes: &[u8]) -> Result<Vec<u8>, msgpack::Error> {
    let mut store = Store::from_block(bytes.to_vec());
    let value = msgpack::Reader::new(Text::at(0..bytes.len())).value(&mut store)?;
    let mut out = Vec::new();
    msgpack::write::value(&mut out, &store, value);
    Ok(out)
}

fn pack(value: &rmpv::Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).unwrap();
    bytes
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn json_comes_out_as_serde_json_put_it_in(value in json_value(), pretty: bool) {
        let source = if pretty { format!("{value:#}") } else { value.to_string() };
        let ascii = rewrite(source.as_bytes(), json::Writer::ASCII).unwrap();
        prop_assert!(ascii.is_ascii());
        // Reading the ASCII form again puts the `\u` escapes through the reader too.
        for written in [rewrite(&ascii, json::Writer::UTF8).unwrap(), ascii] {
            prop_assert_eq!(serde_json::from_slice::<Json>(&written).unwrap().to_string(), value.to_string());
        }
    }

    #[test]
    fn damaged_json_is_judged_as_serde_json_judges_it(
        value in json_value(),
        place: prop::sample::Index,
        byte in prop::sample::select(&b"{}[]\",:\\ .eE+-19tn"[..]),
    ) {
        let mut source = rewrite(value.to_string().as_bytes(), json::Writer::ASCII).unwrap();
        *place.get_mut(&mut source) = byte;
        match (serde_json::from_slice::<Json>(&source), rewrite(&source, json::Writer::UTF8)) {
            (Ok(theirs), Ok(ours)) => prop_assert_eq!(serde_json::from_slice::<Json>(&ours).unwrap(), theirs),
            (Err(_), Err(_)) => {}
            // Half of a surrogate pair is ours to replace.
            (Err(_), Ok(ours)) => prop_assert!(String::from_utf8(ours).unwrap().contains('\u{fffd}'), "accepted"),
            (Ok(_), Err(error)) => prop_assert!(false, "refused: {error}"),
        }
    }

    #[test]
    fn a_cut_json_array_is_incomplete(value in json_value(), place: prop::sample::Index) {
        let source = format!("[{value}]").into_bytes();
        prop_assert_eq!(parse(&source[..place.index(source.len())]).err(), Some(json::Error::Incomplete));
    }

    #[test]
    fn any_bytes_are_written_as_their_lossy_text(bytes in prop::collection::vec(any::<u8>(), 0..60)) {
        for writer in [json::Writer::ASCII, json::Writer::UTF8] {
            let mut out = Vec::new();
            writer.string(&mut out, &bytes);
            prop_assert_eq!(serde_json::from_slice::<String>(&out).unwrap(), String::from_utf8_lossy(&bytes));
        }
    }

    #[test]
    fn of_duplicate_keys_the_last_is_written(keys in prop::collection::vec("[ab]{0,7}", 0..130)) {
        let entries: Vec<_> = keys.iter().enumerate().map(|(place, key)| format!("\"{key}\":{place}")).collect();
        let last = (0..keys.len()).filter(|&place| !keys[place + 1..].contains(&keys[place]));
        let expected: Vec<_> = last.map(|place| entries[place].as_str()).collect();
        let written = rewrite(format!("{{{}}}", entries.join(",")).as_bytes(), json::Writer::UTF8).unwrap();
        prop_assert_eq!(String::from_utf8(written).unwrap(), format!("{{{}}}", expected.join(",")));
    }

    #[test]
    fn msgpack_comes_out_as_rmpv_put_it_in(value in msgpack_value(), place: prop::sample::Index) {
        let bytes = pack(&value);
        prop_assert_eq!(&repack(&bytes).unwrap(), &bytes);
        prop_assert_eq!(repack(&bytes[..place.index(bytes.len())]), Err(msgpack::Error::Incomplete));
    }

    #[test]
    fn damaged_msgpack_is_incomplete_where_rmpv_finds_it_so(value in msgpack_value(), place: prop::sample::Index, byte: u8) {
        let mut bytes = pack(&value);
        *place.get_mut(&mut bytes) = byte;
        let theirs = rmpv::decode::read_value_ref(&mut &bytes[..]);
        match repack(&bytes) {
            Ok(_) => prop_assert!(theirs.is_ok()),
            Err(msgpack::Error::Incomplete) => prop_assert!(theirs.is_err()),
            Err(error) => prop_assert!(matches!(error, msgpack::Error::UnusedMarker | msgpack::Error::NestedKey)),
        }
    }
}

#[test]
fn nesting_is_taken_up_to_the_limit_and_no_further() {
    let arrays = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth)).into_bytes();
    assert_eq!(rewrite(&arrays(MAX_DEPTH), json::Writer::UTF8), Ok(arrays(MAX_DEPTH)));
    assert_eq!(parse(&arrays(MAX_DEPTH + 1)).err(), Some(json::Error::TooDeep));

    let packed = |depth| [vec![0x91; depth], vec![0xc0]].concat();
    let on_a_large_stack = std::thread::Builder::new().stack_size(16 << 20).spawn(move || {
        assert_eq!(repack(&packed(MAX_DEPTH)), Ok(packed(MAX_DEPTH)));
        assert_eq!(repack(&packed(MAX_DEPTH + 1)), Err(msgpack::Error::TooDeep(MAX_DEPTH)));
    });
    on_a_large_stack.unwrap().join().unwrap();
}

#[test]
fn a_huge_length_without_its_bytes_is_only_incomplete() {
    for marker in [0xdb, 0xc6, 0xdd, 0xdf] {
        assert_eq!(repack(&[marker, 0xff, 0xff, 0xff, 0xff, 1]), Err(msgpack::Error::Incomplete));
    }
}

#[test]
fn a_key_that_is_no_string_becomes_its_text() {
    assert_eq!(repack(&[0x81, 42, 0xc0]), Ok(vec![0x81, 0xa2, b'4', b'2', 0xc0]));
}

#[test]
fn only_integers_beyond_64_bits_keep_their_digits_as_text() {
    let mut store = Store::default();
    let text =
        store.add_text("[18446744073709551615,18446744073709551616,-9223372036854775809,1e2,0.1234567890123456]");
    let kept = json::parse_keeping_digits(&mut store, text).unwrap();
    let expected = r#"[18446744073709551615,"18446744073709551616","-9223372036854775809",100.0,0.1234567890123456]"#;
    assert_eq!(json::to_string(&store, kept), expected);
    let text = store.add_text("18446744073709551616");
    assert!(matches!(json::parse(&mut store, text), Ok(Value::Float(_))));
}

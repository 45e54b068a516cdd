//! What happens to values on their way through Lua.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use skidway_plugin::FilterContext;
use skidway_record::{MAX_DEPTH, Value};

use super::*;

const AWKWARD: &str = r#"{"z":null,"id":18446744073709551615,"ratio":1.0,"list":[null,-0.0,null],"a":{},"b":[]}"#;

fn json_object() -> impl Strategy<Value = String> {
    fn object(values: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
        let entries = prop::collection::btree_map("[a-c1.]{0,3}", values, 0..6);
        let entries = entries.prop_map(|map| map.iter().map(|(key, value)| format!("{key:?}:{value}")).collect());
        Strategy::prop_shuffle(entries).prop_map(|entries: Vec<_>| format!("{{{}}}", entries.join(",")))
    }
    let scalar = prop_oneof![
        "null|true|false|\"[a-z]{0,3}\"|-?[0-9]\\.[05]|900719925474099[0-9]",
        any::<i64>().prop_map(|number| number.to_string()),
        any::<u64>().prop_map(|number| number.to_string()),
    ];
    object(scalar.prop_recursive(3, 24, 5, |inner| {
        let array = prop::collection::vec(inner.clone(), 0..5).prop_map(|items| format!("[{}]", items.join(",")));
        prop_oneof![array, object(inner)]
    }))
}

proptest! {
    #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn untouched_records_are_exact_even_when_held_over(objects in prop::collection::vec(json_object(), 8)) {
        let objects: Vec<_> = objects.iter().map(String::as_str).collect();
        let expected = bodies(&testing::batch(&objects));
        for options in ["", "enable_flb_null on"] {
            prop_assert_eq!(&bodies(&testing::apply(&mut *editing("", options), &objects)), &expected);

            let holding = "if r.flush then return 2, time, held end held = held or {} held[#held + 1] = r return -1";
            let mut filter = editing(holding, options);
            testing::apply(&mut *filter, &objects);
            prop_assert_eq!(&bodies(&testing::apply(&mut *filter, &[r#"{"flush":true}"#])), &expected);
        }
    }
}

#[test]
fn moved_and_split_tables_stay_exact() {
    let nested = format!(r#"{{"old":{AWKWARD}}}"#);
    assert_eq!(edit("r.new, r.old = {r.old}, nil", &nested), format!(r#"{{"new":[{AWKWARD}]}}"#));
    assert_eq!(edit("return 2, time, {r.old, r.old}", &nested), format!("{AWKWARD}\n{AWKWARD}"));
    assert_eq!(edit("setmetatable(r.old, nil)", &nested), nested);
}

#[test]
fn a_large_integer_stays_exact_under_another_key_unless_it_is_ambiguous() {
    assert_eq!(edit("r.b, r.a = r.a, nil", r#"{"a":9007199254740993}"#), r#"{"b":9007199254740993}"#);
    let twins = r#"{"a":1700000000000000001,"b":1700000000000000002"#;
    assert_eq!(edit("r.c = r.a", &format!("{twins}}}")), format!(r#"{twins},"c":1700000000000000000}}"#));
}

#[test]
fn a_copy_keeps_the_order_and_numbers_of_the_record_that_it_replaces() {
    let copy = "local new = {a = 0} for key, value in pairs(r) do new[key] = value end";
    let (record, expected) = (r#"{"z":1.0,"y":null,"x":2}"#, r#"{"z":1.0,"x":2,"a":0}"#);
    assert_eq!(edit(&format!("{copy} return 2, time, new"), record), expected);
    assert_eq!(edit(&format!("{copy} return 2, time, {{new}}"), record), expected);
}

#[test]
fn a_null_goes_when_the_script_assigns_to_it() {
    let edits = "r.a = nil; r.b = 1; r.c = 1; r.c = nil; rawset(r, 'd', 2); r.other = nil";
    assert_eq!(edit(edits, r#"{"a":null,"b":null,"c":null,"d":null,"e":null}"#), r#"{"b":1,"d":2,"e":null}"#);
}

#[test]
fn trailing_nulls_stay_until_the_array_changes_length() {
    assert_eq!(edit("r.a[1] = 5; r.b[1] = nil", r#"{"a":[1,null],"b":[1,null]}"#), r#"{"a":[5,null],"b":[]}"#);
}

#[test]
fn of_duplicate_keys_only_the_one_that_the_script_saw_remains() {
    let batch = apply("r.card = '****'", "", r#"{"card":"1111","n":null,"card":"2222","n":null}"#);
    assert_eq!(batch.records[0].body.len(), 2);
    assert_eq!(bodies(&batch), [r#"{"card":"****","n":null}"#]);
}

#[test]
fn binary_values_keep_their_type_and_unchanged_text_is_not_copied() {
    let mut batch = testing::batch(&[r#"{"a":"x","b":"y","c":"z"}"#]);
    let fields = batch.store.fields_mut(batch.records[0].body);
    let texts = [0, 1, 2].map(|index| fields[index].value.as_str().unwrap());
    (fields[0].value, fields[1].value) = (Value::Bin(texts[0]), Value::Ext(7, texts[1]));
    let before = format!("{fields:?}");
    editing("assert(r.a .. r.b == 'xy')", "").apply(&mut batch, &mut FilterContext::default());
    assert_eq!(format!("{:?}", batch.store.fields(batch.records[0].body)), before);
}

#[test]
fn a_wide_record_keeps_its_order() {
    let entries: Vec<_> = (0..5000).rev().map(|n| format!(r#""k{n}":{}"#, ["null", "1.0"][n % 2])).collect();
    let entries = entries.join(",");
    assert_eq!(edit("r.a = 1", &format!("{{{entries}}}")), format!(r#"{{{entries},"a":1}}"#));
}

#[test]
fn tables_that_are_no_plain_arrays_lose_nothing() {
    for (table, expected) in [
        ("{1, nil, 3}", "[1,null,3]"),
        ("{[1e9] = 1, [20] = 2}", r#"{"20":2,"1000000000":1}"#),
        ("{'a', n = 1}", r#"{"1":"a","n":1}"#),
        ("{[0] = 1, [1.5] = 2, [true] = 3, [2^40] = 4}", r#"{"0":1,"1.5":2,"1099511627776":4,"true":3}"#),
        ("setmetatable({}, {type = 1})", "[]"),
        ("setmetatable({5}, {type = 2})", r#"{"1":5}"#),
        ("{0/0, 1/0, 2^62}", "[null,null,4611686018427387904]"),
    ] {
        assert_eq!(edit(&format!("r.t = {table}"), "{}"), format!(r#"{{"t":{expected}}}"#));
    }
}

#[test]
fn typed_keys_leave_alone_what_they_would_damage() {
    let options = "type_int_key id nan whole\ntype_array_key empty full";
    let record = r#"{"id":9007199254740993,"whole":2.0,"empty":{},"full":{"a":1}}"#;
    let expected = r#"{"id":9007199254740993,"whole":2,"empty":[],"full":{"a":1},"nan":null}"#;
    assert_eq!(edit_with("r.nan = 0/0", options, record), expected);
}

#[test]
fn nesting_is_limited_to_512_levels() {
    let deepest = format!("{}1{}", r#"{"a":"#.repeat(MAX_DEPTH), "}".repeat(MAX_DEPTH));
    assert_eq!(edit("", &deepest), deepest);
    assert_has(&apply("r = {a = r}", "", &deepest).rejected[0].reason, "nested more than 512 levels");
}

#[test]
fn what_no_record_can_hold_is_an_error() {
    for (statements, reason) in [
        ("r.me = {r}", "filter.lua:1: cb returned a record with a table that contains itself"),
        ("r.f = print", "a function as a value"),
        ("r.n = 1LL", "cdata as a value"),
        ("r[{}] = 1", "a table as a key"),
        ("r = {[1000] = 1} for _ = 1, 100 do r = {a = r, b = r} end", "more than 4194304 new values"),
    ] {
        assert_has(&failure(statements), reason);
    }
}

#[test]
fn memory_stays_level_when_every_record_has_new_keys() {
    let mut filter = editing("if r.ask then collectgarbage() r.ask = collectgarbage('count') < 1000 end", "");
    let records: Vec<_> = (0..10_000).map(|n| format!(r#"{{"key {n}":null}}"#)).collect();
    testing::apply(&mut *filter, &records.iter().map(String::as_str).collect::<Vec<_>>());
    assert_eq!(bodies(&testing::apply(&mut *filter, &[r#"{"ask":1}"#])), [r#"{"ask":true}"#]);
}

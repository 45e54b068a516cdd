//! Loading, the callback's arguments and results, and failures.

use skidway_plugin::FilterContext;
use skidway_record::{Fields, Group, Time, Value, json};

use super::*;

fn old_time() -> Time {
    Time::new(1_709_287_200, 123_456_789)
}

fn time_after(timestamp: &str, options: &str) -> Time {
    let mut batch = testing::batch(&["{}"]);
    batch.records[0].time = old_time();
    editing(&format!("return 1, {timestamp}, r"), options).apply(&mut batch, &mut FilterContext::default());
    batch.records[0].time
}

#[test]
fn an_untouched_time_keeps_its_nanoseconds() {
    assert_eq!(time_after("time", ""), old_time());
    assert_eq!(time_after("time", "time_as_table on"), old_time());
}

#[test]
fn a_time_may_be_returned_in_either_form() {
    assert_eq!(time_after("'12.5'", "time_as_table on"), Time::new(12, 500_000_000));
    assert_eq!(time_after("{sec = 12}", ""), Time::new(12, 0));
    assert_eq!(time_after("{sec = 12, nsec = -1}", ""), Time::new(11, 999_999_999));
    assert_eq!(time_after("{sec = 12, nsec = 2e9 + 5}", ""), Time::new(14, 5));
}

#[test]
fn a_bad_time_leaves_the_old_one() {
    for bad in ["nil", "0/0", "1/0", "time * 1000", "'soon'", "{}", "{sec = 1, nsec = 0/0}", "{sec = 1e300}"] {
        assert_eq!(time_after(bad, ""), old_time(), "{bad}");
    }
}

/// Each record's metadata and body, after a five-argument callback returns `results`.
fn with_metadata(results: &str) -> Result<Vec<String>, String> {
    let mut batch = testing::batch(&[r#"{"g":1}"#, r#"{"m":null}"#, r#"{"r":3}"#]);
    let [group, metadata] = [0, 0].map(|first| batch.records.remove(first).body);
    batch.group = Some(Group { metadata: Fields::EMPTY, attributes: group });
    batch.records[0].metadata = metadata;
    let mut filter = started(&format!("function cb(tag, time, g, m, r) return 2, time, {results} end"), "");
    filter.apply(&mut batch, &mut FilterContext::default());
    if let Some(rejected) = batch.rejected.pop() {
        assert!(batch.records.is_empty());
        return Err(rejected.reason);
    }
    let show = |fields| json::to_string(&batch.store, Value::Map(fields));
    Ok(batch.records.iter().map(|record| show(record.metadata) + &show(record.body)).collect())
}

#[test]
fn five_arguments_bring_the_group_and_the_metadata() {
    assert_eq!(with_metadata("r, g").unwrap(), [r#"{"r":3}{"g":1}"#]);
    assert_eq!(with_metadata("nil, r").unwrap(), [r#"{"m":null}{"r":3}"#]);
}

#[test]
fn the_parts_of_a_split_share_the_metadata_or_get_their_own() {
    assert_eq!(with_metadata("m, {r, g}").unwrap(), [r#"{"m":null}{"r":3}"#, r#"{"m":null}{"g":1}"#]);
    assert_eq!(with_metadata("{m, g}, {r, r}").unwrap(), [r#"{"m":null}{"r":3}"#, r#"{"g":1}{"r":3}"#]);
    assert_has(&with_metadata("{m}, {r, r}").unwrap_err(), "differ in length");
    assert_has(&with_metadata("m, {r, 5}").unwrap_err(), "an item that is no record");
}

#[test]
fn a_failed_record_is_set_aside_unchanged_and_its_neighbours_go_on() {
    let script = "function cb(tag, time, r)\n r.seen = true\n r.n = r.n + 1\n return 2, time, r\nend";
    let batch = testing::apply(&mut *started(script, ""), &[r#"{"n":1}"#, r#"{"x":1}"#, r#"{"n":3}"#]);
    assert_eq!(bodies(&batch), [r#"{"n":2,"seen":true}"#, r#"{"n":4,"seen":true}"#]);
    assert_eq!(json::to_string(&batch.store, Value::Map(batch.rejected[0].record.body)), r#"{"x":1}"#);
    assert_has(&batch.rejected[0].reason, "filter.lua:3: attempt to perform arithmetic");
}

#[test]
fn every_kind_of_error_names_the_line() {
    for (statements, reason) in [
        ("\nerror('bare', 0)", "filter.lua:2: bare"),
        ("\nerror({})", "filter.lua:2: table"),
        ("\nerror(setmetatable({}, {__tostring = error}))", "filter.lua:"),
        ("\nlocal function f() return 1 + f() end f()", "filter.lua:2: stack overflow"),
        ("\ncoroutine.yield()", "filter.lua:"),
        ("\nio.write({})", "filter.lua:2: bad argument #1 to 'write'"),
        ("\nreturn 2, time", "filter.lua:1: cb returned nil in place of the record"),
    ] {
        assert_has(&failure(statements), reason);
    }
}

#[test]
fn on_error_pass_sends_the_record_on_unchanged() {
    assert_eq!(edit_with("r.n = 2 error('no')", "on_error pass", r#"{"n":1}"#), r#"{"n":1}"#);
}

#[test]
fn without_protected_mode_an_error_ends_the_run() {
    let mut environment = testing::environment();
    let options = "code function cb() error('no') end\ncall cb\nprotected_mode off";
    let mut filter = testing::build_in(&mut environment, &PLUGIN, options).unwrap();
    filter.start().unwrap();
    assert_eq!(testing::apply(&mut *filter, &["{}"]).rejected[0].reason, "code:1: no");
    assert_eq!((environment.stop.is_set(), environment.stop.status()), (true, 1));
}

#[test]
fn building_finds_a_misspelt_call_unless_the_function_may_come_from_elsewhere() {
    let problem = build("local json = require('cjson')\nfunction cb2() end", "").err().unwrap();
    assert_has(&problem, "no global function `cb` to call; did you mean `cb2`?");
    for definition in ["cb = f", "_G['c' .. 'b'] = f", "require('mine')", "dofile('mine.lua')"] {
        assert!(build(format!("function f() end {definition}"), "").is_ok(), "{definition}");
    }
}

#[test]
fn building_compiles_the_script_and_starting_runs_it() {
    assert_has(&build("x =\n= 1", "").err().unwrap(), "filter.lua:2: unexpected symbol");
    for (script, problem) in [
        ("error('at load')", "filter.lua:1: at load"),
        ("local function cb() end", "no global function `cb`"),
        ("function cb() end function cb_init() return -1 end", "cb_init returned -1"),
        ("function cb() end function cb_init() return false end", "cb_init returned false"),
    ] {
        assert_has(&build(script, "").unwrap().start().unwrap_err().to_string(), problem);
    }
}

#[test]
fn a_script_saved_on_windows_works_or_the_message_says_why_not() {
    let mut filter = started("\u{feff}function cb(tag, time, r)\r\n return 2, time, {s = [[a\r\nb]]}\r\nend\r\n", "");
    assert_eq!(bodies(&testing::apply(&mut *filter, &["{}"])), [r#"{"s":"a\nb"}"#]);
    assert_has(&build(b"\xff\xfex\0", "").err().unwrap(), "UTF-16");
}

#[test]
fn a_finalizer_that_fails_or_calls_cjson_harms_no_record() {
    let statements = "local cjson = require('cjson')
        getmetatable(newproxy(true)).__gc = function() cjson.decode('[1]') if r.fail then error('late') end end
        r.a = cjson.decode(cjson.encode(r.a))";
    let mut records = vec![r#"{"a":[["x"],["y"]]}"#; 2000];
    records[0] = r#"{"a":1,"fail":true}"#;
    assert_eq!(bodies(&testing::apply(&mut *editing(statements, ""), &records)), records);
}

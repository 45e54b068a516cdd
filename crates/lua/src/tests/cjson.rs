use super::*;

/// What `expression` gives after `setup`, or the message of its error.
fn evaluate(setup: &str, expression: &str) -> String {
    let statements = format!(
        "local cjson, safe = require('cjson'), require('cjson.safe') {setup}
        r = {{text = tostring(select(2, pcall(function() return {expression} end)))}}"
    );
    let batch = apply(&statements, "", r#"{"z":null,"id":9007199254740993,"list":[]}"#);
    let text = batch.store.get(batch.records[0].body, b"text").unwrap();
    String::from_utf8_lossy(batch.store.str(text).unwrap()).into_owned()
}

#[test]
fn values_are_encoded_as_lua_cjson_does() {
    for (value, expected) in [
        ("{b = {1, 2.5, 'é\\n'}, a = cjson.null}", r#"{"a":null,"b":[1,2.5,"é\n"]}"#),
        ("'/a/b'", r#""\/a\/b""#),
        ("nil", "null"),
        ("{{}, cjson.empty_array, setmetatable({}, cjson.array_mt)}", "[{},[],[]]"),
        ("setmetatable({}, cjson.empty_array_mt)", "[]"),
        ("{{[3] = 1}, {[404] = 1}}", r#"[[null,null,1],{"404":1}]"#),
        ("r", r#"{"z":null,"id":9007199254740993,"list":[]}"#),
        ("print", "Cannot serialise a function as a value"),
        ("{0/0}", "Cannot serialise number: must not be NaN or Infinity"),
    ] {
        assert_eq!(evaluate("", &format!("cjson.encode({value})")), expected);
    }
}

#[test]
fn settings_change_the_encoding() {
    for (setting, value, expected) in [
        ("encode_empty_table_as_object(false)", "{}", "[]"),
        ("encode_escape_forward_slash('off')", "'/'", r#""/""#),
        ("encode_number_precision(3)", "{math.pi, 12345}", "[3.14,12345]"),
        ("encode_invalid_numbers('null')", "{1/0}", "[null]"),
        ("encode_skip_unsupported_value_types(true)", "{a = print, b = 1}", r#"{"b":1}"#),
        ("encode_sparse_array(true, 1, 1)", "{[2] = 1}", r#"{"2":1}"#),
        ("encode_sparse_array(false, 0)", "{[2^31] = 1}", "Cannot serialise more than 4194304 new values"),
        ("encode_max_depth(1)", "{{}}", "Cannot serialise tables nested more than 1 levels deep"),
        ("new().encode_empty_table_as_object(false)", "{}", "{}"),
    ] {
        assert_eq!(evaluate(&format!("cjson.{setting}"), &format!("cjson.encode({value})")), expected);
    }
}

#[test]
fn decoding_gives_plain_tables_and_null() {
    for (setup, expression, expected) in [
        ("", r#"cjson.decode('{"a":[null]}').a[1] == cjson.null"#, "true"),
        ("", r#"cjson.decode('"\\ud83d\\ude00"')"#, "😀"),
        ("", "getmetatable(cjson.decode('[1]'))", "nil"),
        ("", "cjson.encode(cjson.decode('[[],{}]'))", "[[],{}]"),
        ("cjson.decode_array_with_array_mt(true)", "getmetatable(cjson.decode('[1]')) == cjson.array_mt", "true"),
        ("cjson.decode_max_depth(1)", "cjson.decode('[[]]')", "the JSON is nested more than 1 levels deep"),
        ("", "cjson.decode(('['):rep(1e6))", "the JSON is nested more than 512 levels deep"),
        ("", "cjson.decode('[1] x')", "invalid JSON at byte 5"),
    ] {
        assert_eq!(evaluate(setup, expression), expected);
    }
}

#[test]
fn the_safe_module_returns_its_errors() {
    assert_eq!(evaluate("", "safe.decode('{')"), "nil");
    assert_eq!(evaluate("", "select(2, safe.decode('{'))"), "the JSON ends too early");
    assert_has(&evaluate("", "select(2, safe.decode(nil))"), "expected a string, got nil");
    assert_eq!(evaluate("", "safe.encode(print)"), "nil");
}

#[test]
fn its_markers_work_in_records_and_its_errors_name_the_line() {
    let markers = "local cjson = require('cjson') r.a, r.b = cjson.null, cjson.empty_array";
    assert_eq!(edit(markers, "{}"), r#"{"a":null,"b":[]}"#);
    assert_has(&failure("\nrequire('cjson').decode('{')"), "filter.lua:2: the JSON ends too early");
}

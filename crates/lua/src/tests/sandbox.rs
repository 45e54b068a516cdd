use super::*;

#[test]
fn blocked_features_fail_with_the_line_and_the_remedy() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("native.so"), "").unwrap();
    let setup = format!(
        "local folder = '{}/'
        package.path, package.cpath = folder .. '?.lua', folder .. '?.so'
        local bytecode = string.dump(function() end)
        local file = io.open(folder .. 'compiled.lua', 'wb') file:write(bytecode) file:close()",
        folder.path().display()
    );
    for statement in [
        "os.execute('true')",
        "require('os').execute('true')",
        "package.loaded.io.popen('true')",
        "package.loadlib(folder .. 'native.so', '*')",
        "require('native')",
        "require('ffi')",
        "package.preload.ffi()",
        "loadstring('return 1LL')() require('ffi')",
        "require('jit.util')",
        "jit.attach(print, 'record')",
        "require('string.buffer').new():reserve(1)",
        "debug.getregistry()",
        "require('debug').getupvalue(load, 1)",
        "load(bytecode, 'name', 'b')",
        "loadstring(bytecode)",
        "load(bytecode:gmatch('.+'))",
        "loadfile(folder .. 'compiled.lua')",
        "dofile(folder .. 'compiled.lua')",
        "require('compiled')",
    ] {
        let reason = failure(&format!("{setup}\n{statement}"));
        assert_has(&reason, "filter.lua:5: ");
        assert_has(&reason, "set `sandbox: off`");
    }
}

#[test]
fn the_script_itself_may_not_be_bytecode() {
    assert_has(&build(b"\x1bLJ\x02", "").err().unwrap(), "loads only with `sandbox: off`");
}

#[test]
fn harmless_neighbours_of_blocked_features_work() {
    let statements = "
        local frame = debug.getinfo(1)
        r.line, r.func, r.trace = frame.currentline, frame.func, type(debug.traceback())
        r.loaded = load('return x', 'name', 't', {x = 5})()
        r.broken = select(2, loadstring('x =', '=text'))
        r.buffer = require('string.buffer').new():put('a', 1):tostring()
        r.missing = select(2, pcall(require, 'absent')):match('not found')";
    let expected = concat!(
        r#"{"broken":"text:1: unexpected symbol near '<eof>'","buffer":"a1","line":2,"loaded":5,"#,
        r#""missing":"not found","trace":"string"}"#
    );
    assert_eq!(edit(statements, "{}"), expected);
}

#[test]
fn with_the_sandbox_off_ffi_and_bytecode_work() {
    let statements = "r.size = require('ffi').sizeof('int32_t'); r.n = load(string.dump(function() return 7 end))()";
    assert_eq!(edit_with(statements, "sandbox off", "{}"), r#"{"n":7,"size":4}"#);
}

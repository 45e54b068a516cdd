//! A script's source, and what its text shows before it runs.

use std::path::Path;

use memchr::memmem;

#[derive(Clone)]
pub struct Script {
    /// What messages call it.
    pub name: String,
    pub source: Vec<u8>,
}

/// Text that gives away a use of something that the sandbox blocks, and what to call it.
const SANDBOXED: &[(&str, &str)] = &[
    ("os.execute", "os.execute"),
    ("io.popen", "io.popen"),
    ("package.loadlib", "package.loadlib"),
    ("package.cpath", "C modules"),
    ("require\"ffi\"", "ffi"),
    ("require,\"ffi\"", "ffi"),
];

/// Words by which a script can define a global that its own text doesn't name.
const INDIRECT: &[&str] = &["_G", "dofile", "getfenv", "getregistry", "load", "loadfile", "loadlib", "loadstring"];

impl Script {
    pub fn inline(code: &str) -> Script {
        Script { name: "code".into(), source: code.into() }
    }

    /// LuaJIT itself copes with CRLF, a UTF-8 byte order mark and a `#!` line.
    pub fn read(path: &Path) -> Result<Script, String> {
        let name = path.display().to_string();
        let source = std::fs::read(path).map_err(|error| format!("can't read the script {name}: {error}"))?;
        if matches!(source[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(format!("the script {name} is saved as UTF-16; save it as UTF-8"));
        }
        Ok(Script { name, source })
    }

    /// LuaJIT refuses bytecode that starts anywhere later.
    pub fn is_bytecode(&self) -> bool {
        self.source.starts_with(b"\x1b")
    }

    /// The first line on which each blocked feature appears. This only warns early; the sandbox does the blocking.
    pub fn sandboxed_uses(&self) -> Vec<(usize, &'static str)> {
        let code = essentials(&self.source);
        let first_use = |&(text, feature): &(&str, &'static str)| {
            let at = memmem::find(&code, text.as_bytes())?;
            Some((1 + memchr::memchr_iter(b'\n', &code[..at]).count(), feature))
        };
        SANDBOXED.iter().filter_map(first_use).collect()
    }

    /// The functions that the script does name, if its text proves that `function` is none of them.
    pub fn functions_instead_of(&self, function: &str) -> Option<Vec<&str>> {
        let source = self.source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.source);
        let words = source.split(|byte| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'_');
        let words: Vec<_> =
            words.filter_map(|word| str::from_utf8(word).ok()).filter(|word| !word.is_empty()).collect();
        let code = essentials(&self.source);
        let count = |text| memmem::find_iter(&code, text).count();
        let is_unsure = self.is_bytecode()
            || count("require") > count("require\"cjson")
            || words.iter().any(|word| *word == function || INDIRECT.contains(word));
        let named: Vec<_> = words.windows(2).filter(|pair| pair[0] == "function").map(|pair| pair[1]).collect();
        (!is_unsure && !named.is_empty()).then_some(named)
    }
}

/// The source without comments, blanks and opening parentheses, and with one kind of quote. Lines keep their numbers.
fn essentials(mut source: &[u8]) -> Vec<u8> {
    let mut code = Vec::new();
    let mut open_quote = None;
    while let Some(&byte) = source.first() {
        let mut length = 1;
        match byte {
            b'-' if open_quote.is_none() && source.starts_with(b"--") => {
                length = comment_length(source);
                code.extend(source[..length].iter().filter(|&&byte| byte == b'\n'));
            }
            b'\\' if source.get(1).is_some_and(|&next| next != b'\n') => length = 2,
            b'"' | b'\'' => {
                open_quote = if open_quote == Some(byte) { None } else { open_quote.or(Some(byte)) };
                code.push(b'"');
            }
            b' ' | b'\t' | b'(' => {}
            b'\n' => {
                open_quote = None;
                code.push(byte);
            }
            _ => code.push(byte),
        }
        source = &source[length..];
    }
    code
}

/// Of the comment that `source` starts with: up to the line's end, or for `--[==[` up to `]==]`.
fn comment_length(source: &[u8]) -> usize {
    let level = source.iter().skip(3).take_while(|&&byte| byte == b'=').count();
    let is_long = source.get(2) == Some(&b'[') && source.get(3 + level) == Some(&b'[');
    let end = if is_long { format!("]{}]", "=".repeat(level)) } else { "\n".into() };
    memmem::find(source, end.as_bytes()).map_or(source.len(), |at| at + end.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uses_are_found_by_line_however_they_are_spaced() {
        let script = Script::inline("x = '--'; io . popen('a')\r\n\r\nlocal ffi = require ( 'ffi' )\nio.popen('b')");
        assert_eq!(script.sandboxed_uses(), [(1, "io.popen"), (3, "ffi")]);
    }

    #[test]
    fn comments_are_not_uses() {
        let script =
            Script::inline("-- io.popen\n--[=[ ]] require 'ffi'\n]=] x = \"\\\"\" -- io.popen\nos.execute()--");
        assert_eq!(script.sandboxed_uses(), [(4, "os.execute")]);
    }
}

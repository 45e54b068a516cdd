//! Grok: regular expressions in which `%{NAME}`, `%{NAME:field}` or `%{NAME:field:type}` stands for a named pattern.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use skidway_options::suggestion;
use skidway_regex::{Flags, Regex};

const STOCK: &str = include_str!("stock.patterns");
const DEEPEST: usize = 32;
const LONGEST: usize = 1 << 20;

/// Patterns by their names.
pub struct Library(HashMap<String, String>);

pub struct Compiled {
    pub regex: Regex,
    /// Each field that has a type, and that type as it is written.
    pub types: Vec<(String, String)>,
}

struct Reference<'a> {
    name: &'a str,
    field: Option<&'a str>,
    kind: Option<&'a str>,
}

impl Library {
    pub fn stock() -> Library {
        let mut library = Library(HashMap::new());
        library.add(STOCK);
        library
    }

    /// Only the stock patterns that name no field of their own.
    pub fn stock_without_fields() -> Library {
        let mut library = Library::stock();
        library.add("URIHOST %{IPORHOST}(?::%{POSINT})?");
        let names_field =
            |name: &&String| library.compile(&format!("%{{{name}}}"), Flags::default(), |_| false).is_ok();
        let with_fields: Vec<_> = library.0.keys().filter(names_field).cloned().collect();
        library.0.retain(|name, _| !with_fields.contains(name));
        library
    }

    /// Adds the `NAME PATTERN` lines of a file, or of every file in a folder.
    pub fn load(&mut self, path: &Path) -> Result<(), String> {
        let unreadable = |path: &Path, error: io::Error| format!("can't read {}: {error}", path.display());
        for file in files(path).map_err(|error| unreadable(path, error))? {
            self.add(&fs::read_to_string(&file).map_err(|error| unreadable(&file, error))?);
        }
        Ok(())
    }

    fn add(&mut self, text: &str) {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_start);
        let definitions = lines.filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once([' ', '\t']));
        self.0.extend(definitions.map(|(name, pattern)| (name.to_owned(), pattern.trim_start().to_owned())));
    }

    /// What follows a colon is a part of the field's name, unless `is_type` says otherwise.
    pub fn compile(&self, pattern: &str, flags: Flags, is_type: fn(&str) -> bool) -> Result<Compiled, String> {
        let mut expansion = Expansion { library: self, is_type, text: String::new(), types: Vec::new() };
        expansion.add(pattern, 0)?;
        let regex = Regex::with_flags(&expansion.text, flags).map_err(|error| error.to_string())?;
        if regex.named_groups().is_empty() {
            return Err("it names no field, as %{WORD:method} does".into());
        }
        Ok(Compiled { regex, types: expansion.types })
    }
}

fn files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|file| {
        file.is_file() && file.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    files.sort();
    Ok(files)
}

struct Expansion<'a> {
    library: &'a Library,
    is_type: fn(&str) -> bool,
    text: String,
    types: Vec<(String, String)>,
}

impl Expansion<'_> {
    fn add(&mut self, mut pattern: &str, depth: usize) -> Result<(), String> {
        while let Some((before, after)) = pattern.split_once("%{") {
            self.text += before;
            match after.split_once('}').and_then(|(inside, rest)| Some((self.reference(inside)?, rest))) {
                Some((reference, rest)) => {
                    self.add_reference(reference, depth)?;
                    pattern = rest;
                }
                None => {
                    self.text += "%{";
                    pattern = after;
                }
            }
        }
        self.text += pattern;
        Ok(())
    }

    fn reference<'t>(&self, inside: &'t str) -> Option<Reference<'t>> {
        let (name, rest) = inside.split_once(':').map_or((inside, None), |(name, rest)| (name, Some(rest)));
        let typed = rest.and_then(|rest| {
            rest.match_indices(':').map(|(at, _)| (&rest[..at], &rest[at + 1..])).find(|(_, kind)| (self.is_type)(kind))
        });
        let (field, kind) = typed.map_or((rest, None), |(field, kind)| (Some(field), Some(kind)));
        let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        is_name.then_some(Reference { name, field, kind })
    }

    fn add_reference(&mut self, Reference { name, field, kind }: Reference<'_>, depth: usize) -> Result<(), String> {
        let Some(pattern) = self.library.0.get(name) else {
            let hint = suggestion(name, self.library.0.keys());
            return Err(format!("`{name}` is neither built in nor in `custom_pattern_path`{hint}"));
        };
        if depth == DEEPEST {
            return Err(format!("`{name}` refers to itself, or patterns nest more than {DEEPEST} levels deep"));
        }
        if self.text.len() > LONGEST {
            return Err("it stands for more than 1 MiB of regular expression".into());
        }
        // `[a][b]` is the field `a.b`.
        let dotted = |field: &str| Some(field.strip_prefix('[')?.strip_suffix(']')?.replace("][", "."));
        let field = field.map(|field| dotted(field).unwrap_or_else(|| field.to_owned()));
        self.text += &field.as_ref().map_or("(?:".to_owned(), |field| format!("(?<{field}>"));
        self.types.extend(field.zip(kind.map(String::from)));
        self.add(pattern, depth + 1)?;
        self.text.push(')');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compile(library: &Library, pattern: &str) -> Result<Compiled, String> {
        library.compile(pattern, Flags::default(), |kind| kind == "integer")
    }

    #[test]
    fn every_stock_pattern_compiles() {
        let library = Library::stock();
        for name in library.0.keys() {
            assert_eq!(compile(&library, &format!("%{{{name}:all}}")).err(), None, "{name}");
        }
    }

    #[test]
    fn fields_may_have_brackets_signs_and_types() {
        let compiled = compile(&Library::stock(), "%{INT:[a][b]:integer} %{WORD:@c:d}").unwrap();
        let names: Vec<_> = compiled.regex.named_groups().iter().map(|group| &*group.name).collect();
        assert_eq!((names, compiled.types), (vec!["a.b", "@c:d"], vec![("a.b".into(), "integer".into())]));
    }

    #[test]
    fn unknown_endless_and_huge_patterns_are_refused() {
        let mut library = Library::stock();
        library.add("\u{feff}LOOP a%{LOOP}\r\nP0 x\r\n");
        (1..30).for_each(|n| library.add(&format!("P{n} %{{P{0}}}%{{P{0}}}", n - 1)));
        for (pattern, why) in
            [("%{WROD:a}", "WORD"), ("%{LOOP:a}", "itself"), ("%{P29:a}", "1 MiB"), ("%{P0}", "no field")]
        {
            assert!(compile(&library, pattern).err().unwrap().contains(why), "{pattern}");
        }
    }
}

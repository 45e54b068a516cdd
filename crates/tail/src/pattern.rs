//! Path patterns, and the walk through the folders that finds what they match.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::identity::FileId;
use crate::wildcard::Wildcard;

/// What one part of a pattern, between slashes, stands for.
#[derive(Clone, Debug)]
enum Step {
    Name(OsString),
    Wildcard(Wildcard),
    AnyDepth,
}

impl Step {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(match text {
            "**" => Self::AnyDepth,
            _ if text.contains(['*', '?', '[', '\\']) => Self::Wildcard(Wildcard::new(text)?),
            _ => Self::Name(text.into()),
        })
    }

    fn matches(&self, name: &OsStr) -> bool {
        match self {
            Self::Name(own) => own == name,
            Self::Wildcard(wildcard) => wildcard.matches_name(name),
            Self::AnyDepth => !name.as_encoded_bytes().starts_with(b"."),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Pattern {
    root: PathBuf,
    steps: Vec<Step>,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (root, rest) = match text.strip_prefix("~/") {
            Some(rest) => (env::home_dir().ok_or("`~` needs a home folder, and there is none")?, rest),
            None if text.starts_with('~') && text.contains('/') => {
                return Err("`~user` is not supported: write that user's home folder out".into());
            }
            None => (PathBuf::from(if text.starts_with('/') { "/" } else { "" }), text),
        };
        let parts = rest.split('/').filter(|part| !part.is_empty());
        let mut steps = parts.map(Step::parse).collect::<Result<Vec<_>, _>>()?;
        match steps.last() {
            None => return Err(format!("`{text}` names no file")),
            Some(Step::AnyDepth) => steps.push(Step::parse("*")?),
            Some(_) => {}
        }
        Ok(Self { root, steps })
    }

    fn matches(&self, path: &Path) -> bool {
        let root = self.root.as_os_str().as_encoded_bytes();
        let Some(rest) = path.as_os_str().as_encoded_bytes().strip_prefix(root) else { return false };
        let rest = String::from_utf8_lossy(rest);
        let names: Vec<_> = rest.split('/').filter(|name| !name.is_empty()).map(OsStr::new).collect();
        (!root.is_empty() || path.is_relative()) && steps_match(&self.steps, &names)
    }
}

fn steps_match(steps: &[Step], names: &[&OsStr]) -> bool {
    match (steps, names) {
        ([step @ Step::AnyDepth, later @ ..], [name, deeper @ ..]) => {
            steps_match(later, names) || (step.matches(name) && steps_match(steps, deeper))
        }
        ([step, later @ ..], [name, deeper @ ..]) => step.matches(name) && steps_match(later, deeper),
        _ => steps.is_empty() && names.is_empty(),
    }
}

#[derive(Clone, Debug)]
pub enum Exclusion {
    /// Its `*` spans folders.
    Spanning(Wildcard),
    Pattern(Pattern),
}

/// The files that an input is to read.
#[derive(Clone, Debug)]
pub struct Selection {
    pub include: Vec<Pattern>,
    pub exclude: Vec<Exclusion>,
}

impl Selection {
    pub fn matches(&self, path: &Path) -> bool {
        self.include.iter().any(|pattern| pattern.matches(path)) && !self.excludes(path)
    }

    /// Whether a pattern spells this path out.
    pub fn names(&self, path: &Path) -> bool {
        let is_literal = |pattern: &&Pattern| pattern.steps.iter().all(|step| matches!(step, Step::Name(_)));
        self.include.iter().filter(is_literal).any(|pattern| pattern.matches(path))
    }

    fn excludes(&self, path: &Path) -> bool {
        self.exclude.iter().any(|exclusion| match exclusion {
            Exclusion::Spanning(wildcard) => wildcard.matches_path(path.as_os_str()),
            Exclusion::Pattern(pattern) => pattern.matches(path),
        })
    }
}

/// A folder, and the step of a pattern that applies to the names in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cursor {
    pub folder: PathBuf,
    pattern: usize,
    step: usize,
}

/// The folder as the system wants it named: an empty path is the current one.
pub fn openable(folder: &Path) -> &Path {
    if folder.as_os_str().is_empty() { Path::new(".") } else { folder }
}

/// One search for matching paths, over everything or from a single name down.
pub struct Walk<'a> {
    selection: &'a Selection,
    /// Called before a folder is listed, so that a watch set here misses nothing.
    on_folder: &'a mut dyn FnMut(&Cursor),
    /// Keeps `**` from going round a loop of symbolic links.
    visited: HashSet<(FileId, usize, usize)>,
    /// Matching paths, in the order of the patterns and then of the names. Not all need exist.
    pub paths: Vec<PathBuf>,
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

impl<'a> Walk<'a> {
    pub fn new(selection: &'a Selection, on_folder: &'a mut dyn FnMut(&Cursor)) -> Self {
        Self { selection, on_folder, visited: HashSet::new(), paths: Vec::new(), unreadable: Vec::new() }
    }

    pub fn everything(&mut self) {
        for (index, pattern) in self.selection.include.iter().enumerate() {
            self.enter(Cursor { folder: pattern.root.clone(), pattern: index, step: 0 });
        }
    }

    /// Looks at one name in the cursor's folder, and at what lies below it.
    pub fn visit(&mut self, at: &Cursor, name: &OsStr) {
        let steps = &self.selection.include[at.pattern].steps;
        if !steps[at.step].matches(name) {
            return;
        }
        let path = at.folder.join(name);
        let step = at.step + usize::from(!matches!(steps[at.step], Step::AnyDepth));
        if step < steps.len() {
            self.enter(Cursor { folder: path, pattern: at.pattern, step });
        } else if !self.selection.excludes(&path) {
            self.paths.push(path);
        }
    }

    fn enter(&mut self, at: Cursor) {
        let Some(folder) = fs::metadata(openable(&at.folder)).ok().filter(fs::Metadata::is_dir) else { return };
        let steps = &self.selection.include[at.pattern].steps;
        let any_depth = matches!(steps[at.step], Step::AnyDepth);
        if any_depth && !self.visited.insert((FileId::of(&folder), at.pattern, at.step)) {
            return;
        }
        (self.on_folder)(&at);
        if let Step::Name(name) = &steps[at.step] {
            return self.visit(&at, name);
        }
        if any_depth {
            self.enter(Cursor { step: at.step + 1, ..at.clone() });
        }
        match sorted_names(&at.folder, at.step + 1 < steps.len()) {
            Ok(names) => names.iter().for_each(|name| self.visit(&at, name)),
            Err(error) => self.unreadable.push((at.folder, error)),
        }
    }
}

fn sorted_names(folder: &Path, leave_out_files: bool) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(openable(folder))? {
        let entry = entry?;
        if !(leave_out_files && entry.file_type().is_ok_and(|kind| kind.is_file())) {
            names.push(entry.file_name());
        }
    }
    names.sort_unstable();
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selection(pattern: &str) -> Selection {
        let exclude = vec![Exclusion::Spanning(Wildcard::new("*skip*").unwrap())];
        Selection { include: vec![Pattern::parse(pattern).unwrap()], exclude }
    }

    #[test]
    fn any_depth_leaves_out_hidden_folders_and_survives_a_loop() {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().join(name);
        for name in ["b.log", "a.log", "x/y/c.log", "x/skip.log", ".git/d.log"] {
            fs::create_dir_all(at(name).parent().unwrap()).unwrap();
            fs::write(at(name), "").unwrap();
        }
        std::os::unix::fs::symlink(root.path(), at("x/loop")).unwrap();
        let selection = selection(&format!("{}/**/*.log", root.path().display()));
        let mut ignore = |_: &Cursor| {};
        let mut walk = Walk::new(&selection, &mut ignore);
        walk.everything();
        assert_eq!(walk.paths, ["a.log", "b.log", "x/y/c.log"].map(at));
    }

    #[test]
    fn a_path_is_matched_without_the_disk() {
        for (pattern, path, expected) in [
            ("/var/log/*.log", "/var/log/a.log", true),
            ("/var/log/*.log", "var/log/a.log", false),
            ("var/log/*.log", "/var/log/a.log", false),
            ("./logs/*.log", "./logs/a.log", true),
            ("logs/*.log", "logs/x/a.log", false),
            ("logs/*.log", "logs/skip.log", false),
            ("logs/**", "logs/x/y/a", true),
            ("logs/**/a", "logs/a", true),
            ("logs/[^a].log", "logs/b.log", true),
        ] {
            assert_eq!(selection(pattern).matches(Path::new(path)), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn patterns_that_cannot_work_are_refused() {
        for pattern in ["", "/", "~root/a.log", "*\0"] {
            assert!(Pattern::parse(pattern).is_err(), "{pattern:?}");
        }
    }
}

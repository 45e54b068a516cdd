//! Which file a record goes to.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use skidway_record::{Record, Store};
use skidway_select::Scope;

use super::pattern::Pattern;

/// What a value may not bring into the last part of a path.
const NOT_IN_A_FILE_NAME: &[u8] = br#"/\:*?"<>|"#;

/// What is done with a record that gets no file of its own.
pub enum Action {
    Reject,
    Drop,
    WriteTo(OsString),
}

pub enum Choice<'a> {
    File(&'a [u8]),
    /// These two hold the reason.
    Drop(String),
    Reject(String),
}

impl Action {
    fn choose(&self, reason: String) -> Choice<'_> {
        match self {
            Action::Reject => Choice::Reject(reason),
            Action::Drop => Choice::Drop(reason),
            Action::WriteTo(path) => Choice::File(path.as_bytes()),
        }
    }
}

pub struct Names {
    folder: Option<Pattern>,
    /// Without one, the tag names the file.
    file: Option<Pattern>,
    on_missing: Action,
    limit: Limit,
    path: Vec<u8>,
}

impl Names {
    pub fn new(folder: Option<Pattern>, file: Option<Pattern>, on_missing: Action, limit: Limit) -> Names {
        Names { folder, file, on_missing, limit, path: Vec::new() }
    }

    /// If not, all records with one tag go to one file.
    pub fn has_placeholders(&self) -> bool {
        self.folder.iter().chain(&self.file).any(Pattern::has_placeholders)
    }

    /// Whether a tag or a record, and not only the config, made this path.
    pub fn is_derived(&self, path: &Path) -> bool {
        let is_fallback = |action: &Action| matches!(action, Action::WriteTo(fallback) if path == fallback);
        (self.has_placeholders() || self.file.is_none())
            && !is_fallback(&self.on_missing)
            && !is_fallback(&self.limit.action)
    }

    /// The folder that holds every derived path.
    pub fn fixed_folder(&self) -> &Path {
        let folder = self.folder.as_ref().map(Pattern::fixed_folder);
        Path::new(folder.filter(|folder| !folder.is_empty()).unwrap_or("."))
    }

    /// Names with the time in them go out of use, and must not fill the limit for good.
    pub fn forget_idle(&mut self, now: Instant) {
        if self.folder.iter().chain(&self.file).any(Pattern::holds_time) {
            self.limit.forget_idle(now);
        }
    }

    pub fn choose(&mut self, tag: &str, store: &Store, record: &Record) -> Choice<'_> {
        if let Err(reason) = self.fill(Scope::new(tag, store, record.body), record.time.seconds()) {
            return self.on_missing.choose(reason);
        }
        if self.has_placeholders() && !self.limit.admits(&self.path) {
            return self.limit.action.choose(format!("`max_dynamic_files` ({}) is reached", self.limit.max));
        }
        Choice::File(&self.path)
    }

    fn fill(&mut self, scope: Scope<'_>, second: i64) -> Result<(), String> {
        self.path.clear();
        if let Some(folder) = &mut self.folder {
            folder.fill(&mut self.path, scope, second, b"")?;
            self.path.push(b'/');
        }
        let start = self.path.len();
        match &mut self.file {
            Some(file) => file.fill(&mut self.path, scope, second, NOT_IN_A_FILE_NAME)?,
            None => write_tag(&mut self.path, scope.tag),
        }
        if self.path.len() == start { Err("the name of the file is empty".into()) } else { Ok(()) }
    }
}

/// Makes a relative path of the tag that can't lead upwards.
fn write_tag(out: &mut Vec<u8>, tag: &str) {
    let start = out.len();
    for step in tag.split(['/', '\\']).filter(|step| !step.is_empty()) {
        if out.len() > start {
            out.push(b'/');
        }
        let step = if matches!(step, "." | "..") { "_" } else { step };
        out.extend(
            step.bytes().map(|byte| if byte.is_ascii_alphanumeric() || b".-".contains(&byte) { byte } else { b'_' }),
        );
    }
    if out.len() == start {
        out.push(b'_');
    }
}

/// Bounds the number of files that records can make.
pub struct Limit {
    /// 0 for no limit.
    max: usize,
    action: Action,
    /// Each path, and whether it was used since the last sweep.
    paths: HashMap<Vec<u8>, bool>,
    swept: Instant,
}

impl Limit {
    const IDLE: Duration = Duration::from_secs(3600);

    pub fn new(max: usize, action: Action) -> Limit {
        Limit { max, action, paths: HashMap::default(), swept: Instant::now() }
    }

    fn admits(&mut self, path: &[u8]) -> bool {
        if let Some(used) = self.paths.get_mut(path) {
            *used = true;
        } else if self.paths.len() < self.max {
            self.paths.insert(path.to_vec(), true);
        } else {
            return self.max == 0;
        }
        true
    }

    fn forget_idle(&mut self, now: Instant) {
        if now >= self.swept + Limit::IDLE {
            self.paths.retain(|_, used| std::mem::take(used));
            self.swept = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::testing::batch;

    use super::*;

    fn path_for(folder: &str, file: Option<&str>, tag: &str, record: &str) -> Option<String> {
        let pattern = |text| Pattern::new(text, true).unwrap();
        let mut names =
            Names::new(Some(pattern(folder)), file.map(pattern), Action::Reject, Limit::new(0, Action::Drop));
        let batch = batch(&[record]);
        match names.choose(tag, &batch.store, &batch.records[0]) {
            Choice::File(path) => Some(String::from_utf8(path.to_vec()).unwrap()),
            _ => None,
        }
    }

    #[test]
    fn a_tag_stays_inside_the_folder() {
        for (tag, path) in [("../../etc/x", "out/_/_/etc/x"), ("/a\\..\\é\n", "out/a/_/___"), ("//", "out/_")] {
            assert_eq!(path_for("out", None, tag, "{}").unwrap(), path);
        }
        assert_eq!(path_for("out/$TAG", Some("f"), "a/../..", "{}"), None);
    }

    #[test]
    fn values_stay_inside_the_folder() {
        for value in [r#""..""#, r#""a/../../b""#, r#""a\u0000""#, r#""a\nb""#] {
            let record = format!(r#"{{"v":{value}}}"#);
            assert_eq!(path_for("out/$v", Some("f"), "t", &record), None, "{value}");
            assert_eq!(path_for("out", Some("$v"), "t", &record), None, "{value}");
        }
        assert_eq!(path_for("out/$a$b", Some("f"), "t", r#"{"a":".","b":"."}"#), None);
        assert_eq!(path_for("out", Some("$v"), "t", r#"{"v":""}"#), None);
        assert_eq!(path_for("out", Some("$v"), "t", r#"{"v":"a/b"}"#), None);
    }

    #[test]
    fn the_config_may_say_what_a_value_may_not() {
        let path = path_for("../out/%F/$v", Some("%H:%M.$v"), "t", r#"{"v":"%d$v"}"#);
        assert_eq!(path.unwrap(), "../out/2024-03-01/%d$v/10:00.%d$v");
    }

    #[test]
    fn an_idle_path_gives_up_its_place() {
        let mut limit = Limit::new(2, Action::Reject);
        assert!(limit.admits(b"busy") && limit.admits(b"idle"));
        for new_is_admitted in [false, true] {
            limit.forget_idle(limit.swept + Limit::IDLE);
            assert!(limit.admits(b"busy"));
            assert_eq!(limit.admits(b"new"), new_is_admitted);
        }
    }
}

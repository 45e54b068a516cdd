//! `path` and `exclude_path`: Ruby's globs, with the date filled in.

use jiff::tz::TimeZone;
use skidway_fluentd_base::{Array, Strftime, Zone};
use skidway_options::{Reported, choice, options};
use skidway_plugin::Build;
use skidway_record::Time;
use skidway_tail::{Exclusion, Pattern, Renewal, Selection};

/// How many patterns the braces of one path may stand for.
const MOST_ALTERNATIVES: usize = 1024;

choice! {
    pub enum GlobPolicy { Star = "backward_compatible", Extended = "extended", Always = "always" }
}

options! {
    pub struct PathOptions {
        /// The files to read. `*` is a wildcard, `**` any number of folders, and `%Y` and its like today's date.
        "path" => path: String,
        /// What stands between several paths.
        "path_delimiter" => delimiter: String = ",",
        /// Paths to leave out, written in the same way.
        "exclude_path" => exclude: Array = "",
        /// What makes a path a pattern: a `*`; with `extended` also `?` or `[]`; with `always` also `{a,b}`.
        "glob_policy" => policy: GlobPolicy = "backward_compatible",
        /// The zone of the date in a path, if not the machine's.
        "path_timezone" => zone: Option<Zone>,
    }
}

pub struct Paths {
    include: Vec<String>,
    exclude: Vec<String>,
    policy: GlobPolicy,
    zone: TimeZone,
}

impl Paths {
    pub fn read(build: &mut Build<'_>) -> Result<Paths, Reported> {
        let PathOptions { path, delimiter, exclude, policy, zone } = build.options()?;
        if matches!(delimiter.as_str(), "" | "/" | "*" | "%") {
            return Err(build.error_at("path_delimiter", format!("`{delimiter}` can't stand between paths")));
        }
        if policy == GlobPolicy::Always && delimiter == "," {
            return Err(
                build.error_at("glob_policy", "`glob_policy always` needs a `path_delimiter` other than a comma")
            );
        }
        let include = path.split(&delimiter).map(str::trim).filter(|path| !path.is_empty()).map(String::from).collect();
        Ok(Paths { include, exclude: exclude.0, policy, zone: zone.map_or_else(TimeZone::system, |zone| zone.0) })
    }

    pub fn selection(&self) -> Result<Selection, String> {
        let now = Time::now();
        let (include, exclude) = (self.patterns(&self.include, now)?, self.patterns(&self.exclude, now)?);
        if include.is_empty() {
            return Err("it names no file".into());
        }
        Ok(Selection { include, exclude: exclude.into_iter().map(Exclusion::Pattern).collect() })
    }

    pub fn renewal(self) -> Option<Renewal> {
        let has_date = self.include.iter().chain(&self.exclude).any(|path| path.contains('%'));
        has_date.then(|| Box::new(move || self.selection().ok()) as Renewal)
    }

    fn patterns(&self, paths: &[String], now: Time) -> Result<Vec<Pattern>, String> {
        let mut globs = Vec::new();
        for path in paths.iter().filter(|path| !path.is_empty()) {
            let mut dated = Vec::new();
            Strftime::new(path, self.zone.clone()).write(&mut dated, now);
            let path = String::from_utf8_lossy(&dated);
            if self.is_glob(&path) { globs.extend(alternatives(&path)?) } else { globs.push(escaped(&path)) }
        }
        globs.iter().map(|glob| Pattern::parse(glob)).collect()
    }

    fn is_glob(&self, path: &str) -> bool {
        match self.policy {
            GlobPolicy::Star => path.contains('*'),
            GlobPolicy::Extended => path.contains(['*', '?', '[']),
            GlobPolicy::Always => path.contains(['*', '?', '[', '{']),
        }
    }
}

fn escaped(path: &str) -> String {
    path.replace('\\', r"\\").replace('?', r"\?").replace('[', r"\[")
}

/// The patterns that one with `{a,b}` stands for.
fn alternatives(glob: &str) -> Result<Vec<String>, String> {
    let (mut open, mut done) = (vec![glob.to_owned()], Vec::new());
    while let Some(glob) = open.pop() {
        let innermost = glob.split_once('}').and_then(|(start, after)| Some((start.rsplit_once('{')?, after)));
        match innermost {
            Some(((before, choices), after)) => {
                open.extend(choices.rsplit(',').map(|it| format!("{before}{it}{after}")))
            }
            None => done.push(glob),
        }
        if open.len() + done.len() > MOST_ALTERNATIVES {
            return Err(format!("its braces stand for more than {MOST_ALTERNATIVES} patterns"));
        }
    }
    Ok(done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_multiply_up_to_a_limit() {
        assert_eq!(alternatives("{a,b}/*.{log,}").unwrap(), ["a/*.log", "a/*.", "b/*.log", "b/*."]);
        assert!(alternatives(&"{a,b}".repeat(11)).is_err());
    }
}

//! What both plugins make of `<record>`.

use skidway_fluentd_base::{ARGUMENT, Raw};
use skidway_options::{Place, Reported};
use skidway_plugin::Build;
use skidway_ruby_expr::{Expression, Scope, Script};

pub struct Line<'a> {
    pub key: &'a str,
    pub value: &'a str,
    pub place: &'a Place,
}

/// The lines of all the sections. A key that is set again keeps its first place.
pub fn lines(sections: &[Raw]) -> Vec<Line<'_>> {
    let mut lines: Vec<Line<'_>> = Vec::new();
    for entry in sections.iter().flat_map(|Raw(section)| &section.entries).filter(|entry| entry.key != ARGUMENT) {
        let Some(value) = entry.value.as_text() else { continue };
        let line = Line { key: &entry.key, value, place: &entry.place };
        match lines.iter_mut().find(|earlier| earlier.key == line.key) {
            Some(earlier) => *earlier = line,
            None => lines.push(line),
        }
    }
    lines
}

/// The code of a value that is one `${...}` and nothing else.
pub fn lone_code(value: &str) -> Option<&str> {
    value.strip_prefix("${")?.strip_suffix('}').filter(|code| !code.contains("${"))
}

/// Code in parentheses, which a comment in it must not swallow.
pub fn enclosed(code: &str) -> String {
    format!("({code}{})", if code.contains('#') { "\n" } else { "" })
}

/// The expressions of a plugin, and where they were written.
#[derive(Default)]
pub struct Sources {
    expressions: Vec<Expression>,
    places: Vec<Place>,
}

impl Sources {
    /// Gives the position of the expression's value among the results.
    pub fn add(&mut self, code: String, written: &str, place: &Place) -> usize {
        self.expressions.push(Expression { code, written: written.into() });
        self.places.push(place.clone());
        self.places.len() - 1
    }

    pub fn compile(self, build: &mut Build<'_>, scope: Scope<'_>) -> Result<Script, Reported> {
        let (log, stop) = (build.instance.log.clone(), build.environment.stop.clone());
        Script::compile(self.expressions, scope, log, stop)
            .map_err(|error| build.error(self.places.get(error.index).unwrap_or(&build.section.place), error.message))
    }
}

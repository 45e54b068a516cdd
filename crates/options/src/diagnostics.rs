use std::fmt::{self, Display};

use crate::Place;

/// Proof that an error was added to the [`Diagnostics`], so that no failure goes unexplained.
#[derive(Clone, Copy, Debug)]
pub struct Reported(());

/// The errors and warnings about a config. Reading goes on after an error, so that one run shows them all.
#[derive(Debug, Default)]
pub struct Diagnostics {
    found: Vec<Diagnostic>,
}

#[derive(Debug)]
struct Diagnostic {
    is_error: bool,
    place: Place,
    message: String,
}

impl Diagnostics {
    pub fn error(&mut self, place: &Place, message: impl Display) -> Reported {
        self.found.push(Diagnostic { is_error: true, place: place.clone(), message: message.to_string() });
        Reported(())
    }

    pub fn warn(&mut self, place: &Place, message: impl Display) {
        self.found.push(Diagnostic { is_error: false, place: place.clone(), message: message.to_string() });
    }

    pub fn error_count(&self) -> usize {
        self.found.iter().filter(|diagnostic| diagnostic.is_error).count()
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }
}

/// File by file, in the order of their lines. Of very many, errors are shown rather than warnings.
impl Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MAX_SHOWN: usize = 100;
        let mut ordered: Vec<_> = self.found.iter().collect();
        ordered.sort_by_key(|diagnostic| !diagnostic.is_error);
        ordered.truncate(MAX_SHOWN);
        ordered.sort_by_key(|diagnostic| (&diagnostic.place.source.name, diagnostic.place.line));
        ordered.into_iter().try_for_each(|diagnostic| diagnostic.fmt(f))?;
        match self.found.len().saturating_sub(MAX_SHOWN) {
            0 => Ok(()),
            left_out => writeln!(f, "and {left_out} more"),
        }
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Diagnostic { is_error, place, message } = self;
        writeln!(f, "{place}: {}: {message}", if *is_error { "error" } else { "warning" })?;
        match place.line.checked_sub(1).and_then(|index| place.source.text.lines().nth(index)) {
            Some(line) => writeln!(f, "{:>5} | {}", place.line, excerpt(line)),
            None => Ok(()),
        }
    }
}

/// A line fit to show: of bounded length, and cut after any word that may introduce a secret. It goes by the words
/// and not by the option tables, as the line at fault may be the one whose key is misspelt.
fn excerpt(line: &str) -> String {
    const MAX_CHARS: usize = 200;
    const SECRETIVE: [&str; 12] =
        ["pass", "pasw", "pwd", "secret", "token", "shared", "apikey", "api_key", "auth", "header", "proxy", "users"];
    let without_login = line
        .split_once("://")
        .and_then(|(scheme, rest)| rest.rsplit_once('@').map(|(_, host)| format!("{scheme}://******@{host}")));
    let line = without_login.as_deref().unwrap_or(line);
    let shown: String = line.chars().take(MAX_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
    let lower = shown.to_ascii_lowercase();
    let word_start = SECRETIVE.iter().filter_map(|word| lower.find(word)).min();
    match word_start.and_then(|start| Some(start + lower[start..].find([' ', '=', ':'])?)) {
        Some(word_end) => format!("{} ******", &shown[..=word_end].trim_end()),
        None => shown,
    }
}

/// "; did you mean `x`?" for the name nearest to `typed`, or nothing if none is near. Add it to a message.
pub fn suggestion(typed: &str, names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let typed: String = typed.to_lowercase().chars().take(100).collect();
    let distance = |name: &str| {
        let name = name.to_lowercase();
        let edits = strsim::osa_distance(&typed, &name);
        let related = typed.len().min(name.len()) >= 4 && (name.contains(&typed) || typed.contains(&name));
        (edits <= typed.len().div_ceil(3) || related).then_some(edits)
    };
    let near = names.into_iter().filter_map(|name| Some((distance(name.as_ref())?, name)));
    near.min_by_key(|(edits, _)| *edits)
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{}`?", name.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Source;

    #[test]
    fn errors_show_their_lines_in_order() {
        let source = Source::new("main.conf", "[INPUT]\r\n\tName tial\r\n");
        let mut diagnostics = Diagnostics::default();
        diagnostics.error(&Place::new(&source, 2), "no such input");
        diagnostics.warn(&Place::new(&source, 0), "no output");
        assert_eq!(
            diagnostics.to_string(),
            "main.conf: warning: no output\nmain.conf:2: error: no such input\n    2 |  Name tial\n"
        );
    }

    #[test]
    fn what_may_be_a_secret_is_not_shown() {
        assert_eq!(excerpt("    HTTP_Paswd hunter2"), "    HTTP_Paswd ******");
        assert_eq!(excerpt("-o http://ana:hunter2@host/x"), "-o http://******@host/x");
        assert_eq!(excerpt("- {name: forward, shared_key: k, prot: 1}"), "- {name: forward, shared_key: ******");
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        let names = ["read_from_head", "path", "path_key"];
        assert_eq!(suggestion("Read_Form_Head", names), "; did you mean `read_from_head`?");
        assert_eq!(suggestion("paths", names), "; did you mean `path`?");
        assert_eq!(suggestion("colour", names), "");
    }
}

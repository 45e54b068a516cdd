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

/// File by file, in the order of their lines. Of very many, errors are shown rather than warnings; `{:#}` shows all.
impl Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let max_shown = if f.alternate() { usize::MAX } else { 100 };
        let mut ordered: Vec<_> = self.found.iter().collect();
        ordered.sort_by_key(|diagnostic| !diagnostic.is_error);
        ordered.truncate(max_shown);
        ordered.sort_by_key(|diagnostic| (&diagnostic.place.source.name, diagnostic.place.line));
        ordered.into_iter().try_for_each(|diagnostic| diagnostic.fmt(f))?;
        match self.found.len().saturating_sub(max_shown) {
            0 => Ok(()),
            left_out => writeln!(f, "and {left_out} more"),
        }
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Diagnostic { is_error, place, message } = self;
        writeln!(f, "{place}: {}: {message}", if *is_error { "error" } else { "warning" })?;
        let above: Vec<_> = place.source.text.lines().take(place.line).collect();
        match above.split_last().filter(|_| above.len() == place.line) {
            Some((line, above)) if continues_secret(line, above) => writeln!(f, "{:>5} | ******", place.line),
            Some((line, _)) => writeln!(f, "{:>5} | {}", place.line, excerpt(line)),
            None => Ok(()),
        }
    }
}

/// Whether the line holds the value of a secretive key on a line above, as YAML allows.
fn continues_secret(line: &str, above: &[&str]) -> bool {
    // A list may stand at the indentation of its key.
    let depth = |line: &str| line.len() - line.trim_start_matches([' ', '\t', '-']).len();
    let has_content = |line: &str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let own_depth = depth(line);
    let parent = above.iter().rfind(|other| has_content(other) && depth(other) < own_depth);
    let key = parent.and_then(|parent| parent.split_inclusive(':').next()).filter(|key| key.ends_with(':'));
    key.is_some_and(|key| after_secretive_word(&key.to_ascii_lowercase()).is_some())
}

/// A line fit to show: of bounded length, and cut where a secret may start. It goes by the text and not by the option
/// tables, as the line at fault may be the one whose key is misspelt.
fn excerpt(line: &str) -> String {
    const MAX_CHARS: usize = 200;
    let without_login = line
        .split_once("://")
        .and_then(|(scheme, rest)| rest.rsplit_once('@').map(|(_, host)| format!("{scheme}://******@{host}")));
    let line = without_login.as_deref().unwrap_or(line);
    let shown: String = line.chars().take(MAX_CHARS).map(|c| if drives_terminal(c) { ' ' } else { c }).collect();
    let lower = shown.to_ascii_lowercase();
    match [after_secretive_word(&lower), after_host(&lower), after_query_mark(&lower)].into_iter().flatten().min() {
        Some(end) => format!("{} ******", shown[..end].trim_end()),
        None => shown,
    }
}

/// Control characters, and those that reverse the direction of the text after them.
pub fn drives_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn after_secretive_word(line: &str) -> Option<usize> {
    const PARTS: &str = "pass pasw pwd secret token shared apikey api_key access_key license credential auth bearer \
                         header proxy users webhook endpoint";
    // Too short to look for inside other words.
    const WORDS: [&str; 2] = ["uri", "url"];
    let is_letter = |c: char| c.is_ascii_alphabetic();
    let is_whole = |&(at, word): &(usize, &str)| {
        !line[..at].ends_with(is_letter) && !line[at + word.len()..].starts_with(is_letter)
    };
    let words = WORDS.iter().filter_map(|word| line.match_indices(word).find(is_whole)).map(|(at, _)| at);
    let start = PARTS.split(' ').filter_map(|part| line.find(part)).chain(words).min()?;
    Some(start + line[start..].find([' ', '=', ':'])? + 1)
}

/// Many services take their key as a part of the path.
fn after_host(line: &str) -> Option<usize> {
    let host = line.match_indices("://").find(|&(at, _)| !line[..at].ends_with("file"))?.0 + "://".len();
    Some(host + line[host..].find(['/', '?'])? + 1)
}

/// The `?` of `?name=value`, and not that of a regular expression's `(?=`.
fn after_query_mark(line: &str) -> Option<usize> {
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let starts_query =
        |rest: &str| rest.starts_with(is_in_name) && rest.trim_start_matches(is_in_name).starts_with('=');
    line.match_indices('?').map(|(at, _)| at + 1).find(|&at| starts_query(&line[at..]))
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
        assert_eq!(excerpt("-o http://ana:hunter2@host/x"), "-o http://******@host/ ******");
        assert_eq!(excerpt("- {name: forward, shared_key: k, prot: 1}"), "- {name: forward, shared_key: ******");
    }

    #[test]
    fn a_secret_below_its_key_is_not_shown() {
        let text = "- header:\n  - X-Key:hunter2\n\n  - hunter2\n  http_passwd:\n    # old\n    hunter2\n  prot: 1\n";
        let (source, mut diagnostics) = (Source::new("main.yaml", text), Diagnostics::default());
        for line in [2, 4, 7, 8] {
            diagnostics.error(&Place::new(&source, line), "bad");
        }
        let shown = diagnostics.to_string();
        assert!(!shown.contains("hunter2") && shown.ends_with("8 |   prot: 1\n"), "{shown}");
    }

    #[test]
    fn the_path_and_query_of_an_address_are_not_shown() {
        for (line, shown) in [
            ("  URI /v1/input/hunter2", "  URI ******"),
            ("  logs_uri: /in?sig=hunter2", "  logs_uri: ******"),
            ("  urii /in?code=hunter2", "  urii /in? ******"),
            ("-o https://host:443/hooks/hunter2", "-o https://host:443/ ******"),
        ] {
            assert_eq!(excerpt(line), shown);
        }
        for harmless in ["regex ^(?<a>b?)(?=c) d", "path /var/log/security.log x", "KEY: file:///run/key"] {
            assert_eq!(excerpt(harmless), harmless);
        }
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        let names = ["read_from_head", "path", "path_key"];
        assert_eq!(suggestion("Read_Form_Head", names), "; did you mean `read_from_head`?");
        assert_eq!(suggestion("paths", names), "; did you mean `path`?");
        assert_eq!(suggestion("colour", names), "");
    }
}

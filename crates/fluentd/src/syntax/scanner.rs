//! The values of the directive syntax: bare, quoted, JSON, and the Ruby embedded in them.

use skidway_record::{Store, json};
use skidway_ruby_expr::{Embedded, evaluate_embedded};

const BLANKS: [char; 2] = [' ', '\t'];

/// `None` where embedded Ruby called `use_default` or `use_nil`.
pub(super) type Scanned = Result<Option<String>, String>;

/// Reads a text whose lines end in `\n` alone.
pub(super) struct Scanner<'a> {
    pub rest: &'a str,
}

impl<'a> Scanner<'a> {
    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    pub fn until(&mut self, ends: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(ends).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }

    pub fn rest_of_line(&mut self) -> &'a str {
        self.until(|c| c == '\n')
    }

    pub fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start_matches(BLANKS);
    }

    pub fn skip_space_and_comments(&mut self) {
        self.rest = self.rest.trim_ascii_start();
        while self.eat("#") {
            self.rest_of_line();
            self.rest = self.rest.trim_ascii_start();
        }
    }

    /// Whether no more than a comment is left on this line.
    pub fn is_at_line_end(&mut self) -> bool {
        self.skip_blanks();
        self.rest.is_empty() || self.rest.starts_with(['\n', '#'])
    }

    pub fn value(&mut self) -> Scanned {
        if self.rest.starts_with(['[', '{']) { self.json().map(Some) } else { self.string(Scanner::bare_value) }
    }

    /// A text in either kind of quotes, else what `bare` takes.
    pub fn string(&mut self, bare: fn(&mut Self) -> &'a str) -> Scanned {
        if self.eat("\"") {
            self.double_quoted(true)
        } else if self.eat("'") {
            self.single_quoted().map(Some)
        } else {
            Ok(Some(bare(self).to_owned()))
        }
    }

    /// Only a `#` after a blank starts a comment.
    pub fn bare_value(&mut self) -> &'a str {
        let line = self.rest_of_line();
        let comment = line.match_indices('#').map(|(at, _)| at).find(|at| line[..*at].ends_with(BLANKS));
        line[..comment.unwrap_or(line.len())].trim_end_matches(BLANKS)
    }

    fn single_quoted(&mut self) -> Result<String, String> {
        let mut text = String::new();
        loop {
            text += self.until(|c| matches!(c, '\'' | '\\' | '\n'));
            if self.eat("'") {
                return Ok(text);
            } else if self.eat("\\'") {
                text.push('\'');
            } else if self.eat("\\\\") || self.eat("\\") {
                text.push('\\');
            } else {
                return Err("the closing `'` is missing; only double quotes may span lines".into());
            }
        }
    }

    /// Reads on after a fault, so that the next thing read is what follows the string. Without `has_quotes`, the
    /// string is all of the text.
    pub fn double_quoted(&mut self, has_quotes: bool) -> Scanned {
        let (mut text, mut is_unset, mut fault) = (String::new(), false, None);
        loop {
            let part = match self.next() {
                None if has_quotes => return Err("the closing `\"` is missing".into()),
                None => break,
                Some('"') if has_quotes => break,
                Some('\\') => self.escape().map(|escaped| text.extend(escaped)),
                Some('#') if self.eat("{") => evaluate_embedded(self.embedded_code()?).map(|result| match result {
                    Embedded::Text(result) => text += &result,
                    Embedded::Default | Embedded::Nil => is_unset = true,
                }),
                Some(plain) => {
                    text.push(plain);
                    Ok(())
                }
            };
            fault = fault.or(part.err());
        }
        fault.map_or(Ok((!is_unset).then_some(text)), Err)
    }

    fn escape(&mut self) -> Result<Option<char>, String> {
        Ok(match self.next() {
            None | Some('\n') => None,
            Some('r') => Some('\r'),
            Some('n') => Some('\n'),
            Some('t') => Some('\t'),
            Some('f') => Some('\x0c'),
            Some('b') => Some('\x08'),
            Some('0') => Some('\0'),
            Some(letter) if letter.is_ascii_alphanumeric() => {
                return Err(format!("`\\{letter}` is no escape; double the backslash, or use single quotes"));
            }
            symbol => symbol,
        })
    }

    /// The Ruby up to the `}` that closes a `#{`. Braces in its strings and patterns don't count.
    fn embedded_code(&mut self) -> Result<&'a str, String> {
        let (start, mut closers, mut previous) = (self.rest, vec!['}'], '(');
        while let Some(&closer) = closers.last() {
            let next = self.next().ok_or("the `}` that closes `#{` is missing")?;
            match (closer, next) {
                _ if next == closer => _ = closers.pop(),
                (_, '\\') => _ = self.next(),
                ('}', '{') => closers.push('}'),
                ('}', '"' | '\'' | '`') if previous != '$' => closers.push(next),
                ('}', '/') if "(,=~[|&!;{".contains(previous) => closers.push(next),
                ('"' | '/' | '`', '#') if self.eat("{") => closers.push('}'),
                _ => {}
            }
            if !next.is_whitespace() {
                previous = next;
            }
        }
        Ok(&start[..start.len() - self.rest.len() - 1])
    }

    /// An array or a hash, which may span lines and hold comments, as compact JSON.
    fn json(&mut self) -> Result<String, String> {
        const ADVICE: &str = "a value that starts with `[` or `{` is JSON, unless it has quotes around it";
        let (mut text, mut depth, mut in_string) = (String::new(), 0_usize, false);
        while text.is_empty() || depth > 0 {
            let next = self.next().ok_or_else(|| format!("this value has no end; {ADVICE}"))?;
            let may_embed = in_string || depth > 1 || (next == '#' && text.trim_end().ends_with(':'));
            match next {
                '#' if may_embed && self.eat("{") => {
                    if let Embedded::Text(result) = evaluate_embedded(self.embedded_code()?)? {
                        text += &result;
                    }
                }
                '#' if !in_string => _ = self.rest_of_line(),
                // Ruby's JSON reads past a backslash that starts no escape.
                '\\' if in_string => match self.next() {
                    Some(known) if "\"\\/bfnrtu".contains(known) => text.extend(['\\', known]),
                    other => text.extend(other),
                },
                _ => {
                    text.push(next);
                    match next {
                        '"' => in_string = !in_string,
                        '[' | '{' if !in_string => depth += 1,
                        ']' | '}' if !in_string => depth -= 1,
                        _ => {}
                    }
                }
            }
        }
        let mut store = Store::default();
        let stored = store.add_text(text);
        match json::parse(&mut store, stored) {
            Ok(value) => Ok(json::to_string(&store, value)),
            Err(error) => Err(format!("bad JSON ({error}); {ADVICE}")),
        }
    }
}

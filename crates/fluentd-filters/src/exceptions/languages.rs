//! What the stack traces of each language look like, and the state machine that follows them.

use skidway_multiline::traces::{self, RuleText};
use skidway_options::choice;
use skidway_regex::{MatchError, Regex};

choice! {
    pub enum Language {
        Java = "java" | "javascript" | "js" | "csharp",
        Python = "python" | "py",
        Php = "php",
        Go = "go",
        Ruby = "ruby" | "rb",
        Dart = "dart",
        All = "all",
    }
}

/// Unlike in Fluent Bit, the name may start its line, and a nested exception stays in the trace.
const JAVA_HEAD: &[RuleText] = &[
    ("start_state, nested", r"(?:E(?:rror|xception)|Throwable|V8 errors stack trace)[\n\r:]", "message"),
    ("message", r"^[ \t]*+nested exception is:", "nested"),
];

/// A message, a heading, numbered frames, and the place that threw.
const PHP: &[RuleText] = &[
    ("start_state", r"PHP (?:(?:Fatal|Parse) error|Notice|Warning):", "heading"),
    ("start_state", r"exception '[^']++' with message '", "heading"),
    ("heading", r"^Stack\x20trace:", "frames"),
    ("frames", r"^#[0-9]", "frames"),
    ("frames", r"^\s++thrown\x20in\x20", "start_state"),
];

/// Rails names the error with its message in brackets, may leave a line, and indents the frames.
const RUBY: &[RuleText] = &[
    ("start_state", r"Error [(][^\n]*[)]:$", "message"),
    ("message", r"^\x20{2}$", "frames"),
    ("message, frames", r"^[ \t][^\n]*?[.]rb:[0-9]++:in `", "frames"),
];

const DART_FRAME: &str = r"^#[0-9]++\s(?>[^\n]+?[(])[^\n]+[)]$";

/// A heading, the error, and numbered frames. Three kinds of error put lines of their own before the frames.
const DART: &[RuleText] = &[
    ("start_state", r"^Unhandled\x20exception:$", "error"),
    (
        "error",
        "^(?:Assertion failed|Bad state|C(?:annot instantiate|oncurrent modification)|Exception|\
         In(?:stance of|tegerDivisionByZeroException|valid argument)|Out of Memory|R(?:angeError|eading static variable)|\
         Stack Overflow|Un(?:implementedError|supported operation))",
        "frames",
    ),
    ("frames, source, input, found", DART_FRAME, "frames"),
    ("frames", r"^<asynchronous\x20suspension>$", "frames"),
    ("error", r"^'[^\n]+?':[^\n]", "source"),
    ("source", r"[^\n]", "source mark"),
    ("source mark", r"[\^]", "two gaps"),
    ("two gaps", r"^(?![^\n])", "gap"),
    ("gap", r"^(?![^\n])", "frames"),
    ("error", r"^FormatException", "input"),
    ("input", r"[^\n]", "input mark"),
    ("input mark", r"[\^]", "gap"),
    ("error", r"^NoSuchMethodError[:]", "receiver"),
    ("receiver", r"^Receiver[:]", "call"),
    ("call", r"^Tried\x20calling:", "found"),
    ("found", r"^Found[:]", "frames"),
];

impl Language {
    const EACH: [Language; 6] =
        [Language::Java, Language::Python, Language::Php, Language::Go, Language::Ruby, Language::Dart];

    fn rules(self) -> Vec<RuleText> {
        match self {
            Language::Java => [JAVA_HEAD, &traces::JAVA[JAVA_HEAD.len()..]].concat(),
            Language::Python => traces::PYTHON.to_vec(),
            Language::Php => PHP.to_vec(),
            Language::Go => traces::GO.to_vec(),
            Language::Ruby => RUBY.to_vec(),
            Language::Dart => DART.to_vec(),
            Language::All => Vec::new(),
        }
    }
}

/// The state outside any trace.
pub const OUTSIDE: usize = 0;

/// For each state, its patterns in order, with the states that they lead to.
pub struct Detector(Vec<Vec<(Regex, usize)>>);

impl Detector {
    /// With no languages, it knows them all.
    pub fn new(languages: &[Language]) -> Detector {
        let languages =
            if languages.is_empty() || languages.contains(&Language::All) { &Language::EACH } else { languages };
        let (mut states, mut moves) = (vec![(Language::All, "start_state")], Vec::new());
        for &language in languages {
            let mut number = |name: &'static str| match states.iter().position(|state| *state == (language, name)) {
                _ if name == "start_state" => OUTSIDE,
                Some(known) => known,
                None => {
                    states.push((language, name));
                    states.len() - 1
                }
            };
            for (from, pattern, to) in language.rules() {
                let (regex, to) = (Regex::new(pattern).expect("the built-in patterns are valid"), number(to));
                moves.extend(from.split(", ").map(|from| (number(from), (regex.clone(), to))));
            }
        }
        let of_state = |state| moves.iter().filter(|(from, _)| *from == state).map(|(_, rule)| rule.clone()).collect();
        Detector((0..states.len()).map(of_state).collect())
    }

    /// The state after this line, if the line belongs to a trace in this state.
    pub fn next(&self, state: usize, line: &[u8]) -> Result<Option<usize>, MatchError> {
        for (regex, to) in &self.0[state] {
            if regex.is_match(line)? {
                return Ok(Some(*to));
            }
        }
        Ok(None)
    }
}

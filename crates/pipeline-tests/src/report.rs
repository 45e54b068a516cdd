//! Verdicts for people, and as JUnit XML.

use std::fmt::Write;

use skidway_options::drives_terminal;

use crate::Verdict;

const RED: u8 = 31;
const GREEN: u8 = 32;
const YELLOW: u8 = 33;
const CYAN: u8 = 36;
/// The colour of a line that starts so.
const MARKS: [(&str, u8); 5] = [("- ", RED), ("+ ", GREEN), ("~ ", YELLOW), ("note: ", CYAN), ("hint: ", CYAN)];

/// A line for the case, and below it what there is to say.
pub fn text(verdict: &Verdict, in_colour: bool) -> String {
    let paint = |text: &str, colour: Option<u8>| match colour.filter(|_| in_colour) {
        Some(colour) => format!("\x1b[{colour}m{text}\x1b[0m"),
        None => text.to_owned(),
    };
    let mark = if verdict.has_passed() { paint("ok  ", Some(GREEN)) } else { paint("FAIL", Some(RED)) };
    let mut text = format!("  {mark}  {}\n", printable(&verdict.name));
    for line in details(verdict).lines() {
        let colour = MARKS.iter().find(|(mark, _)| line.trim_start().starts_with(mark)).map(|(_, colour)| *colour);
        _ = writeln!(text, "        {}", paint(line, colour));
    }
    text
}

fn details(Verdict { faults, notes, log, .. }: &Verdict) -> String {
    let notes = notes.iter().map(|note| format!("note: {note}"));
    let log = log.iter().filter(|_| !faults.is_empty()).map(|line| format!("log: {line}"));
    printable(&faults.iter().cloned().chain(notes).chain(log).collect::<Vec<_>>().join("\n"))
}

/// Records must not drive the terminal, and XML has no way to hold these.
fn printable(text: &str) -> String {
    let is_unfit = |it: char| drives_terminal(it) && it != '\n' || matches!(it, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|it| if is_unfit(it) { it.escape_default().to_string() } else { it.to_string() }).collect()
}

/// Each file with its verdicts, or with the errors that kept it from running.
pub fn junit(files: &[(String, Result<Vec<Verdict>, String>)]) -> String {
    let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"skidway\">\n");
    for (file, outcome) in files {
        let file = escaped(file);
        let (counts, cases) = match outcome {
            Ok(verdicts) => {
                let failures = verdicts.iter().filter(|verdict| !verdict.has_passed()).count();
                let counts = format!("tests=\"{}\" failures=\"{failures}\" errors=\"0\"", verdicts.len());
                (counts, verdicts.iter().map(|verdict| junit_case(&file, verdict)).collect::<String>())
            }
            Err(errors) => {
                let error = format!("<error message=\"the tests could not run\">{}</error>", escaped(errors));
                let case =
                    format!("    <testcase classname=\"{file}\" name=\"{file}\" file=\"{file}\">{error}</testcase>\n");
                ("tests=\"1\" failures=\"0\" errors=\"1\"".into(), case)
            }
        };
        _ = write!(xml, "  <testsuite name=\"{file}\" {counts}>\n{cases}  </testsuite>\n");
    }
    xml + "</testsuites>\n"
}

fn junit_case(file: &str, verdict: &Verdict) -> String {
    let (name, line, seconds) = (escaped(&verdict.name), verdict.place.line, verdict.duration.as_secs_f64());
    let details = escaped(&details(verdict));
    let body = match verdict.faults.first().and_then(|fault| fault.lines().next()) {
        Some(first) => format!("<failure message=\"{}\">{details}</failure>", escaped(first)),
        None if details.is_empty() => String::new(),
        None => format!("<system-out>{details}</system-out>"),
    };
    let attributes =
        format!("classname=\"{file}\" name=\"{name}\" file=\"{file}\" line=\"{line}\" time=\"{seconds:.3}\"");
    format!("    <testcase {attributes}>{body}</testcase>\n")
}

fn escaped(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

//! A folder or file name with placeholders for the tag, fields and the time.

use jiff::Timestamp;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;
use skidway_options::OptionValue;
use skidway_select::{Scope, Template};

pub struct Pattern {
    /// With the time already filled in, if the pattern holds it.
    template: Template,
    clock: Option<Clock>,
    /// The length of the leading folders that have no placeholder.
    fixed_len: usize,
}

struct Clock {
    format: String,
    /// The second of the last record, and what the format gave for it.
    second: i64,
    text: String,
}

impl Pattern {
    pub fn new(text: &str, strftime: bool) -> Result<Pattern, String> {
        let first_placeholder = text.find(|c| c == '$' || strftime && c == '%').unwrap_or(text.len());
        let fixed_len = text[..first_placeholder].rfind('/').map_or(0, |slash| slash + 1);
        let clock = match strftime && text.contains('%') {
            true => Some(Clock { format: text.into(), second: 0, text: fill_time(text, 0)? }),
            false => None,
        };
        let template = Template::parse(clock.as_ref().map_or(text, |clock| &clock.text))?;
        Ok(Pattern { template, clock, fixed_len })
    }

    pub fn holds_time(&self) -> bool {
        self.clock.is_some()
    }

    pub fn has_placeholders(&self) -> bool {
        self.holds_time() || !self.template.is_constant()
    }

    /// The folder that no record can change.
    pub fn fixed_folder(&self) -> &str {
        let text = self.template.literal_prefix();
        if self.has_placeholders() { &text[..self.fixed_len] } else { text }
    }

    /// Appends the name. It is an error if a value holds a control character or one of `forbidden`, or if the name
    /// would lead out of the fixed folder.
    pub fn fill(&mut self, out: &mut Vec<u8>, scope: Scope<'_>, second: i64, forbidden: &[u8]) -> Result<(), String> {
        self.turn_to(second)?;
        let (start, mut is_safe) = (out.len(), true);
        let check = |out: &mut Vec<u8>, value: usize| {
            is_safe &= !out[value..].iter().any(|byte| byte.is_ascii_control() || forbidden.contains(byte));
        };
        if let Some(field) = self.template.render_guarded(scope, out, check) {
            return Err(format!("the record has no {field} to name its file"));
        }
        let mut steps = out[start + self.fixed_len..].split(|byte| matches!(byte, b'/' | b'\\'));
        if !is_safe || self.has_placeholders() && steps.any(|step| matches!(step, b"." | b"..")) {
            let shown = &out[start..out.len().min(start + 200)];
            return Err(format!("`{}` is not safe in the name of a file", shown.escape_ascii()));
        }
        Ok(())
    }

    fn turn_to(&mut self, second: i64) -> Result<(), String> {
        let Some(clock) = self.clock.as_mut().filter(|clock| clock.second != second) else { return Ok(()) };
        let text = fill_time(&clock.format, second)?;
        if text != clock.text {
            self.template = Template::parse(&text)?;
            clock.text = text;
        }
        clock.second = second;
        Ok(())
    }
}

fn fill_time(format: &str, second: i64) -> Result<String, String> {
    let as_in_c = Config::new().custom(PosixCustom::new()).lenient(true);
    Timestamp::from_second(second)
        .and_then(|time| BrokenDownTime::from(&time.to_zoned(TimeZone::UTC)).to_string_with_config(&as_in_c, format))
        .map_err(|why| format!("the time {second} can't name a file: {why}"))
}

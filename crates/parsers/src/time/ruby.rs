//! Times as Ruby reads them: by a `strptime` format, in one of the usual layouts, or as a count since 1970.

use skidway_record::Time;

use super::format::{Step, TimeFormat, Unit, compile};
use super::{read, resolve};

/// The layouts of `Time.parse` that can be read in only one way, the commonest first.
const USUAL: &[&str] = &[
    "%Y-%m-%dT%T",
    "%Y-%m-%d %T",
    "%Y/%m/%d %T",
    "%b %d %T %Y",
    "%b %d %T",
    "%a %b %d %T %Y",
    "%a, %d %b %Y %T",
    "%a %d %b %Y %T",
    "%a %b %d %Y %T",
    "%d %b %Y %T",
    "%d-%b-%Y %T",
    "%d/%b/%Y %T",
    "%b %d, %Y %T",
    "%b %d %Y %T",
    "%Y-%b-%d %T",
    "%Y.%m.%d %T",
    "%Y%m%dT%H%M%S",
    "%Y%m%d %T",
    "%Y-%m-%dT%R",
    "%Y-%m-%d %R",
    "%Y/%m/%d %R",
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d %b %Y",
    "%b %d, %Y",
    "%T",
];

/// Fluentd reads a format of only these directives with a library that ignores what follows the time.
const LENIENT_DIRECTIVES: &str = "bdehmnyzBHMNSY";

impl TimeFormat {
    /// A format of Ruby's `strptime`. A `Z` that it spells out is a letter like any other.
    pub fn ruby(text: &str) -> Result<TimeFormat, String> {
        let (mut steps, mut rest, mut is_lenient) = (Vec::new(), text, true);
        while let Some((before, after)) = rest.split_once('%') {
            compile(before, &mut steps);
            let mut letters = after.trim_start_matches(|c: char| c.is_ascii_digit() || "-_^#:EO".contains(c)).chars();
            let letter = letters.next().ok_or("it ends in the middle of a directive")?;
            is_lenient &= after.starts_with(|c| LENIENT_DIRECTIVES.contains(c));
            match letter {
                'z' | 'Z' => steps.push(Step::AnyZone),
                'N' => compile("%L", &mut steps),
                'Q' => compile("%s", &mut steps),
                'P' => compile("%p", &mut steps),
                'd' | 'H' | 'I' | 'k' | 'l' => compile(&format!(" %{letter}"), &mut steps),
                'v' => compile("%e-%b-%Y", &mut steps),
                '+' => compile("%a %b %e %T %Z %Y", &mut steps),
                _ => compile(&format!("%{letter}"), &mut steps),
            }
            if steps.last() == Some(&Step::Unknown(Some(letter))) {
                return Err(format!("`%{letter}` is no directive"));
            }
            rest = letters.as_str();
        }
        compile(rest, &mut steps);
        steps.extend((!is_lenient).then_some(Step::End));
        Ok(TimeFormat::of_steps(text, steps))
    }

    /// What stands for a format where there is none. A fraction, `PM` and a zone may follow the clock.
    pub fn usual() -> impl Iterator<Item = TimeFormat> {
        USUAL.iter().map(|text| {
            let mut steps = vec![Step::Blanks];
            compile(text, &mut steps);
            for step in steps.iter_mut().filter(|step| matches!(step, Step::Number(Unit::Year, ..))) {
                *step = Step::Number(Unit::Year, 1000, 9999);
            }
            if let Some(last) =
                steps.iter().rposition(|step| matches!(step, Step::Number(Unit::Minute | Unit::Second, ..)))
            {
                steps.insert(last + 1, Step::AfterClock);
            }
            steps.extend([Step::Blanks, Step::End]);
            TimeFormat::of_steps(text, steps)
        })
    }
}

/// A decimal number of seconds since 1970; from 10¹¹ on, of milli-, micro- or nanoseconds by its size.
pub fn from_decimal(text: &[u8]) -> Option<Time> {
    let mut text = text.trim_ascii();
    let is_negative = read::eat(&mut text, "-");
    let count: u64 = str::from_utf8(read::digits(&mut text)).ok()?.parse().ok()?;
    let nanos = if read::eat(&mut text, ".") { read::fraction(&mut text)? } else { 0 };
    let whole = resolve::from_epoch_count(count);
    let nanos = whole.nanos() + nanos / resolve::units_per_second(count) as u32;
    text.is_empty().then(|| match is_negative {
        true => Time::new(-whole.seconds() - 1, 1_000_000_000u32.saturating_sub(nanos)),
        false => Time::new(whole.seconds(), nanos),
    })
}

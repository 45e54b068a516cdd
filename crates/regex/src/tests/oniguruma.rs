//! Random patterns, held against Oniguruma.
//!
//! Oniguruma and Onigmo have drifted apart, so what they disagree on is left to the examples: Oniguruma's `\w`, `\d`
//! and `\s` know Unicode, which is why the subjects' only other character is a symbol.

use fastrand::Rng;
use onig::{RegexOptions, Region, SearchOptions, Syntax};

use crate::{Captures, Regex};

const ATOMS: &[&str] = &[
    "a",
    "b",
    "A",
    "1",
    " ",
    "-",
    "]",
    "}",
    "{x",
    "→",
    ".",
    r"\.",
    r"\n",
    r"\w",
    r"\W",
    r"\d",
    r"\D",
    r"\s",
    r"\S",
    r"\h",
    r"\H",
    r"\x61",
    r"\u0062",
    r"\141",
    r"\<",
    r"\p{Alpha}",
    r"\P{Digit}",
];
const ANCHORS: &[&str] = &["^", "$", r"\A", r"\z", r"\Z", r"\b", r"\B", "(?<=a)", r"(?<!\d|ab)", "(?#note)"];
const MEMBERS: &[&str] =
    &["a", "b", "A-Z", "0-9", " ", "→", ".", r"\-", r"\]", r"\n", r"\w", r"\D", r"\h", "[:alpha:]", "[:^space:]"];
const QUANTIFIERS: &[&str] =
    &["*", "+", "?", "*?", "+?", "??", "*+", "++", "?+", "{2}", "{2}?", "{2}+", "{,2}", "{1,}", "{1,2}?", "{1,2}+"];
const OPENINGS: &[&str] = &["(", "(", "(?<n>", "(?<m>", "(?:", "(?>", "(?i:", "(?m:", "(?-i:"];
const SUBJECT: &[&str] = &["a", "a", "b", "A", "B", "1", " ", "-", "\n", ".", "→", "]", "{x", "<"];

struct Generator(Rng);

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.0.usize(..choices.len())]
    }

    fn several(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> String) -> Vec<String> {
        (0..self.0.usize(1..=most)).map(|_| make(self)).collect()
    }

    fn pattern(&mut self, depth: usize) -> String {
        self.several(2, |this| this.several(3, |this| this.piece(depth)).concat()).join("|")
    }

    /// Whatever is repeated takes at least one character: engines differ on the captures of an empty round.
    fn piece(&mut self, depth: usize) -> String {
        let quantifier = if self.0.bool() { self.pick(QUANTIFIERS) } else { "" };
        match self.0.u8(..12) {
            0 => self.pick(ANCHORS).into(),
            1 => format!("{}{}", self.pick(&["(?i)", "(?m)", "(?-i)"]), self.pick(ATOMS)),
            2 if depth > 0 => format!("{}{})", self.pick(&["(?=", "(?!"]), self.pattern(0)),
            3..6 if depth > 0 => {
                format!("{}(?:{}){}){quantifier}", self.pick(OPENINGS), self.pattern(depth - 1), self.pick(ATOMS))
            }
            6..8 => self.class(1) + quantifier,
            _ => format!("{}{quantifier}", self.pick(ATOMS)),
        }
    }

    fn class(&mut self, depth: usize) -> String {
        let member = |this: &mut Self| match this.0.u8(..5) {
            0 if depth > 0 => this.class(depth - 1),
            _ => this.pick(MEMBERS).into(),
        };
        let operands = self.several(1 + depth, |this| this.several(3, member).concat());
        format!("[{}{}]", self.pick(&["", "", "^"]), operands.join("&&"))
    }
}

#[test]
fn matches_and_groups_agree() {
    let mut generator = Generator(Rng::with_seed(0x5eed));
    let (mut captures, mut matches) = (Captures::new(), 0);
    for _ in 0..2000 {
        let pattern = generator.pattern(2);
        let theirs = onig::Regex::with_options(&pattern, RegexOptions::REGEX_OPTION_NONE, Syntax::ruby()).unwrap();
        let ours = Regex::new(&pattern).unwrap();
        for _ in 0..12 {
            let subject = generator.several(8, |this| this.pick(SUBJECT).into()).concat();
            let mut region = Region::new();
            let options = SearchOptions::SEARCH_OPTION_NONE;
            let expected = theirs
                .search_with_options(&subject, 0, subject.len(), options, Some(&mut region))
                .map(|_| (0..region.len()).map(|number| region.pos(number).map(|(start, end)| start..end)).collect());
            let found = ours.captures(subject.as_bytes(), &mut captures).unwrap();
            let actual: Option<Vec<_>> = found.then(|| (0..=ours.group_count()).map(|n| captures.get(n)).collect());
            assert_eq!(actual, expected, "/{pattern}/ on {subject:?}");
            matches += usize::from(found);
        }
    }
    assert!((5000..19_000).contains(&matches), "both outcomes are common: {matches}");
}

#[test]
fn no_pattern_trips_the_translation() {
    let marks: Vec<char> = r"\\\(()[[]]{}?*+|^$<>'-&:,#=!019acgkpuxCMé".chars().collect();
    let mut random = Rng::with_seed(7);
    let mut compiled = 0;
    for _ in 0..10_000 {
        let pattern: String = (0..random.usize(..10)).filter_map(|_| random.choice(&marks)).collect();
        if let Ok(regex) = Regex::new(&pattern) {
            assert!(regex.captures("a1é-(".as_bytes(), &mut Captures::new()).is_ok(), "{pattern}");
            compiled += 1;
        }
    }
    assert!(compiled > 1000);
}

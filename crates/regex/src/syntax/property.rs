//! Named sets of characters: `[[:alpha:]]` and `\p{Greek}`.

use super::set::Set;
use super::{Result, refuse};
use crate::pcre::{Mode, Program};

/// Each POSIX name with its members in ASCII and in Unicode.
const POSIX: [(&str, &str, &str); 14] = [
    ("alnum", "0-9A-Za-z", r"\p{Alphabetic}\p{Nd}"),
    ("alpha", "A-Za-z", r"\p{Alphabetic}"),
    ("ascii", r"\x00-\x7f", r"\p{ASCII}"),
    ("blank", r"\t\x20", r"\t\p{Zs}"),
    ("cntrl", r"\x00-\x1f\x7f", r"\p{Cc}"),
    ("digit", "0-9", r"\p{Nd}"),
    ("graph", r"\x21-\x7e", r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}"),
    ("lower", "a-z", r"\p{Lowercase}"),
    ("print", r"\x20-\x7e", r"\p{L}\p{M}\p{N}\p{P}\p{S}\p{Cf}\p{Co}\p{Z}"),
    ("punct", r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e", r"\p{P}\x24\x2b\x3c-\x3e\x5e\x60\x7c\x7e"),
    ("space", r"\s", r"\p{White_Space}"),
    ("upper", "A-Z", r"\p{Uppercase}"),
    ("word", r"\w", r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}"),
    ("xdigit", "0-9A-Fa-f", "0-9A-Fa-f"),
];

/// The long names of the general categories, which PCRE2 knows by their short ones only.
const CATEGORIES: &str = "letter=L casedletter=Lc lowercaseletter=Ll modifierletter=Lm otherletter=Lo \
    titlecaseletter=Lt uppercaseletter=Lu mark=M combiningmark=M spacingmark=Mc enclosingmark=Me nonspacingmark=Mn \
    number=N decimalnumber=Nd letternumber=Nl othernumber=No punct=P punctuation=P connectorpunctuation=Pc \
    dashpunctuation=Pd closepunctuation=Pe finalpunctuation=Pf initialpunctuation=Pi otherpunctuation=Po \
    openpunctuation=Ps symbol=S currencysymbol=Sc modifiersymbol=Sk mathsymbol=Sm othersymbol=So separator=Z \
    lineseparator=Zl paragraphseparator=Zp spaceseparator=Zs other=C control=Cc format=Cf unassigned=Cn \
    privateuse=Co surrogate=Cs assigned=^Cn";

/// The set `[:name:]`.
pub(super) fn posix(name: &str, negated: bool, ignore_case: bool, ascii_only: bool) -> Option<Set> {
    let &(_, ascii, unicode) = POSIX.iter().find(|(known, ..)| *known == name)?;
    let members = match name {
        _ if ascii_only => ascii,
        // The other case of whatever is not of one case is included too, which leaves nothing out.
        "lower" | "upper" if ignore_case && negated => return Some(Set::of(r"\p{Any}")),
        "lower" | "upper" if ignore_case => r"\p{Cased}",
        _ => unicode,
    };
    Some(Set::of(members).complement_if(negated))
}

/// The set `\p{name}`.
pub(super) fn set(name: &str, negated: bool, ignore_case: bool) -> Result<Set> {
    let key = name.replace([' ', '_', '-'], "").to_ascii_lowercase();
    let category = CATEGORIES.split(' ').find_map(|pair| pair.strip_prefix(&key)?.strip_prefix('='));
    let set = category
        .map(|short| Set::of(format!("\\p{{{short}}}")))
        .or_else(|| posix(if key == "xposixpunct" { "punct" } else { &key }, false, ignore_case, false))
        .or_else(|| known_to_pcre(&key).map(Set::of));
    match set {
        Some(set) => Ok(set.complement_if(negated)),
        None => refuse(format!("`\\p{{{name}}}` names no category, script or binary property of Unicode")),
    }
}

/// Ruby takes a script's name to mean that script alone; PCRE2 would add the characters that it shares with others.
fn known_to_pcre(key: &str) -> Option<String> {
    let spellings = [format!("\\p{{sc:{key}}}"), format!("\\p{{{key}}}")];
    let is_plain = key.bytes().all(|byte| byte.is_ascii_alphanumeric());
    spellings.into_iter().find(|spelling| is_plain && Program::compile(spelling, Mode::Unicode).is_ok())
}

//! The expected values of the examples are those of Onigmo, Fluent Bit's engine.

mod oniguruma;

use super::*;

/// The whole match and each group, with `|` between them and `-` for a group that took no part.
fn groups(pattern: &str, subject: impl AsRef<[u8]>) -> Option<String> {
    let (regex, mut captures, subject) = (Regex::from_config(pattern).unwrap(), Captures::new(), subject.as_ref());
    let found = regex.captures(subject, &mut captures).unwrap();
    assert_eq!(regex.is_match(subject), Ok(found));
    let show = |number| captures.get(number).map_or("-".into(), |span| String::from_utf8_lossy(&subject[span]));
    found.then(|| (0..=regex.group_count()).map(show).collect::<Vec<_>>().join("|"))
}

fn check(examples: &[(&str, &str, Option<&str>)]) {
    for (pattern, subject, expected) in examples {
        assert_eq!(groups(pattern, subject).as_deref(), *expected, "/{pattern}/ on {subject:?}");
    }
}

#[test]
fn what_pcre_reads_otherwise_is_read_as_in_ruby() {
    check(&[
        (r"\h+\H", "x0fG", Some("0fG")),
        (r"^b$", "a\nb\nc", Some("b")),
        (r"^$", "a\n", None),
        (r"a.b", "a\nb", None),
        (r"(?m)a.b", "a\nb", Some("a\nb")),
        (r"a\Z", "a\n", Some("a")),
        (r"\v", "\n\x0b", Some("\x0b")),
        (r"a{,2}", "aaa", Some("aa")),
        (r"ba{2}?", "ba", Some("b")),
        (r"a{1,2}+a", "aaaa", Some("aaaa")),
        (r"a{,}{x}{ 1}", "a{,}{x}{ 1}", Some("a{,}{x}{ 1}")),
        (r"a(?i)b|c", "aC", Some("aC")),
        (r"a(?i)b|c", "c", None),
        (r"\Qa.\E\<\N\pL", "QaxE<NpL", Some("QaxE<NpL")),
        (r"\u00e9\x{20ac}\xe2\x82\xac\101\cA\C-b\e", "é€€A\x01\x02\x1b", Some("é€€A\x01\x02\x1b")),
        (r"a(?#c\))+\R", "aa\r\n", Some("aa\r\n")),
        ("(?x) a + [ ] # b\n c", "aa c", Some("aa c")),
    ]);
}

#[test]
fn classes_nest_and_intersect() {
    check(&[
        (r"[a-w&&[^c-g]z]+", "dabhz", Some("abh")),
        (r"[^\d[^\w]]+", "1ab-", Some("ab")),
        (r"[]a]+[^]]", "]a-", Some("]a-")),
        (r"[a-c-e|~]+", "d-e|~", Some("-e|~")),
        (r"[\b]", "b\x08", Some("\x08")),
        (r"[:alpha:]+", "xa:h", Some("a:h")),
        (r"[[:^alpha:][:upper:]]+", "aB1é", Some("B1")),
    ]);
}

#[test]
fn only_brackets_properties_and_boundaries_know_unicode() {
    check(&[
        (r"\w+\d\s", "éa1 ", Some("a1 ")),
        (r"\d|\s", "４\u{a0}", None),
        (r"(?u)\w\d\s", "é４\u{a0}", Some("é４\u{a0}")),
        (r"\bt", "été", None),
        (r"(?a)\bt[[:alpha:]]?", "été", Some("t")),
        (r"[[:alpha:]]+[[:punct:]]+", "größe$«", Some("größe$«")),
        (r"\p{Punct}", "$!", Some("!")),
        (r"\p{Han}+\p{^L}\P{Uppercase Letter}", "、東京1a", Some("東京1a")),
        (r"(?i)É[[:upper:]]", "éa", Some("éa")),
    ]);
}

#[test]
fn groups_are_numbered_and_referred_to_as_in_ruby() {
    check(&[
        (r"(a)(b)?(c)\k<-1>\1", "acca", Some("acca|a|-|c")),
        (r"(a)(?<n>b)", "ab", Some("ab|b")),
        (r"(?:(?<n>a)|(?'n'b))\k<n>", "bb", Some("bb|-|b")),
        (r"(?<n>\d+)\.\g<n>-\k<n>", "1.22-22", Some("1.22-22|22")),
        (r"(?<n>a(?<m>\d)){0}\g<n>", "a1", Some("a1|a1|1")),
        (r"(?<p>\((?:[^()]|\g<p>)*\))", "x(a(b))", Some("(a(b))|(a(b))")),
        (r"(?<q><)?a(?(<q>)>|!)", "<a!", Some("a!|-")),
    ]);
}

#[test]
fn groups_that_share_a_name_come_together() {
    let regex = Regex::new(r"(?<a.b>1)(?<é-x>2)|(?<a.b>3)").unwrap();
    let named: Vec<_> = regex.named_groups().iter().map(|group| (&*group.name, group.number)).collect();
    assert_eq!(named, [("a.b", 1), ("a.b", 3), ("é-x", 2)]);
    let mut captures = Captures::new();
    assert_eq!(regex.captures(b"x3", &mut captures), Ok(true));
    assert_eq!((regex.named(&captures, "a.b"), regex.named(&captures, "é-x")), (Some(1..2), None));
}

#[test]
fn slashes_enclose_a_pattern_only_before_flags_or_the_end() {
    check(&[
        ("/a/b/", "a/b", Some("a/b")),
        ("/A. b/mix", "a\nb", Some("a\nb")),
        ("/var/log", "/var/log", Some("/var/log")),
        ("/a/o", "/a/o", Some("/a/o")),
        ("/", "a/", Some("/")),
    ]);
}

#[test]
fn a_stray_byte_is_one_character() {
    assert_eq!(groups(r"^(.)(\S+) ([^x])(é)$", b"\xffa\xe9b \x80\xc3\xa9").unwrap(), "�a�b �é|�|a�b|�|é");
    assert_eq!(groups(r"\xff(\w)", b"\xfea\xffb").unwrap(), "�b|b");
    check(&[(r"[\x80-\xff]+", "aé€😀", Some("é€😀")), (r"[\x00-\x1f\x7f-\x9f]+", "é€\t\x7f", Some("\t\x7f"))]);
}

#[test]
fn a_match_at_the_start_may_end_anywhere() {
    let regex = Regex::new("b|app").unwrap();
    assert_eq!([&b"app.x"[..], b"ab", b""].map(|tag| regex.is_match_at_start(tag).unwrap()), [true, false, false]);
}

#[test]
fn a_refusal_names_its_cause() {
    let (deep, doubling) = ("(".repeat(5000), (1..40).map(|n| format!(r"(\g<{n}>\g<{n}>)")).collect::<String>());
    for (pattern, cause) in [
        ("*.log", "nothing before it"),
        ("(a", "never closed"),
        ("a)", "closes no group"),
        ("[a", "never closed"),
        ("[z-a]", "backwards"),
        ("a\\", "lone backslash"),
        ("(?P<a>b)", "without the `P`"),
        ("(?s).", "`(?m)`"),
        ("(?~a)", "absence operator"),
        (r"(?<a>b)\1", "by name"),
        (r"\k<a>", "no group named"),
        (r"\p{Nope}", "names no category"),
        ("a{70000}", "more than 65535"),
        ("(?<=a*)b", "lookbehind"),
        (&deep, "100 levels"),
        (&format!("(a){doubling}"), "too large"),
    ] {
        let error = Regex::new(pattern).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn endless_backtracking_is_given_up() {
    let long = "ab".repeat(500_000) + "!c";
    for (pattern, subject) in [("^(a+)+$", "a".repeat(60) + "!"), ("(?:ab)++c", long)] {
        let error = Regex::new(pattern).unwrap().is_match(subject.as_bytes()).unwrap_err();
        assert!(error.to_string().contains(pattern));
    }
}

#[test]
fn honest_patterns_work_on_ten_megabytes() {
    let line = format!("\"{}\" end", r#"é wor\"d "#.repeat(1_000_000));
    for pattern in [r#"^"(?:[^"\\]|\\.)*" (end)$"#, r"^.*? (end)$", r"\s(e\w+)", r".*(end)", r"[^@]+@|(end)"] {
        let mut captures = Captures::new();
        assert_eq!(Regex::new(pattern).unwrap().captures(line.as_bytes(), &mut captures), Ok(true), "{pattern}");
        assert_eq!(captures.get(1), Some(line.len() - 3..line.len()));
    }
    for pattern in [r"^\d", r"\w+@", r".*missing"] {
        assert_eq!(Regex::new(pattern).unwrap().is_match(line.as_bytes()), Ok(false), "{pattern}");
    }
}

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// The tree of the first file on one line, or the diagnostics.
fn read(files: &[(&str, &str)]) -> Result<String, String> {
    let folder = folder_with(files);
    let (path, mut diagnostics) = (folder.path().join(files[0].0), Diagnostics::default());
    let entries =
        Reader::new(&mut diagnostics).read_main(&path, is_named_yaml(&path), &Place::new(&Source::new("", ""), 0));
    if diagnostics.error_count() == 0 { Ok(show(&entries)) } else { Err(diagnostics.to_string()) }
}

fn folder_with(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn show(entries: &[Entry]) -> String {
    let entry = |entry: &Entry| match &entry.value.kind {
        NodeKind::Map(inner) => format!("{}({})", entry.key, show(inner)),
        _ => format!("{}={}", entry.key, entry.value.as_text().unwrap()),
    };
    entries.iter().map(entry).collect::<Vec<_>>().join("|")
}

#[test]
fn values_are_bare_quoted_or_json() {
    for (written, expected) in [
        ("a#b c\t# d", "a#b c"),
        (r"'it\'s \d \\'", r"it's \d \"),
        (r#""a\tb \#{c}" # d"#, "a\tb #{c}"),
        ("\"a\\\r\nb\r\nc\"", "ab\nc"),
        ("[1, # one\n \"#]\\d\"]", r##"[1,"#]d"]"##),
        (r##""#{"}" + '{'}""##, "}{"),
        ("", ""),
    ] {
        let text = format!("\u{feff}<a>\r\n  key {written}\r\n</a>");
        assert_eq!(read(&[("a.conf", &text)]), Ok(format!("<a>(key={expected})")));
    }
}

#[test]
fn a_later_value_replaces_an_earlier_one() {
    let text = "<match a b>\ntype null\nx 1\ny 1\n@include {b,none}.conf\n</match>";
    let tree = read(&[("a.conf", text), ("b.conf", "x 2\ny \"#{use_default}\"")]);
    assert_eq!(tree.unwrap(), "<match>(@type=null|x=2|@arg=a b)");
}

#[test]
fn each_fault_is_named_at_its_line() {
    let faults = read(&[("a.conf", "<a>\nx \"\\d\"\ny 'z\nz [a-z]+\nw \"a\" b\n</b>")]).unwrap_err();
    for expected in
        [":2: error: `\\d`", ":3: error: the closing", ":4: error: bad JSON", ":5: error: more", ":6: error: </b>"]
    {
        assert!(faults.contains(expected), "{expected} in {faults}");
    }
    for (text, expected) in [
        ("<a>", "</a> is missing"),
        ("@include a.conf", "includes itself"),
        ("@include http://localhost/a.conf", "no URL"),
        (&"<a>\n".repeat(100_000), "nested 64 deep"),
    ] {
        assert!(read(&[("a.conf", text)]).unwrap_err().contains(expected), "{expected}");
    }
}

#[test]
fn yaml_has_includes_aliases_and_tags() {
    let main = "base: &base {$type: x, a: 1}\nconfig:\n- !include b.yaml\n- match:\n    <<: *base\n    $tag: [a, b]\n    \
                a: !fluent/json {k: [1, '2']}\n    b: !fluent/s 'n#{1 + 1}'\n    c: [x, y]\n    store: [{$arg: i}, {}]";
    let tree = read(&[("a.yaml", main), ("b.yaml", "- source: {$label: '@A', unset: ~}")]).unwrap();
    let expected =
        r#"<source>(@label=@A)|<match>(@type=x|a={"k":[1,"2"]}|b=n2|c=["x","y"]|<store>(@arg=i)|<store>()|@arg=a b)"#;
    assert_eq!(tree, expected);
}

#[test]
fn aliases_may_not_multiply_without_bound() {
    let levels = (1..40).map(|level| format!("k{level}: &a{level} [*a{0}, *a{0}]\n", level - 1));
    let text: String = ["k0: &a0 x\n".to_owned()].into_iter().chain(levels).collect();
    assert!(read(&[("a.yaml", &text)]).unwrap_err().contains("aliases may"));
}

#[test]
fn the_text_tells_the_dialect() {
    for (name, text, expected) in [
        ("a.conf", "# [INPUT]\n<source>", Some(true)),
        ("a.conf", "@SET a=<b>\n[INPUT]", Some(false)),
        ("a.conf", "@include b*.conf", Some(true)),
        ("a.yml", "# x\nconfig:\n", Some(true)),
        ("a.yml", "pipeline:\n  config: 1", Some(false)),
        ("a.conf", "", None),
    ] {
        let folder = folder_with(&[(name, text), ("b.conf", "<match>")]);
        assert_eq!(is_fluentd_config(&folder.path().join(name)), expected, "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_gives_a_tree_or_an_error(text in r#"(<a>\n|</a>\n|k |[<>/"'\\\[\]{}é \n\r]|# ){0,30}"#) {
        let (mut diagnostics, mut entries) = (Diagnostics::default(), Vec::new());
        let mut reader = Reader::new(&mut diagnostics);
        reader.read_directives(&Source::new("a", text), Path::new(""), 0, &mut entries);
        prop_assert!(!reader.is_broken || diagnostics.error_count() > 0);
    }
}

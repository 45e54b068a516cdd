use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use skidway_config_files::MAX_BYTES;
use skidway_options::{Entry, Section};

use super::*;

/// Writes the files to a new folder and reads the first. The messages come without the folder and the lines shown.
fn read_files<N: AsRef<str>, T: AsRef<[u8]>>(files: &[(N, T)]) -> (Document, Vec<String>) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for (name, text) in files {
        let path = root.join(name.as_ref());
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let (start, mut diagnostics) = (Place::new(&Source::new("start", ""), 0), Diagnostics::default());
    let document = read(&root.join(files[0].0.as_ref()), Purpose::Main, &start, &mut diagnostics);
    let text = diagnostics.to_string().replace(&format!("{}/", root.display()), "");
    (document, text.lines().filter(|line| !line.starts_with(' ')).map(str::to_owned).collect())
}

fn messages(name: &str, text: impl AsRef<[u8]>) -> Vec<String> {
    read_files(&[(name, text)]).1
}

/// Each section as `line:key=value` words.
fn summary(sections: &[Section]) -> Vec<String> {
    let word = |entry: &Entry| {
        let values: Vec<_> = entry.value.items().iter().map(|item| item.as_text().unwrap_or("{}")).collect();
        format!("{}:{}={}", entry.place.line, entry.key, values.join("|"))
    };
    sections.iter().map(|section| section.entries.iter().map(word).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn a_classic_file_is_read_as_people_save_it() {
    let text = b"\xef\xbb\xbf[input]\r\n\tName\ttail \r\n  # caf\xe9\r\n \r\n\t\tKey  a # b\r\n\tUser  \r\n\tKey c";
    let (document, messages) = read_files(&[("main.conf", text)]);
    assert_eq!(summary(&document.inputs), ["2:Name=tail 5:Key=a # b 6:User= 7:Key=c"]);
    assert!(messages.is_empty(), "{messages:?}");
}

#[test]
fn every_classic_fault_is_reported() {
    let text = "  Early 1\n[INPUT\n  Name a\nPath b\n   Tag c\n  Alone\n  [FILTER]\n[FITLER]\n@INCLUD x\n[PARSER]\n";
    assert_eq!(
        messages("main.conf", text),
        [
            "main.conf:1: error: a key must follow a section header such as [INPUT]",
            "main.conf:2: error: the section's name has no closing `]`",
            "main.conf:4: error: a key must be indented",
            "main.conf:5: error: every key must be indented with the same spaces or tabs as that in line 3",
            "main.conf:6: error: a key needs a blank and a value after it",
            "main.conf:7: error: a section header or a command must not be indented",
            "main.conf:8: warning: the unknown section [FITLER] is ignored; did you mean `FILTER`?",
            "main.conf:9: warning: the unknown command @INCLUD is ignored; did you mean `INCLUDE`?",
            "main.conf:10: error: [PARSER] belongs in a file of its own, named by `parsers_file` in [SERVICE]",
        ]
    );
}

#[test]
fn a_section_goes_on_after_an_include() {
    let (document, _) = read_files(&[
        ("main.conf", "[FILTER]\n  a 1\n@INCLUDE d/**.conf\n  b 2\n"),
        ("d/x.conf", "[FILTER]\n\tc 3"),
        ("d/.hidden.conf", "[FILTER]\n\td 4"),
    ]);
    assert_eq!(summary(&document.filters), ["2:a=1 4:b=2", "2:c=3"]);
}

#[test]
fn yaml_keeps_order_lines_and_repeats() {
    let text =
        "\u{feff}Pipeline:\r\n  filters:\r\n  - name: ' a '\r\n    addPrefix: [x, 'y ']\r\n    name:\r\n  outputs:\r\n";
    let (document, messages) = read_files(&[("main.YML", text)]);
    assert_eq!(summary(&document.filters), ["3:name=a 4:add_prefix=x|y  5:name="]);
    assert!(messages.is_empty(), "{messages:?}");
}

#[test]
fn quotes_and_brackets_may_go_on_at_any_indentation() {
    let text = r#"
pipeline:
  filters:
  - é: 'it''s
    on
    '
    b: "x\"
y"
    c: [
    p,
      "q",
    ]
"#;
    let (document, messages) = read_files(&[("main.yaml", text)]);
    assert_eq!(summary(&document.filters), [r#"4:é=it's on 7:b=x" y 9:c=p|q"#], "{messages:?}");
}

#[test]
fn only_camel_case_is_converted() {
    let keys = ["readFromHead", "db.journalMode", "httpURL", "ReadFromHead", "read_From"].map(snake_case);
    assert_eq!(keys, ["read_from_head", "db.journal_mode", "http_url", "ReadFromHead", "read_From"]);
}

#[test]
fn a_message_names_the_cause() {
    for (name, text, cause) in [
        ("a.conf", &b"service:\n  flush: 1\n"[..], "this looks like YAML"),
        ("a.yaml", b"[SERVICE]\n  Flush 1\n", "the classic format needs"),
        ("a.yaml", b"pipeline:\n  outputs:\n  - match: *\n", "a.yaml:3: error: bad YAML"),
        ("a.yaml", b"pipeline:\n  outputs:\n  - match: *.log\n", "put quotes around a value that starts with *"),
        ("a.yaml", b"service:\n\tflush: 1\n", "indented with spaces"),
        ("a.yaml", b"service:\n  flush: &x 1\n  grace: *x\n", "a.yaml:3: error: Fluent Bit's YAML has no aliases"),
        ("a.yaml", b"service:\n  flush: {{ .Values.flush }}\n", "template"),
        ("a.yaml", b"pipelines:\n  inputs: []\n", "error: there is no section `pipelines`; did you mean `pipeline`?"),
        ("a.yaml", b"servise:\n  flush: 1\n", "warning: there is no section `servise`"),
        ("a.yaml", b"env:\n  a: 'x\n  b: y\n", "is a closing quote missing?"),
        ("a.yaml", b"inputs: []\n", "belongs under `pipeline`"),
        ("a.conf", b"[CUSTOM]\n  name calyptia\n", "Skidway has no custom plugins"),
        ("a.conf", b"\xff\xfe[\0", "saved as UTF-16"),
        ("a.conf", b"[INPUT]\n  tag caf\xe9\n", "a.conf:2: error: this line is not UTF-8"),
        ("a.conf", b"@INCLUDE a.conf\n", "a.conf:1: error: can't read a.conf: a file may be read only once"),
    ] {
        let messages = messages(name, text);
        assert!(messages.len() == 1 && messages[0].contains(cause), "{cause}: {messages:?}");
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| format!("extensions: {}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(messages("a.yaml", nested(63)).is_empty());
    assert_eq!(messages("a.yaml", nested(64)), ["a.yaml:1: error: lists and maps may be nested 64 deep"]);
    assert_eq!(messages("a.yaml", nested(100_000)).len(), 1);
}

#[test]
fn includes_are_limited() {
    let chain: Vec<_> = (0..40).map(|n| (format!("{n}.yaml"), format!("includes: [{}.yaml]", n + 1))).collect();
    assert_eq!(read_files(&chain).1, ["32.yaml:1: error: can't read 33.yaml: includes may be nested 32 deep"]);

    let parts = (0..1200).map(|n| (format!("d/{n:04}"), ""));
    let many: Vec<_> = [("a.conf".to_owned(), "@INCLUDE d/*")].into_iter().chain(parts).collect();
    assert_eq!(read_files(&many).1, ["a.conf:1: error: can't read d/0999: a config may have 1000 files"]);
}

#[test]
fn size_and_errors_are_limited() {
    let too_large = messages("a.conf", vec![b'\n'; MAX_BYTES + 1]);
    assert_eq!(too_large, ["start: error: can't read a.conf: a config may have 16 MiB in all"]);
    assert_eq!(messages("a.conf", "a log line\n".repeat(1000)).len(), 21);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read_or_refused_at_one_of_its_lines(
        text in r"(\[INPUT\]|@SET |env:|pipeline:|inputs:|name|- |  |[\n\n\t\r:=*&|>#'{}\[\]é?]){0,30}",
        name in r"a\.(conf|yaml)",
    ) {
        for message in messages(&name, &text) {
            prop_assert!(message.starts_with(&format!("{name}:")), "{message}");
        }
    }
}

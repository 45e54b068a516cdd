use super::{assert_passes, run_tests};
use crate::support::Folder;

pub const CONFIG: &str = r#"
pipeline:
  inputs:
    - {name: tail, path: app.log, tag: app, parser: json}
  filters:
    - {name: grep, match: app, exclude: level debug}
    - name: lua
      match: app
      call: f
      code: |
        function f(tag, time, record)
          assert(not record.bad, "no good")
          if record.user then record.user = "masked" return 0, time, record end
          if record.method then record.http = {method = record.method} end
          return 2, time, record
        end
    - {name: rewrite_tag, match: app, rule: $level error alert false}
  outputs:
    - {name: stdout, match: app}
    - {name: stdout, match: alert, alias: pager}
    - {name: "null", match: "*"}
"#;

fn report_of(tests: &str) -> String {
    let (status, report) = run_tests(&Folder::with(&[("main.yaml", CONFIG), ("main.test.yaml", tests)]), "");
    assert_eq!(status, Some(1), "{report}");
    report
}

#[test]
fn the_tests_of_the_examples_pass() {
    let run = Folder::with(&[]).command("test").arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples")).output();
    let (status, report) = run.map(|run| (run.status, String::from_utf8(run.stdout).unwrap())).unwrap();
    assert!(status.success() && report.contains("access-log/fluent-bit.test.yaml\n  ok"), "{report}");
}

#[test]
fn a_failure_shows_each_field_and_where_records_went() {
    let tests = r#"tests:
  - name: Fields
    records: [{code: "200", secret: x, ids: [1, 2], text: "The quick brown fox jumps over the lazy dog", levle: info}]
    expect:
      stdout:
        - tag: web
          has: {code: 200, ids: [1, 3], text: "The quick brown fox jumped over the lazy dog", level: info}
          absent: [secret]
  - name: Counts
    records: [{level: debug}, {level: error}, {level: info, n: 1}]
    expect:
      stdout:
        - has: {level: debug}
        - record: {level: info, n: 1}
      pager: []
  - name: Errors
    records: [{bad: true}]
    dropped: true
"#;
    let expected = r#"main.test.yaml
  FAIL  Fields
        main.test.yaml:6: record 1 of stdout differs
          ~ the tag: expected web, got app
          ~ code: expected 200, got "200" (the same, but as text)
          ~ ids[1]: expected 3, got 2
          ~ text:
              expected "The quick brown fox jumped over the lazy dog"
              got      "The quick brown fox jumps over the lazy dog"
                                                ^
          - level: missing, expected "info"; did you mean `levle`?
          + secret: must be absent, got "x"
  FAIL  Counts
        main.test.yaml:12: stdout got 1 record, expected 2 records
          - missing, from line 13: {"level":"debug"}
          hint: the filter grep.0 dropped 1 record
          hint: pager got 1 record, the first with the tag alert
        main.test.yaml:15: pager got 1 record, expected none
          + not expected, with the tag alert: {"level":"error"}
  FAIL  Errors
        main.test.yaml:16: the dead letters got 1 record, expected none
          + not expected, with the tag app: {"bad":true}
            set aside by the filter lua.1: code:2: no good

0 passed, 3 failed
If the new results are right, --update writes them into the tests.
"#;
    assert_eq!(report_of(tests), expected);
}

#[test]
fn the_two_lua_slips_are_pointed_out() {
    let tests = "tests:
  - name: Code 0
    records: [{user: ana}]
    expect: {stdout: [{record: {user: masked}}]}
  - name: Dots
    records: [{method: GET}]
    expect: {stdout: [{has: {http.method: GET}}]}
";
    let expected = r#"main.test.yaml
  FAIL  Code 0
        main.test.yaml:4: record 1 of stdout differs
          ~ user: expected "masked", got "ana"
        note: code:1: f changed a record but returned the code 0, which throws the change away; return 2 to keep it, or 1 to set the time too
  FAIL  Dots
        main.test.yaml:7: record 1 of stdout differs
          - http.method: missing, expected "GET"
            hint: the record has a nested table where a flat key is expected
                  record["http.method"] is one key with a dot in it; record["http"]["method"] is a key within a table

0 passed, 2 failed
If the new results are right, --update writes them into the tests.
"#;
    assert_eq!(report_of(tests), expected);
}

#[test]
fn mistakes_in_a_test_file_are_errors_with_their_lines() {
    let tests = "tests:
  - lines: [{level: info}]
    expect: {stdout: [{level: info}]}
  - records: [{level: info}]
    expects: {}
  - records: [{level: info}]
";
    let expected = r#"main.test.yaml
  main.test.yaml:2: error: a line must be text: put single quotes around JSON and anything with `: `, or use `lines: |`
      2 |   - lines: [{level: info}]
  main.test.yaml:3: error: an expected record has no key `level`; a record's fields go under `record` (all) or `has` (some)
      3 |     expect: {stdout: [{level: info}]}
  main.test.yaml:5: error: a case has no key `expects`; did you mean `expect`?
      5 |     expects: {}
  main.test.yaml:6: error: this case asserts nothing; add `expect`, `dead_letters` or `dropped: true`, or let --update fill it in
      6 |   - records: [{level: info}]

0 passed, 1 file could not run
"#;
    assert_eq!(report_of(tests), expected);
    let report = report_of("tests:\n  - records: [{}]\n    expect: {pagre: []}\n");
    assert!(report.contains("main.test.yaml:3: error: the config has no output `pagre`"), "{report}");
}

#[test]
fn junit_has_every_case_and_keeps_records_as_text() {
    let tests = "tests:
  - {name: '<passes> & \"so\"', records: [{level: debug}], dropped: true}
  - {name: fails, records: [{text: \"]]></failure>\\e\\uFFFF\"}], dropped: true}
";
    let folder = Folder::with(&[("main.yaml", CONFIG), ("main.test.yaml", tests), ("none.test.yaml", tests)]);
    assert_eq!(run_tests(&folder, "--junit reports/junit.xml").0, Some(1));
    let script = "from xml.etree.ElementTree import parse
for case in parse('reports/junit.xml').iter('testcase'): print(case.get('name'), [part.tag for part in case])";
    let read =
        std::process::Command::new("python3").args(["-c", script]).current_dir(folder.path("")).output().unwrap();
    let expected = "<passes> & \"so\" []\nfails ['failure']\nnone.test.yaml ['error']\n";
    assert_eq!(String::from_utf8_lossy(&read.stdout), expected, "{read:?}");
}

#[test]
fn a_file_has_its_own_variables() {
    let config = "pipeline:
  inputs: [{name: dummy}]
  filters: [{name: modify, match: '*', add: 'stage ${STAGE:-none}'}]
  outputs: [{name: stdout}]
";
    let tests =
        |env, stage| format!("config: main.yaml\n{env}\ntests: [{{records: {{}}, expect: {{stdout: {stage}}}}}]");
    let (first, second) = (tests("env: {STAGE: live}", "{has: {stage: live}}"), tests("", "{has: {stage: none}}"));
    assert_passes(&Folder::with(&[("main.yaml", config), ("a.test.yaml", &first), ("b.test.yaml", &second)]), 2);
}

#[test]
fn multiline_groups_and_sql_windows_are_finished() {
    let config = "
stream_processor:
  - name: count
    exec: CREATE STREAM counts WITH (tag='counts') AS SELECT COUNT(*) AS n FROM TAG:'web' WINDOW TUMBLING (60 SECOND);
pipeline:
  inputs:
    - {name: tail, path: app.log, tag: app, multiline.parser: python}
    - {name: forward}
  outputs:
    - {name: stdout, match_regex: ^(app|counts)$}
";
    let tests = r#"
config: ../etc/agent.yaml
tests:
  - input: tail
    lines: |
      Traceback (most recent call last):
        File "a.py", line 1, in <module>
      ValueError: no
    expect:
      stdout:
        - record: {log: "Traceback (most recent call last):\n  File \"a.py\", line 1, in <module>\nValueError: no\n"}
  - input: forward
    tag: web
    records: [[0, {}], [59, {}], [60, {}]]
    expect:
      stdout:
        - {time: 60, record: {n: 2}}
        - {time: 120, record: {n: 1}}
"#;
    assert_passes(&Folder::with(&[("etc/agent.yaml", config), ("tests/sql.test.yml", tests)]), 2);
}

#[test]
fn fluentd_has_its_parsers_ruby_and_labels() {
    let config = r#"
<source>
  @type tcp
  tag app
  <parse>
    @type json
  </parse>
</source>
<source>
  @type exec
  command exit 1
  tag app
  <parse>
    keys price
    types price:integer
  </parse>
</source>
<filter app>
  @type record_transformer
  enable_ruby
  <record>
    digits ${record["price"].digits.reverse.each_slice(2).map(&:join)}
  </record>
</filter>
<match app>
  @type stdout
  @id main
</match>
<label @ERROR>
  <match **>
    @type stdout
    @id errors
  </match>
</label>
"#;
    let tests = r#"
tests:
  - input: tcp
    lines: ['{"price": 1234}']
    expect: {main: [{has: {digits: ["12", "34"]}}], errors: []}
  - input: exec
    lines: ["7"]
    expect: {main: [{tag: app, record: {price: 7, digits: ["7"]}}]}
  - input: tcp
    lines: ['no JSON']
    expect: {main: [], errors: [{tag: app}]}
"#;
    assert_passes(&Folder::with(&[("fluent.conf", config), ("fluent.test.yaml", tests)]), 3);
}

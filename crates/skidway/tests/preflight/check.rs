use super::contents;
use crate::support::Folder;

/// The status and the messages, without the lines that they quote.
fn check(name: &str, config: &str) -> (Option<i32>, String) {
    let run = Folder::with(&[(name, config)]).run(&format!("check {name}"));
    assert_eq!(run.stderr, "");
    (run.status, run.stdout.lines().filter(|line| !line.starts_with(' ')).flat_map(|line| [line, "\n"]).collect())
}

/// Each line with `# lossy` gets a warning, and no other line a message.
#[track_caller]
fn assert_warns_of_the_marked(name: &str, config: &str) {
    let (status, messages) = check(name, config);
    let marked = config.lines().zip(1..).filter(|(line, _)| line.ends_with("# lossy"));
    let mut expected: Vec<_> = marked.map(|(_, number)| format!("{name}:{number}: warning: loses")).collect();
    expected.push(format!("{name} has no errors, only warnings"));
    let in_short = |line: &str| match line.split_once(" `").filter(|_| line.contains("can lose data")) {
        Some((place, _)) => format!("{place} loses"),
        None => line.to_owned(),
    };
    assert_eq!((status, messages.lines().map(in_short).collect()), (Some(0), expected));
}

#[test]
fn errors_and_warnings_come_in_one_run() {
    let config = "\
[INPUT]
    Name   tail
    Path   app.log
    Tag    app.web
    Parser ngnix
[INPUT]
    Name   dummy
    Tag    audit
    Rat    5
[FILTER]
    Name   grep
    Match  app.wbe
    Regex  level error
[OUTPUT]
    Name        stdout
    Match       app.*
    Retry_Limit 3
";
    let expected = "\
main.conf:5: warning: there is no parser `ngnix`; did you mean `nginx`?
main.conf:8: warning: no output takes the tag `audit`, so the records of the dummy input are dropped; add a `match`
main.conf:9: error: the dummy input has no option `Rat`; did you mean `rate`?
main.conf:12: warning: the grep filter gets no records, as no tag fits `app.wbe`: the tags here are `app.web`, `audit`; did you mean `app.web`?
main.conf:17: warning: `Retry_Limit` can lose data: an outage turns records into dead letters, and the oldest of those go at 1 GiB; remove it to retry until the receiver is back
main.conf has 1 error
";
    assert_eq!(check("main.conf", config), (Some(1), expected.into()));
}

#[test]
fn tags_are_followed_through_rewrites_and_streams() {
    let config = "\
stream_processor:
  - {name: slow, exec: \"CREATE STREAM slow WITH (tag='slow') AS SELECT * FROM TAG:'kube.*';\"}
pipeline:
  inputs:
    - {name: tail, path: '*.log', tag: kube.*}
  filters:
    - {name: rewrite_tag, match: kube.*, rule: $level error alert.$app false}
    - {name: rewrite_tag, match: never, rule: $level error lost false}
  outputs:
    - {name: stdout, match: kube.var.log.*}
    - {name: stdout, match: alert.shop}
    - {name: stdout, match: slow}
    - {name: stdout, match: lost}
";
    let (status, messages) = check("main.yaml", config);
    let places: Vec<_> = messages.lines().filter_map(|line| Some(line.split_once(": warning: ")?.0)).collect();
    assert_eq!((status, places), (Some(0), vec!["main.yaml:8", "main.yaml:13"]), "{messages}");
}

#[test]
fn fluentd_rules_that_get_nothing_are_named_with_the_cause() {
    let config = "\
<source>
  @type sample
  tag app.web
</source>
<source>
  @type sample
  tag audit
</source>
<match app.**>
  @type relabel
  @label @APP
</match>
<filter app.web>
  @type grep
</filter>
<label @APP>
  <match app.wbe>
    @type stdout
  </match>
</label>
<label @OLD>
  <match **>
    @type stdout
  </match>
</label>
";
    let expected = "\
fluent.conf:7: warning: no <match> takes the tag `audit`, so these records are dropped
fluent.conf:13: warning: this <filter> gets no records, as the <match> at fluent.conf:9 takes them first; move this one above it
fluent.conf:17: warning: this <match> gets no records, as no tag fits `app.wbe`: the tags here are `app.web`; did you mean `app.web`?
fluent.conf:22: warning: this <match> gets no records, as nothing sends any to <label @OLD>
fluent.conf has no errors, only warnings
";
    assert_eq!(check("fluent.conf", config), (Some(0), expected.into()));
}

#[test]
fn every_lossy_setting_of_fluent_bit_is_named() {
    assert_warns_of_the_marked("main.yaml", include_str!("lossy.yaml"));
}

#[test]
fn every_lossy_setting_of_fluentd_is_named() {
    assert_warns_of_the_marked("fluent.conf", include_str!("lossy.conf"));
}

#[test]
fn only_strict_fails_on_a_warning() {
    let good = "pipeline: {inputs: [{name: dummy}], outputs: [{name: stdout}]}";
    let lossy = good.replace("stdout", "stdout, retry_limit: 1");
    let folder = Folder::with(&[("good.yaml", good), ("lossy.yaml", &lossy)]);
    let status = |arguments| folder.run(&format!("check {arguments}")).status.unwrap();
    assert_eq!(
        ["--strict -c good.yaml", "good.yaml lossy.yaml", "--strict lossy.yaml good.yaml"].map(status),
        [0, 0, 1]
    );
    assert_eq!(folder.run("check good.yaml").stdout, "good.yaml is fine\n");
    assert!(folder.run("check absent.yaml").stdout.starts_with("absent.yaml: error: can't read it"));
}

#[test]
fn nothing_is_run_or_written() {
    let config = "\
service: {storage.path: storage, log_file: own.log}
pipeline:
  inputs:
    - {name: tail, path: app.log, db: offsets.db, read_from_head: on}
    - {name: exec, command: touch ran}
  filters:
    - {name: lua, match: '*', call: f, code: \"io.open('lua', 'w') function f() end\"}
  outputs:
    - {name: file, match: '*', path: out, mkdir: on}
";
    let folder = Folder::with(&[("main.yaml", config), ("app.log", "line\n"), ("storage/skidway/other", "")]);
    let before = contents(&folder.path(""));
    assert_eq!(folder.run("check main.yaml").stdout, "main.yaml is fine\n");
    assert_eq!(contents(&folder.path("")), before);
}

#[test]
fn every_finding_is_shown() {
    let run = Folder::with(&[("main.conf", &"[INPUT]\n  Name tial\n".repeat(150))]).run("check main.conf");
    assert_eq!(run.stdout.matches("error: there is no input `tial`").count(), 150);
}

#[test]
fn a_parsers_file_is_checked_as_one() {
    let parser = "[PARSER]\n  Name p\n  Format json\n";
    let folder = Folder::with(&[("good.conf", parser), ("bad.conf", &parser.replace("json", "jsno"))]);
    let shown = folder.run("check good.conf bad.conf").stdout;
    assert!(shown.starts_with("good.conf is fine\nbad.conf:3: error:"), "{shown}");
}

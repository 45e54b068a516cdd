//! What a user is told about a faulty config.

use crate::support::Folder;

fn errors(config: &str) -> String {
    let run = Folder::with(&[("main.yaml", config)]).run("-c main.yaml");
    assert_eq!((run.status, &*run.stdout), (Some(1), ""), "{run:?}");
    run.stderr
}

#[test]
fn all_errors_come_in_one_run() {
    let config = "\
service:
  flsh: 1
  grace: soon
pipeline:
  inputs:
    - name: dumy
    - name: dummy
      mem_buf_limit: lots
      processors:
        logs:
          - name: contentmodifier
      routes:
        logs:
          - name: all
            to: {outputs: [consol]}
  filters:
    - name: stdout
    - name: sql
  outputs:
    - name: stdout
      alias: console
      formt: json
    - name: skywalking
";
    let expected = "\
main.yaml:2: warning: the service section has no option `flsh`; did you mean `flush`?
    2 |   flsh: 1
main.yaml:3: error: bad `grace`: `soon` is not a whole number from -2147483648 to 2147483647
    3 |   grace: soon
main.yaml:6: error: there is no input `dumy`; did you mean `dummy`?
    6 |     - name: dumy
main.yaml:8: error: bad `mem_buf_limit`: `lots` is not a size such as 512, 64k or 1.5MB
    8 |       mem_buf_limit: lots
main.yaml:11: error: there is no processor `contentmodifier`; did you mean `content_modifier`?
   11 |           - name: contentmodifier
main.yaml:15: error: no output has the alias or name `consol`; did you mean `console`?
   15 |             to: {outputs: [consol]}
main.yaml:17: error: the stdout filter needs `match` or `match_regex`
   17 |     - name: stdout
main.yaml:18: error: `sql` is no filter; it works under the `processors` of an input or an output
   18 |     - name: sql
main.yaml:22: error: the stdout output has no option `formt`; did you mean `format`?
   22 |       formt: json
main.yaml:23: error: Skidway doesn't have Fluent Bit's `skywalking` output
   23 |     - name: skywalking
skidway: the config has 9 errors
";
    assert_eq!(errors(config), expected);
}

#[test]
fn secrets_are_not_shown() {
    let config =
        "pipeline:\n  outputs:\n  - name: stdout\n    http_pasword: hunter2\n  - name: nats://ana:hunter2@host\n";
    let shown = errors(config);
    assert!(shown.contains("has 2 errors") && !shown.contains("hunter2"), "{shown}");
    for arguments in ["-o stdout -p http_passwd=hunter2", "-o stdout -p header=Authorization hunter2"] {
        let run = Folder::with(&[]).run(arguments);
        assert!(run.status == Some(1) && !run.stderr.contains("hunter2"), "{run:?}");
    }
}

#[test]
fn a_bad_address_is_an_error_that_shows_no_password() {
    let check = |address| Folder::with(&[]).run(&format!("--dry-run -i dummy -o http://{address} -m *"));
    for (address, fault) in [("ana:hunter2@host:1x/a", "port"), ("ana:hunter2@:1", "host"), ("a:hunter2@b", "no user")]
    {
        let run = check(address);
        assert!(run.status != Some(0) && run.stderr.contains(fault) && !run.stderr.contains("hunter2"), "{run:?}");
    }
    assert_eq!(check("127.0.0.1:1/a").status, Some(0));
}

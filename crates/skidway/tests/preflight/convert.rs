//! tests/compat/converted.py shows that converted configs give the same records.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use crate::support::Folder;

const MAIN: &str = "\
# The shop's logs.

@SET source=app.log

[SERVICE]
    # Seconds.
    Flush        1
    Parsers_File shop.conf

# The only input.
[INPUT]
    Name Tail
    Path ${source}
    Multiline.Parser traces
    # Ignore_Older 1h

[FILTER]
    Name  modify
    Match *
    Add   note \"a: b\" # and more
    # The second one.
    Add   stage live

# Where it all goes.
@INCLUDE outputs.conf
# The end.
";
const PARSERS: &str = r#"[MULTILINE_PARSER]
    name traces
    type regex
    rule "start_state" "/^\d+ /" "cont"
    # Indented lines.
    rule "cont" "/^\s/" "cont"
"#;
const OUTPUTS: &str = "[OUTPUT]\r\n\tName null\r\n\tMatch *\r\n";

fn classic() -> Folder {
    Folder::with(&[("main.conf", MAIN), ("shop.conf", PARSERS), ("outputs.conf", OUTPUTS)])
}

#[test]
fn comments_stay_with_their_settings() {
    let expected = r#"# The shop's logs.

env:
  source: app.log

service:
  # Seconds.
  flush: 1

multiline_parsers:
  # From shop.conf
  - name: traces
    type: regex
    rules:
      - state: start_state
        regex: /^\d+ /
        next_state: cont
      # Indented lines.
      - state: cont
        regex: /^\s/
        next_state: cont

pipeline:
  inputs:
    # The only input.
    - name: Tail
      path: ${source}
      multiline.parser: traces
      # Ignore_Older 1h

  filters:
    - name: modify
      match: "*"
      add:
        - 'note "a: b" # and more'
        # The second one.
        - stage live

  outputs:
    # Where it all goes.
    # From outputs.conf
    - name: "null"
      match: "*"

# The end.
"#;
    let run = classic().run("convert main.conf");
    assert_eq!((run.status, run.stdout.as_str(), run.stderr.as_str()), (Some(0), expected, ""));
}

#[test]
fn the_new_file_is_as_private_as_the_old_and_replaces_none() {
    let folder = classic();
    std::fs::set_permissions(folder.path("main.conf"), Permissions::from_mode(0o600)).unwrap();
    assert_eq!(folder.run("convert main.conf -o main.yaml").status, Some(0));
    assert_eq!(folder.read("main.yaml"), folder.run("convert main.conf").stdout);
    assert_eq!(folder.path("main.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(folder.run("convert main.conf -o main.yaml").stderr.contains("can't write main.yaml: File exists"));
}

#[test]
fn what_is_no_sound_classic_config_is_refused() {
    let files = [("bad.conf", "[INPUT]\nName dummy\n"), ("fluent.conf", "<source>\n</source>\n"), ("a.yaml", "env:\n")];
    let whys = ["bad.conf:2: error: a key must be indented", "is Fluentd's", "is YAML already"];
    for ((name, _), why) in files.iter().zip(whys) {
        let run = Folder::with(&files).run(&format!("convert {name}"));
        assert!(run.status == Some(1) && run.stdout.is_empty() && run.stderr.contains(why), "{run:?}");
    }
}

#[test]
fn a_private_include_makes_the_new_file_private() {
    for (private, mode) in [("outputs.conf", 0o640), ("shop.conf", 0o600), (".", 0o700)] {
        let folder = classic();
        std::fs::set_permissions(folder.path("."), Permissions::from_mode(0o755)).unwrap();
        std::fs::set_permissions(folder.path(private), Permissions::from_mode(mode)).unwrap();
        assert_eq!(folder.run("convert main.conf -o main.yaml").status, Some(0));
        assert_eq!(folder.path("main.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o600, "{private}");
    }
}

#[test]
fn a_script_that_stays_behind_is_named() {
    let config = "[FILTER]\n  Name lua\n  Match *\n  Script f.lua\n  Call f\n";
    let folder = Folder::with(&[("old/main.conf", config), ("old/f.lua", ""), ("new/f.lua", "-- another")]);
    let moved = folder.run("convert old/main.conf -o new/main.yaml");
    assert!(moved.stderr.starts_with("old/main.conf:4: warning: f.lua is looked for beside the config"), "{moved:?}");
    assert_eq!(folder.run("convert old/main.conf -o old/main.yaml").stderr, "");
}

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use skidway_options::{Diagnostics, OptionValue, Options, Section};
use skidway_parsers::Parsers;
use skidway_plugin::testing::{bodies, build_in, environment};
use skidway_plugin::{Environment, Plugin};
use skidway_record::{MAX_DEPTH, Store};

use super::*;
use crate::joiner::{LINES_SPLIT_AT, PIECES_SPLIT_AT};
use crate::{BufferLimit, MultilineParsers};

const TAIL: Plugin<LineSpec> = Plugin {
    name: "tail",
    help: "",
    options: &[LineOptions::TABLE],
    build: |build| build.options::<LineOptions>()?.lower(build, Some(Duration::from_secs(3600))).map(Box::new),
};

const PARSERS: [&str; 4] = [
    "name head\nformat regex\nregex ^S(?<text>.*)",
    "name pair\nformat regex\nregex ^=(?<more>.*)",
    "name stamped\nformat regex\nregex ^(?<time>\\d+) (?<text>.*)\ntime_key time\ntime_format %Y",
    "name object\nformat json",
];

const MULTILINE_PARSERS: [&str; 3] = [
    "name indented\ntype regex\nrule start_state /^S/ more\nrule more /^(\\s|$)/ more",
    "name slow\ntype regex\nrule start_state /^S/ more\nrule more /^(a|a?)+\\1$/ more",
    "name statement\ntype endswith\nmatch_string ;;",
];

fn defined() -> Environment {
    let (mut environment, mut diagnostics) = (environment(), Diagnostics::default());
    for lines in PARSERS {
        environment.definitions::<Parsers>().add(&Section::from_lines("parser", lines), &mut diagnostics);
    }
    for lines in MULTILINE_PARSERS {
        environment.definitions::<MultilineParsers>().add(&Section::from_lines("parser", lines), &mut diagnostics);
    }
    assert!(diagnostics.is_empty(), "{diagnostics}");
    environment
}

/// A file that is read block by block.
struct File {
    decoder: LineDecoder,
    offset: u64,
}

impl File {
    fn new(options: &str) -> File {
        File::of(&build_in(&mut defined(), &TAIL, options).unwrap())
    }

    fn of(spec: &LineSpec) -> File {
        File { decoder: spec.decoder(b"a.log"), offset: 0 }
    }

    fn read(&mut self, block: &str) -> Batch {
        let mut batch = Batch::with_store("test".into(), Store::from_block(block.into()));
        let mut start = 0;
        let lines = block.split_inclusive('\n').map(|line| {
            let text = Text::at(start..start + line.trim_end_matches(['\r', '\n']).len());
            start += line.len();
            Line { text, offset: self.offset + text.range().start as u64, cut: line.contains('✂') }
        });
        self.decoder.decode(&mut batch, lines);
        self.offset += block.len() as u64;
        batch
    }

    fn finish(&mut self) -> Batch {
        let mut batch = Batch::new("test".into());
        self.decoder.flush_all(&mut batch, self.offset);
        batch
    }

    fn read_all(mut self, text: &str) -> Vec<String> {
        [self.read(text), self.finish()].iter().flat_map(bodies).collect()
    }
}

fn logs(batch: &Batch) -> impl Iterator<Item = Text> {
    batch.records.iter().map(|record| batch.store.get(record.body, b"log").unwrap().as_str().unwrap())
}

#[test]
fn lines_without_a_time_get_distinct_rising_ones() {
    let batch = File::new("").read("a\na\na\n");
    assert!(batch.records.len() == 3 && batch.records.is_sorted_by(|earlier, later| earlier.time < later.time));
}

#[test]
fn whole_lines_and_groups_within_a_block_are_not_copied() {
    for (parser, block) in [("cri", "t stdout F a\nt stderr F b\n"), ("indented", "S\n a\n\n b\nplain\n")] {
        let batch = File::new(&format!("multiline.parser {parser}")).read(block);
        assert_eq!(logs(&batch).filter(|text| text.range().end <= block.len()).count(), 2);
    }
}

#[test]
fn the_oldest_held_line_is_told_and_each_group_has_its_own_deadline() {
    let mut file = File::new("multiline.parser cri");
    file.read("t stdout F a\nt stderr P b\n");
    let due = file.decoder.deadline().unwrap();
    while Instant::now() + Duration::from_secs(4) <= due {}
    file.read("t stdout P c\n");
    assert_eq!((file.decoder.held_offset(), file.decoder.deadline()), (Some(13), Some(due)));

    let mut batch = Batch::new("test".into());
    file.decoder.flush_due(&mut batch, file.offset, due);
    assert_eq!(bodies(&batch), [r#"{"time":"t","stream":"stderr","_p":"P","log":"b"}"#]);
    assert_eq!(file.decoder.held_offset(), Some(26));
    file.finish();
    assert_eq!((file.decoder.held_offset(), file.decoder.deadline()), (None, None));
}

#[test]
fn a_line_is_joined_across_a_rotation() {
    let mut file = File::new("multiline.parser cri\npath_key file");
    file.read("t stdout F a\nt stdout P b\n");
    file.decoder.change_file(b"new.log");
    file.offset = 0;
    file.read("u stdout P c\n");
    assert_eq!((file.decoder.inherited_offset(), file.decoder.held_offset()), (Some(13), Some(0)));
    let joined = r#"{"time":"t","stream":"stdout","_p":"P","log":"bcd","file":"new.log"}"#;
    assert_eq!(bodies(&file.read("u stdout F d\nu stdout P e\n")), [joined]);
    assert_eq!((file.decoder.inherited_offset(), file.decoder.held_offset()), (None, Some(26)));
}

#[test]
fn a_line_past_a_parsers_limit_costs_no_other() {
    let deep = format!("{{\"log\":\"a\\n\",\"b\":{}{}}}", "[".repeat(MAX_DEPTH), "]".repeat(MAX_DEPTH));
    let whole = r#"{"log":"b\n"}"#;
    for options in ["parser object", "multiline.parser docker", "docker_mode on\nparser object"] {
        let batch = File::new(options).read(&format!("{deep}\n{whole}\n"));
        assert_eq!(bodies(&batch), [whole]);
        assert!(matches!(&batch.rejected[..], [only] if only.reason.contains("512 levels")), "{options}");
    }
    let batch = File::new("multiline.parser slow").read(&format!("S\n{}!\naa\nS\n", "a".repeat(60)));
    assert_eq!(bodies(&batch), [r#"{"log":"S\naa\n"}"#]);
    assert!(batch.rejected[0].reason.contains("backtracks"));
}

#[test]
fn a_line_that_was_cut_goes_on_alone_as_text() {
    let records = File::new("multiline on\nparser_firstline head").read_all("Sa\nS✂\nb\n");
    assert_eq!(records, [r#"{"text":"a"}"#, r#"{"log":"S✂"}"#, r#"{"log":"b"}"#]);
}

#[test]
fn an_endless_group_is_split_and_loses_nothing() {
    let text = "x".repeat(100_000);
    for (parser, first, line, kept, limit) in [
        ("indented", "S\n", format!(" {text}\n"), text.len() + 2, LINES_SPLIT_AT),
        ("cri", "t stdout P S.\n", format!("t stdout P {text}\n"), text.len(), PIECES_SPLIT_AT),
    ] {
        let (mut file, count) = (File::new(&format!("multiline.parser {parser}")), limit / text.len() + 5);
        let mut batches = vec![file.read(first)];
        batches.extend((0..count).map(|_| file.read(&line)));
        batches.push(file.finish());
        let lengths: Vec<_> = batches.iter().flat_map(logs).map(Text::len).collect();
        assert!(lengths.len() == 2 && lengths[0] <= limit, "{lengths:?}");
        assert_eq!(lengths.iter().sum::<usize>(), 2 + count * kept);
    }
}

#[test]
fn a_limit_that_is_set_cuts_between_characters_and_marks() {
    let mut environment = defined();
    environment.definitions::<MultilineParsers>().set_buffer_limit(BufferLimit::parse("6").unwrap());
    let batch = File::of(&build_in(&mut environment, &TAIL, "multiline.parser indented").unwrap()).read("S\n äö\n");
    assert_eq!(bodies(&batch), [r#"{"log":"S\n ä\n"}"#]);
    assert!(batch.store.get(batch.records[0].metadata, b"multiline_truncated").is_some());
}

#[test]
fn a_line_shorter_than_the_ending_is_kept() {
    assert_eq!(File::new("multiline.parser statement").read_all("f(\n)\nx;;\n"), [r#"{"log":"f(\n)\nx;;\n"}"#]);
}

#[test]
fn later_parsers_add_fields_or_make_a_record_of_their_own() {
    let file = File::new("multiline on\nparser_firstline head\nParser_1 pair\npath_key file");
    assert_eq!(
        file.read_all("=alone\nSa\nb\n=c\nd\n"),
        [r#"{"more":"alone","file":"a.log"}"#, r#"{"file":"a.log","text":"a\nb","more":"c\nd"}"#]
    );
}

#[test]
fn ignore_older_drops_an_old_record_with_its_lines() {
    let file = File::new("multiline on\nparser_firstline stamped");
    assert_eq!(file.read_all("2001 old\n a\n2999 new\n b\n"), [r#"{"text":"new\n b"}"#]);
}

#[test]
fn options_that_cannot_work_are_refused() {
    for (options, message) in [
        ("multiline on", "needs `parser_firstline`"),
        ("multiline on\nparser_firstline head\nparser_2 pear", "there is no parser `pear`"),
        ("multiline on\ndocker_mode on", "can't both be on"),
    ] {
        let errors = build_in(&mut defined(), &TAIL, options).err().unwrap();
        assert!(errors.contains(message), "{errors}");
    }
}

#[test]
fn blocks_and_line_endings_make_no_difference() {
    let specs = [
        "multiline.parser indented, statement",
        "multiline.parser docker, cri, java, go, python, ruby\npath_key file",
        "multiline on\nparser_firstline head\nparser_1 pair",
        "docker_mode on\nparser object\ndocker_mode_parser object",
    ];
    let specs = specs.map(|options| build_in(&mut defined(), &TAIL, options).unwrap());
    const LINES: &[&str] = &[
        "S",
        "Sa",
        " b",
        "",
        "=c",
        "d;;",
        "a.Error: x",
        "\tat f",
        "t stdout P e",
        "t stderr P ",
        "t stdout F g",
        r#"{"log":"h","n":[{"o":"p"}]}"#,
        r#"{"log":"i\n"}"#,
        r#"{"log":""}"#,
        "✂",
    ];
    let lines = prop::collection::vec((prop::sample::select(LINES), prop::sample::select(&["\n", "\r\n"][..])), 0..30);
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    proptest!(config, |(lines in lines, block_lines in 1..6usize)| {
        for spec in &specs {
            let whole = File::of(spec).read_all(&lines.iter().flat_map(|(line, _)| [line, "\n"]).collect::<String>());
            let (mut file, mut in_blocks) = (File::of(spec), Vec::new());
            for block in lines.chunks(block_lines) {
                let block: String = block.iter().flat_map(|&(line, end)| [line, end]).collect();
                in_blocks.extend(bodies(&file.read(&block)));
            }
            in_blocks.extend(bodies(&file.finish()));
            prop_assert_eq!(in_blocks, whole);
        }
    });
}

//! Parsers, with their time formats, types and decoders, and the joining of lines. An input is options and a log.

#![no_main]

use skidway_fluentd_base::testing::environment_with;
use skidway_fluentd_base::{Registry, text_of};
use skidway_fuzz::{check_batch, check_value, choose, confine, two_parts};
use skidway_multiline::{Line, LineOptions, LineSpec};
use skidway_options::{Diagnostics, Options, Section};
use skidway_parsers::{Parser, Parsers};
use skidway_plugin::{Level, Log, Plugin, testing};
use skidway_record::{Batch, Store, Text, Value};

libfuzzer_sys::fuzz_target!(init: confine(), |input: &[u8]| choose(input, &[defined, stock, lines, fluentd]));

const TAIL: Plugin<LineSpec> = Plugin {
    name: "tail",
    help: "",
    options: &[LineOptions::TABLE],
    build: |build| build.options::<LineOptions>()?.lower(build, None).map(Box::new),
};

fn lines_of(log: &[u8]) -> impl Iterator<Item = &[u8]> {
    log.split(|byte| *byte == b'\n')
}

fn parse(parser: Option<Parser>, log: &[u8]) {
    let (Some(parser), quiet) = (parser, Log::new("test", Level::Off)) else { return };
    let mut store = Store::default();
    for line in lines_of(log) {
        let text = store.add_text(line);
        if let Ok(Some(parsed)) = parser.parse(&mut store, text, &quiet) {
            check_value(&store, Value::Map(parsed.body));
        }
        assert_eq!(store.text(text), line);
    }
}

fn defined(input: &[u8]) {
    let ((options, log), mut parsers) = (two_parts(input), Parsers::default());
    parsers.add(&Section::from_lines("parser", &format!("name own\n{options}")), &mut Diagnostics::default());
    parse(parsers.get("own"), log);
}

fn stock(input: &[u8]) {
    thread_local!(static STOCK: Parsers = Parsers::default());
    let (name, log) = two_parts(input);
    parse(STOCK.with(|stock| stock.get(&name)), log);
}

/// The records are the same however the lines are divided into reads.
fn lines(input: &[u8]) {
    let (options, log) = two_parts(input);
    let Ok(spec) = testing::build(&TAIL, &options) else { return };
    let in_reads = |count| {
        let (mut decoder, mut bodies, mut offset) = (spec.decoder(b"a.log"), Vec::new(), 0);
        for read in lines_of(log).collect::<Vec<_>>().chunks(count) {
            let mut batch = Batch::with_store("test".into(), Store::from_block([read, &[b""]].concat().join(&b'\n')));
            let mut start = 0;
            let lines = read.iter().map(|bytes| {
                let line = Line { text: Text::at(start..start + bytes.len()), offset, cut: false };
                (start, offset) = (start + bytes.len() + 1, offset + bytes.len() as u64 + 1);
                line
            });
            decoder.decode(&mut batch, lines);
            bodies.extend(check_batch(&batch));
        }
        let mut last = Batch::new("test".into());
        decoder.flush_all(&mut last, offset);
        assert_eq!(decoder.held_offset(), None);
        [bodies, check_batch(&last)].concat()
    };
    assert_eq!(in_reads(1), in_reads(usize::MAX));
}

fn fluentd(input: &[u8]) {
    const PARSERS: &[skidway_fluentd_base::ParserPlugin] = skidway_fluentd_formats::PARSERS;
    let (options, log) = two_parts(input);
    let section = Section::from_lines("parse", &options);
    let Some(plugin) = PARSERS.iter().find(|plugin| text_of(&section, "@type") == Some(plugin.name)) else { return };
    let mut environment = environment_with(Registry { parsers: &[PARSERS], ..Registry::default() });
    let Ok(mut parser) = skidway_fluentd_base::testing::build_in(&mut environment, plugin, &options) else { return };
    for line in lines_of(log).chain([log]) {
        let (mut store, mut records) = (Store::from_block(line.to_vec()), Vec::new());
        let result = parser.parse(&mut store, Text::at(0..line.len()), &mut records);
        assert!(result.is_ok() || records.is_empty());
        records.iter().for_each(|record| _ = check_value(&store, Value::Map(record.body)));
    }
}

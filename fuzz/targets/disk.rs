//! The files that an earlier run, Fluent Bit or Fluentd left.

#![no_main]

use std::fs;
use std::path::PathBuf;

use skidway_buffer::{DeadLetterStore, DiskFolder, Spool, Stretch};
use skidway_fluent_bit::{Document, Invocation, load};
use skidway_fluentd_base::Registry;
use skidway_fluentd_base::testing::{build_in, environment_with};
use skidway_fuzz::{check_batch, choose, confine, named, scratch};
use skidway_options::{Diagnostics, Section};
use skidway_plugin::{Environment, Leftovers};

const FIRST_SEGMENT: &str = "00000000000000000000.seg";
const SEGMENT_HEADER_LEN: usize = 16;
const FLUENTD_CHUNK: &str = "buffer.b0123456789abcdef0123456789abcdef.log";

libfuzzer_sys::fuzz_target!(init: confine(), |input: &[u8]| {
    choose(input, &[
        backlog,
        |payload| backlog(&segment_with(payload)),
        dead_letters,
        |payload| dead_letters(&segment_with(payload)),
        fluent_bit_chunk,
        |input| fluentd_chunk("forward", "<server>\nhost 127.0.0.1\n</server>", "tag", input),
        |input| fluentd_chunk("file", "path out/${tag}/${$.a.b}/%F", "tag,time,$.a.b", input),
        |input| fluentd_chunk("http", "endpoint http://127.0.0.1/\njson_array true", "tag", input),
        position_file,
    ]);
});

fn put(folder: PathBuf, name: &str, bytes: &[u8]) -> PathBuf {
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join(name), bytes).unwrap();
    folder
}

/// A fuzzer would never guess a frame's checksum. A segment's own header may be damaged.
fn segment_with(payload: &[u8]) -> Vec<u8> {
    let checksum = crc32fast::hash(&[&(SEGMENT_HEADER_LEN as u64).to_le_bytes(), payload].concat());
    let (len, checksum) = ((payload.len() as u32).to_le_bytes(), checksum.to_le_bytes());
    [&[0; SEGMENT_HEADER_LEN][..], b"\xc1SKF", &len, &checksum, payload].concat()
}

/// However it is damaged, each read must get further.
fn read_to_end<T>(end: u64, read: impl Fn(u64) -> Stretch<T>, check: impl Fn(&T)) {
    let mut position = 0;
    while position < end {
        let stretch = read(position);
        assert!((position + 1..=end).contains(&stretch.next));
        stretch.items.iter().for_each(&check);
        position = stretch.next;
    }
}

fn backlog(segment: &[u8]) {
    let folder = DiskFolder::new(put(scratch("backlog"), FIRST_SEGMENT, segment));
    let Ok(spool) = Spool::open(Box::new(folder), Spool::SEGMENT_SIZE) else { return };
    read_to_end(spool.end(), |from| spool.read(from, 64).unwrap(), |batch| _ = check_batch(batch));
}

fn dead_letters(segment: &[u8]) {
    put(DeadLetterStore::path(&scratch("state")), FIRST_SEGMENT, segment);
    let Ok(store) = DeadLetterStore::open(&scratch("state"), DeadLetterStore::DEFAULT_CAPACITY) else { return };
    read_to_end(
        store.end(),
        |from| store.read(from).unwrap(),
        |filed| assert_eq!(check_batch(&filed.letters.batch).len(), filed.letters.reasons.len()),
    );
}

fn read_only_chunk(leftovers: &[Leftovers]) {
    let chunks = &leftovers[0].chunks;
    let [path] = &chunks.list().unwrap()[..] else { panic!("there is one chunk") };
    chunks.read(path).unwrap_or_default().iter().for_each(|batch| _ = check_batch(batch));
}

fn fluent_bit_chunk(chunk: &[u8]) {
    put(scratch("storage/tail.0"), "1-2.3.flb", chunk);
    let service = Section::from_lines("service", &format!("storage.path {}", scratch("storage").display()));
    let settings = Document { service: service.entries, ..Document::default() };
    let invocation = Invocation { config_file: None, settings, place: service.place };
    let loaded = load(invocation, &Default::default(), &mut Diagnostics::default()).unwrap();
    read_only_chunk(&loaded.pipeline.service.leftovers);
}

fn fluentd() -> Environment {
    let (parsers, formatters) = (&[skidway_fluentd_formats::PARSERS], &[skidway_fluentd_formats::FORMATTERS]);
    environment_with(Registry { parsers, formatters, ..Registry::default() })
}

/// The input has the length of the `.meta` file, that file, and the chunk. The output is never started.
fn fluentd_chunk(output: &str, options: &str, keys: &str, input: &[u8]) {
    let Some((meta, chunk)) = input.split_first().and_then(|(len, rest)| rest.split_at_checked((*len).into())) else {
        return;
    };
    let folder = put(put(scratch("buffer"), FLUENTD_CHUNK, chunk), &format!("{FLUENTD_CHUNK}.meta"), meta);
    let options = format!("{options}\n<buffer {keys}>\n@type file\ntimekey 1d\npath {}\n</buffer>", folder.display());
    let mut environment = fluentd();
    build_in(&mut environment, named(skidway_fluentd_io::OUTPUTS, output), &options).unwrap();
    read_only_chunk(&environment.leftovers);
}

/// Nothing in the file may keep the input from starting.
fn position_file(text: &[u8]) {
    let folder = put(put(scratch("tail"), "positions", text), "a.log", b"line\n");
    let paths = format!("path {0}/*.log\npos_file {0}/positions", folder.display());
    let options = format!("{paths}\ntag t\nenable_stat_watcher false\n<parse>\n@type none\n</parse>");
    let mut tail = build_in(&mut fluentd(), named(skidway_fluentd_formats::INPUTS, "tail"), &options).unwrap();
    tail.start().unwrap();
    tail.close().unwrap();
}

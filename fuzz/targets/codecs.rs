//! JSON, MessagePack, events, and the cutting of streams.

#![no_main]

use serde_json::Value as Json;
use skidway_formats::events::{self, Shape};
use skidway_formats::split::{Block, Framing, Piece, Splitter};
use skidway_forward::frame::Scanner;
use skidway_fuzz::{check_batch, check_value, choose, confine};
use skidway_record::msgpack::Reader;
use skidway_record::{Store, Text, json};

libfuzzer_sys::fuzz_target!(init: confine(), |input: &[u8]| {
    choose(input, &[read_json, read_msgpack, read_events, split_lines, split_json]);
});

/// What another reader takes must be taken, and mean the same.
fn read_json(input: &[u8]) {
    let mut store = Store::from_block(input.to_vec());
    let ours = json::parse(&mut store, Text::at(0..input.len())).inspect(|value| _ = check_value(&store, *value));
    if let Ok(theirs) = serde_json::from_slice::<Json>(input) {
        let written = json::to_string(&store, ours.expect("valid JSON"));
        assert!(is_same(&serde_json::from_str(&written).unwrap(), &theirs), "{written} is not {theirs}");
    }
}

/// Floats are written with 16 digits.
fn is_same(ours: &Json, theirs: &Json) -> bool {
    match (ours, theirs) {
        (Json::Array(a), Json::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b)),
        (Json::Object(a), Json::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| is_same(a, b)))
        }
        (Json::Number(a), Json::Number(b)) if b.is_f64() => {
            a.as_f64().zip(b.as_f64()).is_some_and(|(a, b)| (a - b).abs() <= b.abs() * 1e-15)
        }
        _ => ours == theirs,
    }
}

/// The scanner, given one byte after another, finds the end where the reader does.
fn read_msgpack(input: &[u8]) {
    let (mut reader, mut store) = (Reader::new(Text::at(0..input.len())), Store::from_block(input.to_vec()));
    let mut scanner = Scanner::new(input.len());
    let scanned = (1..=input.len()).find_map(|len| scanner.scan(&input[..len]).transpose());
    if let Ok(value) = reader.value(&mut store) {
        check_value(&store, value);
        assert_eq!(scanned, Some(Ok(input.len() - reader.rest().len())));
    }
}

fn read_events(input: &[u8]) {
    let tag = "test".into();
    for mut batch in events::decode(&tag, input.to_vec()).0 {
        check_batch(&batch);
        // The others may be written as the marker of a group, or as a float.
        batch.records.retain(|record| events::is_event_time(record.time));
        let mut written = Vec::new();
        for record in &batch.records {
            events::write_record(&mut written, &batch.store, record, Shape::WithMetadata);
        }
        let (again, error) = events::decode(&tag, written);
        assert!(error.is_none(), "{error:?}");
        assert_eq!(again.iter().flat_map(check_batch).collect::<Vec<_>>(), check_batch(&batch));
        let times = again.iter().flat_map(|batch| &batch.records).map(|record| record.time);
        assert!(times.eq(batch.records.iter().map(|record| record.time)));
    }
}

fn split_lines(input: &[u8]) {
    split(Framing::Lines, input);
}

fn split_json(input: &[u8]) {
    split(Framing::Json(|_, value| value.as_map().is_some()), input);
}

/// The pieces are the same however the stream is divided into reads.
fn split(framing: Framing, input: &[u8]) {
    let [limit, read_size, stream @ ..] = input else { return };
    let in_reads = |size| {
        let (mut splitter, mut pieces) = (Splitter::new(framing, usize::from(*limit).pow(2)), Vec::new());
        for read in stream.chunks(size) {
            splitter.buffer().extend_from_slice(read);
            pieces.extend(splitter.split().iter().flat_map(describe));
        }
        pieces.extend(splitter.finish().iter().flat_map(describe));
        pieces
    };
    assert_eq!(in_reads(usize::from(*read_size) + 1), in_reads(usize::MAX));
}

fn describe(Block { store, pieces }: &Block) -> impl Iterator<Item = String> {
    pieces.iter().map(|piece| match *piece {
        Piece::Line(text) => format!("line {}", store.text(text).escape_ascii()),
        Piece::TooLong(text) => format!("long {}", store.text(text).escape_ascii()),
        Piece::TooDeep(text) => format!("deep {}", store.text(text).escape_ascii()),
        Piece::Json(value, _) => json::to_string(store, value),
    })
}

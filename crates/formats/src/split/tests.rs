use skidway_record::json;

use super::*;

const OBJECTS: Framing = Framing::Json(|_, value| value.as_map().is_some());

fn describe(block: Option<Block>) -> Vec<String> {
    let Some(Block { store, pieces }) = block else { return Vec::new() };
    let text = |text| String::from_utf8_lossy(store.text(text));
    let describe = |piece| match piece {
        Piece::Line(line) => format!("line {}", text(line)),
        Piece::Json(value, _) => json::to_string(&store, value),
        Piece::TooLong(part) => format!("long {}", text(part)),
        Piece::TooDeep(line) => format!("deep {}", line.len()),
    };
    pieces.into_iter().map(describe).collect()
}

fn feed(splitter: &mut Splitter, bytes: &[u8]) -> Vec<String> {
    splitter.buffer().extend_from_slice(bytes);
    describe(splitter.split())
}

fn in_reads(framing: Framing, limit: usize, stream: &[u8], read_size: usize) -> Vec<String> {
    let mut splitter = Splitter::new(framing, limit);
    let mut pieces: Vec<_> = stream.chunks(read_size).flat_map(|read| feed(&mut splitter, read)).collect();
    pieces.extend(describe(splitter.finish()));
    pieces
}

#[track_caller]
fn check(framing: Framing, limit: usize, stream: impl AsRef<[u8]>, expected: &[&str]) {
    for read_size in [1, 2, 3, 7, usize::MAX] {
        assert_eq!(in_reads(framing, limit, stream.as_ref(), read_size), expected, "in reads of {read_size}");
    }
}

#[test]
fn lines_lose_their_ends_and_the_byte_order_mark() {
    let (text, expected) = ("\u{feff}é\r\n\n {}\nlast", ["line é", "line ", "line  {}", "line last"]);
    check(Framing::Lines, 100, text, &expected);
    for bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        check(Framing::Lines, 100, text.encode_utf16().flat_map(bytes).collect::<Vec<_>>(), &expected);
    }
}

#[test]
fn values_come_in_any_layout() {
    let stream = "{\"a\":1}{\"b\":\"}\\\"\"} ,\r\n\r\n {\r\n \"c\": [\n1e3, null]\n} {}";
    check(OBJECTS, 100, stream, &[r#"{"a":1}"#, r#"{"b":"}\""}"#, r#"{"c":[1000.0,null]}"#, "{}"]);
}

#[test]
fn text_keeps_its_whole_line() {
    let expected = ["line [1] up", "line \tat main", "{}", "line  rest", "line [\n2\n]", "line [WARN {}"];
    check(OBJECTS, 100, "[1] up\n\tat main\n{} rest\n[\n2\n]\n[WARN {}\n", &expected);
}

#[test]
fn broken_json_costs_no_other_value() {
    for broken in ["{\"a\":", "{\"a\":1", "{\"a\":\"cut", "{\"a\":[", "{\"a\":1,", "{"] {
        let expected = [&format!("line {broken}"), "{}", r#"{"b":2}"#];
        check(OBJECTS, 100, format!("{broken}\n{{}}\n{{\n\"b\":2}}\n"), &expected);
    }
}

#[test]
fn a_piece_comes_as_soon_as_it_is_certain() {
    let mut splitter = Splitter::new(OBJECTS, 100);
    for (read, expected) in [
        ("{\"a\":", &[][..]),
        ("1}", &[r#"{"a":1}"#]),
        ("\n[1", &[]),
        (" 2\n", &["line [1 2"]),
        ("{\"cut\":1\n", &[]),
        ("{}", &["line {\"cut\":1", "{}"]),
        ("\n{\nplain\n", &["line {", "line plain"]),
    ] {
        assert_eq!(feed(&mut splitter, read.as_bytes()), expected, "after {read:?}");
    }
}

#[test]
fn what_is_past_a_limit_is_marked_and_all_there() {
    check(Framing::Lines, 4, "1234\n123456789\nok", &["line 1234", "long 1234", "long 5678", "long 9", "line ok"]);
    check(
        OBJECTS,
        8,
        "{\"a\":\"long\"}\n{}{}{}{}{}",
        &["long {\"a\":\"lo", "long ng\"}", "{}", "{}", "{}", "{}", "{}"],
    );
    check(OBJECTS, 1000, "[".repeat(600) + "\n{}", &["deep 600", "{}"]);
}

#[test]
fn the_size_of_the_reads_makes_no_difference() {
    const WORDS: &[&str] = &["{", "}", "[", "]", "\"", "\"k\":", "{}", "1", ",", " ", "\n", "\n", "\r\n", "\\", "x"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..4000 {
        let stream: String = (0..random.usize(..30)).map(|_| WORDS[random.usize(..WORDS.len())]).collect();
        let limit = [12, 1000][random.usize(..2)];
        let [whole, divided] =
            [usize::MAX, random.usize(1..6)].map(|size| in_reads(OBJECTS, limit, stream.as_bytes(), size));
        assert_eq!(whole, divided, "{stream:?} with limit {limit}");
    }
}

#[test]
fn an_unfinished_piece_is_left_where_it_is() {
    for (start, more) in [("{\"a\":\"", "x"), ("{\"a\":[\n", "{},\n"), ("text", " "), (" ", " ")] {
        let mut splitter = Splitter::new(OBJECTS, 1 << 20);
        feed(&mut splitter, start.as_bytes());
        splitter.buffer().reserve(1 << 16);
        let room = splitter.buffer().capacity();
        (0..1000).for_each(|_| assert!(feed(&mut splitter, more.as_bytes()).is_empty()));
        assert_eq!(splitter.buffer().capacity(), room, "{start:?} was parsed and copied again");
    }
}

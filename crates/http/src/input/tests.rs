use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::Receiver;
use std::thread::{self, JoinHandle};

use skidway_net::compression::Compression;
use skidway_plugin::testing::{bodies, build, input_context};
use skidway_plugin::{Ack, Stop};

use super::*;

struct Running {
    port: u16,
    emitted: Receiver<(Batch, Ack)>,
    stop: Stop,
    thread: JoinHandle<Result<()>>,
}

fn run(options: &str) -> Running {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut input = build(&PLUGIN, &format!("listen 127.0.0.1\nport {port}\n{options}")).unwrap();
    input.start().unwrap();
    let (context, emitted) = input_context();
    Running { port, emitted, stop: context.stop.clone(), thread: thread::spawn(move || input.run(&context)) }
}

impl Running {
    fn begin(&self, headers: &str, length: usize, body: &[u8]) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let head = format!("POST /app HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: {length}\r\n");
        stream.write_all(&[head.as_bytes(), headers.as_bytes(), b"\r\n", body].concat()).unwrap();
        stream
    }

    fn post(&self, body: &str) -> TcpStream {
        self.begin("", body.len(), body.as_bytes())
    }
}

fn status(stream: &TcpStream) -> String {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).unwrap();
    line[9..12].to_owned()
}

#[test]
fn each_sender_hears_the_outcome_of_its_own_token_even_after_the_stop() {
    let input = run("");
    let (first, (_, first_ack)) = (input.post("{}"), input.emitted.recv().unwrap());
    let (second, (_, second_ack)) = (input.post("{}"), input.emitted.recv().unwrap());
    assert!(second_ack.is_awaited());
    drop(second_ack);
    assert_eq!(status(&second), "503");
    input.stop.request(0);
    first_ack.settle();
    assert_eq!(status(&first), "201");
    input.thread.join().unwrap().unwrap();
}

#[test]
fn a_body_past_a_limit_is_refused_by_name() {
    let mut answer = String::new();
    run("buffer_max_size 1k").begin("Connection: close\r\n", 1001, &[b' '; 1001]).read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 413") && answer.contains("1000 bytes (buffer_max_size)"), "{answer}");
    let input = run("");
    assert_eq!(status(&input.begin("", usize::MAX / 2, b"")), "413");
    let mut bomb = Vec::new();
    Compression::Zstd.compress(&vec![b' '; skidway_net::MAX_REQUEST + 1], &mut bomb).unwrap();
    assert_eq!(status(&input.begin("Content-Encoding: zstd\r\n", bomb.len(), &bomb)), "413");
    assert_eq!(status(&input.post(&"[".repeat(100_000))), "400");
}

#[test]
fn a_stalled_sender_is_dropped_and_holds_up_no_other() {
    let input = run("http_server.idle_timeout 300ms");
    let (stalled, mut silent) =
        (input.begin("", 1 << 20, b"{"), TcpStream::connect(("127.0.0.1", input.port)).unwrap());
    let sender = input.post("\u{feff}{\"n\":1}\r\n");
    let (batch, ack) = input.emitted.recv().unwrap();
    assert_eq!((&*batch.tag, bodies(&batch)), ("app", vec![r#"{"n":1}"#.to_owned()]));
    ack.settle();
    assert_eq!([status(&sender), status(&stalled)], ["201", "408"]);
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_partly_bad_body_delivers_nothing() {
    let input = run("");
    for body in [r#"{"n":1}{"n""#, r#"[{"n":1},2]"#, r#"{"n":1} x"#, " "] {
        assert_eq!(status(&input.post(body)), "400", "{body}");
    }
    assert_eq!(status(&input.post("[]")), "201");
    assert!(input.emitted.try_recv().is_err());
}

#[test]
fn an_unknown_content_type_is_refused_with_the_known_ones() {
    let input = run("");
    let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", input.port)).unwrap(), String::new());
    let request = "POST /a HTTP/1.1\r\nContent-Type: text/csv\r\nConnection: close\r\nContent-Length: 1\r\n\r\nx";
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 400") && answer.contains("use application/json or"), "{answer}");
}

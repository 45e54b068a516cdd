//! For the tests of these outputs: a stand-in for the service, on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use skidway_plugin::{Chunk, Output, SendError};
use skidway_record::Batch;

/// A request that the stand-in has answered.
pub struct Seen {
    /// The request line and the headers, in lower case.
    pub head: String,
    pub body: String,
    pub status: u16,
}

/// Gives each request the status and the body that `answer` makes of its head and its body. Returns its port.
pub fn stand_in(mut answer: impl FnMut(&str, &str) -> (u16, String) + Send + 'static) -> (u16, Receiver<Seen>) {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let (port, (report, seen)) = (listener.local_addr().expect("an address").port(), channel());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            while let Some((head, body)) = read_request(&mut stream) {
                let (status, text) = answer(&head, &body);
                let _ = report.send(Seen { head, body, status });
                let response = format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{text}", text.len());
                let _ = stream.get_mut().write_all(response.as_bytes());
            }
        }
    });
    (port, seen)
}

fn read_request(stream: &mut impl BufRead) -> Option<(String, String)> {
    let (mut head, mut body) = (String::new(), String::new());
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).ok().filter(|size| *size > 0)?;
    }
    head.make_ascii_lowercase();
    let length = head.split("content-length: ").nth(1)?.lines().next()?.parse().ok()?;
    stream.take(length).read_to_string(&mut body).ok()?;
    Some((head, body))
}

/// What became of a chunk.
#[derive(Debug, Default)]
pub struct Sent {
    /// The positions of the dead letters.
    pub refused: Vec<usize>,
    /// The positions of the records to send again.
    pub later: Vec<usize>,
    /// That of the first failure.
    pub reason: String,
}

pub fn send(output: &mut dyn Output, batch: Batch) -> Sent {
    let count = batch.records.len();
    match output.send(&Chunk::new(&[Arc::new(batch)])) {
        Ok(()) => Sent::default(),
        Err(SendError::Retry(why)) => Sent { refused: vec![], later: (0..count).collect(), reason: why.to_string() },
        Err(SendError::Partial(all)) => {
            let those = |retry| all.iter().filter(|one| one.retry == retry).map(|one| one.index).collect();
            Sent { refused: those(false), later: those(true), reason: all[0].reason.clone() }
        }
        Err(other) => panic!("these outputs narrow refusals down themselves: {other:?}"),
    }
}

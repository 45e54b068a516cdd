//! A server on loopback that answers as it is told.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

#[derive(Clone, Debug)]
pub struct Seen {
    /// The method and the target.
    pub line: String,
    headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// That of the answer, once there is one.
    pub status: u16,
}

impl Seen {
    /// Empty if there is none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }
}

/// Its URL, and each request, which is reported before it is answered with a status and a body.
pub fn serve(mut answer: impl FnMut(&Seen) -> (u16, String) + Send + 'static) -> (String, Receiver<Seen>) {
    serve_with_headers(move |seen| (answer(seen), String::new()))
}

/// As [`serve`], with the port in place of the URL.
pub fn stand_in<T: Into<String>>(mut answer: impl FnMut(&Seen) -> (u16, T) + Send + 'static) -> (u16, Receiver<Seen>) {
    let (url, requests) = serve(move |seen| {
        let (status, body) = answer(seen);
        (status, body.into())
    });
    (url.rsplit(':').next().and_then(|port| port.parse().ok()).expect("a port"), requests)
}

/// As [`serve`]. Each of the headers ends in CRLF.
pub fn serve_with_headers(
    mut answer: impl FnMut(&Seen) -> ((u16, String), String) + Send + 'static,
) -> (String, Receiver<Seen>) {
    let (listener, (report, requests)) = (TcpListener::bind("127.0.0.1:0").expect("a free port"), channel());
    let url = format!("http://{}", listener.local_addr().expect("an address"));
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let Some(seen) = read(&stream) else { continue };
            let ((status, body), headers) = answer(&seen);
            _ = report.send(Seen { status, ..seen });
            let head = format!("HTTP/1.1 {status} X\r\n{headers}Connection: close\r\nContent-Length: {}", body.len());
            _ = stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes());
        }
    });
    (url, requests)
}

fn read(stream: &TcpStream) -> Option<Seen> {
    let mut reader = BufReader::new(stream);
    let mut lines = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let line = lines.next()?.rsplit_once(' ')?.0.to_owned();
    let headers = lines.filter_map(|line| line.split_once(": ").map(|(name, value)| (name.into(), value.into())));
    let mut seen = Seen { line, headers: headers.collect(), body: Vec::new(), status: 0 };
    reader.take(seen.header("content-length").parse().unwrap_or(0)).read_to_end(&mut seen.body).ok()?;
    Some(seen)
}

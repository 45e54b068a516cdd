//! What senders send, through the real inputs, each on a socket of this process.

#![no_main]

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};
use std::{mem, thread};

use skidway_fluentd_base::Registry;
use skidway_fluentd_base::testing::{build_in, environment_with};
use skidway_fuzz::{check_batch, confine, named, scratch, two_parts};
use skidway_plugin::{Ack, InputContext, InputPlugin, Intake, Stop};
use skidway_record::Batch;

const FLUENTD: &[InputPlugin] = skidway_fluentd_io::INPUTS;
const SOCKETS: &[InputPlugin] = skidway_sockets::INPUTS;

/// The inputs, with their options. `PATH` or `PORT` stands for the socket.
const INPUTS: [(&[InputPlugin], &str, &str); 10] = [
    (skidway_forward::INPUTS, "forward", "unix_path PATH"),
    (skidway_forward::INPUTS, "forward", "unix_path PATH\nshared_key key\nsecurity.users name word"),
    (FLUENTD, "unix", "path PATH"),
    (SOCKETS, "syslog", "mode unix_tcp\npath PATH\nparser syslog-rfc3164"),
    (SOCKETS, "syslog", "mode unix_tcp\npath PATH\nparser syslog-rfc5424\nformat octet_counting"),
    (SOCKETS, "tcp", "listen 127.0.0.1\nport PORT"),
    (SOCKETS, "tcp", "listen 127.0.0.1\nport PORT\nformat none\nseparator aab"),
    (FLUENTD, "syslog", "bind 127.0.0.1\nport PORT\ntag t\nmessage_format auto\n<transport tcp>\n</transport>"),
    (skidway_http::INPUTS, "http", "listen 127.0.0.1\nport PORT\ntag_key tag"),
    (FLUENTD, "http", "bind 127.0.0.1\nport PORT\nadd_query_params true\nadd_http_headers true"),
];

static SERVERS: LazyLock<Vec<Server>> = LazyLock::new(|| (0..INPUTS.len()).map(Server::start).collect());

libfuzzer_sys::fuzz_target!(init: confine(), |input: &[u8]| {
    let [choice, write_size, bytes @ ..] = input else { return };
    let index = usize::from(*choice) % INPUTS.len();
    let server = &SERVERS[index];
    if INPUTS[index].1 == "http" {
        server.post(bytes);
    } else {
        let write_size = (usize::from(*write_size) + 1).max(bytes.len() / 16);
        assert_eq!(server.stream(bytes, write_size), server.stream(bytes, usize::MAX));
    }
});

/// The bodies of the records that have arrived.
#[derive(Default)]
struct Arrived(Mutex<Vec<String>>);

impl Intake for Arrived {
    fn emit(&self, batch: Batch, ack: Ack) {
        self.0.lock().unwrap().extend(check_batch(&batch));
        ack.settle();
    }

    fn progress(&self, _done: u64, _total: Option<u64>) {}
}

struct Server {
    path: Option<PathBuf>,
    port: u16,
    arrived: Arc<Arrived>,
}

impl Server {
    fn start(index: usize) -> Server {
        let ((plugins, name, options), path) = (INPUTS[index], scratch(&index.to_string()));
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let filled = options.replace("PORT", &port.to_string()).replace("PATH", path.to_str().unwrap());
        let registry = Registry { parsers: &[skidway_fluentd_formats::PARSERS], ..Registry::default() };
        let mut input = build_in(&mut environment_with(registry), named(plugins, name), &filled).unwrap();
        input.start().unwrap();
        let arrived = Arc::new(Arrived::default());
        let context = InputContext { intake: arrived.clone(), stop: Stop::default() };
        thread::Builder::new().stack_size(16 << 20).spawn(move || input.run(&context).unwrap()).unwrap();
        Server { path: options.contains("PATH").then_some(path), port, arrived }
    }

    /// Either kind of socket takes the calls that are made on it here.
    fn connect(&self) -> UnixStream {
        match &self.path {
            Some(path) => UnixStream::connect(path).unwrap(),
            None => OwnedFd::from(TcpStream::connect(("127.0.0.1", self.port)).unwrap()).into(),
        }
    }

    /// The answer and the records, once the input has closed the connection. It may reset that of a bad sender.
    fn finish(&self, mut connection: UnixStream) -> (Vec<u8>, Vec<String>) {
        let mut answer = Vec::new();
        let _ = connection.read_to_end(&mut answer);
        (answer, mem::take(&mut self.arrived.0.lock().unwrap()))
    }

    fn stream(&self, bytes: &[u8], write_size: usize) -> Vec<String> {
        let mut connection = self.connect();
        let _ = bytes.chunks(write_size).try_for_each(|part| {
            thread::yield_now();
            connection.write_all(part)
        });
        let _ = connection.shutdown(Shutdown::Write);
        self.finish(connection).1
    }

    /// The input has a line each for the path, the content's type and its encoding, and then the body.
    fn post(&self, input: &[u8]) {
        let (head, body) = two_parts(input);
        let mut lines = head.lines().map(|line| line.replace(char::is_control, ""));
        let mut request = format!("POST /{} HTTP/1.1\r\n", lines.next().unwrap_or_default());
        let headers = ["Content-Type", "Content-Encoding"].iter().zip(lines);
        request.extend(headers.map(|(name, value)| format!("{name}: {value}\r\n")));
        request += &format!("Connection: close\r\nContent-Length: {}\r\n\r\n", body.len());
        let mut connection = self.connect();
        let _ = connection.write_all(&[request.as_bytes(), body].concat());
        let (answer, records) = self.finish(connection);
        let is_refused = answer.starts_with(b"HTTP/1.1 4") && records.is_empty();
        assert!(answer.starts_with(b"HTTP/1.1 2") || is_refused, "{}", answer.escape_ascii());
    }
}

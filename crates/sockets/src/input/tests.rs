use std::io::Write;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::PathBuf;
use std::sync::mpsc::Receiver;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use skidway_plugin::testing::{bodies, build, build_in, environment, input_context};
use skidway_plugin::{Ack, Stop};
use skidway_record::{Batch, Store, Value};
use tempfile::TempDir;

use super::*;

/// A syslog input on a Unix socket of its own, which takes JSON messages.
struct Listening {
    input: Box<dyn Input>,
    stop: Stop,
    path: PathBuf,
    _folder: TempDir,
}

impl Listening {
    fn new(options: &str) -> Listening {
        let (folder, mut environment) = (TempDir::new().unwrap(), environment());
        let path = folder.path().join("log");
        let options = format!("path {}\nparser json\n{options}", path.display());
        let mut input = build_in(&mut environment, &syslog::PLUGIN, &options).unwrap();
        input.start().unwrap();
        Listening { input, stop: environment.stop, path, _folder: folder }
    }

    fn connect(&self, bytes: &[u8]) -> UnixStream {
        let mut sender = UnixStream::connect(&self.path).unwrap();
        sender.write_all(bytes).unwrap();
        sender
    }

    fn run(self) -> Running {
        let (mut context, batches) = input_context();
        context.stop = self.stop.clone();
        let stop = self.stop.clone();
        let thread = thread::spawn(move || {
            let mut listening = self;
            listening.input.run(&context).unwrap();
        });
        Running { stop, thread, batches }
    }
}

struct Running {
    stop: Stop,
    thread: JoinHandle<()>,
    batches: Receiver<(Batch, Ack)>,
}

impl Running {
    fn next(&self) -> Batch {
        self.batches.recv_timeout(Duration::from_secs(60)).unwrap().0
    }

    /// The records that come until the input has stopped.
    fn stop(self) -> Vec<String> {
        self.stop.request(0);
        self.thread.join().unwrap();
        self.batches.iter().flat_map(|(batch, _)| bodies(&batch)).collect()
    }
}

#[test]
fn a_read_is_one_batch_and_the_stop_ends_the_last_message() {
    let listening = Listening::new("mode unix_tcp");
    let _sender = listening.connect(b"{\"n\":1}\nbroken\n{\"n\":2}\n{\"n\":3}");
    let running = listening.run();
    let batch = running.next();
    assert_eq!(bodies(&batch), [r#"{"n":1}"#, r#"{"n":2}"#]);
    assert_eq!(batch.rejected[0].reason, "the parser `json` doesn't fit it (from unix://unavailable)");
    assert_eq!(batch.store.str(batch.store.get(batch.rejected[0].record.body, b"log").unwrap()), Some(&b"broken"[..]));
    assert_eq!(running.stop(), [r#"{"n":3}"#]);
}

#[test]
fn a_stalled_sender_holds_up_no_other_and_is_cut_off() {
    let listening = Listening::new("mode unix_tcp\nnet.io_timeout 1");
    let _senders = [listening.connect(b"{\"stalled\":1}"), listening.connect(b"{\"n\":1}\n")];
    let running = listening.run();
    assert_eq!(bodies(&running.next()), [r#"{"n":1}"#]);
    assert_eq!(bodies(&running.next()), [r#"{"stalled":1}"#]);
    assert!(running.stop().is_empty());
}

#[test]
fn a_message_past_the_limit_costs_no_other() {
    let listening = Listening::new("mode unix_tcp\nformat octet_counting");
    let mut sender = listening.connect(format!("{} ", MESSAGE_LIMIT + 1).as_bytes());
    let running = listening.run();
    sender.write_all(&vec![b'x'; MESSAGE_LIMIT + 1]).unwrap();
    assert!(running.next().rejected[0].reason.contains("limit of 32 MiB"));
    sender.write_all(b"7 {\"n\":1}").unwrap();
    assert_eq!(running.stop(), [r#"{"n":1}"#]);
}

#[test]
fn waiting_datagrams_are_one_batch_even_after_the_stop() {
    let (listening, sender) = (Listening::new("mode unix_udp"), UnixDatagram::unbound().unwrap());
    for datagram in ["{\"n\":1}", "", "{\"n\":\n2}"] {
        sender.send_to(datagram.as_bytes(), &listening.path).unwrap();
    }
    listening.stop.request(0);
    let running = listening.run();
    assert_eq!(bodies(&running.next()), [r#"{"n":1}"#, r#"{"n":2}"#]);
    assert!(running.stop().is_empty());
}

#[test]
fn a_decoder_may_choose_tags() {
    let ((context, batches), mut records) = (input_context(), Records::new(&"input".into(), Store::default()));
    for (number, tag) in [(1, "b"), (2, "a"), (3, "b")] {
        let record = records.single("n", Value::Int(number));
        records.push_tagged(&tag.into(), record);
    }
    records.emit(&context);
    let emitted: Vec<_> =
        batches.try_iter().map(|(batch, _)| format!("{} {}", batch.tag, bodies(&batch).concat())).collect();
    assert_eq!(emitted, [r#"b {"n":1}"#, r#"a {"n":2}"#, r#"b {"n":3}"#]);
}

#[test]
fn configs_that_cannot_work_are_refused() {
    for (plugin, options, expected) in [
        (&syslog::PLUGIN, "mode unix_tcp", "needs `path`"),
        (&syslog::PLUGIN, "mode udp\nparser absent", "absent"),
        (&plain::UDP, "tls on\ntls.crt_file server.pem", "can't be received with `tls`"),
    ] {
        let error = build(plugin, options).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

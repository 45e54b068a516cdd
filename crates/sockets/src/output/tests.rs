use std::io::{BufRead, BufReader, Read};
use std::net::{TcpListener, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use flate2::read::GzDecoder;
use skidway_plugin::OutputPlugin;
use skidway_plugin::testing::{batch, build};

use super::*;

const PATIENCE: Option<Duration> = Some(Duration::from_secs(60));

/// The position of each record that was refused, with the reason.
fn send(output: &mut dyn Output, objects: &[&str]) -> Vec<(usize, String)> {
    match output.send(&Chunk::new(&[Arc::new(batch(objects))])) {
        Ok(()) => Vec::new(),
        Err(SendError::Partial(failures)) => {
            assert!(failures.iter().all(|failure| !failure.retry));
            failures.into_iter().map(|failure| (failure.index, failure.reason)).collect()
        }
        Err(other) => panic!("{other:?}"),
    }
}

fn over_udp(plugin: &OutputPlugin, options: &str) -> (Box<dyn Output>, UdpSocket) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(PATIENCE).unwrap();
    (build(plugin, &format!("port {}\n{options}", socket.local_addr().unwrap().port())).unwrap(), socket)
}

fn over_tcp(plugin: &OutputPlugin, options: &str) -> (Box<dyn Output>, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let options = format!("port {}\nnet.proxy_env_ignore on\n{options}", listener.local_addr().unwrap().port());
    (build(plugin, &options).unwrap(), listener)
}

fn datagram(socket: &UdpSocket) -> Vec<u8> {
    let mut bytes = vec![0; MAX_DATAGRAM];
    let size = socket.recv(&mut bytes).unwrap();
    bytes[..size].to_vec()
}

/// The first line of the next connection, which is then closed.
fn line(listener: &TcpListener) -> String {
    let (stream, mut line) = (listener.accept().unwrap().0, String::new());
    stream.set_read_timeout(PATIENCE).unwrap();
    BufReader::new(stream).read_line(&mut line).unwrap();
    line
}

fn syslog_line(options: &str, object: &str) -> String {
    let (mut output, listener) = over_tcp(&syslog::PLUGIN, &format!("mode tcp\nsyslog_message_key m\n{options}"));
    assert_eq!(send(&mut *output, &[object]), []);
    line(&listener).replace("2024-03-01T10:00:00.250000Z", "TIME").replace('\u{feff}', "")
}

#[test]
fn a_record_too_large_for_a_datagram_costs_no_other() {
    let (mut output, socket) = over_udp(&plain::UDP, "raw_message_key $m");
    let [largest, too_large] =
        [MAX_DATAGRAM - 1, MAX_DATAGRAM].map(|size| format!(r#"{{"m":"{}"}}"#, "x".repeat(size)));
    let refused = send(&mut *output, &[&too_large, &largest, "{}", r#"{"m":"last"}"#]);
    assert!(
        matches!(&refused[..], [(0, size), (2, key)] if size.contains("65507") && key.contains("$m")),
        "{refused:?}"
    );
    assert_eq!(datagram(&socket).len(), MAX_DATAGRAM);
    assert_eq!(datagram(&socket), b"last\n");
}

#[test]
fn the_default_format_is_message_pack() {
    const EVENT: &[u8] = b"\x92\x92\xd7\x00\x65\xe1\xa7\x20\x0e\xe6\xb2\x80\x80\x81\xa1n\x01";
    let (mut output, socket) = over_udp(&plain::UDP, "");
    send(&mut *output, &[r#"{"n":1}"#]);
    assert_eq!(datagram(&socket), EVENT);
    let ((mut output, listener), mut stream) = (over_tcp(&plain::TCP, ""), Vec::new());
    send(&mut *output, &[r#"{"n":1}"#; 2]);
    drop(output);
    listener.accept().unwrap().0.read_to_end(&mut stream).unwrap();
    assert_eq!(stream, EVENT.repeat(2));
}

#[test]
fn a_receiver_that_has_closed_is_not_written_to() {
    let (mut output, listener) = over_tcp(&plain::TCP, "raw_message_key $n");
    for number in 1..=3 {
        assert_eq!(send(&mut *output, &[&format!(r#"{{"n":{number}}}"#)]), []);
        assert_eq!(line(&listener), format!("{number}\n"));
    }
}

#[test]
fn a_refused_record_leaves_nothing_in_a_stream() {
    let (mut output, listener) = over_tcp(&gelf::PLUGIN, "mode tcp\ngelf_short_message_key m");
    let text = "x".repeat(WRITE_SIZE);
    let reader = std::thread::spawn(move || line(&listener));
    let large = format!(r#"{{"m":"{text}","timestamp":1}}"#);
    let refused = send(&mut *output, &[&large, r#"{"other":1}"#, &large]);
    output.close();
    assert!(matches!(&refused[..], [(1, _)]), "{refused:?}");
    let message = format!(r#"{{"version":"1.1", "short_message":"{text}", "timestamp":1}}"#);
    assert!(reader.join().unwrap() == format!("{message}\0{message}\0"));
}

#[test]
fn datagrams_that_nobody_takes_are_sent_again() {
    let (mut output, socket) = over_udp(&plain::UDP, "");
    // It keeps its port, and hears only itself.
    socket.connect(socket.local_addr().unwrap()).unwrap();
    assert!(matches!(output.send(&Chunk::new(&[Arc::new(batch(&["{}"]))])), Err(SendError::Retry(_))));
}

#[test]
fn text_forges_no_message_header_or_structured_data() {
    let options = "syslog_hostname_key h\nsyslog_appname_key a\nsyslog_sd_key s";
    let object = r#"{"h":"a b\n<1>c","a":"","s":{"k=\" ]":"\"] \\\n","":1},"m":"<0>x\n<0>y\u0000z\n"}"#;
    let expected = r#"<14>1 TIME a_b_<1>c - - - [s k____="\"\] \\#012" _="1"] <0>x#012<0>y#000z"#;
    assert_eq!(syslog_line(options, object), format!("{expected}\n"));
    let bsd = syslog_line(&format!("{options}\nsyslog_format rfc3164"), object);
    assert_eq!(bsd, "<14>Mar  1 10:00:00 a_b_<1>c <0>x#012<0>y#000z\n");
    assert_eq!(syslog_line("syslog_relay on", object), "<0>x#012<0>y#000z\n");
}

#[test]
fn a_size_limit_cuts_neither_a_character_nor_the_header() {
    assert_eq!(syslog_line("syslog_maxsize 50", r#"{"m":"ééé"}"#), "<14>1 TIME - - - - - é\n");
    let (mut output, _socket) = over_udp(&syslog::PLUGIN, "syslog_maxsize 50\nsyslog_sd_key s");
    let refused = send(&mut *output, &["{}", r#"{"s":{"key":"value"}}"#]);
    assert!(matches!(&refused[..], [(1, reason)] if reason.contains("syslog_maxsize")), "{refused:?}");
}

#[test]
fn gelf_chunks_join_to_the_compressed_message() {
    let (mut output, socket) = over_udp(&gelf::PLUGIN, "packet_size 100\ngelf_short_message_key m");
    let mut random = fastrand::Rng::with_seed(1);
    let [too_large, large] = [40_000, 1000].map(|size| (0..size).map(|_| random.alphanumeric()).collect::<String>());
    let objects = [&too_large, &large].map(|text| format!(r#"{{"m":"{text}","timestamp":1}}"#));
    let refused = send(&mut *output, &[&objects[0], &objects[1]]);
    assert!(matches!(&refused[..], [(0, reason)] if reason.contains("128 packets")), "{refused:?}");
    let first = datagram(&socket);
    let (mut packed, mut message) = (first[12..].to_vec(), String::new());
    assert_eq!((&first[..2], first[10], first.len()), (&[0x1e, 0x0f][..], 0, 112));
    for number in 1..first[11] {
        let next = datagram(&socket);
        assert_eq!((&next[..10], &next[10..12]), (&first[..10], &[number, first[11]][..]));
        packed.extend_from_slice(&next[12..]);
    }
    GzDecoder::new(&packed[..]).read_to_string(&mut message).unwrap();
    assert_eq!(message, format!(r#"{{"version":"1.1", "short_message":"{large}", "timestamp":1}}"#));
}

#[test]
fn configs_that_cannot_work_are_refused() {
    for (plugin, options, expected) in [
        (&syslog::PLUGIN, "mode dtls", "`dtls` is not supported"),
        (&syslog::PLUGIN, "syslog_facility_preset 24", "from 0 to 23"),
        (&gelf::PLUGIN, "tls on", "can't be sent with `tls`"),
        (&gelf::PLUGIN, "packet_size 0", "from 1 to 65495"),
    ] {
        let error = build(plugin, options).err().unwrap();
        assert!(error.contains(expected), "{error}");
    }
}

use std::io::{Read, Write};
use std::net::{TcpStream, UdpSocket};
use std::os::unix::fs::PermissionsExt;

use super::*;

fn connect(server: &Lines, bytes: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
    let _ = stream.write_all(bytes);
    stream
}

#[test]
fn an_endless_message_ends_its_own_connection_only() {
    let server = Lines::serve(listen_spec(""));
    let mut good = connect(&server, b"begun, ");
    let _endless = connect(&server, &vec![b'x'; 33 << 20]);
    assert_eq!(server.next(), "a message is larger than the limit of 32 MiB");
    good.write_all(b"finished\n").unwrap();
    assert_eq!(server.next(), "begun, finished\n");
}

#[test]
fn a_connection_past_the_limit_is_closed() {
    let server = Lines::serve(ListenSpec { max_connections: 1, ..listen_spec("") });
    let first = connect(&server, b"first\n");
    assert_eq!(connect(&server, b"").read(&mut [0]).unwrap(), 0);
    drop(first);
    assert_eq!([server.next(), server.next()], ["first\n", "end"]);
    let _third = connect(&server, b"third\n");
    assert_eq!(server.next(), "third\n");
}

#[test]
fn an_idle_connection_is_closed_if_the_options_say_so() {
    let server = Lines::serve(listen_spec("net.io_timeout 50ms"));
    let _idle = connect(&server, b"");
    assert!(server.next().contains("net.io_timeout"));
}

#[test]
fn what_was_sent_before_the_stop_is_read() {
    let server = Lines::serve(listen_spec(""));
    let _senders: Vec<_> = (0..50).map(|_| connect(&server, b"line\n")).collect();
    assert_eq!(server.stop().iter().filter(|event| *event == "line\n").count(), 50);
}

#[test]
fn a_unix_socket_replaces_only_a_stale_one_and_is_removed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.sock");
    let spec = ListenSpec { address: ListenAddress::Unix { path: path.clone(), mode: Some(0o640) }, ..listen_spec("") };
    drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
    let server = Lines::serve(spec.clone());
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    Client::new(Connector { address: Address::Unix(path.clone()), ..connector(1, "") }).send(b"local\n").unwrap();
    assert_eq!(server.next(), "local\n");
    assert!(spec.bind(&quiet()).is_err());
    server.stop();
    assert!(!path.exists());
    std::fs::write(&path, "precious").unwrap();
    assert!(spec.bind(&quiet()).is_err() && path.is_file());
}

#[test]
fn a_wait_for_datagrams_ends_with_one_or_with_the_stop() {
    let (stop, mut buffer) = (Stop::default(), [0; 8]);
    let datagrams = listen_spec("").bind_datagrams(&stop, &quiet()).unwrap();
    let address = datagrams.socket().local_addr().unwrap().as_socket().unwrap();
    let sender = UdpSocket::bind("127.0.0.1:0").unwrap();
    sender.send_to(b"one", address).unwrap();
    datagrams.wait().unwrap();
    assert_eq!(datagrams.try_receive(&mut buffer).unwrap(), Some((3, sender.local_addr().ok())));
    stop.request(0);
    datagrams.wait().unwrap();
    assert_eq!(datagrams.try_receive(&mut buffer).unwrap(), None);
}

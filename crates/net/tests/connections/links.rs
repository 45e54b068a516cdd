use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use skidway_net::{ClientTls, Proxy};

use super::*;

fn listener() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

#[test]
fn a_connection_that_the_peer_has_closed_is_not_written_to() {
    let (listener, port) = listener();
    let mut client = client(port, "net.source_address 127.0.0.2");
    for _ in 0..20 {
        client.send(b"x").unwrap();
        let (mut stream, from) = listener.accept().unwrap();
        assert_eq!((stream.read(&mut [0]).unwrap(), from.ip().to_string()), (1, "127.0.0.2".into()));
        stream.write_all(b"goodbye").unwrap();
    }
}

#[test]
fn options_decide_how_long_a_connection_is_kept() {
    let server = Lines::serve(listen_spec(""));
    for (options, expected) in [
        ("net.tcp_keepalive on\nnet.tcp_keepalive_time 5", [true, false, false]),
        ("net.keepalive off", [true, true, true]),
        ("net.keepalive_max_recycle 2", [true, false, true]),
    ] {
        let mut client = client(server.port, options);
        assert_eq!([(); 3].map(|()| client.exchange(|link| Ok(link.is_new())).unwrap()), expected, "{options}");
    }
}

#[test]
fn a_peer_that_takes_nothing_times_out() {
    let (_listener, port) = listener();
    let error = client(port, "net.io_timeout 50ms").send(&vec![0; 64 << 20]).unwrap_err();
    assert!(format!("{error:#}").contains("net.io_timeout"), "{error:#}");
    let error = client(port, "tls on\ntls.verify off\nnet.connect_timeout 50ms").send(b"x").unwrap_err();
    assert!(format!("{error:#}").contains("net.connect_timeout"), "{error:#}");
}

#[test]
fn a_proxy_is_asked_for_a_tunnel() {
    let (listener, port) = listener();
    let proxy = thread::spawn(move || {
        ["407 No", "200 OK"].map(|status| {
            let (mut stream, mut seen) = (BufReader::new(listener.accept().unwrap().0), String::new());
            while !seen.ends_with("\r\n\r\n") {
                stream.read_line(&mut seen).unwrap();
            }
            stream.get_mut().write_all(format!("HTTP/1.1 {status}\r\n\r\n").as_bytes()).unwrap();
            stream.read_line(&mut seen).unwrap();
            seen
        })
    });
    let through = Proxy::parse(&format!("http://me:pw@127.0.0.1:{port}"), "", ClientTls::default()).ok();
    let mut client = Client::new(Connector { proxy: through, ..connector(514, "host logs.invalid") });
    assert!(format!("{:#}", client.send(b"line\n").unwrap_err()).ends_with("it answered 407"));
    client.send(b"line\n").unwrap();
    let [_, seen] = proxy.join().unwrap();
    assert!(seen.starts_with("CONNECT logs.invalid:514 HTTP/1.1\r\n"), "{seen}");
    assert!(seen.ends_with("Proxy-Authorization: Basic bWU6cHc=\r\n\r\nline\n"), "{seen}");
}

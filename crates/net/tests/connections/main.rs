//! Clients and listeners, built from options, against each other on loopback.

mod limits;
mod links;
mod tls;

use std::sync::mpsc::{Receiver, channel};
use std::thread::{self, JoinHandle};

use skidway_net::{
    Address, Client, ClientOptions, ClientTlsOptions, Connection, Connector, DestinationOptions, ListenAddress,
    ListenOptions, ListenSpec, ServerOptions, ServerTlsOptions,
};
use skidway_options::Options;
use skidway_plugin::testing::{build, input_context};
use skidway_plugin::{Level, Log, Plugin, Result, Stop};

fn connector(port: u16, options: &str) -> Connector {
    const CLIENT: Plugin<Connector> = Plugin {
        name: "client",
        help: "",
        options: &[DestinationOptions::TABLE, ClientTlsOptions::TABLE, ClientOptions::TABLE],
        build: |build| Connector::read(build, 1).map(Box::new),
    };
    *build(&CLIENT, &format!("port {port}\nnet.proxy_env_ignore on\n{options}")).unwrap()
}

fn client(port: u16, options: &str) -> Client {
    Client::new(connector(port, options))
}

fn listen_spec(options: &str) -> ListenSpec {
    const SERVER: Plugin<ListenSpec> = Plugin {
        name: "server",
        help: "",
        options: &[ListenOptions::TABLE, ServerTlsOptions::TABLE, ServerOptions::TABLE],
        build: |build| ListenSpec::read(build, 0).map(Box::new),
    };
    *build(&SERVER, &format!("listen 127.0.0.1\n{options}")).unwrap()
}

fn quiet() -> Log {
    Log::new("test", Level::Off)
}

/// A listener that reports each line, and how each connection ended.
struct Lines {
    port: u16,
    events: Receiver<String>,
    stop: Stop,
    thread: JoinHandle<Result<()>>,
}

impl Lines {
    fn serve(spec: ListenSpec) -> Lines {
        let (listener, (report, events), (context, _)) = (spec.bind(&quiet()).unwrap(), channel(), input_context());
        let (port, stop) = (listener.local_address().map_or(0, |address| address.port()), context.stop.clone());
        let handle = async move |connection: Connection| {
            let ((mut reader, _writer), mut buffer) = (connection.split(), Vec::new());
            loop {
                match reader.read(&mut buffer).await {
                    Ok(0) => return Ok(report.send("end".into())?),
                    Err(error) => return Ok(report.send(error.to_string())?),
                    Ok(_) if buffer.ends_with(b"\n") => report.send(String::from_utf8(buffer.split_off(0))?)?,
                    Ok(_) => {}
                }
            }
        };
        Lines { port, events, stop, thread: thread::spawn(move || listener.serve(&context, handle)) }
    }

    fn next(&self) -> String {
        self.events.recv().unwrap()
    }

    fn stop(self) -> Vec<String> {
        self.stop.request(0);
        self.thread.join().unwrap().unwrap();
        self.events.iter().collect()
    }
}

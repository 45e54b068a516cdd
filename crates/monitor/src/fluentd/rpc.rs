//! `rpc_endpoint`: signals by HTTP.

use std::fmt::Write;

use rustix::process::{Signal, getpid, kill_process};
use serde_json::json;
use skidway_http::StatusCode;
use skidway_http::server::Response;
use skidway_options::OptionValue;
use skidway_plugin::{Log, Reload};
use skidway_watch::{Setting, View};

use crate::call::{Call, json, refusal};
use crate::{Server, Token};

/// Such as `127.0.0.1:24444` or `[::1]:24444`.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct RpcEndpoint {
    host: String,
    port: u16,
}

impl OptionValue for RpcEndpoint {
    fn kind() -> String {
        "host:port".into()
    }

    fn parse(text: &str) -> Result<RpcEndpoint, String> {
        let parts = text.trim().rsplit_once(':').filter(|(host, _)| !host.is_empty() && !host.contains('/'));
        let endpoint = parts.and_then(|(host, port)| Some(RpcEndpoint { host: host.into(), port: port.parse().ok()? }));
        endpoint.ok_or_else(|| format!("`{text}` is not an address such as 127.0.0.1:24444"))
    }
}

impl RpcEndpoint {
    pub fn server(&self, gives_dump: bool, log: Log) -> Server {
        Server::new((&self.host, self.port), Token::find(None), log.clone(), move |call| serve(call, gives_dump, &log))
    }
}

fn serve(call: &Call, gives_dump: bool, log: &Log) -> Option<Response> {
    let action: fn(&Log) -> bool = match call.path.strip_prefix("/api/")? {
        "config.getDump" if gives_dump => return Some(call.privately(|| json(json!({ "conf": dump(), "ok": true })))),
        // The end of a run flushes anyway.
        "processes.interruptWorkers" | "processes.killWorkers" | "processes.flushBuffersAndKillWorkers" => {
            |_| kill_process(getpid(), Signal::TERM).is_ok()
        }
        "config.reload" | "config.gracefulReload" | "processes.zeroDowntimeRestart" => |_| Reload::request(),
        "plugins.flushBuffers" => |_| {
            View::current().flush();
            true
        },
        "config.dump" => |log| {
            dump().lines().for_each(|line| log.info(line));
            true
        },
        _ => return None,
    };
    Some(call.command(|| match action(log) {
        true => json(json!({ "ok": true })),
        false => refusal(StatusCode::CONFLICT, "this run can't do that"),
    }))
}

/// Each plugin's settings, without secrets.
fn dump() -> String {
    let mut text = String::new();
    for settings in &View::current().settings {
        let _ = writeln!(text, "# {} at {}", settings.stage, settings.place);
        for Setting { depth, key, value } in &settings.lines {
            let line = format!("{}{key} {}", "  ".repeat(depth + 1), value.as_deref().unwrap_or_default());
            let _ = writeln!(text, "{}", line.trim_end());
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_has_a_host_and_a_port() {
        assert_eq!(RpcEndpoint::parse("[::1]:24444"), Ok(RpcEndpoint { host: "[::1]".into(), port: 24444 }));
        for text in ["24444", ":24444", "localhost", "localhost:x", "http://localhost:24444"] {
            assert!(RpcEndpoint::parse(text).is_err(), "{text}");
        }
    }
}

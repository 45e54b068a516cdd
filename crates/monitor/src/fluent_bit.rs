//! Fluent Bit's monitoring API.

use std::time::Duration;

use serde_json::{Map, Value, json};
use skidway_http::header::{ALLOW, HeaderValue};
use skidway_http::server::Response;
use skidway_http::{Method, StatusCode};
use skidway_plugin::{Log, Reload};
use skidway_watch::health::{Failures, stalls};
use skidway_watch::{Held, Stage, Storage, VERSION, View, uptime};

use crate::call::{Call, JSON, TEXT, answer, json, refusal};
use crate::{Server, Token, inside, metrics, page};

/// The `http_*`, `hc_*` and like keys of the service section.
#[derive(Clone, Hash)]
pub struct FluentBitApi {
    pub host: String,
    pub port: u16,
    pub token: Option<Token>,
    pub checks_health: bool,
    pub error_limit: u64,
    pub retry_failure_limit: u64,
    /// How far back failures count, and how long a stall may last.
    pub period: Duration,
    pub reloads: bool,
    pub shows_storage: bool,
    /// The names of all inputs, filters and outputs that a config may use.
    pub plugins: [Vec<&'static str>; 3],
}

impl FluentBitApi {
    pub fn server(self, log: Log) -> Server {
        Server::new((&self.host.clone(), self.port), self.token.clone(), log, move |call| self.answer(call))
    }

    fn answer(&self, call: &Call) -> Option<Response> {
        let needs = |key| refusal(StatusCode::NOT_FOUND, format!("this needs `{key} on` in the service section"));
        let [inputs, filters, outputs] = &self.plugins;
        Some(match call.path.as_str() {
            "/" if !call.wants_html => {
                json(json!({ "fluent-bit": { "version": VERSION, "edition": "Skidway", "flags": [] } }))
            }
            "/api/v1/uptime" => json(describe_uptime(uptime().as_secs())),
            "/api/v1/plugins" => {
                json(json!({ "plugins": { "inputs": inputs, "filters": filters, "outputs": outputs } }))
            }
            "/api/v1/storage" if self.shows_storage => json(storage()),
            "/api/v1/storage" => needs("storage.metrics"),
            "/api/v1/health" if self.checks_health => {
                let (status, _) = self.health();
                answer(status, TEXT, if status.is_success() { "ok\n" } else { "error\n" })
            }
            "/api/v1/health" => needs("health_check"),
            "/api/v2/health" => {
                let (status, report) = self.health();
                answer(status, JSON, report.to_string())
            }
            "/api/v2/reload" => self.reload(call),
            _ => {
                return metrics::answer(call)
                    .or_else(|| page::answer(call))
                    .or_else(|| inside::answer(call, self.period));
            }
        })
    }

    fn health(&self) -> (StatusCode, Value) {
        let failures = if self.checks_health { Failures::within(self.period) } else { Failures::default() };
        let stalls = stalls(&View::current(), self.period);
        let is_healthy = stalls.is_empty()
            && failures.errors <= self.error_limit
            && failures.retries_failed <= self.retry_failure_limit;
        let mut report = json!({
            "status": if is_healthy { "ok" } else { "error" },
            "errors": failures.errors,
            "retries_failed": failures.retries_failed,
            "error_limit": self.error_limit,
            "retry_failure_limit": self.retry_failure_limit,
            "period_limit": self.period.as_secs(),
        });
        if !stalls.is_empty() {
            report["stalls"] = inside::describe_stalls(&stalls);
        }
        (if is_healthy { StatusCode::OK } else { StatusCode::INTERNAL_SERVER_ERROR }, report)
    }

    fn reload(&self, call: &Call) -> Response {
        match call.method {
            Method::GET => json(json!({ "hot_reload_count": Reload::status().count })),
            // A request during a reload brings one more, so that no change of the files is missed.
            Method::POST | Method::PUT => call.command(|| match self.reloads && Reload::request() {
                true => json(json!({ "reload": "done", "status": 0 })),
                false => json(json!({ "reload": "not enabled", "status": -1 })),
            }),
            _ => {
                let mut response = refusal(StatusCode::METHOD_NOT_ALLOWED, "Method not allowed");
                response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, POST, PUT"));
                response
            }
        }
    }
}

fn describe_uptime(seconds: u64) -> Value {
    let counts = [
        (seconds / 86_400, "day"),
        (seconds / 3600 % 24, "hour"),
        (seconds / 60 % 60, "minute"),
        (seconds % 60, "second"),
    ];
    let [days, hours, minutes, rest] =
        counts.map(|(count, unit)| format!("{count} {unit}{}", if count > 1 { "s" } else { "" }));
    json!({ "uptime_sec": seconds, "uptime_hr": format!("Skidway has been running:  {days}, {hours}, {minutes} and {rest}") })
}

fn storage() -> Value {
    let view = View::current();
    let Storage { inputs, memory_chunks, disk_chunks, .. } = Storage::of(&view);
    let describe = |(input, [waiting, sending]): (&Stage, [Held; 2])| {
        let (all, limit) = (waiting + sending, input.memory_limit.get().copied().unwrap_or_default());
        let status = json!({ "overlimit": input.is_paused(), "mem_size": size(all.bytes), "mem_limit": size(limit) });
        let chunks = json!({
            "total": all.batches, "up": all.batches, "down": 0, "busy": sending.batches, "busy_size": size(sending.bytes),
        });
        (input.name.clone(), json!({ "status": status, "chunks": chunks }))
    };
    let chunks = json!({
        "total_chunks": memory_chunks + disk_chunks,
        "mem_chunks": memory_chunks,
        "fs_chunks": disk_chunks,
        "fs_chunks_up": 0,
        "fs_chunks_down": disk_chunks,
    });
    json!({ "storage_layer": { "chunks": chunks }, "input_chunks": inputs.into_iter().map(describe).collect::<Map<_, _>>() })
}

/// In Fluent Bit's notation.
fn size(bytes: usize) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{bytes}b"),
        power => format!("{:.1}{}", bytes as f64 / 1024_f64.powi(power as i32), char::from(b" KMGTPE"[power as usize])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_times_read_as_in_fluent_bit() {
        assert_eq!([0, 1023, 1024, 5_000_000].map(size), ["0b", "1023b", "1.0K", "4.8M"]);
        assert_eq!(
            describe_uptime(93_601)["uptime_hr"],
            "Skidway has been running:  1 day, 2 hours, 0 minute and 1 second"
        );
    }
}

//! The `monitor_agent` input.

use std::thread;
use std::time::{Duration, Instant};

use skidway_fluentd_base::{Bool, Seconds, context};
use skidway_options::{Options, Reported, Secret, options};
use skidway_plugin::{Ack, Build, Input, InputContext, InputPlugin, Result};
use skidway_record::{Batch, Record, Tag, Time};
use skidway_watch::View;

use super::api::serve;
use super::plugins::{self, Extras};
use crate::call::Call;
use crate::{Server, Token};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "monitor_agent",
    help: "Serves each plugin's counts over HTTP, with the page, health and `skidway tap`, and can emit them as records.",
    options: &[AgentOptions::TABLE],
    build,
};

options! {
    struct AgentOptions {
        /// The local address to listen on.
        "bind" => bind: String = "0.0.0.0",
        /// The port. Within a `<worker>`, the worker's number is added.
        "port" => port: u16 = "24220",
        /// With a tag, each plugin's counts are also emitted as a record.
        "tag" => tag: Option<String>,
        /// The time between those records.
        "emit_interval" => emit_interval: Seconds = "60",
        /// Whether trusted callers get each plugin's settings, without secrets.
        "include_config" => include_config: Bool = "true",
        /// Whether answers tell of an output's retries.
        "include_retry" => include_retry: Bool = "true",
        /// Lets callers on other machines see records and settings. Without it, the variable `SKIDWAY_TOKEN`.
        "token" => token: Option<Secret>,
        /// How long a stage may hold records up before `/api/v2/health` fails.
        "stall_timeout" => patience: Seconds = "60",
    }
}

struct Agent {
    server: Server,
    reports: Option<(Tag, Duration)>,
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let AgentOptions { bind, port, tag, emit_interval, include_config, include_retry, token, patience } =
        build.options()?;
    let port = u16::try_from(u32::from(port).saturating_add(context(build).worker_id));
    let port = port.map_err(|_| build.error_at("port", "with the worker's number, `port` is past 65535"))?;
    if tag.is_some() && emit_interval.0.is_zero() {
        return Err(build.error_at("emit_interval", "`emit_interval` must be more than 0"));
    }
    let usual = Extras { config: include_config.0, retry: include_retry.0 };
    let api = move |call: &Call| serve(call, usual, patience.0);
    let server = Server::new((&bind, port), Token::find(token.as_ref()), build.instance.log.clone(), api);
    Ok(Box::new(Agent { server, reports: tag.map(|tag| (tag.into(), emit_interval.0)) }))
}

impl Input for Agent {
    fn start(&mut self) -> Result<()> {
        self.server.start()
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let Some((tag, interval)) = &self.reports else { return self.server.run(context) };
        thread::scope(|scope| {
            // The outputs may hold this thread up, but not the answers.
            let serving = scope.spawn(|| self.server.run(context).inspect_err(|_| context.stop.request(1)));
            while !context.stop.wait_until(Instant::now() + *interval) {
                context.emit(report(tag), Ack::none());
            }
            serving.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

fn report(tag: &Tag) -> Batch {
    let (mut batch, now) = (Batch::new(tag.clone()), Time::now());
    for plugin in plugins::describe(&View::current(), Extras { config: false, retry: false }, |_| true) {
        let text = batch.store.add_text(plugin.to_string());
        let body = skidway_record::json::parse(&mut batch.store, text).ok().and_then(|value| value.as_map());
        batch.records.extend(body.map(|body| Record::new(now, body)));
    }
    batch
}

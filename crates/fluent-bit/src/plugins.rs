//! The plugins that a config may name.

use skidway_options::suggestion;
use skidway_plugin::{Description, FilterPlugin, InputPlugin, OutputPlugin, Plugin};

/// The plugins of a binary.
#[derive(Clone, Default)]
pub struct Registry {
    pub inputs: Vec<&'static InputPlugin>,
    pub filters: Vec<&'static FilterPlugin>,
    /// Those that work only under `processors`, where any filter works too.
    pub processors: Vec<&'static FilterPlugin>,
    pub outputs: Vec<&'static OutputPlugin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Input,
    Filter,
    Processor,
    Output,
}

impl Kind {
    pub const ALL: [Kind; 4] = [Kind::Input, Kind::Filter, Kind::Processor, Kind::Output];

    pub fn name(self) -> &'static str {
        match self {
            Kind::Input => "input",
            Kind::Filter => "filter",
            Kind::Processor => "processor",
            Kind::Output => "output",
        }
    }

    /// The names of Fluent Bit's plugins, to tell one that Skidway lacks from a slip of the pen.
    fn names_in_fluent_bit(self) -> &'static str {
        match self {
            Kind::Input => {
                "blob calyptia_fleet collectd cpu disk docker docker_events dummy ebpf elasticsearch etw event_type \
                 exec exec_wasi fluentbit_logs fluentbit_metrics forward gpu_metrics head health http kafka kmsg \
                 kubernetes_events mem mqtt netif nginx_metrics node_exporter_metrics opentelemetry podman_metrics \
                 proc process_exporter_metrics prometheus_remote_write prometheus_scrape prometheus_textfile random \
                 serial splunk statsd stdin syslog systemd tail tcp thermal udp unix_socket windows_exporter_metrics \
                 winevtlog winlog winstat"
            }
            Kind::Filter => {
                "alter_size aws checklist ecs expect geoip2 grep kubernetes log_to_metrics lua modify multiline nest \
                 nightfall parser record_modifier rewrite_tag stdout sysinfo tensorflow throttle throttle_size \
                 type_converter wasm"
            }
            Kind::Processor => {
                "content_modifier cumulative_to_delta labels metrics_selector opentelemetry_envelope sampling sql tda"
            }
            Kind::Output => {
                "azure azure_blob azure_kusto azure_logs_ingestion bigquery calyptia chronicle cloudwatch_logs \
                 counter datadog es exit file flowcounter forward gcs gelf http influxdb kafka kafka-rest \
                 kinesis_firehose kinesis_streams logdna loki nats nrlogs null opensearch opentelemetry \
                 oracle_log_analytics pgsql plot prometheus_exporter prometheus_remote_write s3 skywalking slack \
                 splunk stackdriver stdout syslog tcp td udp vivo_exporter websocket"
            }
        }
    }

    /// The kinds that may stand where this one is asked for.
    fn stand_ins(self) -> impl Iterator<Item = Kind> {
        [self].into_iter().chain((self == Kind::Processor).then_some(Kind::Filter))
    }
}

impl Registry {
    /// The plugins of one kind, by name.
    pub fn descriptions(&self, kind: Kind) -> Vec<Description> {
        fn describe<T: ?Sized>(plugins: &[&Plugin<T>]) -> Vec<Description> {
            plugins.iter().map(|plugin| plugin.description()).collect()
        }
        let mut descriptions = match kind {
            Kind::Input => describe(&self.inputs),
            Kind::Filter => describe(&self.filters),
            Kind::Processor => describe(&self.processors),
            Kind::Output => describe(&self.outputs),
        };
        descriptions.sort_by_key(|description| description.name);
        descriptions
    }

    /// The plugin with this name, or a message that says why there is none.
    pub fn describe(&self, kind: Kind, name: &str) -> Result<Description, String> {
        let found = self.usable_as(kind).find(|plugin| plugin.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| self.why_absent(kind, name))
    }

    pub(crate) fn why_absent(&self, kind: Kind, name: &str) -> String {
        let mut known = kind.stand_ins().flat_map(|kind| kind.names_in_fluent_bit().split_whitespace());
        let noun = kind.name();
        if kind == Kind::Filter && find(&self.processors, name).is_some() {
            format!("`{name}` is no filter; it works under the `processors` of an input or an output")
        } else if known.any(|known| known.eq_ignore_ascii_case(name)) {
            format!("Skidway doesn't have Fluent Bit's `{name}` {noun}")
        } else {
            let mut hint = suggestion(name, self.usable_as(kind).map(|plugin| plugin.name));
            if hint.is_empty() && matches!(kind, Kind::Input | Kind::Output) {
                hint = "; a Go plugin needs its library named with -e, `plugins_file` or `plugins`".into();
            }
            format!("there is no {noun} `{name}`{hint}")
        }
    }

    /// The plugins that may stand where this kind is asked for.
    pub fn usable_as(&self, kind: Kind) -> impl Iterator<Item = Description> {
        kind.stand_ins().flat_map(|kind| self.descriptions(kind))
    }
}

pub(crate) fn find<T: ?Sized>(plugins: &[&'static Plugin<T>], name: &str) -> Option<&'static Plugin<T>> {
    plugins.iter().copied().find(|plugin| plugin.name.eq_ignore_ascii_case(name))
}

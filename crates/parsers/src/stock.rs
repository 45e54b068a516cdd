//! The parsers that a config may name without defining them, as Fluent Bit's packages ship them.

use std::sync::OnceLock;

use skidway_regex::Regex;

use crate::Parser;
use crate::formats::Format;
use crate::formats::logfmt::Logfmt;
use crate::formats::regex::Pattern;
use crate::parser::{Spec, TimeField};
use crate::time::{TimeFormat, TimeParser, Zone};

pub struct Stock {
    pub name: &'static str,
    shape: Shape,
    time: Option<StockTime>,
}

enum Shape {
    Json,
    Logfmt,
    /// The pieces of a pattern, with the shorthands of [`expand`].
    Layout(&'static [&'static str]),
}

struct StockTime {
    key: &'static str,
    format: &'static str,
    keep: bool,
}

const COMMON_LOG_TIME: StockTime = StockTime { key: "time", format: "%d/%b/%Y:%H:%M:%S %z", keep: false };
const ZONED_TIME: StockTime = StockTime { key: "time", format: "%Y-%m-%dT%H:%M:%S.%L%z", keep: true };
const ZONELESS_TIME: StockTime = StockTime { key: "time", format: "%Y-%m-%dT%H:%M:%S.%L", keep: true };
const BSD_TIME: StockTime = StockTime { key: "time", format: "%b %d %H:%M:%S", keep: true };
const ENVOY_TIME: StockTime = StockTime { key: "start_time", ..ZONED_TIME };

/// An HTTP request line whose path may hold blanks or be missing.
const REQUEST: &str = r#"(?<method>\S+)(?: +(?<path>[^"]*?)(?: +\S*)?)?"#;
const AFTER_CLIENT: &str = r#" %{user} \[%{time]}\] ""#;
const RESPONSE: &str = r#"" %{code} %{size}"#;
const BROWSER: &str = r#" "%{referer"}" "%{agent"}""#;
const ENVOY_START: &str = r#"^\[%{start_time]}\] ""#;
const ENVOY_TRAFFIC: &str = r#" %{bytes_received} %{bytes_sent} %{duration} %{x_envoy_upstream_service_time} "%{x_forwarded_for}" "%{user_agent"}""#;
const ENVOY_DESTINATION: &str = r#" "%{authority}" "%{upstream_host}""#;
const SYSLOG_HEADER: &str = r"^<(?<pri>\d{1,5})>1 %{time+} %{host+} ";
const BSD_HEADER: &str = r"^<(?<pri>\d+)>(?<time>[^ ]*  ?[^ ]* [^ ]*) ";
const BSD_MESSAGE: &str = r"(?<ident>[\w./-]*)(?:\[(?<pid>\d+)\])?(?:[^:]*:)? *(?<message>.*)";
const DNS_LABEL: &str = r"[a-z\d](?:[a-z\d-]*[a-z\d])?";
const MAC_ADDRESS: &str = r"[\da-f]{2}(?::[\da-f]{2}){5}";

const fn layout(name: &'static str, time: Option<StockTime>, pieces: &'static [&'static str]) -> Stock {
    Stock { name, shape: Shape::Layout(pieces), time }
}

#[rustfmt::skip]
pub const PARSERS: &[Stock] = &[
    Stock { name: "json", shape: Shape::Json, time: Some(COMMON_LOG_TIME) },
    Stock { name: "docker", shape: Shape::Json, time: Some(ZONELESS_TIME) },
    Stock { name: "logfmt", shape: Shape::Logfmt, time: None },
    layout("cri", Some(ZONED_TIME), &["^%{time+} (?<stream>std(?:out|err)) %{logtag} (?<message>.*)"]),
    layout("docker-daemon", Some(ZONELESS_TIME), &[r#"time="%{time}" level=%{level} msg="(?<msg>[^ ].*)""#]),
    layout("apache", Some(COMMON_LOG_TIME), &["^%{host} %{}", AFTER_CLIENT, REQUEST, RESPONSE, "(?:", BROWSER, ")?$"]),
    layout("apache2", Some(COMMON_LOG_TIME), &[
        "^%{host} %{}", AFTER_CLIENT, r"(?<method>\S+)(?: +%{path} +\S*)?", RESPONSE,
        r#"(?: "%{referer"}" "(?<agent>.*)")?$"#,
    ]),
    layout("apache_error", None, &[
        r"^\[%{} %{time]}\] \[%{level]}\] ", r"(?:\[pid %{pid]}\] )?", r"(?:\[client %{client]}\] )?", "(?<message>.*)",
    ]),
    layout("nginx", Some(COMMON_LOG_TIME), &["^%{remote} %{host}", AFTER_CLIENT, REQUEST, RESPONSE, BROWSER]),
    layout("k8s-nginx-ingress", Some(COMMON_LOG_TIME), &[
        "^%{host} -", AFTER_CLIENT, REQUEST, RESPONSE, BROWSER, " %{request_length} %{request_time}",
        r" \[%{proxy_upstream_name}\](?: \[%{proxy_alternative_upstream_name}\])?",
        " %{upstream_addr} %{upstream_response_length} %{upstream_response_time} %{upstream_status} %{reg_id}",
    ]),
    layout("envoy", Some(ENVOY_TIME), &[
        ENVOY_START, REQUEST, r#" (?<protocol>\S+)" %{code} %{response_flags}"#, ENVOY_TRAFFIC,
        r#" "%{request_id"}""#, ENVOY_DESTINATION,
    ]),
    layout("istio-envoy-proxy", Some(ENVOY_TIME), &[
        ENVOY_START, REQUEST, r#" (?<protocol>\S+)" %{response_code} %{response_flags} %{response_code_details}"#,
        r#" %{connection_termination_details} "%{upstream_transport_failure_reason}""#, ENVOY_TRAFFIC,
        r#" "%{x_request_id"}""#, ENVOY_DESTINATION, " %{upstream_cluster} %{upstream_local_address}",
        " %{downstream_local_address} %{downstream_remote_address} %{requested_server_name} %{route_name}$",
    ]),
    layout("syslog-rfc5424", Some(ZONED_TIME), &[
        SYSLOG_HEADER, r"%{ident+} (?<pid>[\d-]+) %{msgid+} (?<extradata>-|\[.*?\]) (?<message>.+)",
    ]),
    layout("syslog-rfc3164", Some(BSD_TIME), &[BSD_HEADER, "%{host} ", BSD_MESSAGE]),
    layout("syslog-rfc3164-local", Some(BSD_TIME), &[BSD_HEADER, BSD_MESSAGE]),
    layout("mongodb", Some(ZONELESS_TIME), &[
        r"^%{time}\s+(?<severity>\w)\s+%{component+}\s+\[(?<context>[^\]]+)\]\s+",
        r"(?<message>.*?) *(?<ms>\d*)(?:ms|:ms)?$",
    ]),
    layout("kube-custom", None, &[
        r"(?<tag>[^.]*)\.?(?<pod_name>", DNS_LABEL, r"(?:\.", DNS_LABEL, ")*)",
        r"_(?<namespace_name>[^_]+)_(?<container_name>.+)-(?<docker_id>[a-z\d]{64})\.log$",
    ]),
    layout("kmsg-netfilter-log", Some(StockTime { keep: false, ..ZONED_TIME }), &[
        SYSLOG_HEADER, r"kernel - - - \[[\d.]*\] %{logprefix}\s?IN=%{in} OUT=%{out}",
        " MAC=(?<macsrc>", MAC_ADDRESS, "):(?<macdst>", MAC_ADDRESS, r"):(?<ethtype>[\da-f]{2}:[\da-f]{2})",
        r" SRC=%{saddr} DST=%{daddr} LEN=%{len} TOS=%{tos} PREC=%{prec} TTL=%{ttl} ID=%{id} D*F*\s*PROTO=%{proto}",
        r"\s?(?:SPT=)?%{sport#}\s?(?:DPT=)?%{dport#}\s?(?:LEN=)?%{protolen#}\s?(?:WINDOW=)?%{window#}",
        r"\s?(?:RES=)?(?<res>0?x?\d*)\s?%{flag}\s?(?:URGP=)?%{urgp#}",
    ]),
];

pub fn get(name: &str) -> Option<Parser> {
    static COMPILED: [OnceLock<Parser>; PARSERS.len()] = [const { OnceLock::new() }; PARSERS.len()];
    let index = PARSERS.iter().position(|stock| stock.name == name)?;
    Some(COMPILED[index].get_or_init(|| PARSERS[index].compile()).clone())
}

impl Stock {
    fn compile(&self) -> Parser {
        let format = match self.shape {
            Shape::Json => Format::Json,
            Shape::Logfmt => Format::Logfmt(Logfmt { bare_keys: true, verbatim: false }),
            Shape::Layout(pieces) => Format::Regex(Pattern::new(
                Regex::new(&expand(&pieces.concat())).expect("stock patterns compile"),
                true,
            )),
        };
        let time = self.time.as_ref().map(|&StockTime { key, format, keep }| TimeField {
            key: key.to_owned(),
            parser: TimeParser { format: TimeFormat::new(format), zone: Zone::UTC, strict: true },
            keep,
        });
        Parser::new(Spec { name: self.name.to_owned(), format, time, types: <_>::default(), decoders: <_>::default() })
    }
}

/// `%{name}` is a field that ends at a blank, and `%{}` skips one. With `+` after the name it is not empty; with `"`
/// or `]` it ends at that character; with `#` it is digits.
fn expand(layout: &str) -> String {
    let mut pieces = layout.split("%{");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |pattern, piece| {
        let (field, rest) = piece.split_once('}').expect("stock layouts close their braces");
        let name = field.trim_end_matches(['+', '"', ']', '#']);
        let content = match &field[name.len()..] {
            "+" => "[^ ]+",
            "\"" => "[^\"]*",
            "]" => r"[^\]]*",
            "#" => r"\d*",
            _ => "[^ ]*",
        };
        if name.is_empty() {
            format!("{pattern}{content}{rest}")
        } else {
            format!("{pattern}(?<{name}>{content}){rest}")
        }
    })
}

//! The `syslog` input.

use parking_lot::Mutex;
use skidway_fluentd_base::{Bool, PARSE, Parsed, Parser, Size, flat, parser, section_or, set_key, text_of};
use skidway_options::{OptionValue, Options, Reported, choice, options};
use skidway_plugin::{Build, Input, InputPlugin};
use skidway_record::{Fields, Record, Store, Tag, Text, Value};
use skidway_sockets::input::{Decoder, Delimiter, Message, Peer, Records};

use super::listen::{self, ListenOptions, Transport};
use super::socket::{Source, Trim, delimiter, server};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "syslog",
    help: "Takes syslog messages over UDP, or over TCP or TLS as `<transport>` says. Each gets its facility and \
           severity after the tag, as in `system.daemon.info`.",
    options: &[ListenOptions::TABLE, SyslogOptions::TABLE, PARSE],
    build,
};

#[rustfmt::skip]
const FACILITIES: [&str; 25] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "ntp", "audit",
    "alert", "at", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
    // All that have no name.
    "",
];
const SEVERITIES: [&str; 8] = ["emerg", "alert", "crit", "err", "warn", "notice", "info", "debug"];

choice! {
    enum Frame { Delimited = "traditional", Counted = "octet_count" }
}

choice! {
    enum OldProtocol { Tcp = "tcp", Udp = "udp" }
}

options! {
    struct SyslogOptions {
        /// The start of the tags.
        "tag" => tag: String,
        /// The old way to choose the transport.
        "protocol_type" => protocol: Option<OldProtocol>,
        /// Whether a message in a stream ends at `delimiter`, or starts with its length.
        "frame_type" => frame: Frame = "traditional",
        /// What ends a message in a stream, in place of a line feed.
        "delimiter" => delimiter: Option<String>,
        /// A datagram is cut to this size. Without it, it is taken whole.
        "message_length_limit" => limit: Option<Size>,
        /// Whether a message that doesn't parse goes on as `unmatched_line` under `TAG.unmatched`, and not to the
        /// dead letters.
        "emit_unmatched_lines" => emits_unmatched: Bool = "false",
        /// The key that gets the severity's name.
        "severity_key" | "priority_key" => severity_key: Option<String>,
        /// The key that gets the facility's name.
        "facility_key" => facility_key: Option<String>,
        /// The key that gets the sender's IP address.
        "source_address_key" => address_key: Option<String>,
        /// The key that gets the sender's host name.
        "source_hostname_key" => name_key: Option<String>,
        /// Whether `source_host_key` gets the sender's IP address.
        "include_source_host" => includes_host: Bool = "false",
        /// The key for `include_source_host`.
        "source_host_key" => host_key: String = "source_host",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let listening = listen::read(build, 5140, &[Transport::Udp, Transport::Tcp, Transport::Tls]);
    let (options, mut listening) = (build.options::<SyslogOptions>()?, listening?);
    // A config that names TLS never listens without it.
    if let Some(protocol) = options.protocol.filter(|_| listening.transport != Transport::Tls) {
        listening.transport = if protocol == OldProtocol::Tcp { Transport::Tcp } else { Transport::Udp };
    }
    let parse = section_or(build.section, "<parse>", flat::parse);
    let parser_reads_priority = text_of(&parse, "@type").is_none_or(|name| name == "syslog")
        && text_of(&parse, "with_priority").is_none_or(|text| Bool::parse(text) == Ok(Bool(true)));
    let parser =
        parser(build, if parser_reads_priority { "@type syslog\nwith_priority true" } else { "@type syslog" })?;
    let tag = &options.tag;
    let tags = FACILITIES.iter().flat_map(|facility| SEVERITIES.map(|severity| format!("{tag}.{facility}.{severity}")));
    let address_key = options.address_key.or(options.includes_host.0.then_some(options.host_key));
    let decoder = Syslog {
        parser: Mutex::new((parser, Vec::new())),
        parser_reads_priority,
        trim: match listening.transport {
            Transport::Udp => Trim::Datagram { cut_at: options.limit, chomps: true },
            Transport::Tcp | Transport::Tls => Trim::RefuseAbove(None),
        },
        tags: tags.map(Tag::from).collect(),
        unmatched: options.emits_unmatched.0.then(|| format!("{tag}.unmatched").into()),
        severity_key: options.severity_key,
        facility_key: options.facility_key,
        source: Source { address_key, name_key: options.name_key },
    };
    build.instance.tag = options.tag.into();
    let delimiter =
        if options.frame == Frame::Counted { Delimiter::Counted } else { delimiter(build, options.delimiter)? };
    Ok(server(build, listening, delimiter, Box::new(decoder)))
}

struct Syslog {
    /// Messages are decoded on one thread, so nothing waits for it.
    parser: Mutex<(Box<dyn Parser>, Vec<Parsed>)>,
    parser_reads_priority: bool,
    trim: Trim,
    /// By priority.
    tags: Vec<Tag>,
    unmatched: Option<Tag>,
    severity_key: Option<String>,
    facility_key: Option<String>,
    source: Source,
}

impl Decoder for Syslog {
    fn decode(&self, message: Message, peer: &Peer, out: &mut Records) -> Result<(), String> {
        let text = self.trim.apply(out.store(), message.text)?;
        let Err(reason) = self.parse(text, peer, out) else { return Ok(()) };
        let tag = self.unmatched.as_ref().ok_or(reason)?;
        let mut record = out.single("unmatched_line", Value::Str(text));
        self.source.add_to(out.store(), &mut record.body, peer);
        out.push_tagged(tag, record);
        Ok(())
    }
}

const NO_PRIORITY: &str = "it doesn't start with a priority such as <13>";

impl Syslog {
    fn parse(&self, text: Text, peer: &Peer, out: &mut Records) -> Result<(), String> {
        let (parser, parsed) = &mut *self.parser.lock();
        let (priority, len) = priority(out.store().text(text)).ok_or(NO_PRIORITY)?;
        let text = if self.parser_reads_priority { text } else { text.skip(len) };
        parser.parse(out.store(), text, parsed).map_err(|error| error.to_string())?;
        let (facility, severity) = ((priority / 8).min(FACILITIES.len() - 1), priority % 8);
        for Parsed { time, mut body } in parsed.drain(..) {
            if self.parser_reads_priority {
                out.store().remove_key(&mut body, b"pri");
            }
            add_name(out.store(), &mut body, self.severity_key.as_deref(), SEVERITIES[severity]);
            add_name(out.store(), &mut body, self.facility_key.as_deref(), FACILITIES[facility]);
            self.source.add_to(out.store(), &mut body, peer);
            out.push_tagged(&self.tags[facility * 8 + severity], Record::new(time.unwrap_or(out.now()), body));
        }
        Ok(())
    }
}

/// The number in `<13>`, and the length of it all.
fn priority(message: &[u8]) -> Option<(usize, usize)> {
    let rest = message.strip_prefix(b"<")?;
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let number = str::from_utf8(&rest[..digits]).ok()?.parse().ok()?;
    (rest.get(digits) == Some(&b'>')).then_some((number, digits + 2))
}

fn add_name(store: &mut Store, body: &mut Fields, key: Option<&str>, name: &str) {
    if let Some(key) = key {
        let value = if name.is_empty() { Value::Null } else { store.add_str(name) };
        set_key(store, body, key, value);
    }
}

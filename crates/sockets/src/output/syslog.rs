//! The `syslog` output.

use skidway_net::{ClientOptions, ClientTlsOptions, DestinationOptions};
use skidway_options::{OptionValue, Options, Reported, Size, options};
use skidway_plugin::{Build, Output, OutputPlugin};

use super::rfc::{Encoder, Layout, Rfc, Source};
use super::{Protocol, Sender, Transport};

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "syslog",
    help: "Sends records as syslog messages, to port 514 by default. A blank in a part of the header becomes `_`. \
           Over TCP a line feed ends each message, and one inside it is written as `#012`.",
    options: &[SyslogOptions::TABLE, DestinationOptions::TABLE, ClientTlsOptions::TABLE, ClientOptions::TABLE],
    build,
};

options! {
    struct SyslogOptions {
        /// The protocol. `dtls` is not supported.
        "mode" => mode: Mode = "udp",
        /// The form of the messages.
        "syslog_format" => rfc: Rfc = "rfc5424",
        /// Messages are cut to this size. With 0 they are sent whole, and one that is too large for a datagram
        /// becomes a dead letter.
        "syslog_maxsize" => max_size: Size = "0",
        /// The field that holds the text of the message. A map or an array is sent as JSON.
        "syslog_message_key" => message_key: Option<String>,
        /// Whether text that starts with `<` is sent as it is, with no header before it. Whoever writes the text
        /// then chooses the header. What the `syslog` input keeps under `raw_message_key` is always sent so.
        "syslog_relay" => relays_text: bool = "off",
        /// The field that holds the severity: 0 to 7, or a name from `emerg` to `debug`.
        "syslog_severity_key" => severity_key: Option<String>,
        /// The severity of a record that has none.
        "syslog_severity_preset" => severity: u16 = "6",
        /// The field that holds the facility: 0 to 23, or a name such as `daemon` or `local0`.
        "syslog_facility_key" => facility_key: Option<String>,
        /// The facility of a record that has none.
        "syslog_facility_preset" => facility: u16 = "1",
        /// The field that holds the name of the host.
        "syslog_hostname_key" => host_key: Option<String>,
        /// The host of a record that has none.
        "syslog_hostname_preset" => host: Option<String>,
        /// The field that holds the name of the application.
        "syslog_appname_key" => application_key: Option<String>,
        /// The application of a record that has none.
        "syslog_appname_preset" => application: Option<String>,
        /// The field that holds the id of the process.
        "syslog_procid_key" => process_key: Option<String>,
        /// The process of a record that has none.
        "syslog_procid_preset" => process: Option<String>,
        /// The field that holds the kind of message, for RFC 5424.
        "syslog_msgid_key" => kind_key: Option<String>,
        /// The kind of a record that has none.
        "syslog_msgid_preset" => kind: Option<String>,
        /// A field whose map is sent as structured data under the field's name, for RFC 5424.
        "syslog_sd_key" => structured_keys: Vec<String>,
        /// Whether names in structured data may pass the 32 characters that RFC 5424 allows.
        "allow_longer_sd_id" => allows_long_ids: bool = "off",
    }
}

struct Mode(Protocol);

impl OptionValue for Mode {
    fn kind() -> String {
        Protocol::kind()
    }

    fn parse(text: &str) -> Result<Mode, String> {
        match text.eq_ignore_ascii_case("dtls") {
            true => Err("`dtls` is not supported; use `tls`".into()),
            false => Protocol::parse(text).map(Mode),
        }
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let options = build.options::<SyslogOptions>()?;
    let connector = super::connector(build, options.mode.0, 514)?;
    let mut preset = |key, number: u16, highest| match number <= highest {
        true => Ok(number as u8),
        false => Err(build.error_at(key, format!("`{key}` must be from 0 to {highest}"))),
    };
    let severity = preset("syslog_severity_preset", options.severity, 7);
    let facility = preset("syslog_facility_preset", options.facility, 23);
    if options.message_key.is_none() {
        build.warn_at("syslog_message_key", "without `syslog_message_key`, messages have a header and no text");
    }
    let names = [
        (options.host_key, options.host),
        (options.application_key, options.application),
        (options.process_key, options.process),
        (options.kind_key, options.kind),
    ];
    let layout = Layout {
        rfc: options.rfc,
        severity: Source { key: options.severity_key, preset: severity? },
        facility: Source { key: options.facility_key, preset: facility? },
        names: names.map(|(key, preset)| Source { key, preset: preset.unwrap_or_default() }),
        structured_keys: options.structured_keys,
        allows_long_ids: options.allows_long_ids,
        message_key: options.message_key,
        relays_text: options.relays_text,
        max_size: Some(options.max_size.0).filter(|&size| size > 0),
        is_stream: options.mode.0 != Protocol::Udp,
    };
    let transport = if layout.is_stream { Transport::Stream } else { Transport::Datagrams };
    Ok(Sender::boxed(connector, Box::new(Encoder::new(layout, build.instance.log.clone())), transport))
}

//! The settings that lose data. To declare one, add a row to its dialect's table.

use skidway_config_files::outline::{Part, Role};
use skidway_options::{Diagnostics, Entry, NodeKind, OptionValue, Section};

use self::When::{Always, Is, Limit, Off, On, Test};
use Role::{Filter, Input, Output, Service};

pub struct Loss {
    /// A processor counts as a filter.
    role: Role,
    /// Names with blanks between them; none stands for every plugin.
    plugins: &'static str,
    /// The option, in the plugin's section or one of its own such as `<buffer>`. Empty for the plugin as such.
    key: &'static str,
    when: When,
    /// What is lost, and what to do about it.
    message: &'static str,
}

enum When {
    Always,
    On,
    Off,
    /// The value is neither 0 nor a word for no limit.
    Limit,
    /// The value is one of these words.
    Is(&'static str),
    Test(fn(&Part) -> bool),
}

const fn loss(role: Role, plugins: &'static str, key: &'static str, when: When, message: &'static str) -> Loss {
    Loss { role, plugins, key, when, message }
}

const UDP_IN: &str = "datagrams are lost unnoticed when the network drops them, in a burst and during a restart; \
                      use TCP or forward if the senders can";
const UDP_OUT: &str =
    "records that the network or the receiver drops are lost unnoticed, as UDP has no answer; use TCP";
const NO_ANSWER: &str = "records count as delivered once they are sent, and are lost if the receiver then fails; \
                         remove it, unless the receiver can't acknowledge";
const FEW_BROKERS: &str = "records are lost if a broker fails before the others have them; remove it to wait for all";
const GIVES_UP: &str = "an outage turns records into dead letters, and the oldest of those go at 1 GiB; \
                        remove it to retry until the receiver is back";

#[rustfmt::skip]
pub const FLUENT_BIT: &[Loss] = &[
    loss(Service, "", "multiline_buffer_limit", Limit,
        "the rest of a longer multiline record is cut off; remove it, and such a record is split instead"),
    loss(Input, "", "routable", Off, "this input's records go to no output; remove it unless only filters need them"),
    loss(Input, "tail", "skip_long_lines", Test(|it| is_on(it, "skip_long_lines") && !is_on(it, "truncate_long_lines")),
        "a line longer than `buffer_max_size` (16 MiB if unset) is dropped; remove it to get the line's start"),
    loss(Input, "tail", "truncate_long_lines", On,
        "the end of a long line is cut off with no mark; remove it, and such a line ends in `...[truncated]`"),
    loss(Input, "tail", "buffer_max_size", Test(|it| !is_on(it, "skip_long_lines") && !is_on(it, "truncate_long_lines")),
        "the end of a longer line is cut off; remove it to allow 16 MiB"),
    loss(Input, "tail", "ignore_older", Limit,
        "what is unread in a file that hasn't changed for this long is skipped, as after a long stop; remove it"),
    loss(Input, "tail", "read_newly_discovered_files_from_head",
        Test(|it| !is_on(it, "read_newly_discovered_files_from_head") && !is_on(it, "read_from_head")),
        "the lines that a new file gets before it is found are skipped; remove it"),
    loss(Input, "udp", "", Always, UDP_IN),
    loss(Input, "syslog", "mode", Is("udp"), UDP_IN),
    loss(Filter, "throttle", "", Always,
        "records beyond the rate are dropped; remove the filter, and a slow output holds the inputs back instead"),
    loss(Output, "", "retry_limit", Test(|it| !is_one_of(it.text("retry_limit"), "no_limits false off")), GIVES_UP),
    loss(Output, "", "storage.total_limit_size", Limit,
        "the oldest records are dropped once the backlog is this large; remove it, and the inputs wait instead"),
    loss(Output, "udp", "", Always, UDP_OUT),
    loss(Output, "syslog gelf", "", Test(|it| it.text("mode").is_none_or(|mode| mode.eq_ignore_ascii_case("udp"))), UDP_OUT),
    loss(Output, "syslog", "syslog_maxsize", Limit, "the end of a longer message is cut off; remove it"),
    loss(Output, "forward", "require_ack_response", Off, NO_ANSWER),
    loss(Output, "kafka", "rdkafka.request.required.acks", Is("0 1"), FEW_BROKERS),
    loss(Output, "kafka", "rdkafka.acks", Is("0 1"), FEW_BROKERS),
    loss(Output, "file", "on_missing_field", Is("drop"), "a record that lacks the field is dropped; use `fallback`"),
    loss(Output, "file", "on_limit_reached", Is("drop"), "records for further files are dropped; use `fallback`"),
];

#[rustfmt::skip]
pub const FLUENTD: &[Loss] = &[
    loss(Input, "tail", "max_line_size", Limit, "a longer line is dropped; remove it to allow 16 MiB"),
    loss(Input, "udp", "", Always, UDP_IN),
    loss(Input, "syslog", "", Test(takes_datagrams), UDP_IN),
    loss(Input, "udp", "message_length_limit", Limit, "the end of a longer datagram is cut off; remove it"),
    loss(Input, "syslog", "message_length_limit", Test(takes_datagrams), "the end of a longer datagram is cut off; remove it"),
    loss(Filter, "parser", "emit_invalid_record_to_error",
        Test(|it| !is_on(it, "emit_invalid_record_to_error") && !is_on(it, "reserve_data")),
        "a record that doesn't parse is dropped; remove it, or set `reserve_data true`"),
    loss(Filter, "concat", "buffer_overflow_method", Is("truncate drop"), "lines beyond the limit are dropped; use `new`"),
    loss(Output, "", "overflow_action", Is("drop_oldest_chunk"), DROPS_OLDEST),
    loss(Output, "", "buffer_queue_full_action", Is("drop_oldest_chunk"), DROPS_OLDEST),
    loss(Output, "", "retry_max_times", Test(gives_up), GIVES_UP),
    loss(Output, "", "retry_timeout", Test(gives_up), GIVES_UP),
    loss(Output, "", "retry_limit", Test(gives_up), GIVES_UP),
    loss(Output, "forward", "require_ack_response", Off, NO_ANSWER),
    loss(Output, "kafka2 rdkafka2 kafka_buffered", "required_acks", Is("0 1"), FEW_BROKERS),
    loss(Output, "kafka2 rdkafka2 kafka_buffered", "discard_kafka_delivery_failed", On, GIVES_UP),
    loss(Output, "datadog", "max_retries", Test(|it| it.text("max_retries") != Some("-1")), GIVES_UP),
    loss(Output, "cloudwatch_logs", "max_message_length", Limit, "the end of a longer message is cut off; remove it"),
    loss(Output, "http", "error_response_as_unrecoverable", Off,
        "records that the server refuses are dropped; remove it, and they are kept as dead letters"),
];

const DROPS_OLDEST: &str = "the oldest records are dropped when the buffer is full; use `block`, and the inputs wait";

pub fn review(table: &[Loss], parts: &[Part], diagnostics: &mut Diagnostics) {
    let mut warned = Vec::new();
    for part in parts {
        let role = if part.role == Role::Processor { Filter } else { part.role };
        let is_meant = |loss: &&Loss| loss.plugins.is_empty() || is_one_of(Some(&part.plugin), loss.plugins);
        for loss in table.iter().filter(|loss| loss.role == role).filter(is_meant) {
            let (place, subject, value) = match find(&part.section, loss.key) {
                Some(entry) => (&entry.place, &entry.key, entry.value.as_text().unwrap_or_default()),
                None if loss.key.is_empty() => (&part.section.place, &part.plugin, "on"),
                None => continue,
            };
            let subject = if let Is(_) = loss.when { format!("{subject} {value}") } else { subject.clone() };
            // Fluentd's workers may share a section.
            let mark = (place.to_string(), loss.message);
            if loss.when.holds(value, part) && !warned.contains(&mark) {
                diagnostics.warn(place, format!("`{subject}` can lose data: {}", loss.message));
                warned.push(mark);
            }
        }
    }
}

impl When {
    fn holds(&self, value: &str, part: &Part) -> bool {
        match self {
            Always => true,
            On => switch(value) == Some(true),
            Off => switch(value) == Some(false),
            Limit => value.contains(|digit| matches!(digit, '1'..='9')),
            Is(words) => is_one_of(Some(value.trim_start_matches(':')), words),
            Test(test) => test(part),
        }
    }
}

/// The stores of a `<match>` are parts of their own, so only `<buffer>` is looked into.
fn find<'a>(section: &'a Section, key: &str) -> Option<&'a Entry> {
    match section.get("<buffer>").map(|buffer| &buffer.value.kind) {
        Some(NodeKind::Map(entries)) => entries.iter().rfind(|entry| entry.key == key).or(section.get(key)),
        _ => section.get(key),
    }
}

/// In a Fluentd config, a key with no value is true.
fn switch(value: &str) -> Option<bool> {
    if value.is_empty() { Some(true) } else { bool::parse(value).ok() }
}

fn is_on(part: &Part, key: &str) -> bool {
    find(&part.section, key).and_then(|entry| switch(entry.value.as_text()?)) == Some(true)
}

fn is_one_of(value: Option<&str>, words: &str) -> bool {
    value.is_some_and(|value| words.split(' ').any(|word| word.eq_ignore_ascii_case(value)))
}

fn gives_up(output: &Part) -> bool {
    !is_on(output, "retry_forever")
        && !is_on(output, "disable_retry_limit")
        && output.section.get("<secondary>").is_none()
}

fn takes_datagrams(input: &Part) -> bool {
    let transport = input.section.get("<transport>").and_then(|entry| entry.value.as_section("<transport>"));
    let written = transport.as_ref().and_then(|section| section.get("@arg")?.value.as_text());
    !is_one_of(written, "tcp tls") && !is_one_of(input.text("protocol_type"), "tcp")
}

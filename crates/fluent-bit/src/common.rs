//! The keys that every input, filter, processor or output takes beside its own.

use skidway_options::{Node, OptionValue, Options, Size, Table, choice, options};
use skidway_plugin::Level;

use crate::Kind;
use crate::matching::TagRegex;

options! {
    pub(crate) struct InstanceOptions {
        /// The name of this instance in messages and routes. Without it, the plugin's name and its position among
        /// those of its kind, such as `tail.0`.
        "alias" => alias: Option<String>,
        /// Which of this instance's messages are written. Without it, the service's level.
        "log_level" => log_level: Option<Level>,
    }
    no_effect: ["log_suppress_interval"],
    last_wins: true,
}

options! {
    pub(crate) struct InputOptions {
        /// The tag of the input's records. Without it, the plugin's name and its position among all inputs, such as
        /// `tail.0`.
        "tag" => tag: Option<String>,
        /// With `off`, the records pass the filters and go to no output.
        "routable" => routable: bool = "on",
        /// Under `logs`, a list of processors and filters for this input alone. They run before the pipeline's
        /// filters. Under `metrics`, a list of `labels` and `metrics_selector` processors.
        "processors" => processors: Option<Node>,
        /// Under `logs`, a list of routes that choose each record's outputs by conditions instead of by tag.
        "routes" => routes: Option<Node>,
        /// How much of this input's data may wait in memory for an output. Beyond it, the input waits or its records
        /// go to disk. With 0, only the memory budget of the whole pipeline counts.
        "mem_buf_limit" => memory_limit: SizeLimit = "0",
        /// With `filesystem`, records that an output doesn't take at once are synced to disk, even with memory to
        /// spare. `memrb` is taken as `memory`, and drops nothing. Without it, `memory`, or the service's type under
        /// `storage.inherit`.
        "storage.type" => storage_type: Option<StorageType>,
        /// Skidway doesn't pace an input, which waits only for slow outputs: `on` gives a warning at the start.
        "rate_gate" => rate_gate: bool = "off",
    }
    no_effect: [
        "rate_gate.*", "rate_window", "storage.pause_on_chunks_overlimit", "telemetry", "thread.ring_buffer.capacity",
        "thread.ring_buffer.window", "threaded",
    ],
    last_wins: true,
}

options! {
    pub(crate) struct MatchOptions {
        /// The tags to take; `*` stands for any text.
        "match" => pattern: Option<String>,
        /// A regular expression for the tags to take, matched from the tag's start. With `match` too, either will do.
        "match_regex" => regex: Option<TagRegex>,
    }
    last_wins: true,
}

options! {
    pub(crate) struct ProcessorOptions {
        /// The records to work on: `rules` of `field`, `op` and `value`, joined by `op`. The others pass untouched.
        "condition" => condition: Option<Node>,
    }
    no_effect: ["match", "match_regex"],
}

options! {
    pub(crate) struct OutputOptions {
        /// How often a failed send is tried again before its records become dead letters: a number, `no_retries`,
        /// or `no_limits` (also `false` or `off`).
        "retry_limit" => retry_limit: RetryLimit = "no_limits",
        /// Under `logs`, a list of processors and filters whose changes only this output sees. Under `metrics`, a
        /// list of `labels` and `metrics_selector` processors.
        "processors" => processors: Option<Node>,
        /// How many sends may be under way at once, for an output that can do that.
        "workers" => workers: u16 = "1",
        /// How much may wait on disk for this output; beyond it, the oldest records are dropped. With 0 or `off`,
        /// nothing is dropped, and inputs wait when the disk buffer is full.
        "storage.total_limit_size" => disk_limit: SizeLimit = "0",
    }
    last_wins: true,
}

/// Fluent Bit takes these on any input or output, also on one that has no use for the network.
const NETWORK_KEYS: &Table = &Table {
    options: &[],
    no_effect: &["host", "ipv6", "listen", "net.*", "port", "tls", "tls.*"],
    refused: &[],
    last_wins: true,
};

/// The tables of keys that a plugin with these tables of its own takes as well.
pub fn common_tables(kind: Kind, own: &[&Table]) -> Vec<&'static Table> {
    let mut tables = match kind {
        Kind::Input => vec![InputOptions::TABLE],
        Kind::Filter => vec![MatchOptions::TABLE],
        Kind::Processor => vec![ProcessorOptions::TABLE],
        Kind::Output => vec![MatchOptions::TABLE, OutputOptions::TABLE],
    };
    tables.push(InstanceOptions::TABLE);
    let uses_network = own.iter().flat_map(|table| table.options).any(|option| option.name() == "port");
    tables.extend((matches!(kind, Kind::Input | Kind::Output) && !uses_network).then_some(NETWORK_KEYS));
    tables
}

choice! {
    pub(crate) enum StorageType { Memory = "memory" | "memrb", Filesystem = "filesystem" }
}

/// A number of bytes; `None` is without limit.
pub(crate) struct SizeLimit(pub Option<usize>);

impl OptionValue for SizeLimit {
    fn kind() -> String {
        Size::kind()
    }

    fn parse(text: &str) -> Result<SizeLimit, String> {
        let Size(bytes) = if bool::parse(text) == Ok(false) { Size(0) } else { Size::parse(text)? };
        Ok(SizeLimit((bytes > 0).then_some(bytes)))
    }
}

/// `None` is without limit.
pub(crate) struct RetryLimit(pub Option<u32>);

impl OptionValue for RetryLimit {
    fn kind() -> String {
        "integer or word".into()
    }

    fn parse(text: &str) -> Result<RetryLimit, String> {
        Ok(RetryLimit(RetryLimit::strictly(text).unwrap_or(Some(1))))
    }

    fn caution(text: &str) -> Option<String> {
        let advice = "as in Fluent Bit; write a number above 0, `no_retries` or `no_limits`";
        RetryLimit::strictly(text).is_none().then(|| format!("`{text}` is read as 1, {advice}"))
    }
}

impl RetryLimit {
    fn strictly(text: &str) -> Option<Option<u32>> {
        match text.to_ascii_lowercase().as_str() {
            "no_limits" | "false" | "off" => Some(None),
            "no_retries" => Some(Some(0)),
            _ => u32::parse(text).ok().filter(|limit| *limit > 0).map(Some),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_limits_are_read_as_in_fluent_bit() {
        let limits = [("False", None), ("no_limits", None), ("no_retries", Some(0)), ("7", Some(7)), ("0", Some(1))];
        for (text, limit) in limits {
            assert_eq!(RetryLimit::parse(text).unwrap().0, limit);
            assert_eq!(RetryLimit::caution(text).is_some(), text == "0");
        }
    }
}

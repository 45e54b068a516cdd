//! The `netif` input.

use std::time::Duration;

use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Input, InputPlugin, Level, Log, Result, ensure};

use crate::interval::{Gauge, IntervalOptions, Sample, sampled};
use crate::procfs;

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "netif",
    help: "Measures the bytes, packets and errors of a network interface in each interval, under keys such as \
           `eth0.rx.bytes` and `eth0.tx.errors`.",
    options: &[NetifOptions::TABLE, IntervalOptions::TABLE],
    build,
};

const STATS: &str = "/proc/net/dev";

/// The columns for each direction. The first three are always reported. `compressepd` is Fluent Bit's spelling.
const COLUMNS: [(&str, [&str; 8]); 2] = [
    ("rx", ["bytes", "packets", "errors", "drop", "fifo", "frame", "compressed", "multicast"]),
    ("tx", ["bytes", "packets", "errors", "drop", "fifo", "collisions", "carrier", "compressepd"]),
];

options! {
    struct NetifOptions {
        /// The interface, such as `eth0`, or the start of its name.
        "interface" => interface: String,
        /// Whether to report every counter of the kernel.
        "verbose" => verbose: bool = "false",
        /// Whether a missing interface stops the start. Otherwise it reads as zeros until it appears.
        "test_at_init" => must_exist: bool = "false",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, interval) = (build.options(), build.options());
    let NetifOptions { interface, verbose, must_exist } = options?;
    let (shown, log) = (if verbose { 8 } else { 3 }, build.instance.log.clone());
    Ok(sampled(build, &interval?, Netif { interface, shown, must_exist, last: None, log }))
}

type Counters = [u64; 16];

struct Netif {
    interface: String,
    /// How many columns of each direction are reported.
    shown: usize,
    must_exist: bool,
    last: Option<Counters>,
    log: Log,
}

impl Netif {
    fn counters(&self, stats: &str) -> Option<Counters> {
        let rows = || stats.lines().filter_map(|line| line.trim_start().rsplit_once(':'));
        let exact = rows().find(|(name, _)| *name == self.interface);
        let (_, counters) = exact.or_else(|| rows().rfind(|(name, _)| name.starts_with(&self.interface)))?;
        procfs::numbers(counters.split_whitespace())
    }

    fn report(&mut self, record: &mut Sample<'_>, stats: &str) {
        let now = self.counters(stats);
        if now.is_none() {
            self.log.sparingly(Level::Warn, format_args!("there is no interface `{}`", self.interface));
        }
        for (half, (direction, names)) in COLUMNS.iter().enumerate() {
            for (column, name) in (half * names.len()..).zip(&names[..self.shown]) {
                let growth = self.last.zip(now).map_or(0, |(before, now)| procfs::growth(before[column], now[column]));
                record.count(&format!("{}.{direction}.{name}", self.interface), growth);
            }
        }
        self.last = now;
    }
}

impl Gauge for Netif {
    fn start(&mut self) -> Result<()> {
        self.last = self.counters(&procfs::read(STATS)?);
        ensure!(self.last.is_some() || !self.must_exist, "there is no interface `{}` in {STATS}", self.interface);
        Ok(())
    }

    fn sample(&mut self, record: &mut Sample<'_>, _span: Duration) -> Result<()> {
        self.report(record, &procfs::read(STATS)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::interval::sample_json;

    #[test]
    fn growth_is_that_of_the_named_interface_also_after_a_reset() {
        let log = Log::new("test", Level::Off);
        let mut netif = Netif { interface: "e1".into(), shown: 1, must_exist: false, last: None, log };
        for (counter, rx, tx) in [(100, 0, 0), (150, 50, 100), (7, 7, 14)] {
            let stats = format!("  e1:{counter} 0 0 0 0 0 0 0 {} 0 0 0 0 0 0 0\n e10:{}", counter * 2, " 9".repeat(16));
            let json = sample_json(|record| netif.report(record, &stats));
            assert_eq!(json, format!(r#"{{"e1.rx.bytes":{rx},"e1.tx.bytes":{tx}}}"#));
        }
    }
}

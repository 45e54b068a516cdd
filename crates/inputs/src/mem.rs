//! The `mem` input.

use std::time::Duration;

use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Input, InputPlugin, Log, Result};

use crate::interval::{Gauge, IntervalOptions, Sample, sampled};
use crate::procfs::Process;

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "mem",
    help: "Measures memory and swap at each interval, in KiB: `Mem.total`, `Mem.used`, `Mem.free` and the same for \
           `Swap`. Caches count as used.",
    options: &[MemOptions::TABLE, IntervalOptions::TABLE],
    build,
};

options! {
    struct MemOptions {
        /// A process whose resident memory is added while it lives: in bytes under `proc_bytes`, and with a unit
        /// under `proc_hr`. 0 for none.
        "pid" => pid: i32 = "0",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, interval) = (build.options::<MemOptions>(), build.options());
    let pid = u32::try_from(options?.pid).ok().filter(|&pid| pid > 0);
    Ok(sampled(build, &interval?, Mem { pid, log: build.instance.log.clone() }))
}

struct Mem {
    pid: Option<u32>,
    log: Log,
}

impl Gauge for Mem {
    fn sample(&mut self, record: &mut Sample<'_>, _span: Duration) -> Result<()> {
        let system = rustix::system::sysinfo();
        for (name, amounts) in
            [("Mem", [system.totalram, system.freeram]), ("Swap", [system.totalswap, system.freeswap])]
        {
            let [total, free] = amounts.map(|units| (u128::from(units) * u128::from(system.mem_unit) / 1024) as u64);
            for (kind, amount) in [("total", total), ("used", total.saturating_sub(free)), ("free", free)] {
                record.count(&format!("{name}.{kind}"), amount);
            }
        }
        match self.pid.map(Process::read) {
            Some(Ok(process)) => {
                let bytes = process.resident_pages * rustix::param::page_size() as u64;
                record.count("proc_bytes", bytes);
                record.text("proc_hr", with_unit(bytes));
            }
            Some(Err(error)) => {
                // Its number may go to another process.
                self.log.warn(format_args!("the process is no longer measured: {error:#}"));
                self.pid = None;
            }
            None => {}
        }
        Ok(())
    }
}

fn with_unit(bytes: u64) -> String {
    match bytes.max(1).ilog(1024) {
        0 => format!("{bytes} b"),
        power => format!("{:.2}{}", bytes as f64 / 1024f64.powi(power as i32), char::from(b"bKMGTPE"[power as usize])),
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::Level;

    use super::*;
    use crate::interval::sample_json;

    #[test]
    fn sizes_get_a_unit() {
        assert_eq!([0, 1023, 1536, 5 << 30, u64::MAX].map(with_unit), ["0 b", "1023 b", "1.50K", "5.00G", "16.00E"]);
    }

    #[test]
    fn a_process_is_measured_if_it_exists() {
        for (pid, exists) in [(std::process::id(), true), (u32::MAX, false)] {
            let mut mem = Mem { pid: Some(pid), log: Log::new("test", Level::Off) };
            let json = sample_json(|record| mem.sample(record, Duration::ZERO).unwrap());
            assert!(json.starts_with(r#"{"Mem.total":"#), "{json}");
            assert_eq!(json.contains(r#""proc_hr":""#), exists, "{json}");
        }
    }
}

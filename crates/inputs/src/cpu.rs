//! The `cpu` input.

use std::collections::BTreeMap;
use std::time::Duration;

use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Context, Input, InputPlugin, Result};

use crate::interval::{Gauge, IntervalOptions, Sample, sampled};
use crate::procfs::{self, Process};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "cpu",
    help: "Measures the use of the CPU in each interval, in percent of all cores (`cpu_p`, `user_p`, `system_p`) and \
           of each (`cpu0.p_cpu`, `cpu0.p_user`, `cpu0.p_system`).",
    options: &[CpuOptions::TABLE, IntervalOptions::TABLE],
    build,
};

options! {
    struct CpuOptions {
        /// The process to measure, in percent of all cores; -1 for the whole machine.
        "pid" => pid: i32 = "-1",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, interval) = (build.options::<CpuOptions>(), build.options());
    let pid = u32::try_from(options?.pid).ok().filter(|&pid| pid > 0);
    Ok(sampled(build, &interval?, Cpu { pid, last: Reading::default() }))
}

/// Clock ticks spent so far.
#[derive(Clone, Copy, Default)]
struct Ticks {
    user: u64,
    system: u64,
}

#[derive(Default)]
struct Reading {
    total: Ticks,
    /// By number, since a core may be switched off.
    cores: BTreeMap<u32, Ticks>,
}

impl Reading {
    fn take(pid: Option<u32>) -> Result<Reading> {
        let mut reading = Reading::parse(&procfs::read("/proc/stat")?).context("/proc/stat has an unknown form")?;
        if let Some(process) = pid.map(Process::read).transpose()? {
            reading.total = Ticks { user: process.user_ticks, system: process.system_ticks };
        }
        Ok(reading)
    }

    fn parse(stat: &str) -> Option<Reading> {
        let mut reading = Reading::default();
        for line in stat.lines().filter_map(|line| line.strip_prefix("cpu")) {
            let (core, counters) = line.split_once(' ')?;
            let [user, nice, system] = procfs::numbers(counters.split_whitespace())?;
            let ticks = Ticks { user: user + nice, system };
            match core {
                "" => reading.total = ticks,
                _ => _ = reading.cores.insert(core.parse().ok()?, ticks),
            }
        }
        (!reading.cores.is_empty()).then_some(reading)
    }
}

struct Cpu {
    pid: Option<u32>,
    last: Reading,
}

impl Cpu {
    /// `capacity` is the number of ticks that one core had since the last reading.
    fn report(&mut self, record: &mut Sample<'_>, now: Reading, capacity: f64) {
        let percents = |before: Ticks, now: Ticks, cores: usize| {
            let (user, system) = (now.user.saturating_sub(before.user), now.system.saturating_sub(before.system));
            [user + system, user, system].map(|ticks| ticks as f64 * 100.0 / (capacity * cores as f64))
        };
        let total = percents(self.last.total, now.total, now.cores.len());
        ["cpu_p", "user_p", "system_p"].into_iter().zip(total).for_each(|(key, percent)| record.float(key, percent));
        for (core, &ticks) in now.cores.iter().filter(|_| self.pid.is_none()) {
            let before = self.last.cores.get(core).copied().unwrap_or(ticks);
            for (kind, percent) in ["cpu", "user", "system"].into_iter().zip(percents(before, ticks, 1)) {
                record.float(&format!("cpu{core}.p_{kind}"), percent);
            }
        }
        self.last = now;
    }
}

impl Gauge for Cpu {
    fn start(&mut self) -> Result<()> {
        self.last = Reading::take(self.pid)?;
        Ok(())
    }

    fn sample(&mut self, record: &mut Sample<'_>, span: Duration) -> Result<()> {
        let capacity = span.as_secs_f64() * rustix::param::clock_ticks_per_second() as f64;
        self.report(record, Reading::take(self.pid)?, capacity);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::interval::sample_json;

    #[test]
    fn shares_are_of_the_machine_and_of_each_core() {
        let mut cpu = Cpu { pid: None, last: Reading::parse("cpu  10 0 10 9\ncpu0 10 0 10 9\nintr 5").unwrap() };
        let now = Reading::parse("cpu  50 20 30 9\ncpu0 50 20 30 9\ncpu2 700 0 700 0\n").unwrap();
        let expected = concat!(
            r#"{"cpu_p":20.0,"user_p":15.0,"system_p":5.0,"cpu0.p_cpu":40.0,"cpu0.p_user":30.0,"cpu0.p_system":10.0,"#,
            r#""cpu2.p_cpu":0.0,"cpu2.p_user":0.0,"cpu2.p_system":0.0}"#
        );
        assert_eq!(sample_json(|record| cpu.report(record, now, 200.0)), expected);
    }
}

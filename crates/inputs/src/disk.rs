//! The `disk` input.

use std::collections::HashMap;
use std::time::Duration;

use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Input, InputPlugin, Result};

use crate::interval::{Gauge, IntervalOptions, Sample, sampled};
use crate::procfs;

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "disk",
    help: "Measures the bytes that block devices read and wrote in each interval: `read_size` and `write_size`. As \
           in Fluent Bit, a disk and its partitions each count.",
    options: &[DiskOptions::TABLE, IntervalOptions::TABLE],
    build,
};

const STATS: &str = "/proc/diskstats";

/// The kernel counts in these, whatever the device's own sectors are.
const SECTOR_BYTES: u64 = 512;

options! {
    struct DiskOptions {
        /// Only devices with this in their name count; all if unset.
        "dev_name" => device: Option<String>,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, interval) = (build.options::<DiskOptions>(), build.options());
    Ok(sampled(build, &interval?, Disk { name_part: options?.device.unwrap_or_default(), last: HashMap::new() }))
}

struct Disk {
    name_part: String,
    /// The sectors that each device has read and written.
    last: HashMap<String, [u64; 2]>,
}

impl Disk {
    /// The bytes read and written since the last call. A device counts from the first time that it is seen.
    fn advance(&mut self, stats: &str) -> [u64; 2] {
        let before = std::mem::take(&mut self.last);
        let mut bytes = [0; 2];
        for mut words in stats.lines().map(str::split_whitespace) {
            let name = words.nth(2).filter(|name| name.contains(&self.name_part));
            let (Some(name), Some([_, _, read, _, _, _, written])) = (name, procfs::numbers(words)) else { continue };
            if let Some(&[read_before, written_before]) = before.get(name) {
                bytes[0] += procfs::growth(read_before, read) * SECTOR_BYTES;
                bytes[1] += procfs::growth(written_before, written) * SECTOR_BYTES;
            }
            self.last.insert(name.to_owned(), [read, written]);
        }
        bytes
    }
}

impl Gauge for Disk {
    fn start(&mut self) -> Result<()> {
        self.advance(&procfs::read(STATS)?);
        Ok(())
    }

    fn sample(&mut self, record: &mut Sample<'_>, _span: Duration) -> Result<()> {
        let [read, written] = self.advance(&procfs::read(STATS)?);
        record.count("read_size", read);
        record.count("write_size", written);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn devices_are_followed_by_name_as_they_come_and_go() {
        let mut disk = Disk { name_part: "sd".into(), last: HashMap::new() };
        assert_eq!(disk.advance("8 0 sdb 1 0 100 0 1 0 200 0\n7 0 loop0 1 0 5 0 1 0 5 0"), [0, 0]);
        let stats = "8 0 sda 1 0 900 0 1 0 900 0\n8 16 sdb 2 0 101 0 2 0 204 0\n7 0 loop0 1 0 50 0 1 0 50 0";
        assert_eq!(disk.advance(stats), [512, 2048]);
    }
}

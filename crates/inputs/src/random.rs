//! The `random` input.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Context, Input, InputPlugin, Result};

use crate::interval::{Gauge, IntervalOptions, Sample, sampled};

pub const PLUGIN: InputPlugin = InputPlugin {
    name: "random",
    help: "Makes a record with a random 64-bit number under `rand_value` at each interval.",
    options: &[RandomOptions::TABLE, IntervalOptions::TABLE],
    build,
};

options! {
    struct RandomOptions {
        /// How many records to make; -1 for no end.
        "samples" => samples: i64 = "-1",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Input>, Reported> {
    let (options, interval) = (build.options::<RandomOptions>(), build.options());
    Ok(sampled(build, &interval?, Random { left: options?.samples.try_into().unwrap_or(u64::MAX) }))
}

struct Random {
    left: u64,
}

impl Gauge for Random {
    fn sample(&mut self, record: &mut Sample<'_>, _span: Duration) -> Result<()> {
        let mut bytes = [0; 8];
        File::open("/dev/urandom")
            .and_then(|mut file| file.read_exact(&mut bytes))
            .context("can't read /dev/urandom")?;
        record.count("rand_value", u64::from_ne_bytes(bytes));
        self.left -= 1;
        Ok(())
    }

    fn is_done(&self) -> bool {
        self.left == 0
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use skidway_plugin::testing::{bodies, build, input_context};

    use super::*;

    #[test]
    fn it_ends_after_its_samples() {
        for samples in [0, 3] {
            let (context, batches) = input_context();
            let mut random = build(&PLUGIN, &format!("samples {samples}\ninterval_sec 0\ninterval_nsec 1")).unwrap();
            random.run(&context).unwrap();
            assert_eq!(batches.try_iter().flat_map(|(batch, _)| bodies(&batch)).collect::<HashSet<_>>().len(), samples);
        }
    }
}

//! Outputs with keys of their own, and what they make of records.

use std::sync::Arc;

use skidway_fluentd_base::testing::{build_in, environment_with};
use skidway_fluentd_base::{Destination, OutputPlugin, Registry};
use skidway_plugin::{Chunk, Output, SendError, Stop};
use skidway_record::Batch;

pub fn fluentd(plugin: &OutputPlugin, options: &str) -> Box<dyn Output> {
    fluentd_until(Stop::default(), plugin, options)
}

pub fn fluentd_until(stop: Stop, plugin: &OutputPlugin, options: &str) -> Box<dyn Output> {
    let registry = Registry { formatters: &[skidway_fluentd_formats::FORMATTERS], ..Registry::default() };
    let lines = format!("aws_key_id id\naws_sec_key secret\n{options}");
    let mut environment = environment_with(registry);
    environment.stop = stop;
    let built = build_in(&mut environment, plugin, &lines).unwrap();
    let Destination::Output { output, .. } = *built else { panic!("it is no output") };
    output
}

/// `ok`, `retry: REASON`, or each failed record's index and whether it is sent again.
pub fn send(output: &mut dyn Output, batch: Batch) -> String {
    match output.send(&Chunk::new(&[Arc::new(batch)])) {
        Ok(()) => "ok".into(),
        Err(SendError::Retry(error)) => format!("retry: {error:#}"),
        Err(SendError::Partial(all)) => format!("{:?}", Vec::from_iter(all.iter().map(|it| (it.index, it.retry)))),
        Err(other) => format!("{other:?}"),
    }
}

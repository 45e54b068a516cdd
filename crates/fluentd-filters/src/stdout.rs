use std::io::ErrorKind;

use skidway_fluentd_base::{FORMAT, Formatter, INJECT, Inject, formatter};
use skidway_options::Reported;
use skidway_outputs::write::all_or_nothing;
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin, Level, Log, Stop};
use skidway_record::Batch;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "stdout",
    help: "Prints records to standard output as they are at this point, and passes them on.",
    options: &[FORMAT, INJECT],
    build,
};

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let (formatter, inject) = (formatter(build, "@type stdout"), Inject::read(build, ""));
    let (stop, log) = (build.environment.stop.clone(), build.instance.log.clone());
    Ok(Box::new(Stdout { formatter: formatter?, inject: inject?, lines: Vec::new(), stop, log }))
}

struct Stdout {
    formatter: Box<dyn Formatter>,
    inject: Option<Inject>,
    lines: Vec<u8>,
    stop: Stop,
    log: Log,
}

impl Filter for Stdout {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let injected = self.inject.as_mut().map(|inject| {
            let mut copy = batch.clone();
            inject.add_to(&mut copy);
            copy
        });
        let Batch { tag, store, records, .. } = injected.as_ref().unwrap_or(batch);
        self.lines.clear();
        for (_, why) in self.formatter.format_all(&mut self.lines, &mut records.iter().map(|it| (&**tag, store, it))) {
            self.log.sparingly(Level::Warn, format_args!("a record goes on without being printed: {why}"));
        }
        match all_or_nothing(std::io::stdout().lock(), &self.lines) {
            Ok(()) => {}
            // The reader has seen enough, as with `| head`.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.stop.request(0),
            Err(error) => self.log.sparingly(Level::Error, format_args!("can't write to standard output: {error}")),
        }
    }
}

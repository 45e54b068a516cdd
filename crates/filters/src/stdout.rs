use std::io::ErrorKind;

use skidway_formats::display;
use skidway_options::Reported;
use skidway_outputs::write::all_or_nothing;
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin, Level, Log, Stop};
use skidway_record::Batch;

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "stdout",
    help: "Prints records to standard output as they are at this point, and passes them on.",
    options: &[],
    build,
};

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    Ok(Box::new(Stdout { lines: Vec::new(), stop: build.environment.stop.clone(), log: build.instance.log.clone() }))
}

struct Stdout {
    lines: Vec<u8>,
    stop: Stop,
    log: Log,
}

impl Filter for Stdout {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        self.lines.clear();
        display::batch(&mut self.lines, batch);
        match all_or_nothing(std::io::stdout().lock(), &self.lines) {
            Ok(()) => {}
            // The reader has seen enough, as with `| head`.
            Err(error) if error.kind() == ErrorKind::BrokenPipe => self.stop.request(0),
            Err(error) => self.log.sparingly(Level::Error, format_args!("can't write to standard output: {error}")),
        }
    }
}

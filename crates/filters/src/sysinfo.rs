use skidway_options::{Options, Reported, options};
use skidway_plugin::{Build, Filter, FilterContext, FilterPlugin};
use skidway_record::{Batch, Field};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "sysinfo",
    help: "Appends facts about the machine to each record.",
    options: &[SysinfoOptions::TABLE],
    build,
};

/// The release whose configs and results Skidway reproduces.
const FLUENT_BIT_VERSION: &str = "5.1.1";

options! {
    struct SysinfoOptions {
        /// The key of the Fluent Bit version that Skidway stands in for, which is `5.1.1`.
        "fluentbit_version_key" => version: Option<String>,
        /// The key of the operating system's name, such as `linux`.
        "os_name_key" => os_name: Option<String>,
        /// The key of the host name.
        "hostname_key" => hostname: Option<String>,
        /// The key of what `uname -v` prints.
        "os_version_key" => os_version: Option<String>,
        /// The key of what `uname -r` prints.
        "kernel_version_key" => kernel_version: Option<String>,
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let SysinfoOptions { version, os_name, hostname, os_version, kernel_version } = build.options()?;
    Ok(Box::new(Sysinfo { keys: [version, os_name, hostname, os_version, kernel_version] }))
}

#[derive(Clone)]
struct Sysinfo {
    /// One for each fact, in the order in which they are appended.
    keys: [Option<String>; 5],
}

impl Filter for Sysinfo {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let Batch { store, records, .. } = batch;
        // Asked for each batch, since a host may get its name after the start.
        let system = rustix::system::uname();
        let facts = [
            FLUENT_BIT_VERSION.as_bytes(),
            std::env::consts::OS.as_bytes(),
            system.nodename().to_bytes(),
            system.version().to_bytes(),
            system.release().to_bytes(),
        ];
        let wanted = self.keys.iter().zip(facts).filter_map(|(key, fact)| Some((key.as_ref()?, fact)));
        let fields: Vec<_> = wanted.map(|(key, fact)| Field::new(store.add_text(key), store.add_str(fact))).collect();
        for record in records {
            fields.iter().for_each(|field| store.append(&mut record.body, field.key, field.value));
        }
    }

    fn fork(&self) -> Option<Box<dyn Filter>> {
        Some(Box::new(self.clone()))
    }
}

//! The `multiline` filter: joins one field of consecutive records.

mod partial;
mod streams;

use std::time::Duration;

use skidway_options::{List, Located, Options, Reported, choice, options};
use skidway_plugin::{Build, Filter, FilterPlugin};

use crate::definitions::join_spec;
use crate::joiner::JoinSpec;
use partial::PartialMessages;
use streams::{ByParsers, Streams};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "multiline",
    help: "Joins records that are the lines of one entry, such as a stack trace, or the pieces of one long line.",
    options: &[FilterOptions::TABLE],
    build,
};

choice! {
    enum Mode { Parser = "parser", PartialMessage = "partial_message" }
}

options! {
    struct FilterOptions {
        /// What decides which records belong together: the multiline parsers, or the `partial_message`, `partial_id`
        /// and `partial_last` fields that Docker's `fluentd` log driver sets.
        "mode" => mode: Mode = "parser",
        /// The multiline parsers to try: `docker`, `cri`, `go`, `java`, `python`, `ruby`, or ones that the config
        /// defines.
        "multiline.parser" => parsers: Vec<Located<List>>,
        /// The field whose text is joined, instead of each parser's `key_content`. Records without it pass unchanged.
        "multiline.key_content" => key_content: Option<String>,
        /// Whether a group may wait for records that have yet to arrive. If off, only records that arrive together
        /// are joined. `partial_message` always waits.
        "buffer" => buffer: bool = "on",
        /// How many milliseconds a group waits for its next record.
        "flush_ms" => flush_ms: u32 = "2000",
    }
    no_effect: ["debug_flush", "emitter_name", "emitter_storage.type", "emitter_mem_buf_limit"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let options = build.options::<FilterOptions>()?;
    let wait = Duration::from_millis(options.flush_ms.into());
    Ok(match options.mode {
        Mode::Parser => {
            let spec = parsers(&options, build)?;
            Box::new(Streams::new(ByParsers(spec), options.buffer.then_some(wait)))
        }
        Mode::PartialMessage => {
            let missing = || build.error_at("mode", "`partial_message` needs `multiline.key_content`");
            Box::new(Streams::new(
                PartialMessages { key_content: options.key_content.ok_or_else(missing)? },
                Some(wait),
            ))
        }
    })
}

fn parsers(options: &FilterOptions, build: &mut Build<'_>) -> Result<JoinSpec, Reported> {
    let Some(mut spec) = join_spec(build, &options.parsers)? else {
        return Err(build.error_at("multiline.parser", "the multiline filter needs `multiline.parser`"));
    };
    for parser in &mut spec.parsers {
        parser.key_content = options.key_content.clone().or(parser.key_content.take());
    }
    if spec.parsers.iter().all(|parser| parser.key_content.is_none()) {
        build.warn_at("multiline.parser", "without `multiline.key_content` the filter joins nothing");
    }
    Ok(spec)
}

#[cfg(test)]
mod tests;

//! Ruby plugins behind the traits of native ones.

mod codec;
mod emission;
mod filter;
mod input;
mod load;
mod output;

use skidway_fluentd_base::leftovers::{self, Content};
use skidway_fluentd_base::{Buffer, ChunkKeys, Destination, Fallback, Formatter, LastWords, Parser, Unbuilt, context};
use skidway_plugin::{Build, Filter, Input, Output};

use self::codec::RubyCodec;
use self::emission::Background;
use self::filter::RubyFilter;
use self::input::RubyInput;
use self::load::load;
use self::output::RubyOutput;
use crate::wire;

/// Builds the plugins that aren't native from the user's Ruby files and gems.
pub struct RubyPlugins;

impl Fallback for RubyPlugins {
    fn input(&self, name: &str, build: &mut Build<'_>) -> Result<Box<dyn Input>, Unbuilt> {
        let worker = load("input", name, build, None)?.worker;
        Ok(Box::new(RubyInput::new(worker, context(build).label.clone())))
    }

    fn filter(&self, name: &str, build: &mut Build<'_>) -> Result<Box<dyn Filter>, Unbuilt> {
        let background = Background::new(build);
        let worker = load("filter", name, build, Some(background.divert()))?.worker;
        Ok(Box::new(RubyFilter { worker, background }))
    }

    fn output(&self, name: &str, build: &mut Build<'_>) -> Result<Box<Destination>, Unbuilt> {
        let background = Background::new(build);
        let load::Loaded { worker, role, buffer_defaults, emits } =
            load("output", name, build, Some(background.divert()))?;
        let content = match role.as_str() {
            "consumer" => return Ok(Destination::consumer(Box::new(RubyFilter { worker, background }))),
            "buffered" => Some(Content::Events),
            "formatting" => Some(Content::Bytes),
            _ => None,
        };
        let buffer = Buffer::read(build, if content.is_some() { &buffer_defaults } else { "flush_mode immediate" })?;
        let keys = if content.is_some() { buffer.keys.clone() } else { ChunkKeys::default() };
        leftovers::register(build, &buffer, content.unwrap_or(Content::Events));
        let output = RubyOutput::new(worker, background, keys);
        let output: Box<dyn Output> = match emits {
            true => Box::new(LastWords::new(output, RubyOutput::finish, build.environment.stop.clone())),
            false => Box::new(output),
        };
        Ok(Destination::output(output, buffer, None))
    }

    fn parser(&self, name: &str, build: &mut Build<'_>) -> Result<Box<dyn Parser>, Unbuilt> {
        let loaded = load("parser", name, build, None)?;
        if loaded.role == "multiline" && name.contains("multiline") {
            let why = "a Ruby parser can't join lines with `firstline?`; join them with the concat filter";
            return Err(build.error_at("@type", why).into());
        }
        Ok(Box::new(RubyCodec::new(loaded.worker)))
    }

    fn formatter(&self, name: &str, build: &mut Build<'_>) -> Result<Box<dyn Formatter>, Unbuilt> {
        let worker = load("formatter", name, build, None)?.worker;
        Ok(Box::new(RubyCodec::new(worker)))
    }
}

fn start_request() -> Vec<u8> {
    wire::request("start", [])
}

fn shutdown_request() -> Vec<u8> {
    wire::request("shutdown", [])
}

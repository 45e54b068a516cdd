//! The kinds of plugin, and how a `@type` is looked up.

use skidway_options::{Reported, Section, suggestion};
use skidway_plugin::{Build, Filter, FilterPlugin, Input, InputPlugin, Output, Plugin};

use crate::{Buffer, Formatter, FormatterPlugin, Inject, Parser, ParserPlugin, context, text_of, warn_of_unknown_keys};

pub type OutputPlugin = Plugin<Destination>;

/// What a `<match>` sends its records to.
pub enum Destination {
    /// The buffer sets the output's batching, retries and workers. Records reach it with their keys injected.
    Output { output: Box<dyn Output>, buffer: Box<Buffer>, inject: Option<Box<Inject>> },
    /// Takes every record, and emits others: the batches that it retags or releases. They start at the first rule of
    /// the label that they name, which should be [`Context::label`](crate::Context::label).
    Consumer(Box<dyn Filter>),
}

impl Destination {
    pub fn output(output: Box<dyn Output>, buffer: Buffer, inject: Option<Inject>) -> Box<Destination> {
        Box::new(Destination::Output { output, buffer: Box::new(buffer), inject: inject.map(Box::new) })
    }

    pub fn consumer(consumer: Box<dyn Filter>) -> Box<Destination> {
        Box::new(Destination::Consumer(consumer))
    }
}

/// The native plugins: the lists of each crate that has some.
#[derive(Clone, Copy, Default)]
pub struct Registry {
    pub inputs: &'static [&'static [InputPlugin]],
    pub filters: &'static [&'static [FilterPlugin]],
    pub outputs: &'static [&'static [OutputPlugin]],
    pub parsers: &'static [&'static [ParserPlugin]],
    pub formatters: &'static [&'static [FormatterPlugin]],
}

/// Builds the plugins that aren't native. It gets the section as it is written, and warns of unknown keys itself.
pub trait Fallback {
    fn input(&self, name: &str, build: &mut Build<'_>) -> Result<Box<dyn Input>, Unbuilt>;
    fn filter(&self, name: &str, build: &mut Build<'_>) -> Result<Box<dyn Filter>, Unbuilt>;
    fn output(&self, name: &str, build: &mut Build<'_>) -> Result<Box<Destination>, Unbuilt>;
    fn parser(&self, name: &str, build: &mut Build<'_>) -> Result<Box<dyn Parser>, Unbuilt>;
    fn formatter(&self, name: &str, build: &mut Build<'_>) -> Result<Box<dyn Formatter>, Unbuilt>;
}

#[derive(Debug)]
pub enum Unbuilt {
    /// There is no such plugin. The text ends the sentence "It is not built in, and ...", saying where it was sought.
    NotFound(String),
    Failed(Reported),
}

impl From<Reported> for Unbuilt {
    fn from(reported: Reported) -> Unbuilt {
        Unbuilt::Failed(reported)
    }
}

/// What one kind of plugin builds.
pub trait Kind: 'static {
    const NAME: &'static str;

    fn native(registry: &Registry) -> impl Iterator<Item = &'static Plugin<Self>> + use<Self>;

    fn ask(fallback: &dyn Fallback, name: &str, build: &mut Build<'_>) -> Result<Box<Self>, Unbuilt>;
}

macro_rules! kinds {
    ($($built:ty: $kind:ident in $list:ident),+) => {$(
        impl Kind for $built {
            const NAME: &'static str = stringify!($kind);

            fn native(registry: &Registry) -> impl Iterator<Item = &'static Plugin<Self>> + use<> {
                registry.$list.iter().copied().flatten()
            }

            fn ask(fallback: &dyn Fallback, name: &str, build: &mut Build<'_>) -> Result<Box<Self>, Unbuilt> {
                fallback.$kind(name, build)
            }
        }
    )+};
}

kinds!(
    dyn Input: input in inputs,
    dyn Filter: filter in filters,
    Destination: output in outputs,
    dyn Parser: parser in parsers,
    dyn Formatter: formatter in formatters
);

/// Builds the plugin that the section's `@type` names. `written` holds the entries to check for unknown keys.
pub fn build_plugin<T: Kind + ?Sized>(
    parent: &mut Build<'_>,
    section: &Section,
    written: Option<&Section>,
) -> Result<Box<T>, Reported> {
    let Some(name) = text_of(section, "@type") else {
        return Err(parent.error(&section.place, format!("{} needs `@type`", section.name)));
    };
    let section = &Section { name: format!("the {name} {}", T::NAME), ..section.clone() };
    let instance = parent.instance.clone();
    let build = &mut Build { section, instance, environment: parent.environment, diagnostics: parent.diagnostics };
    let (registry, fallback) = (context(build).registry, context(build).fallback.clone());
    if let Some(plugin) = T::native(&registry).find(|plugin| plugin.name == name) {
        if let Some(written) = written {
            let written = Section { name: section.name.clone(), ..written.clone() };
            warn_of_unknown_keys(&written, plugin.options, build.diagnostics);
        }
        return (plugin.build)(build);
    }
    let searched = match fallback.map(|fallback| T::ask(&*fallback, name, build)) {
        Some(Ok(built)) => return Ok(built),
        Some(Err(Unbuilt::Failed(reported))) => return Err(reported),
        Some(Err(Unbuilt::NotFound(searched))) => format!(", and {searched}"),
        None => String::new(),
    };
    let routers = ["copy", "relabel", "roundrobin"].into_iter().filter(|_| T::NAME == Destination::NAME);
    let hint = suggestion(name, T::native(&registry).map(|plugin| plugin.name).chain(routers));
    Err(build.error_at("@type", format!("unknown {} `{name}`: it is not built in{searched}{hint}", T::NAME)))
}

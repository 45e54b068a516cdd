//! What a config says, whichever syntax it was written in.

use std::sync::Arc;
use std::time::Duration;

use skidway_options::{Entry, Place, Section, Source};

/// The sections of a config and all that it includes, each kind in the order of writing.
#[derive(Debug, Default)]
pub struct Document {
    pub variables: Vec<Definition>,
    pub service: Vec<Entry>,
    pub parsers: Vec<Section>,
    pub multiline_parsers: Vec<Section>,
    /// Each `path` in them names a library with an external plugin.
    pub libraries: Vec<Section>,
    pub inputs: Vec<Section>,
    pub filters: Vec<Section>,
    pub outputs: Vec<Section>,
    pub tasks: Vec<Section>,
    pub upstreams: Vec<Section>,
    /// The classic format's; in YAML they stand inside their upstream.
    pub nodes: Vec<Section>,
    /// Each file that was read, with the place that names it.
    pub sources: Vec<(Arc<Source>, Place)>,
}

/// A variable from `@SET` or `env`.
#[derive(Debug)]
pub struct Definition {
    pub name: String,
    pub value: String,
    /// How often a value that comes from a file is read again.
    pub refresh: Option<Duration>,
    pub place: Place,
}

/// What a section is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Service,
    Parser,
    MultilineParser,
    Libraries,
    Input,
    Filter,
    Output,
    Task,
    Upstream,
    Node,
}

impl Document {
    pub(crate) fn add(&mut self, topic: Topic, place: Place, entries: Vec<Entry>) {
        let (list, name) = match topic {
            Topic::Service => return self.service.extend(entries),
            Topic::Parser => (&mut self.parsers, "the parser"),
            Topic::MultilineParser => (&mut self.multiline_parsers, "the multiline parser"),
            Topic::Libraries => (&mut self.libraries, "the list of plugins"),
            Topic::Input => (&mut self.inputs, "the input"),
            Topic::Filter => (&mut self.filters, "the filter"),
            Topic::Output => (&mut self.outputs, "the output"),
            Topic::Task => (&mut self.tasks, "the stream task"),
            Topic::Upstream => (&mut self.upstreams, "the upstream"),
            Topic::Node => (&mut self.nodes, "the node"),
        };
        list.push(Section { name: name.to_owned(), place, entries });
    }

    /// Adds the command line: its plugins and parsers come first, and its other settings last, so that they win.
    pub(crate) fn add_command_line(&mut self, command_line: Document) {
        let (files, settings) = command_line.service.into_iter().partition::<Vec<_>, _>(|e| e.key == "parsers_file");
        self.service.splice(..0, files);
        self.service.extend(settings);
        self.libraries.splice(..0, command_line.libraries);
        self.inputs.splice(..0, command_line.inputs);
        self.filters.splice(..0, command_line.filters);
        self.outputs.splice(..0, command_line.outputs);
        self.tasks.splice(..0, command_line.tasks);
    }
}

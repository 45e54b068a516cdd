use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skidway_options::{Diagnostics, Options, Place, Reported, Section, Table};
use skidway_record::Tag;
use skidway_record::json::Writer;

use crate::{Emitter, Filter, Input, Leftovers, Log, Output, StateFolder, Stop};

/// An entry in a list of plugins.
pub struct Plugin<T: ?Sized> {
    pub name: &'static str,
    /// One or two sentences for `--help` and the reference.
    pub help: &'static str,
    /// Any key outside these and the common ones is an error.
    pub options: &'static [&'static Table],
    /// Lowers the options to a plugin that is ready to start. It may read files but has no side effects, since a
    /// dry run builds too.
    pub build: fn(&mut Build<'_>) -> Result<Box<T>, Reported>,
}

/// What there is to say about a plugin of any kind.
#[derive(Clone, Copy)]
pub struct Description {
    pub name: &'static str,
    pub help: &'static str,
    pub options: &'static [&'static Table],
}

impl<T: ?Sized> Plugin<T> {
    pub fn description(&self) -> Description {
        Description { name: self.name, help: self.help, options: self.options }
    }
}

pub type InputPlugin = Plugin<dyn Input>;
pub type FilterPlugin = Plugin<dyn Filter>;
pub type OutputPlugin = Plugin<dyn Output>;

/// What all plugins of a pipeline share.
pub struct Environment {
    /// The folder of the main config file.
    pub config_folder: Option<PathBuf>,
    /// The variables that the config itself defines.
    pub variables: Vec<(String, String)>,
    /// The values that no plugin has taken with [`Build::follow`].
    pub changing: Vec<Changing>,
    /// Whether JSON output writes non-ASCII text as `\u` sequences.
    pub escape_unicode: bool,
    pub state: StateFolder,
    pub stop: Stop,
    pub emitter: Emitter,
    /// The buffers of the program that ran this config before.
    pub leftovers: Vec<Leftovers>,
    definitions: HashMap<TypeId, Box<dyn Any>>,
}

impl Environment {
    pub fn new(state: StateFolder) -> Environment {
        Environment {
            config_folder: None,
            variables: Vec::new(),
            changing: Vec::new(),
            escape_unicode: true,
            state,
            stop: Stop::default(),
            emitter: Emitter::default(),
            leftovers: Vec::new(),
            definitions: HashMap::new(),
        }
    }

    /// What the config defines once for many plugins, such as its parsers; empty until something is added.
    pub fn definitions<T: Any + Default>(&mut self) -> &mut T {
        let found = self.definitions.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        found.downcast_mut().expect("definitions are filed under their own type")
    }

    /// Writes JSON as [`escape_unicode`](Environment::escape_unicode) says.
    pub fn json_writer(&self) -> Writer {
        if self.escape_unicode { Writer::ASCII } else { Writer::UTF8 }
    }

    /// A file that the config names: in the working folder if it is there, else beside the config.
    pub fn find_file(&self, path: &Path) -> PathBuf {
        let beside_config = self.config_folder.as_ref().map(|folder| folder.join(path));
        beside_config.filter(|beside| !path.exists() && beside.exists()).unwrap_or_else(|| path.to_owned())
    }
}

/// A value of the config that holds variables which may change during the run.
pub struct Changing {
    pub place: Place,
    /// What the config holds in its place.
    pub first: String,
    pub news: News,
}

/// Gives the text of a [`Changing`] value if it is not what it was the last time.
pub type News = Box<dyn FnMut(&Log) -> Option<String> + Send>;

/// One use of a plugin in a config.
#[derive(Clone, Debug)]
pub struct Instance {
    /// The alias, else the plugin's name and position, such as `tail.0`.
    pub name: String,
    /// An input's tag: the one that is set, else its plugin's name and position.
    pub tag: Tag,
    pub log: Log,
}

/// What [`Plugin::build`] works from.
pub struct Build<'a> {
    pub section: &'a Section,
    pub instance: Instance,
    pub environment: &'a mut Environment,
    pub diagnostics: &'a mut Diagnostics,
}

impl Build<'_> {
    /// Reads one of the plugin's tables. Read them all before the first `?`, so that every error is reported.
    pub fn options<T: Options>(&mut self) -> Result<T, Reported> {
        T::read(self.section, self.diagnostics)
    }

    pub fn definitions<T: Any + Default>(&mut self) -> &mut T {
        self.environment.definitions()
    }

    /// For a plugin that can take a new value of this option while it runs. `None` if the value never changes.
    pub fn follow(&mut self, key: &str) -> Option<News> {
        let (value, all) = (&self.section.get(key)?.value, &mut self.environment.changing);
        let is_here = |place: &Place| Arc::ptr_eq(&place.source, &value.place.source) && place.line == value.place.line;
        let index = all.iter().position(|each| is_here(&each.place) && value.as_text() == Some(&each.first))?;
        Some(all.remove(index).news)
    }

    pub fn error(&mut self, place: &Place, message: impl Display) -> Reported {
        self.diagnostics.error(place, message)
    }

    /// An error at the line that sets `key`, or at the start of the section if none does.
    pub fn error_at(&mut self, key: &str, message: impl Display) -> Reported {
        self.diagnostics.error(self.section.place_of(key), message)
    }

    pub fn warn_at(&mut self, key: &str, message: impl Display) {
        self.diagnostics.warn(self.section.place_of(key), message);
    }
}

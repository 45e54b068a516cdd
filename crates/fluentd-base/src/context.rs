//! What a plugin may know of the config around it.

use std::path::PathBuf;
use std::rc::Rc;

use skidway_options::{Reported, suggestion};
use skidway_plugin::{Build, ROOT_LABEL};
use skidway_record::Label;

use crate::{Buffer, Fallback, Registry};

pub struct Context {
    /// The label whose rules take what the plugin emits: its `@label`, else the one that it stands in.
    pub label: Label,
    /// Every label of the config, `@ROOT` among them.
    pub labels: Vec<Label>,
    /// The plugin's `@id`.
    pub id: Option<String>,
    /// The number of the `<worker>` that the plugin stands in, else 0.
    pub worker_id: u32,
    /// While a `<secondary>` is built, the buffer of its primary.
    pub primary: Option<Buffer>,
    pub system: System,
    pub ruby: RubyPaths,
    pub registry: Registry,
    pub fallback: Option<Rc<dyn Fallback>>,
}

impl Context {
    /// Each label with the name that the config has for it. A worker's own label is called `@NAME of worker 1`.
    pub fn written_labels(&self) -> impl Iterator<Item = (&str, &Label)> {
        self.labels.iter().map(|label| (label.split_once(" of worker ").map_or(&**label, |(name, _)| name), label))
    }
}

impl Default for Context {
    fn default() -> Context {
        Context {
            label: ROOT_LABEL.into(),
            labels: vec![ROOT_LABEL.into()],
            id: None,
            worker_id: 0,
            primary: None,
            system: System::default(),
            ruby: RubyPaths::default(),
            registry: Registry::default(),
            fallback: None,
        }
    }
}

/// What plugins need of `<system>`.
#[derive(Clone, Debug, Default)]
pub struct System {
    /// How many processes Fluentd would run.
    pub workers: u32,
    pub root_dir: Option<PathBuf>,
    pub file_permission: Option<u32>,
    pub dir_permission: Option<u32>,
}

/// Where the command line says that Ruby code is.
#[derive(Clone, Debug, Default)]
pub struct RubyPaths {
    /// `-p`
    pub plugin_folders: Vec<PathBuf>,
    /// `-I`
    pub load_path: Vec<PathBuf>,
    /// `-r`
    pub requires: Vec<String>,
}

pub fn context<'a>(build: &'a mut Build<'_>) -> &'a mut Context {
    build.definitions()
}

/// The label of this name, or an error at the line that sets `key`.
pub fn find_label(build: &mut Build<'_>, key: &str, name: &str) -> Result<Label, Reported> {
    let context = context(build);
    if let Some((_, label)) = context.written_labels().find(|(written, _)| *written == name) {
        return Ok(label.clone());
    }
    let message = format!("there is no <label {name}>{}", suggestion(name, &context.labels));
    Err(build.error_at(key, message))
}

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

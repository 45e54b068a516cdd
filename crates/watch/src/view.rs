use std::path::PathBuf;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::{Role, Settings, Stage, departed, gauges};

static CURRENT: Mutex<Option<Arc<View>>> = Mutex::new(None);

/// Tells whether a rule takes a tag.
pub type Matcher = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// The writer of dead letters, as a reader may use it.
pub trait Letterbox: Send + Sync {
    /// The state folder that holds them, once there is one.
    fn state_folder(&self) -> Option<PathBuf>;

    fn disk_is_failing(&self) -> bool;
}

/// One pipeline. It keeps no plugin, file or lock of it alive.
#[derive(Default)]
pub struct View {
    /// Inputs, each before its processors; then what the rules hold; then outputs, each before its processors.
    pub stages: Vec<Arc<Stage>>,
    /// The rules of the root that send records on, each with the place of its stage if it has just one.
    pub destinations: Vec<(Matcher, Option<usize>)>,
    pub letterbox: Option<Weak<dyn Letterbox>>,
    pub settings: Vec<Settings>,
}

impl View {
    /// That of the pipeline which was launched last; an empty one before the first.
    pub fn current() -> Arc<View> {
        CURRENT.lock().clone().unwrap_or_default()
    }

    /// Gives the stage an ID that no other has, and returns it with its place.
    pub fn add(&mut self, mut stage: Stage) -> (usize, Arc<Stage>) {
        if !stage.is_internal() && self.stages.iter().any(|other| other.id == stage.id) {
            stage.id += &format!("#{}", self.stages.len());
        }
        let stage = Arc::new(stage);
        self.stages.push(stage.clone());
        (self.stages.len() - 1, stage)
    }

    /// Makes this the current view, and lists its counters.
    pub fn publish(self) {
        self.stages.iter().flat_map(|stage| stage.counts()).for_each(drop);
        gauges::begin();
        departed::retire_counters(&View::current(), &self);
        *CURRENT.lock() = Some(Arc::new(self));
    }

    /// The stages that the config names.
    pub fn named_stages(&self) -> impl Iterator<Item = &Stage> {
        self.stages.iter().map(|stage| &**stage).filter(|stage| !stage.is_internal())
    }

    pub fn with_role(&self, role: Role) -> impl Iterator<Item = &Stage> {
        self.named_stages().filter(move |stage| stage.role == role)
    }

    pub fn letterbox(&self) -> Option<Arc<dyn Letterbox>> {
        self.letterbox.as_ref()?.upgrade()
    }

    pub fn flush(&self) {
        self.stages.iter().filter_map(|stage| stage.queue.get()?.upgrade()).for_each(|queue| queue.flush());
    }
}

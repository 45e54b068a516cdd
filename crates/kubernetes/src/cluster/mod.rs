//! The cluster's pods and namespaces, kept up to date by a thread of their own.

mod cache;
mod fetch;
mod http;
mod token;
mod watch;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use skidway_net::Runtime;
use skidway_plugin::{Level, Log, Result};
use tokio::sync::{mpsc, oneshot};
use tokio::task::LocalSet;

use self::cache::Answer;
pub use self::cache::{Cache, MAX_WAIT, Need};
pub use self::http::{Client, Endpoint};
pub use self::token::{Token, TokenSource};
use crate::json::Document;
use crate::object::{Kind, Name, Object};

/// How many requests may be queued. One that finds no room is made again with the next batch.
const QUEUE: usize = 1024;

/// How old the knowledge of an object that no watch covers may get, if there is a limit.
#[derive(Clone, Copy, Debug)]
pub struct MaxAge(pub Option<Duration>);

#[derive(Clone, Debug)]
pub struct ClusterSpec {
    pub api: Endpoint,
    /// Asked for pods in the place of the API server.
    pub kubelet: Option<Endpoint>,
    pub token: TokenSource,
    pub token_lifetime: Duration,
    /// Holds the namespace of the agent's own pod.
    pub namespace_file: PathBuf,
    /// A folder of files that stand in for the cluster's answers.
    pub preload: Option<PathBuf>,
    pub watches: bool,
    /// `None` if records get nothing of their pod.
    pub pods: Option<MaxAge>,
    /// `None` if records get nothing of their namespace.
    pub namespaces: Option<MaxAge>,
    pub capacity: usize,
}

struct Shared {
    cache: Mutex<Cache>,
    changed: Condvar,
    log: Log,
}

impl Shared {
    fn change<T>(&self, change: impl FnOnce(&mut Cache) -> T) -> T {
        let result = change(&mut self.cache.lock());
        self.changed.notify_all();
        result
    }
}

pub struct Cluster {
    pub spec: ClusterSpec,
    shared: Arc<Shared>,
    /// `None` until the start.
    running: Option<(mpsc::Sender<Name>, Task)>,
}

impl Cluster {
    pub fn new(spec: ClusterSpec, log: Log) -> Cluster {
        let shared = Arc::new(Shared { cache: Mutex::new(Cache::new(spec.capacity)), changed: Condvar::new(), log });
        Cluster { spec, shared, running: None }
    }

    pub fn start(&mut self) -> Result<()> {
        let (sender, requests) = mpsc::channel(QUEUE);
        let (spec, shared) = (self.spec.clone(), self.shared.clone());
        self.running = Some((sender, Task::start(move || fetch::run(spec, shared, requests))?));
        Ok(())
    }

    pub fn stop(&mut self) {
        self.running = None;
    }

    pub fn cache(&self) -> MutexGuard<'_, Cache> {
        self.shared.cache.lock()
    }

    /// Has this name fetched, if the need calls for that. A preloaded file answers at once.
    pub fn request(&self, cache: &mut Cache, name: &Name, need: Need, now: Instant) {
        let mut preloaded = None;
        cache.request(name, need, now, || {
            preloaded = self.preloaded(name);
            preloaded.is_some() || self.running.as_ref().is_some_and(|(queue, _)| queue.try_send(name.clone()).is_ok())
        });
        if let Some(object) = preloaded {
            cache.answer(name, Answer::Found(object.into()));
        }
    }

    /// Sleeps until something is learnt, or for this long.
    pub fn await_news(&self, at_most: Duration) {
        self.shared.changed.wait_for(&mut self.cache(), at_most);
    }

    fn preloaded(&self, name: &Name) -> Option<Object> {
        let path = self.spec.preload.as_ref()?.join(match &name.pod {
            Some(pod) => format!("{}_{pod}.meta", name.namespace),
            None => format!("{}.namespace_meta", name.namespace),
        });
        let document = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return None,
            read => read.map_err(Into::into).and_then(Document::parse),
        };
        let warn = |error: &_| self.shared.log.sparingly(Level::Warn, format_args!("{}: {error:#}", path.display()));
        let document = document.inspect_err(warn).ok()?;
        if document.root().at("items").is_null() {
            return Some(Object::read(document.root()));
        }
        // As a kubelet answers.
        Object::read_all(Kind::Pod, document.root()).into_iter().find(|(listed, _)| listed == name).map(|(_, pod)| pod)
    }
}

/// Asynchronous work on a thread of its own, which ends when this is dropped.
pub struct Task {
    _alive: oneshot::Sender<()>,
}

impl Task {
    pub fn start<F: Future<Output = ()>>(work: impl FnOnce() -> F + Send + 'static) -> Result<Task> {
        let (runtime, (alive, dropped)) = (Runtime::new()?, oneshot::channel());
        std::thread::Builder::new().name("kubernetes".into()).spawn(move || {
            runtime.block_on(LocalSet::new().run_until(async {
                tokio::select! {
                    () = work() => {}
                    _ = dropped => {}
                }
            }));
        })?;
        Ok(Task { _alive: alive })
    }
}

/// An environment variable, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

//! The thread's work: it fetches what the filter asks for, and starts the watches.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use skidway_plugin::{Error, Level, Result, ensure};
use tokio::sync::{Mutex, mpsc};
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::cache::Answer;
use super::http::{Client, status_of};
use super::token::Token;
use super::watch::Watch;
use super::{ClusterSpec, Shared, variable};
use crate::object::{Kind, Name, Object, is_name};

const CONNECTIONS: usize = 4;
/// How long single requests are put off for the first list, which makes most of them needless.
const HEAD_START: Duration = Duration::from_secs(1);
/// A kubelet can't be watched.
const KUBELET_PERIOD: Duration = Duration::from_secs(10);

struct Fetcher {
    spec: ClusterSpec,
    shared: Arc<Shared>,
    api: Client,
    /// Locked for each list, which answers all who waited meanwhile.
    kubelet: Option<Mutex<Client>>,
    /// By [`Kind`].
    has_watch: [Cell<bool>; 2],
}

/// Never ends by itself.
pub async fn run(spec: ClusterSpec, shared: Arc<Shared>, requests: mpsc::Receiver<Name>) {
    let token = Rc::new(Token::new(spec.token.clone(), spec.token_lifetime));
    let kubelet = spec.kubelet.clone().map(|kubelet| Mutex::new(Client::new(kubelet, token.clone())));
    let api = Client::new(spec.api.clone(), token);
    let fetcher = Rc::new(Fetcher { spec, shared, api, kubelet, has_watch: Default::default() });
    // With preloaded files there may be no cluster, so nothing is asked until a file is missing.
    if fetcher.spec.preload.is_none() && fetcher.spec.pods.is_some() {
        let _ = timeout(HEAD_START, spawn_local(fetcher.clone().watch_own_node())).await;
    }
    let requests = Rc::new(Mutex::new(requests));
    for _ in 0..CONNECTIONS {
        spawn_local(fetcher.clone().serve(requests.clone()));
    }
    std::future::pending().await
}

fn path_of(name: &Name) -> String {
    match &name.pod {
        Some(pod) => format!("/api/v1/namespaces/{}/pods/{pod}", name.namespace),
        None => format!("/api/v1/namespaces/{}", name.namespace),
    }
}

impl Fetcher {
    async fn serve(self: Rc<Self>, requests: Rc<Mutex<mpsc::Receiver<Name>>>) {
        let mut api = self.api.clone();
        loop {
            let Some(name) = requests.lock().await.recv().await else { return };
            let result = match &self.kubelet {
                Some(kubelet) if name.kind() == Kind::Pod => self.ask_kubelet(kubelet, &name).await,
                _ => self.ask_api(&mut api, &name).await,
            };
            if let Err(error) = result {
                self.note_failure(&name, &error);
            }
        }
    }

    async fn ask_api(&self, api: &mut Client, name: &Name) -> Result<()> {
        if !self.shared.cache.lock().is_queued(name) {
            return Ok(());
        }
        let object = Object::read(api.get(&path_of(name)).await?.root());
        let node = object.node.clone();
        self.shared.change(|cache| cache.answer(name, Answer::Found(object.into())));
        // An agent that doesn't know its node learns it from the first pod whose log it reads.
        let watch = match name.kind() {
            Kind::Pod => node.and_then(|node| self.new_pod_watch(&node)),
            Kind::Namespace => (self.kubelet.is_none() && self.claim_watch(Kind::Namespace))
                .then(|| Watch::of_namespaces(self.api.clone(), self.shared.clone())),
        };
        watch.map(|watch| spawn_local(watch.run()));
        Ok(())
    }

    async fn ask_kubelet(self: &Rc<Self>, kubelet: &Mutex<Client>, name: &Name) -> Result<()> {
        let mut kubelet = kubelet.lock().await;
        if self.shared.cache.lock().is_queued(name) {
            self.list_kubelet(&mut kubelet).await?;
            self.shared.change(|cache| cache.is_queued(name).then(|| cache.answer(name, Answer::Absent)));
            self.poll_kubelet();
        }
        Ok(())
    }

    async fn list_kubelet(&self, kubelet: &mut Client) -> Result<()> {
        let list = kubelet.get("/pods").await?;
        ensure!(list.root().entries().any(|(key, _)| key == "items"), "the kubelet's answer is no list of pods");
        self.shared.change(|cache| cache.list(Kind::Pod, Object::read_all(Kind::Pod, list.root())));
        Ok(())
    }

    fn poll_kubelet(self: &Rc<Self>) {
        if !self.claim_watch(Kind::Pod) {
            return;
        }
        let fetcher = self.clone();
        spawn_local(async move {
            while let Some(kubelet) = &fetcher.kubelet {
                sleep(KUBELET_PERIOD).await;
                if let Err(error) = fetcher.list_kubelet(&mut *kubelet.lock().await).await {
                    fetcher.shared.log.sparingly(Level::Warn, format_args!("can't list the kubelet's pods: {error:#}"));
                }
            }
        });
    }

    fn note_failure(&self, name: &Name, error: &Error) {
        let status = status_of(error);
        self.shared.change(|cache| match status {
            Some(404) => cache.answer(name, Answer::Absent),
            Some(403) => cache.forbid(name),
            Some(401 | 408 | 429 | 500..) | None => cache.fail(name),
            Some(_) => cache.answer(name, Answer::Refused),
        });
        let level = if status == Some(404) { Level::Debug } else { Level::Warn };
        match &name.pod {
            Some(pod) => {
                self.shared.log.sparingly(level, format_args!("can't get the pod {}/{pod}: {error:#}", name.namespace));
            }
            None => {
                self.shared.log.sparingly(level, format_args!("can't get the namespace {}: {error:#}", name.namespace))
            }
        }
    }

    /// True once, if watches are wanted.
    fn claim_watch(&self, kind: Kind) -> bool {
        self.spec.watches && !self.has_watch[kind as usize].replace(true)
    }

    fn new_pod_watch(&self, node: &str) -> Option<Watch> {
        (is_name(node) && self.claim_watch(Kind::Pod)).then(|| {
            self.shared.log.info(format_args!("watching the pods of the node {node}"));
            Watch::of_pods(node, self.api.clone(), self.shared.clone())
        })
    }

    /// Ends once the first list is in, or has failed. Whoever tries next reports a failure.
    async fn watch_own_node(self: Rc<Self>) {
        if let Some(kubelet) = &self.kubelet {
            let _ = self.list_kubelet(&mut *kubelet.lock().await).await;
            self.poll_kubelet();
        } else if self.spec.watches
            && let Some(mut watch) = self.own_node().await.and_then(|node| self.new_pod_watch(&node))
        {
            let _ = watch.list().await;
            spawn_local(watch.run());
        }
    }

    async fn own_node(&self) -> Option<String> {
        if let Some(node) = ["K8S_NODE_NAME", "NODE_NAME"].into_iter().find_map(variable) {
            return Some(node);
        }
        let namespace = std::fs::read_to_string(&self.spec.namespace_file).ok()?;
        let own_name = variable("HOSTNAME").unwrap_or_else(skidway_fluentd_base::hostname);
        let own_pod = self.api.clone().get(&path_of(&Name::new(namespace.trim(), Some(&own_name))?)).await.ok()?;
        Object::read(own_pod.root()).node
    }
}

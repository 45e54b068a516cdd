//! Lists pods or namespaces, and then follows their changes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use skidway_plugin::{Context, Level, Result, ensure};
use tokio::time::sleep;

use super::Shared;
use super::http::{Client, Lines, status_of};
use crate::object::{Kind, Name, Object};

/// A connection that is silent for so long is replaced. Bookmarks come about once a minute.
const MAX_SILENCE: Duration = Duration::from_secs(90);
const MIN_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(16);
/// For an account that may not watch. It starts from [`MIN_PAUSE`] too, as an API server that has just started forbids
/// everything until it has read the roles.
const MAX_FORBIDDEN_PAUSE: Duration = Duration::from_secs(600);

pub struct Watch {
    kind: Kind,
    /// With the start of a query.
    path: String,
    client: Client,
    shared: Arc<Shared>,
    /// The `resourceVersion` to go on from. Without one, it lists.
    version: Option<String>,
}

impl Watch {
    /// `node` has passed [`is_name`](crate::object::is_name).
    pub fn of_pods(node: &str, client: Client, shared: Arc<Shared>) -> Watch {
        let path = format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}&");
        Watch { kind: Kind::Pod, path, client, shared, version: None }
    }

    pub fn of_namespaces(client: Client, shared: Arc<Shared>) -> Watch {
        Watch { kind: Kind::Namespace, path: "/api/v1/namespaces?".into(), client, shared, version: None }
    }

    pub async fn list(&mut self) -> Result<()> {
        // Version 0 is answered from the API server's memory, which has an index by node, and never from etcd.
        let list = self.client.get(&format!("{}resourceVersion=0", self.path)).await?;
        self.version = Some(list.root().at("metadata").at("resourceVersion").text().context("it is no list")?);
        self.shared.change(|cache| cache.list(self.kind, Object::read_all(self.kind, list.root())));
        Ok(())
    }

    pub async fn run(mut self) {
        self.client.endpoint.connector.net.io_timeout = MAX_SILENCE;
        // A clone has no connection, so none with the old timeout.
        self.client = self.client.clone();
        let what = if self.kind == Kind::Pod { "pods" } else { "namespaces" };
        let (mut pause, mut was_forbidden) = (MIN_PAUSE, false);
        loop {
            let started = Instant::now();
            let result = self.follow().await;
            pause = if started.elapsed() > MAX_PAUSE { MIN_PAUSE } else { pause };
            let Err(error) = result else {
                sleep(MIN_PAUSE.saturating_sub(started.elapsed())).await;
                pause = MIN_PAUSE;
                continue;
            };
            self.shared.change(|cache| cache.set_watching(self.kind, false));
            let (log, is_forbidden) = (&self.shared.log, status_of(&error) == Some(403));
            if !is_forbidden {
                log.sparingly(Level::Warn, format_args!("can't watch the {what}: {error:#}"));
            } else if !std::mem::replace(&mut was_forbidden, true) {
                log.info(format_args!("{what} are fetched one by one while they may not be watched: {error:#}"));
            }
            pause = pause.min(if is_forbidden { MAX_FORBIDDEN_PAUSE } else { MAX_PAUSE });
            // All nodes lose the API server at the same moment, and must not come back so.
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause *= 2;
        }
    }

    /// Follows one watch request to its end.
    async fn follow(&mut self) -> Result<()> {
        if self.version.is_none() {
            self.list().await?;
        }
        let version = utf8_percent_encode(self.version.as_deref().unwrap_or_default(), NON_ALPHANUMERIC);
        let (path, seconds) = (&self.path, fastrand::u32(300..600));
        let path =
            format!("{path}watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={version}");
        let opened = self.client.lines(&path).await;
        if opened.as_ref().is_err_and(|error| matches!(status_of(error), Some(410 | 504))) {
            self.version = None;
        }
        let events = opened?;
        self.shared.change(|cache| cache.set_watching(self.kind, true));
        let result = self.take_events(events).await;
        if result.as_ref().is_err_and(|error| !error.is::<hyper::Error>()) {
            // Going on from this version would bring the same again.
            self.version = None;
        }
        result
    }

    async fn take_events(&mut self, mut events: Lines) -> Result<()> {
        let mut has_events = false;
        loop {
            let event = match events.next().await {
                Ok(Some(event)) => event,
                Ok(None) => return Ok(()),
                // It is taken up where it broke off. If the server is gone, the next request tells.
                Err(error) if has_events && error.is::<hyper::Error>() => return Ok(()),
                Err(error) => return Err(error),
            };
            has_events = true;
            let change = event.root().at("type").text().context("the answer holds something that is no event")?;
            let object = event.root().at("object");
            if change == "ERROR" {
                // Mostly 410 Gone: the server no longer has the events since this version.
                self.version = None;
                ensure!(
                    matches!(object.at("reason").text().as_deref(), Some("Expired" | "Gone")),
                    object.at("message").text().unwrap_or_default()
                );
                return Ok(());
            }
            self.version = object.at("metadata").at("resourceVersion").text().or(self.version.take());
            if let Some(name) = Name::of(self.kind, object).filter(|_| change != "BOOKMARK") {
                self.shared.change(|cache| cache.event(&name, Object::read(object), change != "DELETED"));
            }
        }
    }
}

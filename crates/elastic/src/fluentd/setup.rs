//! What is asked of the cluster and put there before records are sent. While that fails, they wait.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use skidway_fluentd_base::{Bool, ChunkKey, ChunkKeys};
use skidway_options::{Reported, options};
use skidway_plugin::{Build, Level, Log, Result, bail};

use super::naming::Naming;
use super::stamp::Moment;
use super::templates::{Job, TemplateOptions, Templates};
use crate::Product;
use crate::node::Node;

/// The first version without types. Versions are those of Elasticsearch, whose 7 became OpenSearch 1.
const TYPELESS: u32 = 8;
/// Past this many, finished jobs are forgotten, and checked again when they come up.
const MAX_JOBS: usize = 10_000;

options! {
    pub struct ElasticVersionOptions {
        /// Whether the server is asked for its version before the first records. The start doesn't wait for that.
        "verify_es_version_at_startup" => asks: Bool = "true",
        /// The version of a server that isn't asked, or doesn't tell.
        "default_elasticsearch_version" => usual: u32 = "5",
    }
    no_effect: ["max_retry_get_es_version", "fail_on_detecting_es_version_retry_exceed"],
}

options! {
    pub struct OpenSearchVersionOptions {
        /// Whether the server is asked for its version before the first records. The start doesn't wait for that.
        "verify_os_version_at_startup" => asks: Bool = "true",
        /// The version of a server that isn't asked, or doesn't tell.
        "default_opensearch_version" => usual: u32 = "1",
    }
    no_effect: ["max_retry_get_os_version", "fail_on_detecting_os_version_retry_exceed"],
}

#[derive(Clone)]
pub struct Setup {
    usual_version: u32,
    templates: Templates,
    /// After so many failures, records go without a template.
    patience: Option<u32>,
    /// How long a job is remembered.
    memory: Option<Duration>,
    /// The indices of the present part of a chunk that have been seen to.
    ready: HashSet<Vec<u8>>,
    progress: Arc<Mutex<Progress>>,
    log: Log,
}

/// Shared by the workers and the hosts.
struct Progress {
    version: Option<u32>,
    has_warned: bool,
    done: HashSet<Job>,
    since: Instant,
    failures: u32,
}

impl Setup {
    pub fn read(build: &mut Build<'_>, product: Product, keys: &ChunkKeys) -> Result<Setup, Reported> {
        let (Bool(asks), usual_version) = match product {
            Product::Elasticsearch => build.options::<ElasticVersionOptions>().map(|it| (it.asks, it.usual))?,
            Product::OpenSearch => {
                build.options::<OpenSearchVersionOptions>().map(|it| (it.asks, of_opensearch(it.usual)))?
            }
        };
        let options = build.options::<TemplateOptions>()?;
        let version = (!asks).then_some(usual_version);
        Ok(Setup {
            usual_version,
            patience: (!options.insists.0).then_some(options.retries),
            memory: options.memory.map(|seconds| seconds.0),
            templates: options.lower(build, product, keys)?,
            ready: HashSet::new(),
            progress: Arc::new(Mutex::new(Progress {
                version,
                has_warned: false,
                done: HashSet::new(),
                since: Instant::now(),
                failures: 0,
            })),
            log: build.instance.log.clone(),
        })
    }

    /// Tells the cluster's version.
    pub fn begin_chunk(&mut self, node: &mut Node) -> Result<u32> {
        let mut progress = self.progress.lock();
        if progress.done.len() > MAX_JOBS || self.memory.is_some_and(|memory| progress.since.elapsed() >= memory) {
            (progress.done, progress.since) = (HashSet::new(), Instant::now());
        }
        let version = progress.version.map_or_else(|| self.ask_version(node, &mut progress), Ok)?;
        drop(progress);
        self.templates.fixed_jobs().try_for_each(|job| self.see_to(node, job))?;
        Ok(if node.is_typeless { TYPELESS } else { version })
    }

    pub fn begin_part(&mut self, key: &ChunkKey, chunk_id: &str) {
        self.templates.begin_part(key, chunk_id);
        self.ready.clear();
    }

    /// Makes sure of the template and the alias that a document's index needs.
    pub fn prepare(&mut self, node: &mut Node, index: &[u8], naming: &mut Naming, moment: Moment) -> Result<()> {
        if self.templates.has_main() && !self.ready.contains(index) {
            match self.templates.main_job(index, naming, moment) {
                Some(job) => self.see_to(node, job)?,
                None => self.log.sparingly(Level::Warn, "a record's template or alias has a bad name, and is not made"),
            }
            self.ready.insert(index.into());
        }
        Ok(())
    }

    fn see_to(&self, node: &mut Node, job: Job) -> Result<()> {
        let mut progress = self.progress.lock();
        if progress.done.contains(&job) {
            return Ok(());
        }
        if let Err(error) = self.templates.run(&job, node, &self.log) {
            progress.failures = progress.failures.saturating_add(1);
            if self.patience.is_none_or(|retries| progress.failures <= retries) {
                return Err(error);
            }
            self.log.warn(format_args!("going on without the template: {error:#}"));
        }
        progress.failures = 0;
        progress.done.insert(job);
        Ok(())
    }

    /// A user that may only write is not told the version, and doesn't ask again. Any other answer without one may come
    /// from a serverless collection, but also from an ingress during a rollout, so it serves for one chunk.
    fn ask_version(&self, node: &mut Node, progress: &mut Progress) -> Result<u32> {
        let response = node.get("/")?;
        if matches!(response.status.as_u16(), 300..=399 | 401 | 407 | 408 | 429 | 500..) {
            bail!("can't get the server's version: {}", node.describe(&response));
        }
        let about = &serde_json::from_slice::<Value>(&response.body).unwrap_or_default()["version"];
        progress.version = match about["number"].as_str().and_then(|number| number.split('.').next()?.parse().ok()) {
            Some(major) if about["distribution"] == "opensearch" => Some(of_opensearch(major)),
            Some(major) => Some(major),
            None => {
                if !std::mem::replace(&mut progress.has_warned, true) {
                    self.log.warn(format_args!("the server's version is not known: {}", node.describe(&response)));
                }
                (response.status == 403).then_some(self.usual_version)
            }
        };
        Ok(progress.version.unwrap_or(self.usual_version))
    }
}

fn of_opensearch(major: u32) -> u32 {
    if major < 2 { TYPELESS - 1 } else { TYPELESS }
}

//! The Kubernetes filters with no cluster behind them: the real ones, told only what the case gives.

use std::path::PathBuf;
use std::time::Instant;

use serde_json::Value;
use skidway_kubernetes::{FILTERS, FLUENTD_FILTERS, Preload};
use skidway_options::{Entry, Node, Reported};
use skidway_plugin::{Ack, Build, Filter, FilterContext, FilterPlugin, Release, Stop};
use skidway_record::Batch;

use crate::values::Object;

const PRELOAD: &str = "kube_meta_preload_cache_dir";

/// A pod or a namespace, as the API would give it.
#[derive(Clone)]
pub(crate) struct Pod {
    /// Its name in a folder for `kube_meta_preload_cache_dir`.
    file_name: String,
    json: String,
}

impl Pod {
    pub fn new(object: Object) -> Result<Pod, &'static str> {
        let object = Value::Object(object);
        let text = |key| object["metadata"][key].as_str().filter(|text| !text.contains('/'));
        let file_name = match (text("namespace"), text("name")) {
            (_, Some(name)) if object["kind"] == "Namespace" => format!("{name}.namespace_meta"),
            (Some(namespace), Some(name)) => format!("{namespace}_{name}.meta"),
            _ => return Err("a pod is written as kubectl shows it, with `name` and `namespace` under `metadata`"),
        };
        Ok(Pod { file_name, json: object.to_string() })
    }
}

/// Stands among an environment's definitions.
#[derive(Clone, Default)]
pub(crate) struct Pods {
    pub folder: PathBuf,
    pub given: Vec<Pod>,
}

/// Plugins that are to be found before Fluent Bit's of the same names.
pub fn fluent_bit_stand_ins() -> &'static [FilterPlugin] {
    FILTERS.iter().map(|real| FilterPlugin { build: build_fluent_bit, ..*real }).collect::<Vec<_>>().leak()
}

/// Plugins that are to be found before Fluentd's of the same names.
pub fn fluentd_stand_ins() -> &'static [FilterPlugin] {
    FLUENTD_FILTERS.iter().map(|real| FilterPlugin { build: build_fluentd, ..*real }).collect::<Vec<_>>().leak()
}

/// The folder with the case's pods, if it has any.
fn write_pods(build: &mut Build<'_>) -> Result<Option<PathBuf>, Reported> {
    let Pods { folder, given } = build.definitions::<Pods>().clone();
    if given.is_empty() {
        return Ok(None);
    }
    let written = std::fs::create_dir_all(&folder)
        .and_then(|()| given.iter().try_for_each(|pod| std::fs::write(folder.join(&pod.file_name), &pod.json)));
    written.map_err(|why| build.error_at(PRELOAD, format!("can't write the case's pods: {why}")))?;
    Ok(Some(folder))
}

fn build_fluent_bit(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let folder = write_pods(build)?.map(|folder| folder.to_string_lossy().into_owned());
    let setting = match (&folder, build.section.get(PRELOAD)) {
        (Some(folder), _) => Some((PRELOAD, &**folder)),
        (None, None) => Some(("use_tag_for_meta", "on")),
        (None, Some(_)) => None,
    };
    Ok(Box::new(Unstarted { real: build_real(FILTERS, setting, build)?, trusts_records: false }))
}

fn build_fluentd(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let folder = write_pods(build)?;
    let has_pods = folder.is_some();
    *build.definitions() = Preload(folder);
    let setting = (!has_pods || build.section.get("kubernetes_url").is_none()).then_some(("kubernetes_url", ""));
    Ok(Box::new(Unstarted { real: build_real(FLUENTD_FILTERS, setting, build)?, trusts_records: !has_pods }))
}

fn build_real(
    plugins: &[FilterPlugin],
    setting: Option<(&str, &str)>,
    build: &mut Build<'_>,
) -> Result<Box<dyn Filter>, Reported> {
    let (mut section, place) = (build.section.clone(), &build.section.place);
    if let Some((key, value)) = setting {
        section.entries.retain(|entry| !entry.key.eq_ignore_ascii_case(key));
        section.entries.push(Entry { key: key.into(), value: Node::text(place.clone(), value), place: place.clone() });
    }
    // With its time up, the filter waits for no answer.
    let expired = Stop::default();
    expired.set_deadline(Some(Instant::now()));
    let stop = std::mem::replace(&mut build.environment.stop, expired);
    let (instance, environment, diagnostics) =
        (build.instance.clone(), &mut *build.environment, &mut *build.diagnostics);
    let filter = (plugins[0].build)(&mut Build { section: &section, instance, environment, diagnostics });
    build.environment.stop = stop;
    filter
}

/// The real filter talks to the cluster only once it is started.
struct Unstarted {
    real: Box<dyn Filter>,
    /// Whether records that bring their `kubernetes` field go on as they are.
    trusts_records: bool,
}

impl Filter for Unstarted {
    fn apply(&mut self, batch: &mut Batch, context: &mut FilterContext) {
        let has_field = || batch.records.iter().all(|record| batch.store.get(record.body, b"kubernetes").is_some());
        if !(self.trusts_records && has_field()) {
            self.real.apply(batch, context);
        }
    }

    fn deadline(&self) -> Option<Instant> {
        self.real.deadline()
    }

    fn release(&mut self, which: Release) -> Vec<(Batch, Ack)> {
        self.real.release(which)
    }
}

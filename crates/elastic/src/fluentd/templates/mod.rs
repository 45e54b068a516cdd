//! Index templates, rollover aliases and lifecycle policies.

mod options;

use std::sync::Arc;

use serde_json::{Map, Value, json};
use skidway_fluentd_base::{ChunkKey, Placeholders};
use skidway_http::StatusCode;
use skidway_http::headers::component;
use skidway_plugin::{Context, Log, Result, bail, ensure};
use skidway_record::json::Writer;

pub use self::options::{LifecycleOptions, TemplateOptions};
use super::naming::{Naming, put_in_lower_case};
use super::stamp::Moment;
use super::written;
use crate::node::Node;

const MAX_NAME_SIZE: usize = 255;

#[derive(Clone)]
pub struct Templates {
    main: Option<Main>,
    /// Each name with its text.
    others: Vec<(String, Arc<str>)>,
    overwrites: bool,
    is_legacy: bool,
    date_pattern: String,
    separator: String,
    policies: Map<String, Value>,
    overwrites_policy: bool,
}

/// The template of `template_name`.
#[derive(Clone)]
struct Main {
    text: Arc<str>,
    replacements: Vec<(String, Placeholders)>,
    name: Placeholders,
    application: Placeholders,
    alias: Placeholders,
    policy: Option<Placeholders>,
    rolls_over: bool,
    /// The present part of a chunk, and the chunk's id.
    part: (ChunkKey, String),
}

#[derive(PartialEq, Eq, Hash)]
pub struct Job {
    name: String,
    text: Arc<str>,
    replacements: Vec<(String, String)>,
    rollover: Option<Rollover>,
}

#[derive(PartialEq, Eq, Hash)]
struct Rollover {
    alias: String,
    /// What the names of its indices start with.
    stem: String,
    /// With date math, and without its number.
    first_index: String,
    policy: Option<String>,
}

fn object(text: &str) -> Result<Map<String, Value>> {
    serde_json::from_str(text).context("it is not a JSON object")
}

impl Templates {
    pub fn fixed_jobs(&self) -> impl Iterator<Item = Job> {
        self.others.iter().cloned().map(|(name, text)| Job { name, text, replacements: Vec::new(), rollover: None })
    }

    pub fn has_main(&self) -> bool {
        self.main.is_some()
    }

    pub fn begin_part(&mut self, key: &ChunkKey, chunk_id: &str) {
        if let Some(main) = &mut self.main {
            main.part = (key.clone(), chunk_id.into());
        }
    }

    /// `None` if a record has made a name that no server takes. Such a job would hold up all records for good.
    pub fn main_job(&mut self, index: &[u8], naming: &mut Naming, moment: Moment) -> Option<Job> {
        let Main { text, replacements, name, application, alias, policy, rolls_over, part: (key, id) } =
            self.main.as_mut()?;
        let lossy = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let fill = |text: &mut Placeholders| lossy(&text.render(key, id, Vec::extend_from_slice));
        let rollover = rolls_over.then(|| {
            let (application, separator, mut stem) = (fill(application).to_lowercase(), &self.separator, Vec::new());
            naming.write(&mut stem, moment, Some(&application));
            put_in_lower_case(&mut stem);
            let stem = lossy(&stem);
            let first_index = match written(&self.date_pattern) {
                _ if naming.is_logstash => stem.clone(),
                Some(date) => format!("{stem}{separator}{application}-{{{date}}}"),
                None => format!("{stem}{separator}{application}"),
            };
            let alias = Some(fill(alias)).filter(|alias| !alias.is_empty()).unwrap_or_else(|| lossy(index));
            Rollover { alias, stem, first_index, policy: policy.as_mut().map(fill) }
        });
        let managed = rollover.as_ref().filter(|rollover| rollover.policy.is_some());
        let name = managed.map_or_else(|| fill(name), |rollover| rollover.alias.clone());
        let names = rollover.iter().flat_map(|it| [Some(&it.alias), Some(&it.stem), it.policy.as_ref()]).flatten();
        if !is_template_name(&name) || !names.into_iter().all(|name| is_name(name)) {
            return None;
        }
        let filled = |(old, new): &mut (String, Placeholders)| {
            (old.clone(), lossy(&new.render(key, id, write_within_quotes)).to_lowercase())
        };
        Some(Job { name, text: text.clone(), replacements: replacements.iter_mut().map(filled).collect(), rollover })
    }

    pub fn run(&self, job: &Job, node: &mut Node, log: &Log) -> Result<()> {
        if let Some(name) = job.rollover.as_ref().and_then(|rollover| rollover.policy.as_ref()) {
            let usual = json!({"policy": {"phases": {"hot": {"actions": {"rollover": {"max_size": "50gb", "max_age": "30d"}}}}}});
            let (path, own) = (format!("/_ilm/policy/{}", component(name)), self.policies.get(name));
            install(node, &path, own.unwrap_or(&usual), own.is_some() && self.overwrites_policy, log)?;
        }
        let path =
            format!("/{}/{}", if self.is_legacy { "_template" } else { "_index_template" }, component(&job.name));
        let template = self.template(job).with_context(|| format!("bad template `{}`", job.name))?;
        install(node, &path, &template, self.overwrites, log)?;
        job.rollover.as_ref().map_or(Ok(()), |rollover| rollover.make(node, log))
    }

    fn template(&self, job: &Job) -> Result<Value> {
        let mut template =
            object(&job.replacements.iter().fold(job.text.to_string(), |text, (old, new)| text.replace(old, new)))?;
        if let Some(Rollover { alias, stem, policy: Some(policy), .. }) = &job.rollover {
            template.insert("index_patterns".into(), format!("{stem}{}*", self.separator).into());
            // A longer stem is the closer match, and must win.
            let (rank, usual) = if self.is_legacy { ("order", 50) } else { ("priority", 100) };
            let depth = stem.chars().filter(|letter| self.separator.contains(*letter)).count() as i64;
            let own = template.get(rank).and_then(Value::as_i64).unwrap_or(usual);
            template.insert(rank.into(), own.saturating_add(depth + 1).into());
            let holder = if self.is_legacy {
                template.remove("template");
                &mut template
            } else {
                within(&mut template, "template")?
            };
            let settings = within(holder, "settings")?;
            settings.insert("index.lifecycle.name".into(), policy.as_str().into());
            settings.insert("index.lifecycle.rollover_alias".into(), alias.as_str().into());
        }
        Ok(template.into())
    }
}

impl Rollover {
    fn make(&self, node: &mut Node, log: &Log) -> Result<()> {
        if exists(node, &format!("/_alias/{}", component(&self.alias)))? {
            return Ok(());
        }
        let (index, alias) = (format!("<{}-000001>", self.first_index), &self.alias);
        let response =
            node.put(&format!("/{}", component(&index)), &json!({"aliases": {alias: {"is_write_index": true}}}))?;
        match response.status {
            status if status.is_success() => log.info(format_args!("made the alias `{alias}`")),
            // Another sender was quicker, or an index has the alias's name. Either takes the records.
            StatusCode::BAD_REQUEST => {
                log.warn(format_args!("can't make the alias `{alias}`: {}", node.describe(&response)))
            }
            _ => bail!("can't make the alias `{alias}`: {}", node.describe(&response)),
        }
        Ok(())
    }
}

fn install(node: &mut Node, path: &str, body: &Value, overwrites: bool, log: &Log) -> Result<()> {
    if overwrites || !exists(node, path)? {
        let response = node.put(path, body)?;
        ensure!(response.status.is_success(), "can't install {path}: {}", node.describe(&response));
        log.info(format_args!("installed {path}"));
    }
    Ok(())
}

fn exists(node: &mut Node, path: &str) -> Result<bool> {
    let response = node.get(path)?;
    let is_known = response.status.is_success() || response.status == StatusCode::NOT_FOUND;
    ensure!(is_known, "can't look for {path}: {}", node.describe(&response));
    Ok(response.status.is_success())
}

fn within<'a>(map: &'a mut Map<String, Value>, key: &str) -> Result<&'a mut Map<String, Value>> {
    map.entry(key).or_insert_with(|| json!({})).as_object_mut().with_context(|| format!("its `{key}` is not a map"))
}

/// By the rules for an index's name, which also keep out wildcards, lists and steps of a path.
fn is_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && name.len() <= MAX_NAME_SIZE
        && !name.starts_with(['-', '_', '+'])
        && !name.contains(|letter: char| letter.is_control() || r#"\/*?"<>| ,#:"#.contains(letter))
}

fn is_template_name(name: &str) -> bool {
    is_name(name) && !name.contains(char::is_uppercase)
}

fn write_within_quotes(out: &mut Vec<u8>, text: &[u8]) {
    let start = out.len();
    Writer::UTF8.string(out, text);
    out.pop();
    out.remove(start);
}

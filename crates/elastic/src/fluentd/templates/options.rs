//! The options for templates, aliases and policies, and the files that they name.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};
use skidway_fluentd_base::{Bool, ChunkKeys, Hash, Seconds};
use skidway_options::{Reported, options};
use skidway_plugin::Build;

use super::{Main, Templates, is_template_name, object};
use crate::Product;
use crate::fluentd::{placeholders, written};

options! {
    pub struct TemplateOptions {
        /// The name of an index template to install before the first records. It may hold placeholders.
        "template_name" => name: String = "",
        /// The JSON file with that template.
        "template_file" => file: String = "",
        /// Texts to replace in that file, each with its replacement, which may hold placeholders and is put in lower
        /// case.
        "customize_template" => replacements: Hash = "",
        /// More templates: each name with its file.
        "templates" => others: Hash = "",
        /// Whether a template that is there is replaced.
        "template_overwrite" => overwrites: Bool = "false",
        /// Whether templates go to `_template` rather than `_index_template`.
        "use_legacy_template" => is_legacy: Bool = "true",
        /// Whether records wait for as long as a template can't be installed.
        "fail_on_putting_template_retry_exceed" => insists: Bool = "true",
        /// Otherwise, how often it is tried again before they go without.
        "max_retry_putting_template" => retries: u32 = "10",
        /// How often templates and aliases are checked again.
        "truncate_caches_interval" => memory: Option<Seconds>,
        /// A part of the names of the indices behind a rollover alias. It may hold placeholders.
        "application_name" => application: String = "default",
        /// The date in those names, in the server's date math; may be empty.
        "index_date_pattern" => date_pattern: String = "now/d",
        /// What joins the parts of those names.
        "index_separator" => separator: String = "-",
    }
    no_effect: ["catch_transport_exception_on_retry"],
}

options! {
    #[derive(Default)]
    pub struct LifecycleOptions {
        /// Whether the index is a rollover alias, which is made with a template of its own name and a lifecycle
        /// policy. It needs `template_name` and `template_file`.
        "enable_ilm" => is_managed: Bool = "false",
        /// The policy's name. It may hold placeholders.
        "ilm_policy_id" => policy_name: String = "logstash-policy",
        /// The policy, as JSON. Without one, an index rolls over at 50 GB or 30 days.
        "ilm_policy" => policy: String = "",
        /// Several policies by their names, as JSON.
        "ilm_policies" => policies: String = "",
        /// Whether a policy that is there is replaced.
        "ilm_policy_overwrite" => overwrites_policy: Bool = "false",
        /// Whether a rollover alias is made, without a policy.
        "rollover_index" => rolls_over: Bool = "false",
        /// That alias's name, if it isn't the index's. It may hold placeholders.
        "deflector_alias" => alias: String = "",
    }
    refused: ["index_prefix" => "use `index_name` or `logstash_prefix`"],
}

impl TemplateOptions {
    pub fn lower(self, build: &mut Build<'_>, product: Product, keys: &ChunkKeys) -> Result<Templates, Reported> {
        let lifecycle = match product {
            Product::Elasticsearch => build.options::<LifecycleOptions>()?,
            Product::OpenSearch => LifecycleOptions::default(),
        };
        let other = |(name, file): &(String, String)| Ok((name.clone(), read(build, "templates", file, true)?));
        Ok(Templates {
            others: self.others.0.iter().map(other).collect::<Result<_, Reported>>()?,
            main: self.main(build, &lifecycle, keys)?,
            policies: lifecycle.policies(build)?,
            overwrites: self.overwrites.0,
            is_legacy: self.is_legacy.0,
            date_pattern: self.date_pattern,
            separator: self.separator,
            overwrites_policy: lifecycle.overwrites_policy.0,
        })
    }

    fn main(
        &self,
        build: &mut Build<'_>,
        lifecycle: &LifecycleOptions,
        keys: &ChunkKeys,
    ) -> Result<Option<Main>, Reported> {
        let Bool(is_managed) = lifecycle.is_managed;
        if self.name.is_empty() || self.file.is_empty() {
            if is_managed {
                build.warn_at("enable_ilm", "`enable_ilm` has no effect without `template_name` and `template_file`");
            }
            return Ok(None);
        }
        if is_managed && !lifecycle.alias.is_empty() {
            return Err(build.error_at("deflector_alias", "`deflector_alias` can't stand beside `enable_ilm`"));
        }
        if !is_managed && !self.name.contains("${") && !self.name.contains('%') && !is_template_name(&self.name) {
            return Err(build.error_at("template_name", "`template_name` must be in lower case, and fit for an index"));
        }
        let text = read(build, "template_file", &self.file, self.replacements.0.is_empty())?;
        let mut fillable = |key, text: &str| placeholders(build, key, text, keys);
        let replacement = |(old, new): &(String, String)| Ok((old.clone(), fillable("customize_template", new)?));
        Ok(Some(Main {
            text,
            replacements: self.replacements.0.iter().map(replacement).collect::<Result<_, Reported>>()?,
            name: fillable("template_name", &self.name)?,
            application: fillable("application_name", &self.application)?,
            alias: fillable("deflector_alias", &lifecycle.alias)?,
            policy: is_managed.then(|| fillable("ilm_policy_id", &lifecycle.policy_name)).transpose()?,
            rolls_over: is_managed || lifecycle.rolls_over.0,
            part: Default::default(),
        }))
    }
}

impl LifecycleOptions {
    fn policies(&self, build: &mut Build<'_>) -> Result<Map<String, Value>, Reported> {
        let mut read = |key, text| {
            object(written(text).unwrap_or("{}")).map_err(|why| build.error_at(key, format!("bad `{key}`: {why:#}")))
        };
        match (read("ilm_policy", &self.policy)?, read("ilm_policies", &self.policies)?) {
            (one, several) if one.is_empty() => Ok(several),
            (one, several) if several.is_empty() => Ok(Map::from_iter([(self.policy_name.clone(), one.into())])),
            _ => Err(build.error_at("ilm_policies", "set `ilm_policy` or `ilm_policies`, not both")),
        }
    }
}

fn read(build: &mut Build<'_>, key: &str, file: &str, is_final: bool) -> Result<Arc<str>, Reported> {
    let text = std::fs::read_to_string(build.environment.find_file(Path::new(file)));
    let text = text.map_err(|why| build.error_at(key, format!("can't read the template {file}: {why}")))?;
    // As in Fluentd, a line may even end within a string.
    let text = text.trim_start_matches('\u{feff}').replace(['\r', '\n'], "");
    if is_final {
        object(&text).map_err(|why| build.error_at(key, format!("bad template {file}: {why:#}")))?;
    }
    Ok(text.into())
}

use std::fs;
use std::path::{Path, PathBuf};

use skidway_fluentd_base::RecordKey;
use skidway_http::headers::{Header, Target};
use skidway_net::{ClientOptions, ClientTlsOptions, DestinationOptions};
use skidway_options::{List, OptionValue, Options, Reported, Secret, options};
use skidway_plugin::{Build, Output, OutputPlugin};
use skidway_push::fluent_bit::{CompressOptions, endpoint};
use skidway_push::{Draft, Omission, Push};
use skidway_select::{Accessor, Step, Template};

use crate::labels::{Labels, Name, Source};
use crate::line::{Line, LineFormat, SingleKey, fluent_bit_value};
use crate::service::{Loki, Spec};
use crate::tenant::Tenants;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "loki",
    help: "Pushes records to Grafana Loki, by default on port 3100.",
    options: &[
        DestinationOptions::TABLE,
        LokiOptions::TABLE,
        CompressOptions::TABLE,
        ClientTlsOptions::TABLE,
        ClientOptions::TABLE,
    ],
    build,
};

options! {
    struct LokiOptions {
        /// The path to push to.
        "uri" => uri: Target = "/loki/api/v1/push",
        /// The stream's labels, each `name=text`, `name=$field` or `$field`. A field that makes a label leaves the
        /// line. A record with no label gets `job=fluent-bit`.
        "labels" => labels: List = "",
        /// More labels, each `$field`.
        "label_keys" => label_keys: List = "",
        /// A JSON file in the shape of a record, whose values name the labels that those fields make.
        "label_map_path" => label_map: Option<PathBuf>,
        /// Whether the pod's labels, under `kubernetes`, are labels too.
        "auto_kubernetes_labels" => has_pod_labels: bool = "off",
        /// Each entry's structured metadata, written as `labels` are.
        "structured_metadata" => metadata: List = "",
        /// Fields, each `$field`, with maps whose entries are structured metadata.
        "structured_metadata_map_keys" => metadata_maps: List = "",
        /// Fields to leave out of the line.
        "remove_keys" => remove_keys: List = "",
        /// The format of the line.
        "line_format" => format: LineFormat = "json",
        /// Whether a record with one field left is sent as that value. With `raw` a string has no quotes.
        "drop_single_key" => single_key: SingleKey = "off",
        /// The tenant, sent as `X-Scope-OrgID`.
        "tenant_id" => tenant: String = "",
        /// The field that names a record's tenant, in place of `tenant_id`.
        "tenant_id_key" => tenant_key: Option<Accessor>,
        /// The user for basic authentication.
        "http_user" => user: Option<String>,
        /// That user's password.
        "http_passwd" => password: Secret = "",
        /// A token to send if there is no user.
        "bearer_token" => token: Option<Secret>,
        /// `NAME VALUE` of a header to send; may repeat.
        "header" => headers: Vec<Header>,
    }
    no_effect: ["buffer_size", "tenant_id_key_error_handling"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let options = build.options::<LokiOptions>()?;
    let mut endpoint = endpoint(build, 3100, options.uri.clone(), None)?;
    endpoint.set("content-type", "application/json");
    match (&options.user, &options.token) {
        (Some(user), _) => endpoint.log_in(user, options.password.expose()),
        (None, Some(token)) => endpoint.set_token("authorization", "Bearer ", token.expose()),
        (None, None) => {}
    }
    options.headers.iter().for_each(|header| endpoint.set_custom(header.name.clone(), header.value.clone()));
    let spec = options.lower(build)?;
    Ok(Push::output(build, Loki::new(spec), endpoint))
}

impl LokiOptions {
    fn lower(self, build: &mut Build<'_>) -> Result<Spec, Reported> {
        let (mut labels, mut metadata) = (Gathered::default(), Gathered::default());
        let label_map = self.label_map.map(|path| build.environment.find_file(&path));
        let results = [
            ("labels", self.labels.0.iter().try_for_each(|item| labels.add(item))),
            ("label_keys", self.label_keys.0.iter().try_for_each(|item| labels.add_field(item))),
            ("label_map_path", label_map.iter().try_for_each(|path| labels.add_file(path))),
            ("structured_metadata_map_keys", self.metadata_maps.0.iter().try_for_each(|item| metadata.add_map(item))),
            ("structured_metadata", self.metadata.0.iter().try_for_each(|item| metadata.add(item))),
            ("remove_keys", self.remove_keys.0.iter().try_for_each(|item| labels.omit(item))),
        ];
        let reported =
            results.map(|(key, result)| result.map_err(|why| build.error_at(key, format!("bad `{key}`: {why}"))));
        reported.into_iter().collect::<Result<(), _>>()?;
        if self.has_pod_labels {
            labels.sources.push(Source::Strings(Accessor::exact("kubernetes", vec![Step::Key("labels".into())])));
        }
        let omissions = [labels.omissions, metadata.omissions].concat();
        let mut labels = Labels::new(labels.sources);
        labels.fallback = Some(("job", "fluent-bit"));
        let metadata = (!metadata.sources.is_empty()).then(|| Labels::new(metadata.sources));
        Ok(Spec {
            repeats_labels: !labels.are_fixed() || !metadata.iter().all(Labels::are_fixed),
            labels,
            metadata,
            line: Line {
                format: self.format,
                single_key: self.single_key,
                write_value: fluent_bit_value,
                omissions,
                draft: Draft::default(),
            },
            tenants: Tenants::Field(self.tenant_key, self.tenant),
            writer: build.environment.json_writer(),
            token_file: None,
            workers: None,
        })
    }
}

/// Labels, and the fields that leave the line for them.
#[derive(Default)]
struct Gathered {
    sources: Vec<Source>,
    omissions: Vec<Omission>,
}

impl Gathered {
    fn add(&mut self, item: &str) -> Result<(), String> {
        if item.starts_with('$') {
            return self.add_field(item);
        }
        match item.split_once('=').map(|(name, value)| (name.trim(), value.trim())) {
            None | Some(("", _) | (_, "")) => Err(format!("`{item}` is neither name=value nor $field")),
            Some((name, value)) if value.starts_with('$') => self.add_template(name, value),
            Some((name, value)) => {
                self.sources.push(Source::Fixed(Name::new(name), value.into()));
                Ok(())
            }
        }
    }

    /// `$a['b'][0]` makes the label `a_b_0`.
    fn add_field(&mut self, path: &str) -> Result<(), String> {
        let field = field(path)?;
        let steps = field.steps().iter().map(|step| match step {
            Step::Key(key) => format!("_{key}"),
            Step::Index(index) | Step::FromEnd(index) => format!("_{index}"),
        });
        self.add_template(&steps.fold(field.key().to_owned(), |name, step| name + &step), path)
    }

    fn add_template(&mut self, name: &str, text: &str) -> Result<(), String> {
        let template = Template::parse(text)?;
        let used = Accessor::from_path(text).ok().filter(|_| template.reads_record());
        self.omissions.extend(used.map(RecordKey).map(Omission::always));
        self.sources.push(Source::Template(Name::new(name), template));
        Ok(())
    }

    fn add_map(&mut self, path: &str) -> Result<(), String> {
        let map = field(path)?;
        self.omissions.push(Omission { key: RecordKey(map.clone()), applies: |value| value.as_map().is_some() });
        self.sources.push(Source::Entries(map));
        Ok(())
    }

    fn omit(&mut self, path: &str) -> Result<(), String> {
        self.omissions.push(Omission::always(RecordKey(Accessor::from_path(path)?)));
        Ok(())
    }

    fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let text = fs::read_to_string(path).map_err(|error| format!("can't read {}: {error}", path.display()))?;
        let map = serde_json::from_str(text.trim_start_matches('\u{feff}'));
        self.add_mapped("", &map.map_err(|error| format!("{} holds no JSON object: {error}", path.display()))?)
    }

    fn add_mapped(&mut self, parent: &str, map: &serde_json::Map<String, serde_json::Value>) -> Result<(), String> {
        map.iter().try_for_each(|(key, value)| {
            let path = match parent {
                "" => format!("${key}"),
                _ => format!("{parent}['{}']", key.replace('\'', "''")),
            };
            match value {
                serde_json::Value::String(name) => self.add_template(name, &path),
                serde_json::Value::Object(inner) => self.add_mapped(&path, inner),
                _ => Err(format!("the value of `{key}` is neither a label's name nor a map")),
            }
        })
    }
}

fn field(path: &str) -> Result<Accessor, String> {
    if path.starts_with('$') { Accessor::from_path(path) } else { Err(format!("`{path}` must start with `$`")) }
}

//! The options of `es` and `opensearch`.

mod documents;
#[cfg(test)]
mod tests;

use std::time::Duration;

use skidway_aws_auth::AwsAuthOptions;
use skidway_http::headers::component;
use skidway_net::{ClientOptions, ClientTlsOptions, Connector, DestinationOptions};
use skidway_options::{Entry, Node, Options, Reported, Secret, Section, options, unknown_keys};
use skidway_plugin::{Build, Output, OutputPlugin};
use skidway_push::fluent_bit::{Compress, CompressOptions};
use skidway_select::{Accessor, Template};

use self::documents::{Documents, Id, Index, Scratch, TimeFormat, murmur_id, xxh3_id};
use crate::bulk::Operation;
use crate::calendar::Calendar;
use crate::node::{NodeSpec, cloud_address};
use crate::output::{Elastic, Spec};
use crate::{Product, parsed};

const PORT: u16 = 9200;
const NODE_REST: Duration = Duration::from_secs(60);

pub const ES: OutputPlugin = OutputPlugin {
    name: "es",
    help: "Indexes records in Elasticsearch, by default on port 9200.",
    options: &[
        DestinationOptions::TABLE,
        DocumentOptions::TABLE,
        RequestOptions::TABLE,
        ElasticOptions::TABLE,
        CompressOptions::TABLE,
        AwsAuthOptions::TABLE,
        ClientTlsOptions::TABLE,
        ClientOptions::TABLE,
    ],
    build: |build| output(build, Product::Elasticsearch),
};

pub const OPENSEARCH: OutputPlugin = OutputPlugin {
    name: "opensearch",
    help: "Indexes records in OpenSearch, by default on port 9200.",
    options: &[
        DestinationOptions::TABLE,
        DocumentOptions::TABLE,
        RequestOptions::TABLE,
        CompressOptions::TABLE,
        AwsAuthOptions::TABLE,
        ClientTlsOptions::TABLE,
        ClientOptions::TABLE,
    ],
    build: |build| output(build, Product::OpenSearch),
};

options! {
    struct DocumentOptions {
        /// The index or data stream. `%Y` and the like are filled from the clock, in UTC. In `opensearch` it may hold
        /// `$TAG`, `$TAG[n]` and fields such as `$app` instead.
        "index" => index: String = "fluent-bit",
        /// The documents' `_type`. It is left out once a server has turned it down.
        "type" => type_name: String = "_doc",
        /// Whether `_type` is left out from the start.
        "suppress_type_name" => suppresses_type: bool = "off",
        /// Whether the index is a prefix and the record's date, in place of `index`.
        "logstash_format" => is_logstash: bool = "off",
        /// That prefix.
        "logstash_prefix" => prefix: String = "logstash",
        /// The field with the prefix. Where it is absent, empty or holds a quote, a backslash or a control character,
        /// `logstash_prefix` counts.
        "logstash_prefix_key" => prefix_key: String = "",
        /// What stands between the prefix and the date.
        "logstash_prefix_separator" => separator: String = "-",
        /// The date's format, in UTC.
        "logstash_dateformat" => date_format: String = "%Y.%m.%d",
        /// Whether the clock stands in for the record's time, in the index's name and under `time_key`.
        "current_time_index" => uses_clock: bool = "off",
        /// The key that gets the time, unless the record has it.
        "time_key" => time_key: String = "@timestamp",
        /// The time's format, in UTC. The fraction and a `Z` follow it.
        "time_key_format" => time_format: String = "%Y-%m-%dT%H:%M:%S",
        /// Whether that fraction has nine digits rather than three.
        "time_key_nanos" => has_nanos: bool = "off",
        /// Whether each document gets the tag.
        "include_tag_key" => has_tag: bool = "off",
        /// The key that gets the tag, unless the record has it.
        "tag_key" => tag_key: String = "flb-key",
        /// Whether dots in keys become underscores, at every depth.
        "replace_dots" => replaces_dots: bool = "off",
        /// The bulk action. `update` and `upsert` need an id, and a record without one becomes a dead letter.
        "write_operation" => operation: Operation = "create",
        /// The field whose text is the document's id.
        "id_key" => id_key: String = "",
        /// Whether the id is a hash of the document, so that a second try stores no duplicate. Equal records with the
        /// same time are then stored once.
        "generate_id" => generates_id: bool = "off",
    }
}

options! {
    struct RequestOptions {
        /// What stands before `/_bulk`, for a server behind a reverse proxy.
        "path" => path: String = "",
        /// The ingest pipeline.
        "pipeline" => pipeline: String = "",
        /// The user for basic authentication.
        "http_user" => user: String = "",
        /// That user's password.
        "http_passwd" => password: Secret = "",
        /// Whether each request's body is printed to standard output.
        "trace_output" => prints_requests: bool = "off",
    }
    no_effect: ["buffer_size", "trace_error"],
}

options! {
    struct ElasticOptions {
        /// An API key, in Base64. It counts without `http_user`.
        "http_api_key" => api_key: Secret = "",
        /// The Cloud ID of a deployment of Elastic Cloud, in place of `host` and `port`.
        "cloud_id" => cloud_id: String = "",
        /// `USER:PASSWORD` for that deployment.
        "cloud_auth" => cloud_login: Secret = "",
        /// A file that lists several nodes, or the name of a list under `upstream_servers`. They take turns, and stand
        /// in for each other. A node may set any of this output's options for itself.
        "upstream" => upstream: Option<Node>,
    }
}

fn output(build: &mut Build<'_>, product: Product) -> Result<Box<dyn Output>, Reported> {
    let nodes = match build.section.get("upstream").filter(|entry| entry.value.as_text() != Some("")) {
        Some(upstream) => upstream_nodes(build, upstream, product)?,
        None => vec![node(build, product)?],
    };
    let prints_requests = build.options::<RequestOptions>()?.prints_requests;
    let spec = Spec { nodes, rest: NODE_REST, final_errors: Vec::new(), prints_requests };
    Ok(Elastic::output(spec, build.instance.log.clone()))
}

/// The config's reader has put the nodes in the place of the file's or the list's name.
fn upstream_nodes(
    build: &mut Build<'_>,
    upstream: &Entry,
    product: Product,
) -> Result<Vec<(NodeSpec, Documents)>, Reported> {
    let sections: Option<Vec<Section>> = upstream.value.items().iter().map(|it| it.as_section("the node")).collect();
    let Some(sections) = sections.filter(|all| !all.is_empty() && all.iter().all(|it| it.get("host").is_some())) else {
        return Err(build.error_at("upstream", "`upstream` must list nodes, each with a host"));
    };
    let read = |mut section: Section| {
        section.entries.retain(|entry| !entry.key.eq_ignore_ascii_case("name"));
        for (entry, message) in unknown_keys(&section, ES.options) {
            build.diagnostics.warn(&entry.place, message);
        }
        let is_inherited =
            |entry: &&Entry| section.get(&entry.key).is_none() && !entry.key.eq_ignore_ascii_case("cloud_id");
        let inherited: Vec<_> = build.section.entries.iter().filter(is_inherited).cloned().collect();
        section.entries.extend(inherited);
        let (instance, environment, diagnostics) =
            (build.instance.clone(), &mut *build.environment, &mut *build.diagnostics);
        node(&mut Build { section: &section, instance, environment, diagnostics }, product)
    };
    sections.into_iter().map(read).collect()
}

fn node(build: &mut Build<'_>, product: Product) -> Result<(NodeSpec, Documents), Reported> {
    let documents = build.options::<DocumentOptions>().and_then(|options| options.lower(build, product));
    let (request, elastic) = (build.options::<RequestOptions>(), build.options::<ElasticOptions>());
    let (compress, aws) = (build.options::<CompressOptions>(), build.options::<AwsAuthOptions>());
    let (mut connector, request, elastic) = (Connector::read(build, PORT)?, request?, elastic?);
    if !elastic.cloud_id.is_empty() {
        connector.address = cloud_address(&elastic.cloud_id).map_err(|why| build.error_at("cloud_id", why))?;
        if connector.tls.is_none() {
            build.warn_at("cloud_id", "Elastic Cloud needs `tls on`");
        }
    }
    let mut node = NodeSpec::new(connector, &request.path, "Fluent-Bit");
    node.signer = aws?.lower(build, &node.connector, Some("es"))?;
    node.compresses = compress?.compress == Compress::Gzip;
    if !request.pipeline.is_empty() {
        let slash = if product == Product::OpenSearch { "/" } else { "" };
        node.bulk_path = format!("/_bulk{slash}?pipeline={}", component(&request.pipeline));
    }
    match (&*request.user, elastic.api_key.expose(), elastic.cloud_login.expose()) {
        ("", "", "") => {}
        ("", "", login) => node.log_in_to_cloud(login).map_err(|why| build.error_at("cloud_auth", why))?,
        ("", key, _) => node.use_api_key(key),
        (user, ..) => node.log_in(user, request.password.expose()),
    }
    Ok((node, documents?))
}

impl DocumentOptions {
    fn lower(self, build: &mut Build<'_>, product: Product) -> Result<Documents, Reported> {
        let (index, id) = (self.index(build, product), self.id(build, product));
        if self.has_tag && self.tag_key == self.time_key {
            return Err(build.error_at("tag_key", "`tag_key` and `time_key` name the same key"));
        }
        Ok(Documents {
            operation: self.operation,
            index: index?,
            type_name: Some(self.type_name).filter(|name| !self.suppresses_type && !name.is_empty()),
            id: id?,
            time_key: self.time_key,
            time_format: TimeFormat {
                seconds: Calendar::new(&self.time_format),
                digits: if self.has_nanos { 9 } else { 3 },
            },
            uses_clock: self.uses_clock,
            tag_key: self.has_tag.then_some(self.tag_key),
            replaces_dots: self.replaces_dots,
            writer: build.environment.json_writer(),
            scratch: Scratch::default(),
        })
    }

    fn index(&self, build: &mut Build<'_>, product: Product) -> Result<Index, Reported> {
        if self.is_logstash {
            let path = format!("${}", self.prefix_key.strip_prefix('$').unwrap_or(&self.prefix_key));
            let own_prefix = (!self.prefix_key.is_empty()).then(|| parsed(build, "logstash_prefix_key", &path));
            let (prefix, separator, date) =
                (self.prefix.clone(), self.separator.clone(), Calendar::new(&self.date_format));
            Ok(Index::Logstash { own_prefix: own_prefix.transpose()?, prefix, separator, date })
        } else if self.index.is_empty() {
            Err(build.error_at("index", "`index` is empty"))
        } else if product == Product::OpenSearch && self.index.contains('$') {
            parsed::<Template>(build, "index", &self.index).map(Index::FromRecord)
        } else {
            Ok(Index::Dated(Calendar::new(&self.index)))
        }
    }

    fn id(&self, build: &mut Build<'_>, product: Product) -> Result<Id, Reported> {
        if !self.id_key.is_empty() {
            if self.generates_id {
                build.warn_at("generate_id", "`generate_id` has no effect beside `id_key`");
            }
            parsed::<Accessor>(build, "id_key", &self.id_key).map(Id::Field)
        } else if self.generates_id {
            Ok(Id::Hash(if product == Product::OpenSearch { xxh3_id } else { murmur_id }))
        } else if self.operation.needs_id() {
            Err(build.error_at("write_operation", "`update` and `upsert` need `id_key` or `generate_id`"))
        } else {
            Ok(Id::None)
        }
    }
}

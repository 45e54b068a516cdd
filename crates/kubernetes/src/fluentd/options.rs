//! The options of Fluentd's `kubernetes_metadata` filter.

use std::path::PathBuf;
use std::time::Duration;

use skidway_fluentd_base::{Array, Bool, Regexp};
use skidway_net::{Authorities, ClientTls, Identity};
use skidway_options::{Reported, options};
use skidway_plugin::Build;

use crate::Preload;
use crate::cluster::{ClusterSpec, Endpoint, MaxAge, TokenSource};

/// With `watch`, what the watch doesn't cover is fetched at least this often.
const UNWATCHED_MAX_AGE: Duration = Duration::from_secs(60);
const TOKEN_LIFETIME: Duration = Duration::from_secs(60);
/// Stands in `master_url` where pods are preloaded and no server is named.
const URL_IN_CLUSTER: &str = "https://kubernetes.default.svc:443/api";

options! {
    pub struct RecordOptions {
        /// Takes `namespace`, `pod_name`, `container_name`, and `docker_id` or `pod_uuid` from the tag. The default
        /// fits the files in `/var/log/containers` and `/var/log/pods`.
        "tag_to_kubernetes_name_regexp" => tag_pattern: Option<Regexp>,
        /// Take the names from a record's own `kubernetes` and `docker` fields, if it has them.
        "lookup_from_k8s_field" => lookup_from_k8s_field: Bool = "true",
        /// Take the names from a record's `CONTAINER_NAME` and `CONTAINER_ID_FULL`, if it has them.
        "use_journal" => use_journal: Bool = "false",
        /// Takes `namespace`, `pod_name` and `container_name` from `CONTAINER_NAME`. The default fits Docker's names.
        "container_name_to_kubernetes_name_regexp" => journal_pattern: Option<Regexp>,
        /// Add the annotations whose keys match one of these.
        "annotation_match" => annotation_match: Array<Regexp> = "[]",
        /// Add no labels.
        "skip_labels" => skip_labels: Bool = "false",
        /// Leave out the pod's labels.
        "skip_pod_labels" => skip_pod_labels: Bool = "false",
        /// Leave out the namespace's labels.
        "skip_namespace_labels" => skip_namespace_labels: Bool = "false",
        /// Leave out the container's image.
        "skip_container_metadata" => skip_container_metadata: Bool = "false",
        /// Leave out `master_url`.
        "skip_master_url" => skip_master_url: Bool = "false",
        /// Add nothing of the namespace, and don't fetch it.
        "skip_namespace_metadata" => skip_namespace_metadata: Bool = "false",
        /// Add the kind and name of the pod's owners, as `ownerrefs`.
        "include_ownerrefs_metadata" => include_ownerrefs: Bool = "false",
        /// Put the records of a namespace that no longer exists in the orphans' namespace.
        "allow_orphans" => allow_orphans: Bool = "true",
        /// The name of the orphans' namespace.
        "orphaned_namespace_name" => orphaned_name: String = ".orphaned",
        /// Its id.
        "orphaned_namespace_id" => orphaned_id: String = "orphaned",
        /// Replace the dots in the keys of labels and annotations.
        "de_dot" => de_dot: Bool = "false",
        /// What replaces a dot.
        "de_dot_separator" => dot_separator: String = "_",
        /// Replace the slashes in the keys of labels and annotations.
        "de_slash" => de_slash: Bool = "false",
        /// What replaces a slash.
        "de_slash_separator" => slash_separator: String = "__",
    }
    last_wins: true,
}

options! {
    pub struct ClusterOptions {
        /// The API server. Without it, the one in `KUBERNETES_SERVICE_HOST`; with neither, only the tag's names are
        /// added.
        "kubernetes_url" => url: Option<String>,
        /// The version of the API, of which there is one.
        "apiVersion" => api_version: String = "v1",
        /// The folder of the service account's `ca.crt`, `token` and `namespace`.
        "secret_dir" => secret_dir: PathBuf = "/var/run/secrets/kubernetes.io/serviceaccount",
        /// The certificates of the cluster's authority. Without it, those in `secret_dir`, else the system's.
        "ca_file" => ca_file: Option<String>,
        /// Whether the server's certificate is checked.
        "verify_ssl" => verify: Bool = "true",
        /// A certificate to show the server.
        "client_cert" => certificate: Option<String>,
        /// That certificate's key.
        "client_key" => key: Option<String>,
        /// The file with the bearer token. Without it, the one in `secret_dir`.
        "bearer_token_file" => token_file: Option<String>,
        /// The seconds that connecting may take.
        "open_timeout" => open_timeout: u32 = "3",
        /// The seconds that an answer may stall.
        "read_timeout" => read_timeout: u32 = "10",
        /// Whether the node's pods and the namespaces are watched.
        "watch" => watch: Bool = "true",
        /// How many pods and namespaces are kept, besides the node's running pods.
        "cache_size" => cache_size: u32 = "1000",
        /// The seconds after which what no watch covers is fetched again; if negative, never. With `watch`, at most 60.
        "cache_ttl" => cache_ttl: i64 = "3600",
    }
    no_effect: ["ignore_nil", "ssl_partial_chain", "stats_interval", "watch_retry_*"],
    refused: ["test_api_adapter" => "it loads Ruby code for the plugin's own tests"],
    last_wins: true,
}

impl ClusterOptions {
    /// The API server's URL, and how to ask it; `None` if there is none.
    pub fn lower(self, of: &RecordOptions, build: &mut Build<'_>) -> Result<Option<(String, ClusterSpec)>, Reported> {
        let preload = build.definitions::<Preload>().0.clone();
        let url = self.url.or_else(Endpoint::url_in_pod).filter(|url| !url.is_empty());
        let Some(url) = url.or_else(|| preload.is_some().then(|| URL_IN_CLUSTER.into())) else { return Ok(None) };
        if self.api_version != "v1" {
            return Err(build.error_at("apiVersion", "bad `apiVersion`: pods and namespaces have only v1"));
        }
        let path = |text: Option<String>| text.filter(|text| !text.is_empty()).map(PathBuf::from);
        let identity = match (path(self.certificate), path(self.key)) {
            (Some(certificate), Some(key)) => Some(Identity { certificate, key, password: None }),
            (None, None) => None,
            _ => return Err(build.error_at("client_cert", "`client_cert` and `client_key` go together")),
        };
        let ca_file = path(self.ca_file).or_else(|| Some(self.secret_dir.join("ca.crt")).filter(|file| file.exists()));
        let authorities = self.verify.0.then(|| Authorities { files: ca_file.into_iter().collect(), folder: None });
        let api = Endpoint::from_url(&url, ClientTls { authorities, identity, ..ClientTls::default() });
        let mut api = api.map_err(|why| build.error_at("kubernetes_url", format!("bad `kubernetes_url`: {why}")))?;
        api.connector.net.connect_timeout = Duration::from_secs(self.open_timeout.max(1).into());
        api.connector.net.io_timeout = Duration::from_secs(self.read_timeout.max(1).into());
        let ttl = u64::try_from(self.cache_ttl).ok().map(Duration::from_secs);
        let max_age = MaxAge(ttl.into_iter().chain(self.watch.0.then_some(UNWATCHED_MAX_AGE)).min());
        let spec = ClusterSpec {
            api,
            kubelet: None,
            token: TokenSource::File(path(self.token_file).unwrap_or_else(|| self.secret_dir.join("token"))),
            token_lifetime: TOKEN_LIFETIME,
            namespace_file: self.secret_dir.join("namespace"),
            preload,
            watches: self.watch.0,
            pods: Some(max_age),
            namespaces: (!of.skip_namespace_metadata.0).then_some(max_age),
            // Below some size, what records wait for would be pushed out before they have it.
            capacity: self.cache_size.max(256) as usize,
        };
        Ok(Some((url, spec)))
    }
}

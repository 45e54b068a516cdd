//! The options of Fluent Bit's `kubernetes` filter.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use skidway_net::{Authorities, ClientTls, unless_zero};
use skidway_options::{Located, Reported, options};
use skidway_plugin::Build;

use crate::cluster::{ClusterSpec, Endpoint, MaxAge, TokenSource};

/// Without a limit in the config, a pod that no watch covers is fetched this often.
const POD_MAX_AGE: Duration = Duration::from_secs(300);
const CAPACITY: usize = 1000;

options! {
    pub struct RecordOptions {
        /// What stands before the name of the log file in a tag.
        "kube_tag_prefix" => tag_prefix: String = "kube.var.log.containers.",
        /// A parser that takes `namespace_name`, `pod_name`, `container_name` and `docker_id` from the rest of the tag.
        "regex_parser" => regex_parser: Option<Located<String>>,
        /// Take the names from each record's `CONTAINER_NAME`, as Docker writes it to the journal, and not from the tag.
        "use_journal" => use_journal: bool = "off",
        /// Add only the names that the tag holds, and ask no one.
        "use_tag_for_meta" => use_tag_for_meta: bool = "off",
        /// Add a `kubernetes` field that holds only the time, and ask no one. For tests.
        "dummy_meta" => dummy_meta: bool = "off",
        /// Add the pod's labels.
        "labels" => labels: bool = "on",
        /// Add the pod's annotations.
        "annotations" => annotations: bool = "on",
        /// Add the pod's `ownerReferences`.
        "owner_references" => owner_references: bool = "off",
        /// Add the namespace's labels, under `kubernetes_namespace`.
        "namespace_labels" => namespace_labels: bool = "off",
        /// Add the namespace's annotations, under `kubernetes_namespace`.
        "namespace_annotations" => namespace_annotations: bool = "off",
        /// Add nothing of the pod.
        "namespace_metadata_only" => namespace_metadata_only: bool = "off",
        /// If `log` is a JSON object, or fits the parser, add its fields to the record.
        "merge_log" => merge_log: bool = "off",
        /// The parser for `merge_log`, in the place of JSON.
        "merge_parser" => merge_parser: Option<Located<String>>,
        /// The key under which the merged fields go.
        "merge_log_key" => merge_log_key: Option<String>,
        /// Take line ends off the merged strings.
        "merge_log_trim" => merge_log_trim: bool = "on",
        /// Keep `log` once it is merged.
        "keep_log" => keep_log: bool = "on",
        /// Let a pod choose the parser for `merge_log`, with the annotation `fluentbit.io/parser`.
        "k8s-logging.parser" => allows_parser: bool = "off",
        /// Let a pod have its records dropped, with the annotation `fluentbit.io/exclude`.
        "k8s-logging.exclude" => allows_exclude: bool = "off",
    }
    last_wins: true,
}

options! {
    pub struct ClusterOptions {
        /// The API server. Without it, the one in `KUBERNETES_SERVICE_HOST`, else `https://kubernetes.default.svc`.
        "kube_url" => url: Option<String>,
        /// The certificates of the cluster's authority.
        "kube_ca_file" => ca_file: PathBuf = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt",
        /// A folder of further authorities.
        "kube_ca_path" => ca_path: Option<PathBuf>,
        /// Whether the server's certificate is checked.
        "tls.verify" => verify: bool = "on",
        /// Whether the certificate must name the host. Without it, yes, except for a kubelet on loopback.
        "tls.verify_hostname" => verify_hostname: Option<bool>,
        /// The name to ask for and to check, if it isn't the host's.
        "tls.vhost" => vhost: Option<String>,
        /// The file with the bearer token.
        "kube_token_file" => token_file: PathBuf = "/var/run/secrets/kubernetes.io/serviceaccount/token",
        /// A shell command that prints the token, in the place of the file.
        "kube_token_command" => token_command: Option<String>,
        /// How long a token is used. One that the server refuses is renewed at once.
        "kube_token_ttl" => token_ttl: Duration = "10m",
        /// The file with the namespace of the agent's own pod, which tells the node.
        "kube_namespace_file" => namespace_file: PathBuf = "/var/run/secrets/kubernetes.io/serviceaccount/namespace",
        /// Ask the kubelet for pods, and not the API server.
        "use_kubelet" => use_kubelet: bool = "off",
        /// The kubelet's host.
        "kubelet_host" => kubelet_host: String = "127.0.0.1",
        /// The kubelet's port.
        "kubelet_port" => kubelet_port: u16 = "10250",
        /// A folder of `NAMESPACE_POD.meta` and `NAMESPACE.namespace_meta` files, which stand in for the cluster's
        /// answers.
        "kube_meta_preload_cache_dir" => preload: Option<PathBuf>,
        /// How often a pod that no watch covers is fetched again; with 0, every 5 minutes.
        "kube_meta_cache_ttl" => pod_ttl: Duration = "0",
        /// How often a namespace that no watch covers is fetched again; with 0, never.
        "kube_meta_namespace_cache_ttl" => namespace_ttl: Duration = "15m",
    }
    no_effect: ["buffer_size", "cache_use_docker_id", "dns_retries", "dns_wait_time", "tls.debug"],
    last_wins: true,
}

impl RecordOptions {
    pub fn wants_namespace(&self) -> bool {
        self.namespace_labels || self.namespace_annotations
    }

    pub fn wants_pod(&self) -> bool {
        !self.namespace_metadata_only && !self.use_tag_for_meta
    }
}

impl ClusterOptions {
    /// `None` if there is nothing to ask the cluster.
    pub fn lower(self, records: &RecordOptions, build: &mut Build<'_>) -> Result<Option<ClusterSpec>, Reported> {
        if records.dummy_meta || !records.wants_pod() && !records.wants_namespace() {
            return Ok(None);
        }
        let url = self.url.clone().or_else(Endpoint::url_in_pod).unwrap_or("https://kubernetes.default.svc".into());
        let api = Endpoint::from_url(&url, self.tls(true));
        let api = api.map_err(|why| build.error_at("kube_url", format!("bad `kube_url`: {why}")))?;
        Ok(Some(ClusterSpec {
            api,
            kubelet: self.use_kubelet.then(|| self.kubelet()),
            token: self.token_command.map_or(TokenSource::File(self.token_file), TokenSource::Command),
            token_lifetime: self.token_ttl,
            namespace_file: self.namespace_file,
            preload: self.preload.map(|folder| build.environment.find_file(&folder)),
            watches: true,
            pods: records.wants_pod().then(|| MaxAge(unless_zero(self.pod_ttl).or(Some(POD_MAX_AGE)))),
            namespaces: records.wants_namespace().then(|| MaxAge(unless_zero(self.namespace_ttl))),
            capacity: CAPACITY,
        }))
    }

    /// A kubelet's certificate names the node, and never the loopback address.
    fn kubelet(&self) -> Endpoint {
        let host = self.kubelet_host.trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        // As in Fluent Bit, preloaded files mean a test, whose kubelet has no TLS.
        let is_plain = is_local && self.preload.is_some();
        Endpoint::new(host, self.kubelet_port, (!is_plain).then(|| self.tls(!is_local)))
    }

    fn tls(&self, checks_name: bool) -> ClientTls {
        let has_file = self.ca_path.is_none() || self.ca_file.exists();
        let files = has_file.then(|| self.ca_file.clone()).into_iter().collect();
        ClientTls {
            authorities: self.verify.then(|| Authorities { files, folder: self.ca_path.clone() }),
            checks_name: self.verify_hostname.unwrap_or(checks_name),
            server_name: self.vhost.clone(),
            ..ClientTls::default()
        }
    }
}

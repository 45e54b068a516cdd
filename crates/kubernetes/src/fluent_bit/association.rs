//! `aws_use_pod_association`: the service that Amazon's CloudWatch agent says a pod belongs to.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use foldhash::HashMap;
use parking_lot::Mutex;
use skidway_net::{Authorities, ClientTls, Identity, unless_zero};
use skidway_options::options;
use skidway_plugin::{Context, Level, Log, Result};

use crate::cluster::{Client, Endpoint, Task, Token, TokenSource, variable};
use crate::json::Document;
use crate::layout::Map;
use crate::object::Object;

options! {
    #[derive(Clone)]
    pub struct AssociationOptions {
        /// Add the `aws_entity_*` fields, with the service that the CloudWatch agent gives for the pod.
        "aws_use_pod_association" | "use_pod_association" => is_on: bool = "off",
        /// The CloudWatch agent's host.
        "aws_pod_association_host" => host: String = "cloudwatch-agent.amazon-cloudwatch",
        /// Its port.
        "aws_pod_association_port" => port: u16 = "4311",
        /// The path of its map from pods to services.
        "aws_pod_association_endpoint" => path: String = "/kubernetes/pod-to-service-env-map",
        /// The authority of its certificate.
        "aws_pod_association_host_server_ca_file" => ca_file: PathBuf =
            "/etc/amazon-cloudwatch-observability-agent-server-cert/tls-ca.crt",
        /// The certificate to show it.
        "aws_pod_association_host_client_cert_file" => certificate: PathBuf =
            "/etc/amazon-cloudwatch-observability-agent-client-cert/client.crt",
        /// That certificate's key.
        "aws_pod_association_host_client_key_file" => key: PathBuf =
            "/etc/amazon-cloudwatch-observability-agent-client-cert/client.key",
        /// Whether its certificate is checked.
        "aws_pod_association_host_tls_verify" => verify: bool = "on",
        /// How often the map is fetched.
        "aws_pod_service_map_refresh_interval" => period: Duration = "60",
        /// How long the map is used while it can't be fetched; with 0, for any time.
        "aws_pod_service_map_ttl" => lifetime: Duration = "0",
        /// With `.map` added, a file that stands in for the agent.
        "aws_pod_service_preload_cache_dir" => preload: Option<String>,
        /// The value of `aws_entity_platform`. Without it, `eks` or `k8s`, by who issued the token.
        "set_platform" => platform: Option<String>,
    }
    no_effect: ["aws_pod_association_host_tls_debug"],
    last_wins: true,
}

/// The agent's names and the records'.
const FIELDS: [(&str, &str); 3] = [
    ("ServiceName", "aws_entity_service_name"),
    ("Environment", "aws_entity_environment"),
    ("ServiceNameSource", "aws_entity_name_source"),
];

/// By the name of the pod, the values of [`FIELDS`].
type Services = HashMap<String, [Option<String>; 3]>;

pub struct Association {
    options: AssociationOptions,
    platform: String,
    /// With the number of times that they have changed.
    services: Arc<Mutex<(Services, u64)>>,
    task: Option<Task>,
}

impl Association {
    pub fn new(options: AssociationOptions, token_file: &Path) -> Association {
        let is_eks = || issuer(token_file).is_some_and(|issuer| issuer.contains("oidc.eks."));
        let platform = options.platform.clone().unwrap_or_else(|| if is_eks() { "eks" } else { "k8s" }.into());
        Association { options, platform, services: Arc::default(), task: None }
    }

    pub fn start(&mut self, log: Log) -> Result<()> {
        let (options, services) = (self.options.clone(), self.services.clone());
        match &options.preload {
            Some(start) => {
                let path = format!("{start}.map");
                let document = std::fs::read(&path).map_err(Into::into).and_then(Document::parse);
                services.lock().0 = read(&document.with_context(|| format!("can't use {path}"))?);
            }
            None => self.task = Some(Task::start(move || poll(options, services, log))?),
        }
        Ok(())
    }

    pub fn revision(&self) -> u64 {
        self.services.lock().1
    }

    pub fn describe(&self, name: &str, pod: &Object, fields: &mut Map<'_>) {
        if let Some(values) = self.services.lock().0.get(name) {
            FIELDS.iter().zip(values).for_each(|((_, key), value)| fields.text(key, value.as_ref()));
        }
        fields.text("aws_entity_platform", Some(&self.platform));
        fields.text("aws_entity_cluster", variable("CLUSTER_NAME"));
        fields.text("aws_entity_workload", Some(pod.owners.first().map_or(name, |(kind, name)| workload(kind, name))));
    }
}

/// A Deployment names its ReplicaSets with a hash, in an alphabet without vowels.
fn workload<'a>(kind: &str, owner: &'a str) -> &'a str {
    let is_hash =
        |hash: &str| (6..=10).contains(&hash.len()) && hash.chars().all(|c| "bcdfghjklmnpqrstvwxz2456789".contains(c));
    owner.rsplit_once('-').filter(|(_, hash)| kind == "ReplicaSet" && is_hash(hash)).map_or(owner, |(name, _)| name)
}

fn issuer(token_file: &Path) -> Option<String> {
    let token = std::fs::read_to_string(token_file).ok()?;
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Document::parse(claims).ok()?.root().at("iss").text()
}

fn read(document: &Document) -> Services {
    let all = document.root().entries();
    let all = all.map(|(pod, of)| (pod, FIELDS.map(|(key, _)| of.at(key).text().filter(|text| !text.is_empty()))));
    all.filter(|(_, [name, environment, _])| name.is_some() || environment.is_some()).collect()
}

async fn poll(options: AssociationOptions, services: Arc<Mutex<(Services, u64)>>, log: Log) {
    let tls = ClientTls {
        authorities: options.verify.then(|| Authorities { files: vec![options.ca_file], folder: None }),
        identity: Some(Identity { certificate: options.certificate, key: options.key, password: None }),
        ..ClientTls::default()
    };
    let no_token = Rc::new(Token::new(TokenSource::None, Duration::ZERO));
    let mut client = Client::new(Endpoint::new(&options.host, options.port, Some(tls)), no_token);
    let mut fetched = Instant::now();
    loop {
        let news = match client.get(&options.path).await {
            Ok(document) => {
                fetched = Instant::now();
                Some(read(&document))
            }
            Err(error) => {
                log.sparingly(Level::Warn, format_args!("can't get the services of the pods: {error:#}"));
                unless_zero(options.lifetime).filter(|&limit| fetched.elapsed() > limit).map(|_| Services::default())
            }
        };
        if let Some(news) = news.filter(|news| *news != services.lock().0) {
            let mut services = services.lock();
            *services = (news, services.1 + 1);
        }
        tokio::time::sleep(options.period.max(Duration::from_secs(1))).await;
    }
}

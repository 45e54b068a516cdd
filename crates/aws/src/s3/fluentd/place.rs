//! The options that say where the bucket is, and whose credentials open it.

use std::net::IpAddr;
use std::path::PathBuf;

use skidway_aws_auth::{Endpoint, Region, Source};
use skidway_fluentd_base::{Bool, Nested};
use skidway_net::Authorities;
use skidway_options::{Filled, Reported, Secret, options};
use skidway_plugin::Build;

use crate::access::{FluentdAccess, ProxyUrl, RoleSection};
use crate::s3::bucket::{Bucket, xml_escaped};

options! {
    pub struct BucketOptions {
        /// The bucket.
        "s3_bucket" => name: Filled<String>,
        /// The bucket's region. Without it, `AWS_REGION`, else `us-east-1`.
        "s3_region" => region: Filled<Region> = "",
        /// Where the store is, if not at AWS.
        "s3_endpoint" => endpoint: Filled<Endpoint> = "",
        /// Whether the bucket is named in the path, and not in the host.
        "force_path_style" => is_in_path: Bool = "false",
        /// Whether to use the bucket's accelerated endpoint.
        "enable_transfer_acceleration" => is_accelerated: Bool = "false",
        /// Whether to use the endpoint that has IPv6 too.
        "enable_dual_stack" => is_dual_stack: Bool = "false",
        /// A proxy's URL. Without it, that in `HTTP_PROXY`.
        "proxy_uri" => proxy: Filled<ProxyUrl> = "",
        /// A PEM file of the authorities to trust instead of the system's.
        "ssl_ca_bundle" => ca_file: Filled<PathBuf> = "",
        /// A folder of such files.
        "ssl_ca_directory" => ca_folder: Filled<PathBuf> = "",
        /// Whether a bucket that turns out to be missing is created.
        "auto_create_bucket" => creates: Bool = "true",
        /// With `false`, the bucket is never created.
        "check_bucket" => checks: Bool = "true",
        /// The bucket's lifecycle rules, which replace those that it has.
        "<bucket_lifecycle_rule>" => rules: Vec<Nested<Rule>>,
    }
    no_effect: ["check_apikey_on_start", "use_bundled_cert", "signature_version"],
}

options! {
    pub struct Rule {
        /// The rule's name.
        "id" => id: String,
        /// The start of the keys that it is for.
        "prefix" => prefix: String = "",
        /// After how many days objects are deleted.
        "expiration_days" => days: u32,
    }
}

options! {
    pub struct SourceOptions {
        /// A role to assume, with the access key if one is set.
        "<assume_role_credentials>" => role: Option<Nested<RoleSection>>,
        /// The profile to take credentials from.
        "aws_profile" => profile: Filled<String> = "",
        /// A command that prints credentials.
        "aws_credential_process" => process: Filled<Secret> = "",
        /// Takes credentials from the container's or the instance's role.
        "<instance_profile_credentials>" => instance: Option<Nested<InstanceSection>>,
        /// Takes credentials from a shared credentials file.
        "<shared_credentials>" => shared: Option<Nested<SharedSection>>,
    }
    no_effect: ["aws_iam_retries"],
}

options! {
    pub struct InstanceSection {
        /// The metadata service's address, if not the usual one.
        "ip_address" => address: Option<String>,
        /// The port at that address.
        "port" => port: u16 = "80",
    }
    no_effect: ["retries", "http_open_timeout", "http_read_timeout"],
}

options! {
    pub struct SharedSection {
        /// The file, if not `~/.aws/credentials`.
        "path" => file: Filled<PathBuf> = "",
        /// The profile. Without it, `AWS_PROFILE`, else `default`.
        "profile_name" => name: Filled<String> = "",
    }
}

impl BucketOptions {
    pub fn lower(
        &self,
        build: &mut Build<'_>,
        common: &FluentdAccess,
        sources: &SourceOptions,
    ) -> Result<Option<Bucket>, Reported> {
        let Some(name) = &self.name.0 else { return Ok(None) };
        let mut access =
            common.lower(build, ("S3", self.endpoint.0.clone()), self.proxy.0.clone(), sources.source(common))?;
        let files = Vec::from_iter(self.ca_file.0.iter().map(|file| build.environment.find_file(file)));
        if common.verifies.0 && (!files.is_empty() || self.ca_folder.0.is_some()) {
            access.route.tls.authorities = Some(Authorities { files, folder: self.ca_folder.0.clone() });
        }
        let region = self.region.0.clone().or_else(Region::from_environment).unwrap_or_default();
        let mut endpoint = access.endpoint.clone().unwrap_or_else(|| self.endpoint_at_aws(&region));
        // A certificate for `*.s3...` doesn't cover a name with dots.
        let fits =
            |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '.' && !endpoint.is_secure;
        let is_in_host = !self.is_in_path.0 && name.chars().all(fits) && endpoint.host.parse::<IpAddr>().is_err();
        if is_in_host {
            endpoint.host = format!("{name}.{}", endpoint.host);
        }
        Ok(Some(Bucket::new(&endpoint, (!is_in_host).then_some(name), region, access, &build.instance.log)))
    }

    fn endpoint_at_aws(&self, region: &Region) -> Endpoint {
        let stack = if self.is_dual_stack.0 { ".dualstack" } else { "" };
        let regional = Endpoint::regional(&format!("s3{stack}"), region);
        if self.is_accelerated.0 {
            Endpoint { host: format!("s3-accelerate{stack}.{}", region.domain()), ..regional }
        } else {
            regional
        }
    }

    pub fn lifecycle(&self) -> Option<String> {
        let rules = self.rules.iter().map(|rule| {
            let (id, prefix, days) = (xml_escaped(&rule.id), xml_escaped(&rule.prefix), rule.days);
            format!(
                "<Rule><ID>{id}</ID><Filter><Prefix>{prefix}</Prefix></Filter><Status>Enabled</Status>\
                 <Expiration><Days>{days}</Days></Expiration></Rule>"
            )
        });
        Some(rules.collect()).filter(|_| !self.rules.is_empty())
    }
}

impl SourceOptions {
    /// In the order of Fluentd's plugin.
    fn source(&self, common: &FluentdAccess) -> Source {
        if let Some(section) = &self.role {
            return common.keys().unwrap_or_default().assuming(section.role());
        }
        let profile = self.profile.0.clone().map(|name| Source::Profile { name: Some(name), file: None });
        let process = self.process.0.as_ref().map(|command| Source::Process(command.expose().into()));
        let instance = self.instance.as_ref().map(|section| {
            let endpoint = |host| Endpoint { is_secure: false, host, port: Some(section.port), path: String::new() };
            Source::Platform { instance_endpoint: section.address.clone().map(endpoint) }
        });
        let shared =
            self.shared.as_ref().map(|it| Source::Profile { name: it.name.0.clone(), file: it.file.0.clone() });
        common.keys().or(profile).or(process).or(common.web_identity()).or(instance).or(shared).unwrap_or_default()
    }
}

//! The options by which both outputs reach AWS and say who they are.

use std::path::PathBuf;

use skidway_aws_auth::{Credentials, Endpoint, Region, Role, Route, Source};
use skidway_fluentd_base::{Bool, Nested, Seconds};
use skidway_net::{ClientOptions, ClientTls, ClientTlsOptions, Proxy};
use skidway_options::{Filled, OptionValue, Reported, Secret, options};
use skidway_plugin::Build;

pub struct Access {
    /// `None` for AWS's own.
    pub endpoint: Option<Endpoint>,
    pub route: Route,
    pub source: Source,
    pub sts_route: Route,
}

options! {
    pub struct FluentBitAccess {
        /// Where the service is, if not at its region's endpoint. Without a scheme, HTTPS is used.
        "endpoint" => endpoint: Filled<Endpoint> = "",
        /// The profile in the shared config and credentials files.
        "profile" => profile: Filled<String> = "",
        /// A role to assume with the credentials that are found.
        "role_arn" => role_arn: Filled<String> = "",
        /// The external id that the role asks for.
        "external_id" => external_id: Filled<Secret> = "",
        /// Where STS is, if not at its region's endpoint.
        "sts_endpoint" => sts_endpoint: Filled<Endpoint> = "",
    }
    no_effect: ["auto_retry_requests", "host"],
}

impl FluentBitAccess {
    /// Also reads the `tls.*` and `net.*` options. `service` is as in `AWS_ENDPOINT_URL_S3`.
    pub fn read(build: &mut Build<'_>, service: &str) -> Result<Access, Reported> {
        let (tls, net) = (build.options::<ClientTlsOptions>(), build.options::<ClientOptions>());
        let (own, tls, net) = (build.options::<FluentBitAccess>()?, tls?, net?);
        let mut route = Route::from_environment().map_err(|why| build.error_at("endpoint", why))?;
        route.net = net.lower(build)?;
        route.proxy = route.proxy.filter(|_| !net.proxy_env_ignore);
        route.proxy.iter_mut().flat_map(|proxy| &mut proxy.tls).for_each(|it| *it = tls.lower_for_proxy(build));
        let mut sts_route = route.clone();
        let has_authorities = tls.ca_file.is_some() || tls.ca_path.is_some();
        let written = ClientTlsOptions { enabled: true, ..tls }.lower(build)?.unwrap_or_default();
        let authorities = written.authorities.clone();
        let authorities = if has_authorities { authorities } else { authorities.and(route.tls.authorities) };
        route.tls = ClientTls { authorities, ..written };
        if own.sts_endpoint.0.is_some() && route.tls.authorities.is_some() {
            sts_route.tls.authorities.clone_from(&route.tls.authorities);
        }
        let role = own.role_arn.0.map(|arn| Role { external_id: own.external_id.0, ..Role::new(&arn) });
        let source = Source::standard(own.profile.0.as_deref(), own.sts_endpoint.0, role);
        Ok(Access { endpoint: or_overridden(build, own.endpoint.0, service)?, route, source, sts_route })
    }
}

fn or_overridden(
    build: &mut Build<'_>,
    written: Option<Endpoint>,
    service: &str,
) -> Result<Option<Endpoint>, Reported> {
    written
        .map_or_else(|| Endpoint::from_environment(service), |it| Ok(Some(it)))
        .map_err(|why| build.error_at("endpoint", why))
}

/// A proxy's URL.
#[derive(Clone)]
pub struct ProxyUrl(Proxy);

impl OptionValue for ProxyUrl {
    fn kind() -> String {
        Secret::kind()
    }

    fn parse(text: &str) -> Result<ProxyUrl, String> {
        Proxy::parse(text, "", ClientTls::default()).map(ProxyUrl)
    }
}

options! {
    pub struct FluentdAccess {
        /// The id of an access key. Without it or another source, the standard chain is used.
        "aws_key_id" => key_id: Filled<Secret> = "",
        /// That key's secret.
        "aws_sec_key" => secret: Filled<Secret> = "",
        /// A role to assume with an OpenID Connect token.
        "<web_identity_credentials>" => web_identity: Option<Nested<RoleSection>>,
        /// Whether the server's certificate is checked.
        "ssl_verify_peer" => verifies: Bool = "true",
    }
}

options! {
    pub struct RoleSection {
        /// The role.
        "role_arn" => arn: String,
        /// The session's name.
        "role_session_name" => session_name: Filled<String> = "",
        /// The file with the token, for a web identity.
        "web_identity_token_file" => token_file: Filled<PathBuf> = "",
        /// The external id that the role asks for.
        "external_id" => external_id: Filled<Secret> = "",
        /// A policy, in JSON, that narrows the role.
        "policy" => policy: Filled<String> = "",
        /// How long a session lasts.
        "duration_seconds" => duration: Filled<Seconds> = "",
        /// The region of STS, if not the output's.
        "sts_region" => region: Filled<Region> = "",
        /// Where STS is, if not at its region's endpoint.
        "sts_endpoint_url" => endpoint: Filled<Endpoint> = "",
        /// A proxy for STS.
        "sts_http_proxy" => proxy: Filled<ProxyUrl> = "",
    }
}

impl RoleSection {
    pub fn role(&self) -> Role {
        Role {
            arn: self.arn.clone(),
            session_name: self.session_name.0.clone(),
            external_id: self.external_id.0.clone(),
            policy: self.policy.0.clone(),
            seconds: self.duration.0.map(|duration| duration.0.as_secs()),
            region: self.region.0.clone(),
            endpoint: self.endpoint.0.clone(),
            proxy: self.proxy.0.clone().map(|url| url.0),
        }
    }
}

impl FluentdAccess {
    /// Half a key is a source too, and fails: the next would write under another identity.
    pub fn keys(&self) -> Option<Source> {
        let [id, secret] = [&self.key_id, &self.secret].map(|half| half.0.as_ref().map(Secret::expose));
        id.or(secret).map(|_| Source::Keys(Credentials::new(id.unwrap_or(""), secret.unwrap_or(""), None)))
    }

    pub fn web_identity(&self) -> Option<Source> {
        let section = self.web_identity.as_ref()?;
        Some(Source::WebIdentity { role: Box::new(section.role()), token_file: section.token_file.0.clone() })
    }

    pub fn lower(
        &self,
        build: &mut Build<'_>,
        (service, endpoint): (&str, Option<Endpoint>),
        proxy: Option<ProxyUrl>,
        source: Source,
    ) -> Result<Access, Reported> {
        let sts_route = Route::from_environment().map_err(|why| build.error_at("endpoint", why))?;
        let mut route = sts_route.clone();
        route.proxy = proxy.map(|url| url.0).or(route.proxy);
        if !self.verifies.0 {
            route.tls = ClientTls { authorities: None, checks_name: false, ..route.tls };
        }
        Ok(Access { endpoint: or_overridden(build, endpoint, service)?, route, source, sts_route })
    }
}

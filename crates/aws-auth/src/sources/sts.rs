//! Roles, from the Security Token Service.

use std::path::Path;

use skidway_http::client::Request;
use skidway_http::header::{CONTENT_TYPE, HeaderValue};
use skidway_http::{HeaderMap, Method, headers};
use skidway_net::Proxy;
use skidway_options::Secret;
use skidway_plugin::{Context, Error, Result, bail};

use super::{Finder, read_token};
use crate::reply::{Fault, xml_text};
use crate::signer::{sign, strike};
use crate::{Credentials, Endpoint, Region, Route};

#[derive(Clone, Default)]
pub struct Role {
    pub arn: String,
    pub session_name: Option<String>,
    pub external_id: Option<Secret>,
    pub policy: Option<String>,
    pub seconds: Option<u64>,
    /// These three stand in for the signer's own.
    pub region: Option<Region>,
    pub endpoint: Option<Endpoint>,
    pub proxy: Option<Proxy>,
}

impl Role {
    pub fn new(arn: &str) -> Role {
        Role { arn: arn.into(), ..Role::default() }
    }
}

enum Proof<'a> {
    Keys(&'a Credentials),
    Token(&'a str),
}

impl Finder {
    pub(super) fn assume(&self, role: &Role, base: &Credentials) -> Result<Credentials> {
        self.ask_sts(role, &Proof::Keys(base)).context("can't assume the role")
    }

    pub(super) fn assume_with_token(&self, role: &Role, file: &Path) -> Result<Credentials> {
        let answer = read_token(file).and_then(|token| self.ask_sts(role, &Proof::Token(&token)));
        answer.context("can't assume the role with a web identity")
    }

    fn ask_sts(&self, role: &Role, proof: &Proof<'_>) -> Result<Credentials> {
        let region = role.region.as_ref().unwrap_or(&self.region);
        let overridden = Endpoint::from_variables(&self.variables, "STS").map_err(Error::msg)?;
        let endpoint = role.endpoint.clone().or(overridden).unwrap_or_else(|| Endpoint::regional("sts", region));
        let route = Route { proxy: role.proxy.clone().or(self.route.proxy.clone()), ..self.route.clone() };
        let mut client = route.client(&endpoint);
        let mut request = Request {
            method: Method::POST,
            target: format!("{}/", endpoint.path).parse()?,
            headers: HeaderMap::from_iter([(
                CONTENT_TYPE,
                HeaderValue::from_static("application/x-www-form-urlencoded"),
            )]),
            body: form(role, proof).into(),
        };
        let secret = match proof {
            Proof::Keys(keys) => {
                sign(&mut request, client.address(), keys, region, "sts")?;
                keys.token.as_deref()
            }
            Proof::Token(token) => Some(*token),
        };
        let mut response = client.send(request)?;
        if !response.status.is_success() {
            strike(&mut response, secret);
            strike(&mut response, role.external_id.as_ref().map(Secret::expose));
            bail!("{} answered {}", client.address(), Fault::of(&response));
        }
        Credentials::from_fields(|name| xml_text(&response.body, name))
    }
}

fn form(role: &Role, proof: &Proof<'_>) -> String {
    let session = role.session_name.clone().unwrap_or_else(|| format!("skidway-{:016x}", fastrand::u64(..)));
    let seconds = role.seconds.map(|seconds| seconds.to_string());
    let (action, evidence) = match proof {
        Proof::Keys(_) => ("AssumeRole", ("ExternalId", role.external_id.as_ref().map(Secret::expose))),
        Proof::Token(token) => ("AssumeRoleWithWebIdentity", ("WebIdentityToken", Some(*token))),
    };
    let fields = [
        ("Action", Some(action)),
        ("Version", Some("2011-06-15")),
        ("RoleArn", Some(&*role.arn)),
        ("RoleSessionName", Some(&*session)),
        ("Policy", role.policy.as_deref()),
        ("DurationSeconds", seconds.as_deref()),
        evidence,
    ];
    let pair = |(name, value): (&str, Option<&str>)| {
        value.filter(|value| !value.is_empty()).map(|value| format!("{name}={}", headers::component(value)))
    };
    fields.into_iter().filter_map(pair).collect::<Vec<_>>().join("&")
}

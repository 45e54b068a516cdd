//! Access tokens by OAuth 2.0's client credentials grant.

use std::fmt::Write;
use std::time::{Duration, Instant};

use bytes::Bytes;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, USER_AGENT};
use hyper::http::uri::PathAndQuery;
use hyper::{HeaderMap, Method, Uri};
use skidway_net::{Address, ClientTls, Connector, NetSpec, basic_credentials};
use skidway_options::{Reported, Secret, choice, options};
use skidway_plugin::{Build, Context, Result, ensure};
use skidway_record::{Store, Text, Value, json};

use crate::client::{Client, ClientSpec, Request};
use crate::headers;

const MAX_ANSWER: usize = 1 << 20;
/// For a token whose lifetime isn't stated.
const USUAL_LIFETIME: Duration = Duration::from_secs(300);

choice! {
    pub enum AuthMethod { Basic = "basic", Post = "post", PrivateKeyJwt = "private_key_jwt" }
}

options! {
    pub struct OAuth2Options {
        /// Whether requests carry an OAuth 2.0 access token, fetched with the client's credentials.
        "oauth2.enable" => enabled: bool = "off",
        /// The URL that gives out tokens. Under `https`, its certificate must come from one of the system's
        /// authorities.
        "oauth2.token_url" => token_url: Option<String>,
        /// The client's name.
        "oauth2.client_id" => client_id: Option<String>,
        /// The client's password.
        "oauth2.client_secret" => client_secret: Option<Secret>,
        /// How the credentials are sent: `basic` in a header, or `post` in the form. `private_key_jwt` is refused.
        "oauth2.auth_method" => auth_method: AuthMethod = "basic",
        /// The scope to ask for.
        "oauth2.scope" => scope: Option<String>,
        /// The audience to ask for.
        "oauth2.audience" => audience: Option<String>,
        /// The resource to ask for.
        "oauth2.resource" => resource: Option<String>,
        /// The `User-Agent` of token requests.
        "oauth2.user_agent" => user_agent: Option<String>,
        /// How long before its end a token is replaced.
        "oauth2.refresh_skew_seconds" => refresh_skew: Duration = "60",
        /// How long the answer to a token request may take; with 0, as long as the output's own.
        "oauth2.timeout" => timeout: Duration = "0",
        /// How long connecting for a token may take; with 0, `net.connect_timeout`.
        "oauth2.connect_timeout" => connect_timeout: Duration = "0",
    }
    no_effect: ["oauth2.jwt_*"],
}

/// How to ask for a token.
#[derive(Clone)]
pub struct Grant {
    client: ClientSpec,
    target: PathAndQuery,
    headers: HeaderMap,
    form: Bytes,
    refresh_skew: Duration,
}

impl OAuth2Options {
    /// `None` if it is off. Token requests share the `net.*` options and the environment's proxy with `output`.
    pub fn lower(&self, build: &mut Build<'_>, output: &ClientSpec) -> Result<Option<Grant>, Reported> {
        if !self.enabled {
            return Ok(None);
        }
        if self.auth_method == AuthMethod::PrivateKeyJwt {
            return Err(
                build.error_at("oauth2.auth_method", "`private_key_jwt` is not supported; use `basic` or `post`")
            );
        }
        let (Some(url), Some(id), Some(secret)) = (&self.token_url, &self.client_id, &self.client_secret) else {
            let message = "`oauth2.enable` needs `oauth2.token_url`, `oauth2.client_id` and `oauth2.client_secret`";
            return Err(build.error_at("oauth2.enable", message));
        };
        let (client, target) = self.endpoint(url, output).ok_or_else(|| {
            build.error_at("oauth2.token_url", "`oauth2.token_url` is not a URL that starts with http:// or https://")
        })?;
        let mut headers = HeaderMap::new();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        headers.extend(self.user_agent.iter().map(|agent| (USER_AGENT, headers::value(agent.as_bytes()))));
        let wishes = [("scope", &self.scope), ("audience", &self.audience), ("resource", &self.resource)];
        let mut fields: Vec<_> = wishes.iter().filter_map(|(key, value)| Some((*key, value.as_deref()?))).collect();
        if self.auth_method == AuthMethod::Post {
            fields.extend([("client_id", id.as_str()), ("client_secret", secret.expose())]);
        } else {
            headers.insert(AUTHORIZATION, headers::secret(&basic_credentials(id, secret.expose())));
        }
        let mut form = "grant_type=client_credentials".to_owned();
        fields.iter().for_each(|(key, value)| _ = write!(form, "&{key}={}", headers::component(value)));
        Ok(Some(Grant { client, target, headers, form: form.into(), refresh_skew: self.refresh_skew }))
    }

    fn endpoint(&self, url: &str, output: &ClientSpec) -> Option<(ClientSpec, PathAndQuery)> {
        let url: Uri = url.parse().ok()?;
        let (tls, usual_port) = match url.scheme_str()? {
            "http" => (None, 80),
            "https" => (Some(ClientTls::default()), 443),
            _ => return None,
        };
        let host = url.host()?.trim_matches(['[', ']']).to_owned();
        let address = Address::Tcp { host, port: url.port_u16().unwrap_or(usual_port) };
        let [timeout, connect_timeout] = [self.timeout, self.connect_timeout].map(skidway_net::unless_zero);
        let Connector { net, proxy, .. } = output.connector.clone();
        let net = NetSpec { connect_timeout: connect_timeout.unwrap_or(net.connect_timeout), keepalive: false, ..net };
        let client = ClientSpec {
            connector: Connector { address, tls, net, proxy },
            proxy: None,
            response_timeout: timeout.or(output.response_timeout),
            max_response: MAX_ANSWER,
        };
        Some((client, url.path_and_query()?.clone()))
    }
}

/// The current token of a [`Grant`].
pub struct Tokens {
    grant: Grant,
    /// The value of `Authorization`, and when to replace it.
    current: Option<(HeaderValue, Instant)>,
}

impl Tokens {
    pub fn new(grant: Grant) -> Tokens {
        Tokens { grant, current: None }
    }

    /// The value of `Authorization`, fetched if need be.
    pub fn authorization(&mut self) -> Result<HeaderValue> {
        let valid = self.current.take().filter(|(_, until)| Instant::now() < *until);
        let current = valid.map_or_else(|| self.fetch().context("can't get an OAuth2 token"), Ok)?;
        Ok(self.current.insert(current).0.clone())
    }

    /// For a token that the receiver has turned down.
    pub fn forget(&mut self) {
        self.current = None;
    }

    fn fetch(&self) -> Result<(HeaderValue, Instant)> {
        let Grant { client, target, headers, form, refresh_skew } = self.grant.clone();
        let mut client = Client::new(client);
        let response = client.send(Request { method: Method::POST, target, headers, body: form })?;
        ensure!(response.status.is_success(), "{} answered {}", client.address(), response.status);
        let whole = Text::at(0..response.body.len());
        let mut store = Store::from_block(response.body);
        let answer = json::parse(&mut store, whole).ok().and_then(Value::as_map).context("the answer is not JSON")?;
        let text = |key: &str| str::from_utf8(store.str(store.get(answer, key.as_bytes())?)?).ok();
        let token = text("access_token").context("the answer has no `access_token`")?;
        let kind = text("token_type").filter(|kind| !kind.eq_ignore_ascii_case("bearer")).unwrap_or("Bearer");
        let seconds =
            store.get(answer, b"expires_in").and_then(Value::as_f64).or_else(|| text("expires_in")?.parse().ok());
        let lifetime = seconds.map_or(USUAL_LIFETIME, |seconds| Duration::from_secs((seconds as u32).into()));
        let until = Instant::now() + lifetime.saturating_sub(refresh_skew).max(lifetime / 2);
        Ok((headers::secret(&format!("{kind} {token}")), until))
    }
}

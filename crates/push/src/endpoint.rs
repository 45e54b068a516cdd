use skidway_http::client::{Client, ClientSpec, Request, Response, lend};
use skidway_http::header::{AUTHORIZATION, CONTENT_ENCODING, HeaderName, HeaderValue};
use skidway_http::headers::{self, Target};
use skidway_http::{HeaderMap, Method};
use skidway_net::compression::Compression;
use skidway_net::{Connector, Proxy, basic_credentials};
use skidway_plugin::Result;

/// Loki names each entry that it turns down, with its labels.
const MAX_RESPONSE: usize = 512 << 10;

/// Where requests go, and what they all carry.
#[derive(Clone)]
pub struct Endpoint {
    client: ClientSpec,
    target: Target,
    headers: HeaderMap,
    compresses: bool,
    /// The token or the password, to keep it out of quotes however short it is.
    secret: Option<String>,
}

impl Endpoint {
    /// `proxy` takes the place of the connector's, and is asked for whole URLs.
    pub fn new(connector: Connector, proxy: Option<Proxy>, target: Target, compresses: bool) -> Endpoint {
        let client = ClientSpec { connector, proxy, response_timeout: None, max_response: MAX_RESPONSE };
        let headers = compresses.then(|| (CONTENT_ENCODING, HeaderValue::from_static("gzip"))).into_iter().collect();
        Endpoint { client, target, headers, compresses, secret: None }
    }

    /// `name` is in lower case.
    pub fn set(&mut self, name: &'static str, value: &str) {
        self.headers.insert(name, headers::value(value.as_bytes()));
    }

    /// Sets a header that the config names, unless it would change the framing.
    pub fn set_custom(&mut self, name: HeaderName, value: HeaderValue) {
        if !headers::is_framing(&name) {
            self.headers.insert(name, value);
        }
    }

    /// Sets a header that ends in a token. Blanks around the token, such as a file's last line end, don't count.
    pub fn set_token(&mut self, name: &'static str, prefix: &str, token: &str) {
        self.hide(token);
        self.headers.insert(name, headers::secret(&format!("{prefix}{}", token.trim())));
    }

    pub fn log_in(&mut self, user: &str, password: &str) {
        self.hide(password);
        self.headers.insert(AUTHORIZATION, headers::secret(&basic_credentials(user, password)));
    }

    pub fn hide(&mut self, secret: &str) {
        self.secret = Some(secret.trim().to_owned());
    }
}

/// One worker's connection and buffers.
pub struct Poster {
    pub endpoint: Endpoint,
    client: Client,
    /// Those of the last request.
    headers: HeaderMap,
    body: Vec<u8>,
    packed: Vec<u8>,
}

impl Poster {
    pub fn new(endpoint: Endpoint) -> Poster {
        let client = Client::new(endpoint.client.clone());
        Poster { endpoint, client, headers: HeaderMap::new(), body: Vec::new(), packed: Vec::new() }
    }

    pub fn check(&self) -> Result<()> {
        self.client.check()
    }

    /// An error means that no answer came.
    pub fn post(&mut self, write: impl FnOnce(&mut Vec<u8>, &mut HeaderMap)) -> Result<Response> {
        self.headers.clone_from(&self.endpoint.headers);
        self.body.clear();
        write(&mut self.body, &mut self.headers);
        let mut body = &mut self.body;
        if self.endpoint.compresses {
            Compression::Gzip.compress(body, &mut self.packed)?;
            body = &mut self.packed;
        }
        let (target, headers) = (self.endpoint.target.0.clone(), self.headers.clone());
        lend(body, |body| self.client.send(Request { method: Method::POST, target, headers, body }))
    }

    pub fn describe(&self, response: &Response) -> String {
        self.client.describe(response, &self.headers, &self.endpoint.target.0, self.endpoint.secret.as_deref())
    }
}

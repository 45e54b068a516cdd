//! Asks a monitoring port for a tap's events.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use skidway_http::client::{Client, ClientSpec, Request};
use skidway_http::header::{AUTHORIZATION, HeaderValue};
use skidway_http::{HeaderMap, Method, StatusCode};
use skidway_monitor::TOKEN_VARIABLE;
use skidway_net::{Address, Connector, NetSpec};

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_ANSWER: usize = 256 << 20;

pub struct Tap {
    pub client: Client,
    target: String,
    headers: HeaderMap,
}

impl Tap {
    pub fn new(address: Address, query: &[(&str, String)]) -> Result<Tap> {
        let connector = Connector { address, tls: None, net: NetSpec::default(), proxy: None };
        let spec = ClientSpec { connector, proxy: None, response_timeout: Some(PATIENCE), max_response: MAX_ANSWER };
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let mut headers = HeaderMap::new();
        if let Ok(token) = std::env::var(TOKEN_VARIABLE) {
            let value = HeaderValue::from_bytes(format!("Bearer {}", token.trim()).as_bytes());
            headers.insert(AUTHORIZATION, value.with_context(|| format!("{TOKEN_VARIABLE} has a control character"))?);
        }
        Ok(Tap { client: Client::new(spec), target: format!("/api/skidway/tap?{query}"), headers })
    }

    /// What has passed since the last call.
    pub fn read(&mut self) -> Result<Value> {
        let (target, headers) = (self.target.parse()?, self.headers.clone());
        let response = self.client.send(Request { method: Method::GET, target, headers, body: Default::default() });
        let response = response.map_err(|error| {
            anyhow!(
                "{error:#}\nSkidway must run with `http_server on`, or a `monitor_agent` source whose port --address \
                 names. A reload is enough to add either."
            )
        })?;
        let (answer, address) =
            (serde_json::from_slice::<Value>(&response.body).unwrap_or_default(), self.client.address());
        match (response.status, answer["message"].as_str()) {
            (StatusCode::OK, _) if answer["events"].is_array() => Ok(answer),
            (StatusCode::FORBIDDEN, Some(_)) => bail!("{address} wants its token: put that in {TOKEN_VARIABLE}"),
            (StatusCode::BAD_REQUEST | StatusCode::TOO_MANY_REQUESTS, Some(why)) => {
                bail!("{}", why.replace(char::is_control, " "))
            }
            (status, _) => bail!("{address} answered {status}, and is not Skidway's monitoring port"),
        }
    }
}

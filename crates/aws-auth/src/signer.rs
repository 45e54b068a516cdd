use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;
use skidway_http::client::{Client, Request, Response};
use skidway_http::header::{AUTHORIZATION, HOST};
use skidway_http::headers;
use skidway_net::Address;
use skidway_plugin::{Context, Result};

use crate::credentials::Cache;
use crate::reply::Fault;
use crate::sigv4::{self, Message};
use crate::sources::Finder;
use crate::variables::Variables;
use crate::{Credentials, Region, Route, Source, sha256_hex};

/// Signs requests to one service. Its clones share their credentials.
#[derive(Clone)]
pub struct Signer {
    service: String,
    region: Region,
    shared: Arc<Shared>,
}

struct Shared {
    source: Source,
    finder: Finder,
    cache: Mutex<Cache>,
}

impl Signer {
    /// `service` is the name in signatures, such as `es`. `route` is the way to STS.
    pub fn new(service: &str, region: Region, source: Source, route: Route) -> Signer {
        let finder = Finder { variables: Variables::of_process(), region: region.clone(), route };
        Signer { service: service.into(), region, shared: Arc::new(Shared { source, finder, cache: Mutex::default() }) }
    }

    /// Signs and sends. Credentials that are turned down are fetched anew for a later request, and a session token
    /// that an error echoes is struck from it.
    pub fn send(&self, client: &mut Client, mut request: Request) -> Result<Response> {
        let credentials = self.credentials()?;
        sign(&mut request, client.address(), &credentials, &self.region, &self.service)?;
        let mut response = client.send(request)?;
        if !response.status.is_success() {
            strike(&mut response, credentials.token.as_deref());
            if Fault::of(&response).is_about_credentials() {
                self.shared.cache.lock().doubt();
            }
        }
        Ok(response)
    }

    /// For a request that is sent some other way. It must be complete; `Host` is added if it has none.
    pub fn sign(&self, request: &mut Request, address: &Address) -> Result<()> {
        sign(request, address, &*self.credentials()?, &self.region, &self.service)
    }

    fn credentials(&self) -> Result<Arc<Credentials>> {
        let Shared { source, finder, cache } = &*self.shared;
        cache.lock().get(Instant::now(), || finder.fetch(source)).context("no AWS credentials")
    }
}

pub fn sign(
    request: &mut Request,
    to: &Address,
    credentials: &Credentials,
    region: &Region,
    service: &str,
) -> Result<()> {
    let (time, body_hash) = (Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string(), sha256_hex(&request.body));
    let (headers, place) = (&mut request.headers, to.to_string());
    let host = place.strip_suffix(":443").or(place.strip_suffix(":80")).unwrap_or(&place);
    headers.try_entry(HOST)?.or_try_insert(headers::value(host.as_bytes()))?;
    headers.try_insert("x-amz-date", headers::value(time.as_bytes()))?;
    headers.try_insert("x-amz-content-sha256", headers::value(body_hash.as_bytes()))?;
    if let Some(token) = &credentials.token {
        headers.try_insert("x-amz-security-token", headers::secret(token))?;
    }
    let (method, path, query) = (request.method.as_str(), request.target.path(), request.target.query().unwrap_or(""));
    let message = Message { method, path, query, headers, body_hash: &body_hash, time: &time };
    let authorization = sigv4::authorization(&message, credentials, region.name(), service);
    headers.try_insert(AUTHORIZATION, headers::secret(&authorization))?;
    Ok(())
}

/// A service that disagrees with a signature quotes the request's headers.
pub fn strike(response: &mut Response, secret: Option<&str>) {
    if let Some(secret) = secret.filter(|secret| !secret.is_empty()) {
        let answer = String::from_utf8_lossy(&response.body).replace(secret, "******");
        response.body = answer.replace(&secret.replace('/', "\\/"), "******").into_bytes();
    }
}

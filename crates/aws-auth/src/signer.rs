use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;
use skidway_http::client::{Client, Request, Response};
use skidway_http::header::{AUTHORIZATION, HOST};
use skidway_http::headers;
use skidway_net::Address;
use skidway_plugin::{Context, Level, Log, Result};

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
    log: Log,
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
        let shared = Arc::new(Shared { source, finder, cache: Mutex::default() });
        Signer { service: service.into(), region, shared, log: Log::new("aws", Level::Warn) }
    }

    /// Has its warnings come under the name and the level of an output.
    pub fn logging_to(self, log: &Log) -> Signer {
        Signer { log: log.clone(), ..self }
    }

    /// Signs and sends. Credentials that are turned down are fetched anew for a later request, and a session token
    /// that an error echoes is struck from it.
    pub fn send(&self, client: &mut Client, mut request: Request) -> Result<Response> {
        let credentials = self.credentials()?;
        sign(&mut request, client.address(), &credentials, &self.region, &self.service)?;
        let mut response = client.send(request)?;
        if !response.status.is_success() {
            strike(&mut response, credentials.token.as_deref());
        }
        self.note(&response);
        Ok(response)
    }

    /// For a request that is sent some other way. It must be complete; `Host` is added if it has none.
    pub fn sign(&self, request: &mut Request, address: &Address) -> Result<()> {
        sign(request, address, &*self.credentials()?, &self.region, &self.service)
    }

    /// For the answer to such a request: credentials that it turns down are fetched anew.
    pub fn note(&self, response: &Response) {
        if !response.status.is_success() && Fault::of(response).is_about_credentials() {
            self.shared.cache.lock().doubt();
        }
    }

    fn credentials(&self) -> Result<Arc<Credentials>> {
        let Shared { source, finder, cache } = &*self.shared;
        cache.lock().get(Instant::now(), &self.log, || finder.fetch(source)).context("no AWS credentials")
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn only_an_answer_about_credentials_has_them_fetched_anew() {
        for (status, used) in [(200, "old"), (503, "old"), (403, "new")] {
            let source = Source::Keys(Credentials::new("old", "secret", None));
            let signer = Signer::new("logs", Region::default(), source, Route::default());
            signer.credentials().unwrap();
            let (status, headers) = (status.try_into().unwrap(), Default::default());
            signer.note(&Response { status, headers, body: Vec::new(), is_whole: true });
            let (later, fetch) = (Instant::now() + Duration::from_secs(11), || Ok(Credentials::new("new", "s", None)));
            assert_eq!(signer.shared.cache.lock().get(later, &signer.log, fetch).unwrap().key_id, used);
        }
    }

    #[test]
    fn half_a_key_signs_nothing() {
        let source = Source::Keys(Credentials::new("id", "", None));
        assert!(Signer::new("s3", Region::default(), source, Route::default()).credentials().is_err());
    }
}

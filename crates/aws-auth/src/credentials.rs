//! Keys, and keeping them fresh.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use skidway_plugin::{Context, Level, Log, Result};

/// How long before their end credentials are replaced.
const MARGIN: Duration = Duration::from_secs(300);
/// For credentials with no end, whose file may be rewritten.
const LONGEST_USE: Duration = Duration::from_secs(900);
/// Keeps a source from being asked for every request, whatever it or the service answers.
const SHORTEST_USE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Credentials {
    pub(crate) key_id: String,
    pub(crate) secret: String,
    pub(crate) token: Option<String>,
    pub(crate) expiry: Option<Timestamp>,
}

impl Credentials {
    pub fn new(key_id: &str, secret: &str, token: Option<&str>) -> Credentials {
        let token = token.map(str::trim).filter(|token| !token.is_empty()).map(str::to_owned);
        Credentials { key_id: key_id.trim().into(), secret: secret.trim().into(), token, expiry: None }
    }

    /// From the fields that all of AWS's sources name alike. Errors quote no value.
    pub(crate) fn from_fields(field: impl Fn(&str) -> Option<String>) -> Result<Credentials> {
        let needed = |name| field(name).with_context(|| format!("the answer has no `{name}`"));
        let token = field("SessionToken").or_else(|| field("Token"));
        let expiry = field("Expiration").map(|text| text.parse().ok().context("`Expiration` is not a time"));
        let keys = Credentials::new(&needed("AccessKeyId")?, &needed("SecretAccessKey")?, token.as_deref());
        Ok(Credentials { expiry: expiry.transpose()?, ..keys })
    }

    pub(crate) fn from_json(text: &[u8]) -> Result<Credentials> {
        let answer: serde_json::Value = serde_json::from_slice(text).ok().context("the answer is not JSON")?;
        Credentials::from_fields(|name| Some(answer.get(name)?.as_str()?.to_owned()))
    }

    fn time_left(&self) -> Duration {
        self.expiry.map_or(Duration::MAX, |end| end.duration_since(Timestamp::now()).try_into().unwrap_or_default())
    }
}

#[derive(Default)]
pub struct Cache(Option<Kept>);

struct Kept {
    credentials: Arc<Credentials>,
    asked: Instant,
    is_doubted: bool,
}

impl Cache {
    /// While a source fails, what it gave last serves until its end.
    pub fn get(
        &mut self,
        now: Instant,
        log: &Log,
        fetch: impl FnOnce() -> Result<Credentials>,
    ) -> Result<Arc<Credentials>> {
        if let Some(kept) = self.0.as_ref().filter(|kept| !kept.is_due(now)) {
            return Ok(kept.credentials.clone());
        }
        let (credentials, is_doubted) = match (fetch(), self.0.take()) {
            (Ok(fresh), _) => (Arc::new(fresh), false),
            (Err(error), Some(old)) if !old.is_doubted && !old.credentials.time_left().is_zero() => {
                log.sparingly(
                    Level::Warn,
                    format_args!("can't renew the AWS credentials, so the old ones serve: {error:#}"),
                );
                (old.credentials, false)
            }
            (Err(error), _) => return Err(error),
        };
        Ok(self.0.insert(Kept { credentials, asked: now, is_doubted }).credentials.clone())
    }

    /// For credentials that a service has turned down.
    pub fn doubt(&mut self) {
        self.0.iter_mut().for_each(|kept| kept.is_doubted = true);
    }
}

impl Kept {
    fn is_due(&self, now: Instant) -> bool {
        let age = now.saturating_duration_since(self.asked);
        let is_old = self.credentials.expiry.map_or(age >= LONGEST_USE, |_| self.credentials.time_left() <= MARGIN);
        age >= SHORTEST_USE && (is_old || self.is_doubted)
    }
}

#[cfg(test)]
mod tests {
    use skidway_plugin::anyhow;

    use super::*;

    /// The key in use after `seconds`, when the source would give this one, with so many seconds to live.
    fn ask(cache: &mut Cache, log: &Log, start: Instant, seconds: u64, next: Option<(&str, i64)>) -> Option<String> {
        let fetch = || {
            let (key, life) = next.ok_or_else(|| anyhow!("down"))?;
            let expiry = Some(Timestamp::now() + jiff::SignedDuration::from_secs(life));
            Ok(Credentials { expiry, ..Credentials::new(key, "secret", None) })
        };
        cache.get(start + Duration::from_secs(seconds), log, fetch).ok().map(|found| found.key_id.clone())
    }

    #[test]
    fn credentials_are_replaced_before_their_end_and_outlast_a_failing_source() {
        let (cache, log, start) = (&mut Cache::default(), &Log::new("test", Level::Warn), Instant::now());
        for (seconds, next, used) in [
            (0, Some(("short", 280)), Some("short")),
            (5, Some(("too soon", 3600)), Some("short")),
            (20, None, Some("short")),
            (40, Some(("ended", -1)), Some("ended")),
            (60, None, None),
            (61, Some(("long", 3600)), Some("long")),
            (99, Some(("needless", 3600)), Some("long")),
        ] {
            assert_eq!(ask(cache, log, start, seconds, next).as_deref(), used, "{seconds}");
        }
        assert!(log.last_problem().unwrap().message.ends_with("the old ones serve: down"));
        cache.doubt();
        assert_eq!(ask(cache, log, start, 100, Some(("new", 3600))).as_deref(), Some("new"));
    }
}

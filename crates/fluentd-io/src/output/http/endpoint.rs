//! A URL with placeholders, whose values change nothing but their own part of it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use skidway_fluentd_base::{ChunkKey, ChunkKeys, Placeholders};
use skidway_http::headers::Target;
use skidway_net::Address;
use skidway_options::OptionValue;

const NOT_IN_VALUE: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b':');

#[derive(Clone)]
pub struct Endpoint {
    pub is_secure: bool,
    authority: Placeholders,
    /// Whether a dot in a value would move the host to another domain.
    ends_in_value: bool,
    target: Placeholders,
}

impl Endpoint {
    /// Errors don't quote it, as it may hold a token.
    pub fn new(url: &str, keys: &ChunkKeys) -> Result<Endpoint, String> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        if !["http", "https"].contains(&&*scheme.to_ascii_lowercase()) {
            return Err("it must start with http:// or https://".into());
        }
        let rest = rest.split('#').next().unwrap_or_default();
        let (authority, target) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let authority = authority.rsplit('@').next().unwrap_or_default();
        let host = authority.split(':').next().unwrap_or_default();
        let mut endpoint = Endpoint {
            is_secure: scheme.len() == "https".len(),
            authority: Placeholders::new(authority, keys)?,
            ends_in_value: host.ends_with('}') && host.rfind("${") != Some(0),
            target: Placeholders::new(target, keys)?,
        };
        if endpoint.has_fixed_host() {
            endpoint.address(&ChunkKey::default(), "")?;
        }
        Ok(endpoint)
    }

    pub fn has_fixed_host(&self) -> bool {
        self.authority.is_constant()
    }

    pub fn address(&mut self, key: &ChunkKey, chunk_id: &str) -> Result<Address, String> {
        let (marks, mut is_plain) = (if self.ends_in_value { &b"-_"[..] } else { b"-_." }, true);
        let authority = self.authority.render(key, chunk_id, |out, value| {
            is_plain &= value.iter().all(|byte| byte.is_ascii_alphanumeric() || marks.contains(byte));
            out.extend_from_slice(value);
        });
        let authority =
            String::from_utf8(authority).ok().filter(|_| is_plain).ok_or("a value doesn't fit in the host's name")?;
        let (host, port) = match authority.rsplit_once(':').filter(|_| !authority.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| "the port is not a number")?),
            None => (&*authority, if self.is_secure { 443 } else { 80 }),
        };
        if host.is_empty() || host.starts_with('.') {
            return Err("it names no host".into());
        }
        Ok(Address::Tcp { host: host.trim_matches(['[', ']']).into(), port })
    }

    pub fn target(&mut self, key: &ChunkKey, chunk_id: &str) -> Result<Target, String> {
        let mut has_dots = false;
        let target = self.target.render(key, chunk_id, |out, value| {
            has_dots |= matches!(value, b"." | b"..");
            percent_encode(value, NOT_IN_VALUE).for_each(|text| out.extend_from_slice(text.as_bytes()));
        });
        let target = Target::parse(&String::from_utf8_lossy(&target))?;
        if has_dots && target.0.path().split('/').any(|step| step == "..") {
            return Err("a value would lead out of the path".into());
        }
        Ok(target)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill(url: &str, tag: &str) -> Result<String, String> {
        let mut endpoint = Endpoint::new(url, &ChunkKeys { tag: true, ..ChunkKeys::default() })?;
        let key = ChunkKey { tag: Some(tag.into()), ..ChunkKey::default() };
        Ok(format!("{}{}", endpoint.address(&key, "")?, endpoint.target(&key, "")?.0))
    }

    #[test]
    fn a_value_stays_in_its_part_of_the_url() {
        assert_eq!(fill("https://${tag}.example/a", "x.y").unwrap(), "x.y.example:443/a");
        assert_eq!(fill("http://h.example:81/${tag}?a", "../b?c").unwrap(), "h.example:81/..%2Fb%3Fc?a");
        for (url, tag) in [("http://${tag}.example", "x/"), ("http://h${tag}", ".example"), ("http://h/a/${tag}", "..")]
        {
            assert!(fill(url, tag).is_err(), "{url} {tag}");
        }
    }
}

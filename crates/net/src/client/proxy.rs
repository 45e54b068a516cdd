//! Tunnels through an HTTP proxy.

use percent_encoding::percent_decode_str;
use skidway_options::{OptionValue, Secret};
use skidway_plugin::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::NetSpec;
use crate::{ClientTls, Stream, authority, basic_credentials, without_brackets};

const MAX_ANSWER: usize = 16 << 10;

#[derive(Clone, Debug)]
pub struct Proxy {
    pub host: String,
    pub port: u16,
    /// The value of `Proxy-Authorization`.
    pub authorization: Option<Secret>,
    /// For an `https://` proxy.
    pub tls: Option<ClientTls>,
    /// The entries of `NO_PROXY`, in lower case.
    exempt: Vec<String>,
}

impl Proxy {
    /// `HTTP_PROXY` and `NO_PROXY`, or else their lower-case twins.
    pub fn from_environment(tls: ClientTls) -> Result<Option<Proxy>, String> {
        let variable = |names: [&str; 2]| {
            names.into_iter().filter_map(|name| std::env::var(name).ok()).find(|value| !value.trim().is_empty())
        };
        let no_proxy = variable(["NO_PROXY", "no_proxy"]).unwrap_or_default();
        variable(["HTTP_PROXY", "http_proxy"]).map(|url| Proxy::parse(&url, &no_proxy, tls)).transpose()
    }

    /// Reads `http[s]://[user:password@]host[:port]`. Errors don't quote it, as it may hold a password.
    pub fn parse(url: &str, no_proxy: &str, tls: ClientTls) -> Result<Proxy, String> {
        let (scheme, rest) = url.trim().split_once("://").unwrap_or(("http", url.trim()));
        let (tls, usual_port) = match scheme.to_ascii_lowercase().as_str() {
            "http" => (None, 80),
            "https" => (Some(tls), 443),
            _ => return Err("a proxy's URL starts with http:// or https://".into()),
        };
        let (credentials, place) = rest.rsplit_once('@').map_or((None, rest), |(before, after)| (Some(before), after));
        let place = place.split('/').next().unwrap_or_default();
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (host, port.parse().map_err(|_| "the proxy's port is not a number")?),
            None => (place, usual_port),
        };
        if host.is_empty() {
            return Err("the proxy's URL names no host".into());
        }
        let authorization = credentials.map(|credentials| {
            let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
            let [user, password] = [user, password].map(|text| percent_decode_str(text).decode_utf8_lossy());
            Secret::parse(&basic_credentials(&user, &password))
        });
        let exempt = no_proxy.split(',').map(|entry| without_brackets(entry.trim()).to_ascii_lowercase()).collect();
        Ok(Proxy { host: without_brackets(host).into(), port, authorization: authorization.transpose()?, tls, exempt })
    }

    pub fn exempts(&self, host: &str) -> bool {
        let host = host.to_ascii_lowercase();
        self.exempt.iter().any(|entry| entry == "*" || *entry == host)
    }

    pub(crate) async fn tunnel(&self, net: &NetSpec, host: &str, port: u16) -> Result<Stream> {
        let tunnel = async {
            let mut stream: Stream = Box::new(net.connect_tcp(&self.host, self.port).await?);
            if let Some(tls) = &self.tls {
                stream = tls.connect(&self.host, stream).await?;
            }
            let target = authority(host, port);
            let mut request =
                format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\nProxy-Connection: Keep-Alive\r\n");
            request
                .extend(self.authorization.iter().flat_map(|value| ["Proxy-Authorization: ", value.expose(), "\r\n"]));
            stream.write_all((request + "\r\n").as_bytes()).await?;
            stream.flush().await?;
            let status = read_status(&mut stream).await?;
            ensure!((200..300).contains(&status), "it answered {status}");
            Ok(stream)
        };
        tunnel.await.with_context(|| format!("through the proxy {}", authority(&self.host, self.port)))
    }
}

/// Reads byte by byte, since what follows the answer belongs to the tunnel.
async fn read_status(stream: &mut Stream) -> Result<u16> {
    let mut answer = Vec::new();
    while !answer.ends_with(b"\r\n\r\n") && !answer.ends_with(b"\n\n") {
        ensure!(answer.len() < MAX_ANSWER, "its answer is longer than {MAX_ANSWER} bytes");
        answer.push(stream.read_u8().await?);
    }
    let status = String::from_utf8_lossy(&answer).split_whitespace().nth(1).and_then(|status| status.parse().ok());
    status.context("its answer is not HTTP")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str, no_proxy: &str) -> Result<Proxy, String> {
        Proxy::parse(url, no_proxy, ClientTls::default())
    }

    #[test]
    fn urls_give_the_place_and_the_credentials() {
        let proxy = parse("https://me:p%40ss@[::1]:3128/", "").unwrap();
        assert_eq!((proxy.host.as_str(), proxy.port, proxy.tls.is_some()), ("::1", 3128, true));
        assert_eq!(proxy.authorization.unwrap().expose(), basic_credentials("me", "p@ss"));
        assert_eq!(parse("http://proxy", "").unwrap().port, 80);
        assert!(!parse("http://me:hunter2", "").unwrap_err().contains("hunter2"));
        assert!(parse("socks5://proxy:1080", "").is_err());
    }

    #[test]
    fn no_proxy_names_whole_hosts() {
        let proxy = parse("proxy:80", "127.0.0.1, Logs.example").unwrap();
        assert_eq!(
            ["127.0.0.1", "logs.example", "a.logs.example"].map(|host| proxy.exempts(host)),
            [true, true, false]
        );
        assert!(parse("proxy:80", "*").unwrap().exempts("any"));
    }
}

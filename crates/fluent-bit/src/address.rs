//! A network plugin that is named by an address, as in `-o http://host:9880/path`.

use std::net::Ipv6Addr;

use crate::Kind;

/// The options that the text after `://` stands for. Errors quote nothing, as it may hold a password.
pub(crate) fn options(kind: Kind, address: &str) -> Result<Vec<(&'static str, &str)>, &'static str> {
    let (authority, path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let (login, server) = authority.rsplit_once('@').map_or((None, authority), |(login, rest)| (Some(login), rest));
    let (host, port) = match server.rsplit_once(':') {
        Some((host, port)) if !server.ends_with(']') => (host, Some(port)),
        _ => (server, None),
    };
    if port.is_some_and(|port| !port.parse::<u16>().is_ok_and(|port| port > 0)) {
        return Err("the port in the address must be a number from 1 to 65535");
    }
    let host = bare_host(host).ok_or("the host in the address must be a name, an IPv4 address or `[IPv6 address]`")?;
    if login.is_some() {
        return Err("the address takes no user or password; use the plugin's options, such as `http_user`");
    }
    let host_key = if matches!(kind, Kind::Input) { "listen" } else { "host" };
    let parts = [(host_key, Some(host)), ("port", port), ("uri", (path.len() > 1).then_some(path))];
    Ok(parts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect())
}

fn bare_host(host: &str) -> Option<&str> {
    let is_name = !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    let ipv6 = || host.strip_prefix('[')?.strip_suffix(']').filter(|inner| inner.parse::<Ipv6Addr>().is_ok());
    is_name.then_some(host).or_else(ipv6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_stands_for_options() {
        assert_eq!(options(Kind::Output, "logs:81/a?b").unwrap(), [("host", "logs"), ("port", "81"), ("uri", "/a?b")]);
        assert_eq!(options(Kind::Input, "[::1]/").unwrap(), [("listen", "::1")]);
    }
}

//! Fluent Bit's `tls.*` options.

use std::path::PathBuf;

use rustls::version::{TLS12, TLS13};
use skidway_options::{Reported, Secret, choice, options};
use skidway_plugin::Build;

use super::{Authorities, ClientTls, Identity, Protocol, ServerIdentity, ServerTls, ciphers};

choice! {
    #[derive(PartialOrd, Ord)]
    pub enum TlsVersion { V1 = "tlsv1", V1_1 = "tlsv1.1", V1_2 = "tlsv1.2", V1_3 = "tlsv1.3" }
}

options! {
    pub struct ClientTlsOptions {
        /// Whether to connect with TLS.
        "tls" => enabled: bool = "off",
        /// Whether the server's certificate must come from a trusted authority.
        "tls.verify" => verify: bool = "on",
        /// Whether the certificate must also name the host, or `tls.vhost` if that is set.
        "tls.verify_hostname" => verify_hostname: bool = "on",
        /// The name to ask the server for (SNI) and to expect in its certificate, if it isn't the host's.
        "tls.vhost" => vhost: Option<String>,
        /// A PEM file of the authorities to trust instead of the system's. A self-signed certificate will do.
        "tls.ca_file" => ca_file: Option<PathBuf>,
        /// A folder of PEM files of the authorities to trust instead of the system's.
        "tls.ca_path" => ca_path: Option<PathBuf>,
        /// A PEM file with the certificate to show to the server, then any intermediates.
        "tls.crt_file" => crt_file: Option<PathBuf>,
        /// A PEM file with that certificate's private key.
        "tls.key_file" => key_file: Option<PathBuf>,
        /// The password of an encrypted PKCS #8 key.
        "tls.key_passwd" => key_passwd: Option<Secret>,
        /// The oldest version to accept. Versions before TLSv1.2 are never used.
        "tls.min_version" => min_version: TlsVersion = "TLSv1.2",
        /// The newest version to accept.
        "tls.max_version" => max_version: TlsVersion = "TLSv1.3",
        /// An OpenSSL cipher list that narrows the suites of TLS 1.2.
        "tls.ciphers" => ciphers: Option<String>,
        /// Whether the certificate of an `https://` proxy must come from a trusted authority.
        "tls.proxy.verify" => proxy_verify: bool = "on",
        /// Whether that certificate must also name the proxy.
        "tls.proxy.verify_hostname" => proxy_verify_hostname: bool = "on",
        /// As `tls.ca_file`, for the proxy.
        "tls.proxy.ca_file" => proxy_ca_file: Option<PathBuf>,
        /// As `tls.ca_path`, for the proxy.
        "tls.proxy.ca_path" => proxy_ca_path: Option<PathBuf>,
    }
    no_effect: ["tls.debug", "tls.verify_client_cert", "tls.windows.*"],
    last_wins: true,
}

impl ClientTlsOptions {
    /// `None` if TLS is off.
    pub fn lower(&self, build: &mut Build<'_>) -> Result<Option<ClientTls>, Reported> {
        if !self.enabled {
            return Ok(None);
        }
        Ok(Some(ClientTls {
            authorities: self.verify.then(|| authorities(build, &self.ca_file, &self.ca_path)),
            checks_name: self.verify_hostname,
            server_name: self.vhost.clone(),
            identity: identity(build, &self.crt_file, &self.key_file, &self.key_passwd),
            protocol: protocol(build, self.min_version, self.max_version, self.ciphers.as_deref())?,
        }))
    }

    /// For a proxy whose URL starts with `https://`.
    pub fn lower_for_proxy(&self, build: &Build<'_>) -> ClientTls {
        let authorities = self.proxy_verify.then(|| authorities(build, &self.proxy_ca_file, &self.proxy_ca_path));
        ClientTls { authorities, checks_name: self.proxy_verify_hostname, ..ClientTls::default() }
    }
}

options! {
    pub struct ServerTlsOptions {
        /// Whether senders must connect with TLS.
        "tls" => enabled: bool = "off",
        /// A PEM file with this server's certificate, then any intermediates.
        "tls.crt_file" => crt_file: Option<PathBuf>,
        /// A PEM file with that certificate's private key.
        "tls.key_file" => key_file: Option<PathBuf>,
        /// The password of an encrypted PKCS #8 key.
        "tls.key_passwd" => key_passwd: Option<Secret>,
        /// Whether every sender must show a certificate from a trusted authority (mutual TLS).
        "tls.verify_client_cert" => verify_client_cert: bool = "off",
        /// Whether a certificate that a sender chooses to show is checked against `tls.ca_file` or `tls.ca_path`.
        /// It doesn't keep out a sender that shows none: `tls.verify_client_cert` does.
        "tls.verify" => verify: bool = "on",
        /// A PEM file of the authorities to trust for senders' certificates, instead of the system's.
        "tls.ca_file" => ca_file: Option<PathBuf>,
        /// A folder of PEM files of such authorities.
        "tls.ca_path" => ca_path: Option<PathBuf>,
        /// The oldest version to accept. Versions before TLSv1.2 are never used.
        "tls.min_version" => min_version: TlsVersion = "TLSv1.2",
        /// The newest version to accept.
        "tls.max_version" => max_version: TlsVersion = "TLSv1.3",
        /// An OpenSSL cipher list that narrows the suites of TLS 1.2.
        "tls.ciphers" => ciphers: Option<String>,
    }
    no_effect: ["tls.debug", "tls.verify_hostname", "tls.vhost"],
    last_wins: true,
}

impl ServerTlsOptions {
    /// `None` if TLS is off.
    pub fn lower(&self, build: &mut Build<'_>) -> Result<Option<ServerTls>, Reported> {
        if !self.enabled {
            return Ok(None);
        }
        let identity = identity(build, &self.crt_file, &self.key_file, &self.key_passwd);
        let checks_clients =
            self.verify_client_cert || self.verify && (self.ca_file.is_some() || self.ca_path.is_some());
        Ok(Some(ServerTls {
            identity: identity.map(ServerIdentity::Files).ok_or_else(|| {
                build.error_at("tls", "a listener with `tls` needs `tls.crt_file` and `tls.key_file`")
            })?,
            client_authorities: checks_clients.then(|| authorities(build, &self.ca_file, &self.ca_path)),
            requires_certificate: self.verify_client_cert,
            protocol: protocol(build, self.min_version, self.max_version, self.ciphers.as_deref())?,
            alpn: Vec::new(),
        }))
    }
}

fn find(build: &Build<'_>, path: &Option<PathBuf>) -> Option<PathBuf> {
    path.as_deref().map(|path| build.environment.find_file(path))
}

fn authorities(build: &Build<'_>, file: &Option<PathBuf>, folder: &Option<PathBuf>) -> Authorities {
    Authorities { files: Vec::from_iter(find(build, file)), folder: find(build, folder) }
}

/// One file may hold both the certificate and its key.
fn identity(
    build: &Build<'_>,
    certificate: &Option<PathBuf>,
    key: &Option<PathBuf>,
    password: &Option<Secret>,
) -> Option<Identity> {
    let (certificate, key) = (find(build, certificate), find(build, key));
    let either = certificate.clone().or(key.clone())?;
    let certificate = certificate.unwrap_or_else(|| either.clone());
    Some(Identity { certificate, key: key.unwrap_or(either), password: password.clone() })
}

fn protocol(build: &mut Build<'_>, min: TlsVersion, max: TlsVersion, list: Option<&str>) -> Result<Protocol, Reported> {
    Protocol::lower(build, min, ("tls.max_version", max), ("tls.ciphers", list))
}

impl Protocol {
    /// The newest version and the OpenSSL cipher list each come with the name of their option.
    pub fn lower(
        build: &mut Build<'_>,
        min: TlsVersion,
        (max_key, max): (&str, TlsVersion),
        (list_key, list): (&str, Option<&str>),
    ) -> Result<Protocol, Reported> {
        let known = [(TlsVersion::V1_3, &TLS13), (TlsVersion::V1_2, &TLS12)];
        let versions: Vec<_> = known.iter().filter(|(name, _)| (min..=max).contains(name)).map(|it| it.1).collect();
        if versions.is_empty() {
            return Err(build.error_at(max_key, format!("`{max_key}` leaves neither TLSv1.2 nor TLSv1.3")));
        }
        let mut provider = super::provider();
        provider.cipher_suites.retain(|suite| list.is_none_or(|list| ciphers::allows(list, suite)));
        if min < TlsVersion::V1_3 && provider.cipher_suites.iter().all(|suite| suite.tls13().is_some()) {
            let message =
                format!("`{list_key}` names no suite that Skidway has; those use ECDHE with AES-GCM or ChaCha20");
            return Err(build.error_at(list_key, message));
        }
        Ok(Protocol { versions, provider: provider.into() })
    }
}

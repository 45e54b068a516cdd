//! TLS 1.2 and 1.3, for both ends.

mod ciphers;
mod files;
mod generate;
mod options;
mod verify;

use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use rustls::client::ResolvesClientCert;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ProtocolVersion, ServerConfig, SignatureScheme, SupportedProtocolVersion};
use skidway_options::Secret;
use skidway_plugin::{Context, Result};
use tokio::io::AsyncBufRead;
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub use self::options::{ClientTlsOptions, ServerTlsOptions, TlsVersion};
use self::verify::{Trust, Verifier};
use crate::Stream;

/// How long to listen for a server's objection to the client's certificate.
const VERDICT_WAIT: Duration = Duration::from_millis(250);

/// Whom to trust. With neither, the system's authorities.
#[derive(Clone, Debug, Default)]
pub struct Authorities {
    pub files: Vec<PathBuf>,
    pub folder: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub certificate: PathBuf,
    pub key: PathBuf,
    pub password: Option<Secret>,
}

#[derive(Clone, Debug)]
pub struct Protocol {
    versions: Vec<&'static SupportedProtocolVersion>,
    provider: Arc<CryptoProvider>,
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds with a C compiler alone")]
fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

impl Default for Protocol {
    fn default() -> Protocol {
        Protocol { versions: rustls::ALL_VERSIONS.to_vec(), provider: provider().into() }
    }
}

/// How to speak TLS to a server. Its files are read when a connection is made, so renewed ones need no restart.
#[derive(Clone, Debug)]
pub struct ClientTls {
    /// `None` accepts any certificate.
    pub authorities: Option<Authorities>,
    pub checks_name: bool,
    /// The name to ask for and to check, if it isn't the host's.
    pub server_name: Option<String>,
    pub identity: Option<Identity>,
    pub protocol: Protocol,
}

/// Trusts the system's authorities, and checks the name.
impl Default for ClientTls {
    fn default() -> ClientTls {
        let (authorities, protocol) = (Some(Authorities::default()), Protocol::default());
        ClientTls { authorities, checks_name: true, server_name: None, identity: None, protocol }
    }
}

impl ClientTls {
    /// Fails if a file is missing or unusable.
    pub(crate) fn check(&self) -> Result<()> {
        self.load().map(drop)
    }

    fn load(&self) -> Result<(ClientConfig, Arc<Offer>)> {
        let provider = &self.protocol.provider;
        let key = self.identity.as_ref().map(|identity| files::certified_key(identity, provider)).transpose()?;
        let offer = Arc::new(Offer { key: key.map(Arc::new), was_asked: AtomicBool::new(false) });
        let trust = self.authorities.as_ref().map(Trust::load).transpose()?;
        let config = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&self.protocol.versions)?
            .dangerous()
            .with_custom_certificate_verifier(Verifier::of_servers(trust, self.checks_name, provider))
            .with_client_cert_resolver(offer.clone());
        Ok((config, offer))
    }

    /// Shakes hands on a connection that is already open.
    pub async fn connect(&self, host: &str, stream: Stream) -> Result<Stream> {
        Ok(self.negotiate(host, stream, &[]).await?.0)
    }

    /// Also offers `protocols` by ALPN, and tells which one the server chose.
    pub(crate) async fn negotiate(&self, host: &str, stream: Stream, protocols: &[&str]) -> Result<Negotiated> {
        let (mut config, offer) = self.load()?;
        config.alpn_protocols = protocols.iter().map(|&name| name.into()).collect();
        let name = self.server_name.as_deref().unwrap_or(host);
        let name = ServerName::try_from(name.to_owned()).with_context(|| format!("`{name}` is no host name"))?;
        let handshake = async {
            let mut stream = TlsConnector::from(Arc::new(config)).connect(name, stream).await?;
            let is_tls13 = stream.get_ref().1.protocol_version() == Some(ProtocolVersion::TLSv1_3);
            if is_tls13 && offer.was_asked.load(Ordering::Relaxed) {
                tokio::time::timeout(VERDICT_WAIT, verdict(&mut stream)).await.unwrap_or(Ok(()))?;
            }
            io::Result::Ok(stream)
        };
        let stream = handshake.await.map_err(explain).context("the TLS handshake failed")?;
        let chosen = stream.get_ref().1.alpn_protocol().map(Vec::from);
        Ok((Box::new(stream), chosen))
    }
}

/// A connection, and the protocol that its server chose by ALPN.
pub(crate) type Negotiated = (Stream, Option<Vec<u8>>);

/// Puts in plain words the failure of a handshake with a peer that has no TLS.
pub(crate) fn explain(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType)) => {
            io::Error::other("the other side doesn't speak TLS; check the port, and `tls` on both sides")
        }
        _ => error,
    }
}

/// Under TLS 1.3 a server judges the client's certificate after the client has finished its handshake. A protocol
/// without acknowledgements would write records to a server that has already refused them.
async fn verdict(stream: &mut tokio_rustls::client::TlsStream<Stream>) -> io::Result<()> {
    std::future::poll_fn(|context| match Pin::new(&mut *stream).poll_fill_buf(context).map_ok(drop) {
        Poll::Pending if stream.get_ref().1.tls13_tickets_received() > 0 => Poll::Ready(Ok(())),
        poll => poll,
    })
    .await
}

/// The client's certificate, if any, and whether the server wanted one.
#[derive(Debug)]
struct Offer {
    key: Option<Arc<CertifiedKey>>,
    was_asked: AtomicBool,
}

impl ResolvesClientCert for Offer {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.was_asked.store(true, Ordering::Relaxed);
        self.key.clone()
    }

    fn has_certs(&self) -> bool {
        self.key.is_some()
    }
}

#[derive(Clone, Debug)]
pub enum ServerIdentity {
    Files(Identity),
    Generated(Generated),
}

/// A certificate to make at the start.
#[derive(Clone, Debug)]
pub struct Generated {
    pub name: String,
    pub lifetime: Duration,
    /// With `None`, it signs itself.
    pub issuer: Option<Identity>,
}

/// How to speak TLS to clients.
#[derive(Clone, Debug)]
pub struct ServerTls {
    pub identity: ServerIdentity,
    /// `None` asks for no certificate.
    pub client_authorities: Option<Authorities>,
    pub requires_certificate: bool,
    pub protocol: Protocol,
    /// The application protocols to offer, best first.
    pub alpn: Vec<Vec<u8>>,
}

impl ServerTls {
    pub(crate) fn load(&self) -> Result<TlsAcceptor> {
        let provider = &self.protocol.provider;
        let key = SingleCertAndKey::from(match &self.identity {
            ServerIdentity::Files(identity) => files::certified_key(identity, provider)?,
            ServerIdentity::Generated(wanted) => generate::certified_key(wanted, provider)?,
        });
        let trust = self.client_authorities.as_ref().map(Trust::load).transpose()?;
        let mut config = ServerConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&self.protocol.versions)?
            .with_client_cert_verifier(Verifier::of_clients(trust, self.requires_certificate, provider))
            .with_cert_resolver(Arc::new(key));
        config.alpn_protocols.clone_from(&self.alpn);
        // A sender that never reads would close with tickets unread, which resets the connection and discards what
        // it had yet to send.
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
    }
}

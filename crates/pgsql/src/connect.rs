//! From an address to a session.

use std::path::{Path, PathBuf};

use skidway_net::{Address, ClientTls, Connector, NetSpec, Stream};
use skidway_plugin::{Context, Error, Log, Result, anyhow, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::JoinHandle;
use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config, NoTls};

use crate::password_file;

/// Its length, then the code that asks for TLS.
const TLS_REQUEST: [u8; 8] = (8 << 32 | 80_877_103u64).to_be_bytes();

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encryption {
    Never,
    /// After a login without it has failed.
    IfNeeded,
    /// And a login that fails with it is tried without.
    IfOffered,
    Always,
}

#[derive(Clone)]
pub(crate) struct Server {
    pub hosts: Vec<String>,
    pub port: u16,
    pub database: String,
    pub user: String,
    pub password: Option<String>,
    pub password_file: Option<PathBuf>,
    pub session_options: String,
    pub application: String,
    pub encryption: Encryption,
    pub tls: ClientTls,
    pub net: NetSpec,
    pub log: Log,
}

pub(crate) struct Session {
    pub client: Client,
    host: String,
    uses_tls: bool,
    connection: JoinHandle<Result<(), tokio_postgres::Error>>,
}

impl Session {
    /// A statement hears only that the connection has closed; the cause, such as a timeout, is with the connection.
    pub async fn explain_end(self, error: tokio_postgres::Error) -> Error {
        let has_cause = error.is_closed() && self.connection.is_finished();
        let cause = if has_cause { self.connection.await.ok().and_then(Result::err) } else { None };
        explain(cause.unwrap_or(error))
    }
}

impl Server {
    /// The session works while the current runtime runs.
    pub async fn connect(&self) -> Result<Session> {
        let mut failure = anyhow!("there is no host");
        for host in &self.hosts {
            let limit = self.net.connect_timeout;
            match tokio::time::timeout(limit, self.connect_to(host)).await {
                Ok(Ok(session)) => return Ok(session),
                Ok(Err(error)) => failure = error,
                Err(_) => failure = anyhow!("no login at {host} within {limit:?} (net.connect_timeout)"),
            }
        }
        Err(failure)
    }

    /// The server doesn't notice a hang-up while it works: a statement that waits for a lock would keep its session,
    /// and commit in the end. It may be out of reach, so this is only an attempt.
    pub async fn cancel(&self, session: &Session) {
        let request = async {
            let mut stream = self.connector(&session.host).connect().await?;
            if session.uses_tls {
                ensure!(offers_tls(&mut stream).await?, "it offers no TLS");
                stream = self.tls.connect(&session.host, stream).await?;
            }
            session.client.cancel_token().cancel_query_raw(stream, NoTls).await.map_err(explain)
        };
        let _ = tokio::time::timeout(self.net.connect_timeout, request).await;
    }

    fn connector(&self, host: &str) -> Connector {
        let address = if host.starts_with('/') {
            Address::Unix(Path::new(host).join(format!(".s.PGSQL.{}", self.port)))
        } else {
            Address::Tcp { host: host.into(), port: self.port }
        };
        Connector { address, tls: None, net: self.net.clone(), proxy: None }
    }

    async fn connect_to(&self, host: &str) -> Result<Session> {
        let connector = self.connector(host);
        let encryption = if host.starts_with('/') { Encryption::Never } else { self.encryption };
        let mut stream = connector.connect().await?;
        let uses_tls =
            matches!(encryption, Encryption::IfOffered | Encryption::Always) && offers_tls(&mut stream).await?;
        if !uses_tls && encryption == Encryption::Always {
            bail!("{host} offers no TLS, which is required");
        }
        let failure = match self.log_in(host, stream, uses_tls).await {
            Err(error) if encryption == Encryption::IfNeeded || encryption == Encryption::IfOffered && uses_tls => {
                error
            }
            result => return result,
        };
        let mut stream = connector.connect().await?;
        if !uses_tls && !offers_tls(&mut stream).await? {
            return Err(failure);
        }
        self.log_in(host, stream, !uses_tls).await.map_err(|_| failure)
    }

    async fn log_in(&self, host: &str, stream: Stream, uses_tls: bool) -> Result<Session> {
        let stream = if uses_tls { self.tls.connect(host, stream).await? } else { stream };
        let session = self.config(host).connect_raw(stream, NoTls).await;
        let (client, connection) = session.map_err(explain).with_context(|| format!("can't log in at {host}"))?;
        Ok(Session { client, host: host.into(), uses_tls, connection: tokio::spawn(connection) })
    }

    /// The password file is read each time, so a new password needs no restart.
    fn config(&self, host: &str) -> Config {
        let mut config = Config::new();
        config.ssl_mode(SslMode::Disable).user(&self.user).dbname(&self.database).application_name(&self.application);
        if !self.session_options.is_empty() {
            config.options(&self.session_options);
        }
        let from_file = || {
            let look_up = |host: &str| {
                let wanted = [host, &self.port.to_string(), &self.database, &self.user];
                password_file::look_up(self.password_file.as_ref()?, wanted, &self.log)
            };
            look_up(host).or_else(|| host.starts_with('/').then(|| look_up("localhost"))?)
        };
        if let Some(password) = self.password.clone().or_else(from_file) {
            config.password(password);
        }
        config
    }
}

async fn offers_tls(stream: &mut Stream) -> Result<bool> {
    stream.write_all(&TLS_REQUEST).await?;
    match stream.read_u8().await.context("the server hung up")? {
        b'S' => Ok(true),
        b'N' => Ok(false),
        _ => bail!("the server doesn't answer as PostgreSQL does"),
    }
}

/// Leaves out the server's details, which may quote a whole row.
pub(crate) fn explain(error: tokio_postgres::Error) -> Error {
    match error.as_db_error() {
        Some(refusal) => anyhow!("{} (SQLSTATE {})", refusal.message(), refusal.code().code()),
        None => error.into(),
    }
}

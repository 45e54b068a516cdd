//! The bearer token, from a file or a command.

use std::io::{ErrorKind, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use hyper::header::HeaderValue;
use skidway_plugin::{Context, Result, anyhow, ensure};
use tokio::sync::Mutex;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_SIZE: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub enum TokenSource {
    None,
    /// If it is absent, requests go without a token, as `kubectl proxy` wants them.
    File(PathBuf),
    Command(String),
}

pub struct Token {
    source: TokenSource,
    lifetime: Duration,
    /// Locked while it is renewed, so that a command runs once for all requests.
    kept: Mutex<Option<(HeaderValue, Instant)>>,
}

impl Token {
    pub fn new(source: TokenSource, lifetime: Duration) -> Token {
        Token { source, lifetime, kept: Mutex::new(None) }
    }

    /// The value of `Authorization`.
    pub async fn header(&self) -> Result<Option<HeaderValue>> {
        let mut kept = self.kept.lock().await;
        if kept.as_ref().is_none_or(|(_, since)| since.elapsed() >= self.lifetime) {
            *kept = self.read().await?.map(|header| (header, Instant::now()));
        }
        Ok(kept.as_ref().map(|(header, _)| header.clone()))
    }

    /// For when the server has refused it.
    pub async fn forget(&self) {
        *self.kept.lock().await = None;
    }

    async fn read(&self) -> Result<Option<HeaderValue>> {
        let text = match &self.source {
            TokenSource::None => return Ok(None),
            TokenSource::File(path) => match std::fs::read_to_string(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
                read => read.with_context(|| format!("can't read the token in {}", path.display()))?,
            },
            TokenSource::Command(command) => run(command).await.context("`kube_token_command` failed")?,
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        let header = HeaderValue::from_str(&format!("Bearer {token}"));
        let mut header = header.map_err(|_| anyhow!("the token is not one line of plain text"))?;
        header.set_sensitive(true);
        Ok(Some(header).filter(|_| !token.is_empty()))
    }
}

async fn run(command: &str) -> Result<String> {
    let mut child =
        Command::new("/bin/sh").args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let output = child.stdout.take().context("it has no output")?;
    let reading = tokio::task::spawn_blocking(move || std::io::read_to_string(output.take(MAX_SIZE)));
    let finishing = async {
        let text = reading.await??;
        loop {
            if let Some(status) = child.try_wait()? {
                ensure!(status.success(), "it ended with {status}");
                return Ok(text);
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let outcome = tokio::time::timeout(COMMAND_TIMEOUT, finishing).await;
    child.kill()?;
    child.wait()?;
    outcome.unwrap_or_else(|_| Err(anyhow!("it did not end within {COMMAND_TIMEOUT:?}")))
}

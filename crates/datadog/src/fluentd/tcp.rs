//! The older intake, which takes lines of the API key and a log.

use skidway_net::{Client, Connector};
use skidway_options::Secret;
use skidway_plugin::{Chunk, Output, RecordFailure, Result, SendError};

use super::logs::Encoder;
use crate::intake::Logs;

pub struct Tcp {
    client: Client,
    key: Secret,
    logs: Encoder,
    lines: Vec<u8>,
}

impl Tcp {
    pub fn new(connector: Connector, key: Secret, logs: Encoder) -> Tcp {
        Tcp { client: Client::new(connector), key, logs, lines: Vec::new() }
    }
}

impl Output for Tcp {
    fn start(&mut self) -> Result<()> {
        self.logs.start();
        self.client.connector().check()
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let (key, mut failures) = (self.key.expose().trim().as_bytes(), Vec::new());
        self.lines.clear();
        for (index, (batch, record)) in chunk.batch_records().enumerate() {
            let encoded = self.logs.encode(batch, record, &mut |log| {
                // The lines that Fluentd left have their key.
                let log = log.strip_prefix(key).map_or(log, <[u8]>::trim_ascii_start);
                [key, b" ", log, b"\n"].into_iter().for_each(|part| self.lines.extend_from_slice(part));
            });
            failures.extend(encoded.err().map(|reason| RecordFailure { index, retry: false, reason }));
        }
        self.client.send(&self.lines)?;
        SendError::unless_empty(failures)
    }

    fn close(&mut self) {
        self.client.close();
    }
}

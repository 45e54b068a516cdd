//! What librdkafka says, in the plugin's log.

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use skidway_plugin::{Level, Log};

pub struct ClientLog {
    pub log: Log,
    last_trouble: Mutex<Option<String>>,
}

impl ClientLog {
    pub fn new(log: Log) -> ClientLog {
        ClientLog { log, last_trouble: Mutex::default() }
    }

    pub fn line(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        match level {
            // A broker's failure also comes as an error, and the `debug` property asks for the debug lines.
            _ if facility == "FAIL" => self.log.debug(message),
            RDKafkaLogLevel::Debug => self.log.info(format_args!("{facility}: {message}")),
            RDKafkaLogLevel::Info | RDKafkaLogLevel::Notice => self.log.sparingly(Level::Info, message),
            _ => self.log.sparingly(Level::Warn, message),
        }
    }

    pub fn error(&self, error: &KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::PartitionEOF | RDKafkaErrorCode::AllBrokersDown) => self.log.debug(reason),
            _ => {
                self.log.sparingly(Level::Warn, reason);
                *self.last_trouble.lock() = Some(reason.into());
            }
        }
    }

    /// The latest error, which tells why messages have timed out.
    pub fn last_trouble(&self) -> Option<String> {
        self.last_trouble.lock().clone()
    }

    pub fn forget_trouble(&self) {
        self.last_trouble.lock().take();
    }
}

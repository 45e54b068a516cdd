//! librdkafka's properties: the user's, then the defaults and the rules that keep records safe.

use std::collections::BTreeMap;

use rdkafka::ClientConfig;
use rdkafka::client::{Client, DefaultClientContext};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaType;

pub const BROKERS: &str = "bootstrap.servers";
pub const GROUP: &str = "group.id";
pub const IDEMPOTENCE: &str = "enable.idempotence";
const MOCK_BROKERS: &str = "test.mock.num.brokers";
/// Each chunk waits this out, and the engine's queue has gathered its records already.
const MAX_LINGER_MS: f64 = 10.0;

/// The crate hands properties over in no fixed order, so each is kept under one of its names.
const ALIASES: [(&str, &str); 9] = [
    ("metadata.broker.list", BROKERS),
    ("max.in.flight.requests.per.connection", "max.in.flight"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("fetch.message.max.bytes", "max.partition.fetch.bytes"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("message.send.max.retries", "retries"),
    ("compression.type", "compression.codec"),
    ("request.required.acks", "acks"),
    ("delivery.timeout.ms", "message.timeout.ms"),
];

/// It has no `Debug`, as it holds passwords.
#[derive(Clone, Default)]
pub struct Properties(BTreeMap<String, String>);

impl Properties {
    pub fn set(&mut self, name: &str, value: impl ToString) {
        let name = name.to_ascii_lowercase();
        // librdkafka takes a topic's properties with this prefix too.
        let is_own = |rest: &&str| rest.starts_with("metadata.") || *rest == "blacklist";
        let name = name.strip_prefix("topic.").filter(|rest| !is_own(rest)).unwrap_or(&name);
        let name = ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, usual)| usual);
        self.0.insert(name.into(), value.to_string());
    }

    pub fn set_if(&mut self, name: &str, value: Option<impl ToString>) {
        value.into_iter().for_each(|value| self.set(name, value));
    }

    /// Sets a property that the user has named, if librdkafka takes it.
    pub fn set_checked(&mut self, name: &str, value: &str) -> Result<(), String> {
        let mut alone = Properties::default();
        alone.set(name, value);
        if alone.get("transactional.id").is_some() {
            return Err("transactions are not supported".into());
        }
        alone.config().create_native_config().map_err(describe)?;
        self.0.append(&mut alone.0);
        Ok(())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn number(&self, name: &str) -> Option<f64> {
        self.get(name)?.trim().parse().ok()
    }

    pub fn default_to(&mut self, name: &str, value: impl ToString) {
        self.0.entry(name.into()).or_insert_with(|| value.to_string());
    }

    pub fn is_encrypted(&self) -> bool {
        self.get("security.protocol").is_some_and(|protocol| protocol.to_ascii_lowercase().ends_with("ssl"))
    }

    /// Completes and checks them for a producer. Tells whether idempotence is on without the user's asking.
    pub fn finish_for_producer(&mut self) -> Result<bool, String> {
        self.default_to("acks", "all");
        // What isn't stored by then goes back to the engine's queue, which can spill to disk.
        self.default_to("message.timeout.ms", 15_000);
        self.default_to("topic.metadata.propagation.max.ms", 10_000);
        self.set("delivery.report.only.error", false);
        if self.number("linger.ms").is_some_and(|linger| linger > MAX_LINGER_MS) {
            self.set("linger.ms", MAX_LINGER_MS);
        }
        let adds_idempotence = self.get(IDEMPOTENCE).is_none() && self.allow_idempotence();
        self.default_to(IDEMPOTENCE, adds_idempotence);
        self.finish(RDKafkaType::RD_KAFKA_PRODUCER).map(|()| adds_idempotence)
    }

    fn allow_idempotence(&self) -> bool {
        self.get("acks").is_some_and(|acks| acks == "-1" || acks.eq_ignore_ascii_case("all"))
            && self.number("retries") != Some(0.0)
            && self.number("max.in.flight").is_none_or(|requests| requests <= 5.0)
            && self.number("queue.buffering.backpressure.threshold").is_none_or(|requests| requests <= 1.0)
            && self.get("queuing.strategy").is_none_or(|strategy| strategy.eq_ignore_ascii_case("fifo"))
    }

    /// Completes and checks them for a consumer.
    pub fn finish_for_consumer(&mut self) -> Result<(), String> {
        if self.get(GROUP).is_none_or(str::is_empty) {
            return Err(format!("the consumer needs a group, which is the property `{GROUP}`"));
        }
        // librdkafka commits, in the background, only the offsets that the input has stored after delivery.
        self.set("enable.auto.offset.store", false);
        self.set("enable.auto.commit", true);
        if self.number("auto.commit.interval.ms").is_none_or(|interval| interval == 0.0) {
            self.set("auto.commit.interval.ms", 1000);
        }
        // With `latest`, what arrives before a partition's first commit could be skipped.
        self.default_to("auto.offset.reset", "earliest");
        self.default_to("topic.metadata.refresh.interval.ms", 30_000);
        self.default_to("queued.max.messages.kbytes", 16 << 10);
        // By default it rests for a second whenever its queue has been full.
        self.default_to("fetch.queue.backoff.ms", 20);
        self.finish(RDKafkaType::RD_KAFKA_CONSUMER)
    }

    fn finish(&mut self, kind: RDKafkaType) -> Result<(), String> {
        if self.get(BROKERS).is_none_or(|brokers| brokers.trim().is_empty()) && self.get(MOCK_BROKERS).is_none() {
            return Err("no brokers are named".into());
        }
        if self.get("sasl.mechanism").is_some_and(|mechanism| mechanism.eq_ignore_ascii_case("OAUTHBEARER")) {
            return Err("of the SASL mechanisms, PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512 are supported".into());
        }
        // The OpenSSL in the binary doesn't know where this system keeps its certificates.
        let is_told = ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|name| std::env::var_os(name).is_some());
        if self.is_encrypted() && !is_told && self.get("ssl.ca.pem").is_none() {
            self.default_to("ssl.ca.location", "probe");
        }

        // Only a client checks the properties against each other, and loads the certificates. This one has nothing to
        // connect to.
        let mut trial = self.config();
        trial.remove(BROKERS).remove(MOCK_BROKERS).remove(GROUP);
        let native = trial.create_native_config().map_err(describe)?;
        Client::new(&trial, native, kind, DefaultClientContext).map(drop).map_err(describe)
    }

    pub fn config(&self) -> ClientConfig {
        let mut config: ClientConfig = self.0.clone().into_iter().collect();
        config.set_log_level(if self.get("debug").is_some() { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Info });
        config
    }
}

/// The error without the property's value, which the crate's own text shows.
pub fn describe(error: KafkaError) -> String {
    match error {
        KafkaError::ClientConfig(_, why, ..) | KafkaError::ClientCreation(why) => why,
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(pairs: &[(&str, &str)]) -> Properties {
        let mut properties = Properties::default();
        properties.set(BROKERS, "127.0.0.1:9");
        pairs.iter().for_each(|(name, value)| properties.set_checked(name, value).unwrap());
        properties
    }

    #[test]
    fn idempotence_is_on_unless_a_property_rules_it_out() {
        assert_eq!(with(&[]).finish_for_producer(), Ok(true));
        assert_eq!(with(&[("request.required.acks", "-1")]).finish_for_producer(), Ok(true));
        for pair in [
            ("Request.Required.Acks", "1"),
            ("topic.request.required.acks", "0"),
            ("message.send.max.retries", "0"),
            ("max.in.flight.requests.per.connection", "6"),
            (IDEMPOTENCE, "false"),
        ] {
            let mut properties = with(&[pair]);
            assert_eq!(properties.finish_for_producer(), Ok(false));
            assert_eq!(properties.get(IDEMPOTENCE), Some("false"));
        }
    }

    #[test]
    fn properties_are_checked_alone_and_together() {
        let error = Properties::default().set_checked("sasl.pasword", "hunter2").unwrap_err();
        assert!(error.contains("sasl.pasword") && !error.contains("hunter2"), "{error}");
        let error = with(&[("acks", "1"), (IDEMPOTENCE, "true")]).finish_for_producer().unwrap_err();
        assert!(error.contains("`acks` must be set to `all`"), "{error}");
        let mut absent = with(&[("security.protocol", "ssl"), ("ssl.ca.location", "/dev/null/ca.pem")]);
        assert!(absent.finish_for_producer().unwrap_err().contains("ssl.ca.location"));
    }

    #[test]
    fn the_library_has_every_codec_and_mechanism_that_the_manual_names() {
        for codec in ["gzip", "snappy", "lz4", "zstd"] {
            assert_eq!(with(&[("compression.type", codec)]).finish_for_producer(), Ok(true));
        }
        for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] {
            let login = [("sasl.username", "u"), ("sasl.password", "p")];
            let mut properties =
                with(&[[("security.protocol", "SASL_SSL"), ("sasl.mechanism", mechanism)], login].concat());
            assert_eq!(properties.finish_for_producer(), Ok(true));
        }
    }

    #[test]
    fn no_property_lets_a_consumer_commit_ahead_of_delivery() {
        let mut properties = with(&[(GROUP, "g"), ("enable.auto.offset.store", "true")]);
        properties.finish_for_consumer().unwrap();
        assert_eq!(properties.get("enable.auto.offset.store"), Some("false"));
    }
}

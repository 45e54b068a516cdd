//! A producer that waits for the delivery report of each message.

use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use parking_lot::{Condvar, Mutex};
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer as _, ProducerContext, ThreadedProducer};
use skidway_plugin::{Log, Result, anyhow};

use super::messages::{Message, Messages, Partition};
use crate::client_log::ClientLog;
use crate::properties::{Properties, describe};

/// librdkafka keeps, and asks the brokers about, every topic that it has seen.
const MAX_TOPICS: usize = 10_000;
const METADATA_TIMEOUT: Duration = Duration::from_secs(10);
const METADATA_LIFE: Duration = Duration::from_secs(60);
/// librdkafka frees a message's room in its queue a moment after the report.
const ROOM_TIMEOUT: Duration = Duration::from_secs(1);

/// A position in [`Messages::list`], and why that message is not stored.
pub type Failure = (usize, Code);

pub struct Producer {
    client: ThreadedProducer<Reports>,
    topics: HashSet<String>,
    partition_counts: HashMap<String, (u32, Instant)>,
    /// The topics that were waited for in vain.
    missing: HashSet<String>,
    /// How long a new topic may take to show.
    patience: Duration,
    /// The bytes of payload that the queue holds.
    queue_size: f64,
}

struct Reports {
    client_log: ClientLog,
    tally: Mutex<Tally>,
    all_in: Condvar,
}

#[derive(Default)]
struct Tally {
    /// It is below 0 while reports come in ahead of the wait for them.
    awaited: isize,
    failures: Vec<Failure>,
}

impl Producer {
    pub fn new(properties: &Properties, log: Log) -> Result<Producer> {
        let reports = Reports { client_log: ClientLog::new(log), tally: Mutex::default(), all_in: Condvar::new() };
        let client = properties.config().create_with_context(reports).map_err(|error| anyhow!(describe(error)))?;
        Ok(Producer {
            client,
            topics: HashSet::default(),
            partition_counts: HashMap::default(),
            missing: HashSet::default(),
            patience: METADATA_TIMEOUT,
            queue_size: properties.number("queue.buffering.max.kbytes").map_or(f64::INFINITY, |size| size * 1024.0),
        })
    }

    /// Sends the messages at these positions. Those that it doesn't give back are stored.
    pub fn produce(&mut self, messages: &Messages, positions: &[usize]) -> Vec<Failure> {
        let (mut failures, mut queued, mut last_topic) = (Vec::new(), 0, None);
        // A lookup that has failed would take as long for the next message.
        let (mut failed_lookups, lookups_end) = (HashMap::<&str, Code>::default(), Instant::now() + METADATA_TIMEOUT);
        for (done, &position) in positions.iter().enumerate() {
            let message = &messages.list[position];
            let topic = &messages.topics[message.topic].name;
            if last_topic.replace(message.topic) != Some(message.topic) && !self.topics.contains(topic) {
                self.topics.insert(topic.clone());
            }
            let partition = match message.partition {
                Partition::Any => Ok(None),
                Partition::Number(number) => Ok(Some(number)),
                Partition::Hash(hash) => match failed_lookups.get(topic.as_str()) {
                    Some(code) => Err(*code),
                    None => (self.partition_count(topic, lookups_end).map(|count| Some((hash % count) as i32)))
                        .inspect_err(|code| _ = failed_lookups.insert(topic, *code)),
                },
            };
            let enqueue = || partition.and_then(|partition| self.enqueue(messages, message, position, partition));
            let mut result = enqueue();
            if result == Err(Code::QueueFull) && messages.get(&message.payload).len() as f64 > self.queue_size {
                result = Err(Code::MessageSizeTooLarge);
            } else if result == Err(Code::QueueFull) {
                failures.append(&mut self.client.context().wait_for(std::mem::take(&mut queued)));
                if failures.iter().any(|(_, code)| *code == Code::MessageTimedOut) {
                    failures.extend(positions[done..].iter().map(|&position| (position, Code::MessageTimedOut)));
                    break;
                }
                let deadline = Instant::now() + ROOM_TIMEOUT;
                result = enqueue();
                while result == Err(Code::QueueFull) && Instant::now() < deadline {
                    std::thread::sleep(Duration::from_millis(1));
                    result = enqueue();
                }
            }
            match result {
                Ok(()) => queued += 1,
                Err(code) => failures.push((position, code)),
            }
        }
        failures.append(&mut self.client.context().wait_for(queued));
        if failures.is_empty() {
            self.client.context().client_log.forget_trouble();
        }
        failures.sort_by_key(|(position, _)| *position);
        failures
    }

    fn enqueue(
        &self,
        messages: &Messages,
        message: &Message,
        position: usize,
        partition: Option<i32>,
    ) -> Result<(), Code> {
        let headers = &messages.headers[message.headers.clone()];
        let headers = (!headers.is_empty()).then(|| {
            headers.iter().fold(OwnedHeaders::new_with_capacity(headers.len()), |all, (name, value)| {
                let value = value.as_ref().map(|value| messages.get(value));
                all.insert(Header { key: &String::from_utf8_lossy(messages.get(name)), value })
            })
        });
        let record = BaseRecord {
            topic: &messages.topics[message.topic].name,
            partition,
            payload: Some(messages.get(&message.payload)),
            key: message.key.as_ref().map(|key| messages.get(key)),
            timestamp: message.millis,
            headers,
            delivery_opaque: position,
        };
        self.client.send(record).map_err(|(error, _)| code_of(&error))
    }

    /// No lookup starts after `lookups_end`: its messages come again, so that a stop needn't wait for them all.
    fn partition_count(&mut self, topic: &str, lookups_end: Instant) -> Result<u32, Code> {
        if let Some((count, _)) = self.partition_counts.get(topic).filter(|(_, since)| since.elapsed() < METADATA_LIFE)
        {
            return Ok(*count);
        }
        if Instant::now() >= lookups_end {
            return Err(Code::OperationTimedOut);
        }
        // A topic that this request creates is unknown at first.
        let deadline = Instant::now() + if self.missing.contains(topic) { Duration::ZERO } else { self.patience };
        loop {
            let metadata = self.client.client().fetch_metadata(Some(topic), METADATA_TIMEOUT);
            let metadata = metadata.map_err(|error| code_of(&error))?;
            let found = metadata.topics().first().ok_or(Code::LeaderNotAvailable)?;
            if let count @ 1.. = found.partitions().len() as u32 {
                self.partition_counts.insert(topic.into(), (count, Instant::now()));
                self.missing.remove(topic);
                return Ok(count);
            }
            let code = found.error().map_or(Code::LeaderNotAvailable, Code::from);
            if !matches!(code, Code::LeaderNotAvailable | Code::UnknownTopicOrPartition) || Instant::now() > deadline {
                self.missing.insert(topic.into());
                return Err(code);
            }
            std::thread::sleep(Duration::from_millis(250));
        }
    }

    /// The error after which this producer takes no more messages.
    pub fn fatal_error(&self) -> Option<(Code, String)> {
        self.client.client().fatal_error()
    }

    pub fn has_too_many_topics(&self) -> bool {
        self.topics.len() > MAX_TOPICS
    }

    pub fn last_trouble(&self) -> Option<String> {
        self.client.context().client_log.last_trouble()
    }
}

fn code_of(error: &KafkaError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Fail)
}

impl Reports {
    /// librdkafka reports on every message, within `message.timeout.ms` and the time of a request.
    fn wait_for(&self, count: isize) -> Vec<Failure> {
        let mut tally = self.tally.lock();
        tally.awaited += count;
        self.all_in.wait_while(&mut tally, |tally| tally.awaited > 0);
        std::mem::take(&mut tally.failures)
    }
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.client_log.line(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.client_log.error(&error, reason);
    }

    fn stats_raw(&self, _: &[u8]) {}
}

impl ProducerContext for Reports {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, position: usize) {
        let mut tally = self.tally.lock();
        tally.failures.extend(result.as_ref().err().map(|(error, _)| (position, code_of(error))));
        tally.awaited -= 1;
        if tally.awaited == 0 {
            self.all_in.notify_one();
        }
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::MockCluster;
    use rdkafka::types::RDKafkaRespErr as Answer;
    use skidway_plugin::Level;

    use super::*;
    use crate::properties::BROKERS;

    #[test]
    fn a_missing_topic_is_waited_for_once_and_found_when_it_comes() {
        let (cluster, mut properties) = (MockCluster::new(1).unwrap(), Properties::default());
        cluster.create_topic("t", 3, 1).unwrap();
        cluster.topic_error("t", Answer::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
        properties.set(BROKERS, cluster.bootstrap_servers());
        let mut producer = Producer::new(&properties, Log::new("test", Level::Off)).unwrap();
        let hour = Duration::from_secs(3600);
        assert_eq!(producer.partition_count("t", Instant::now()), Err(Code::OperationTimedOut));
        for patience in [Duration::ZERO, hour] {
            producer.patience = patience;
            assert_eq!(producer.partition_count("t", Instant::now() + hour), Err(Code::UnknownTopicOrPartition));
        }
        cluster.topic_error("t", Answer::RD_KAFKA_RESP_ERR_NO_ERROR).unwrap();
        assert_eq!(producer.partition_count("t", Instant::now() + hour), Ok(3));
    }
}

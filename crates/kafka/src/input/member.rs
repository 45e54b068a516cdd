//! Being in a consumer group: rebalances, pauses and offsets. All of it runs on the thread that polls.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use skidway_plugin::{Level, Log, Stop};

use super::ledger::{Fate, Ledger, Progress};
use crate::client_log::ClientLog;

/// How long the group is kept waiting for records on their way, so that the next owner needn't repeat them.
const HANDOVER: Duration = Duration::from_secs(3);
const SEEK_TIMEOUT: Duration = Duration::from_secs(1);

pub type GroupConsumer = BaseConsumer<Member>;

pub struct Member {
    client_log: ClientLog,
    stop: Stop,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    ledger: Ledger,
    /// That of the round which is being filled.
    open: Fate,
    /// Holds for every partition that is assigned, and for no other.
    is_paused: bool,
}

impl Member {
    pub fn new(log: Log, stop: Stop) -> Member {
        Member { client_log: ClientLog::new(log), stop, state: Mutex::default() }
    }

    /// Counts a message into the open round.
    pub fn note(&self, topic: &str, partition: i32, offset: i64) {
        let State { ledger, open, .. } = &mut *self.state.lock();
        ledger.note(topic, partition, offset, open);
    }

    pub fn close_round(&self) -> Fate {
        std::mem::take(&mut self.state.lock().open)
    }

    /// Gives librdkafka the offsets that it may commit.
    pub fn store_offsets(&self, consumer: &GroupConsumer) {
        let (mut offsets, log) = (TopicPartitionList::new(), &self.client_log.log);
        self.state.lock().ledger.advance(|topic, partition, progress| match progress {
            Progress::Reached(next) => _ = offsets.add_partition_offset(topic, partition, Offset::Offset(next)),
            Progress::Stuck if self.stop.is_set() => {}
            Progress::Stuck => log.error(format_args!(
                "records of {topic} [{partition}] were neither delivered nor saved. Its offset stays before them, and \
                 they are read again in a moment"
            )),
        });
        if offsets.count() > 0
            && let Err(error) = consumer.store_offsets(&offsets)
        {
            log.sparingly(Level::Warn, format_args!("can't store offsets, so records may be repeated: {error}"));
        }
    }

    /// Goes back to the rounds that have failed. A seek that fails is made again later.
    pub fn rewind(&self, consumer: &GroupConsumer) {
        let rewinds = self.state.lock().ledger.take_rewinds(Instant::now());
        for (topic, partition, offset) in rewinds {
            self.warn_if(consumer.seek(&topic, partition, Offset::Offset(offset), SEEK_TIMEOUT));
        }
    }

    pub fn set_paused(&self, consumer: &GroupConsumer, is_paused: bool) -> KafkaResult<()> {
        if std::mem::replace(&mut self.state.lock().is_paused, is_paused) == is_paused {
            return Ok(());
        }
        self.client_log.log.debug(if is_paused { "paused, as the outputs are behind" } else { "resumed" });
        let assignment = consumer.assignment()?;
        if is_paused { consumer.pause(&assignment) } else { consumer.resume(&assignment) }
    }

    fn hand_over(&self, consumer: &GroupConsumer, partitions: &TopicPartitionList) {
        let (partitions, deadline) = (partitions.elements(), Instant::now() + HANDOVER);
        let is_waiting = || {
            let State { ledger, open, is_paused } = &*self.state.lock();
            !is_paused && partitions.iter().any(|each| ledger.is_waiting(each.topic(), each.partition(), open))
        };
        while !consumer.assignment_lost() {
            self.store_offsets(consumer);
            let now = Instant::now();
            if !is_waiting() || now > deadline || self.stop.wait_until(now + Duration::from_millis(20)) {
                break;
            }
        }
        partitions.iter().for_each(|each| self.state.lock().ledger.forget(each.topic(), each.partition()));
    }

    fn tell(&self, what: &str, partitions: &TopicPartitionList) {
        let elements = partitions.elements();
        let names: Vec<_> = elements.iter().map(|each| format!("{} [{}]", each.topic(), each.partition())).collect();
        if !names.is_empty() {
            self.client_log.log.info(format_args!("{what}: {}", names.join(", ")));
        }
    }

    fn warn_if(&self, result: KafkaResult<()>) {
        result.err().into_iter().for_each(|error| self.client_log.log.warn(error));
    }
}

impl ClientContext for Member {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.client_log.line(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.client_log.error(&error, reason);
    }

    fn stats_raw(&self, _: &[u8]) {}
}

impl ConsumerContext for Member {
    /// librdkafka commits the stored offsets as it gives the partitions up.
    fn pre_rebalance(&self, consumer: &GroupConsumer, rebalance: &Rebalance<'_>) {
        if let Rebalance::Revoke(partitions) = rebalance {
            self.hand_over(consumer, partitions);
            self.tell("gives up", partitions);
            // A pause would outlast the assignment.
            if self.state.lock().is_paused {
                self.warn_if(consumer.resume(partitions));
            }
        }
    }

    fn post_rebalance(&self, consumer: &GroupConsumer, rebalance: &Rebalance<'_>) {
        if let Rebalance::Assign(partitions) = rebalance {
            self.tell("is assigned", partitions);
            if self.state.lock().is_paused {
                self.warn_if(consumer.pause(partitions));
            }
        }
    }

    fn commit_callback(&self, result: KafkaResult<()>, _: &TopicPartitionList) {
        if let Err(error) = result
            && error.rdkafka_error_code() != Some(RDKafkaErrorCode::NoOffset)
        {
            self.client_log.log.sparingly(Level::Warn, format_args!("{error}; records may be repeated"));
        }
    }
}

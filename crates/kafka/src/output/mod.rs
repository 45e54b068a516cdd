//! The output: it encodes a chunk, produces it, and judges each message by its delivery report.

mod messages;
mod producer;
#[cfg(test)]
mod tests;

use rdkafka::error::RDKafkaErrorCode as Code;
use skidway_options::Reported;
use skidway_plugin::{Batching, Build, Chunk, Failures, Log, Output, RecordFailure, Result, SendError};

pub use self::messages::{Encode, Message, Messages, Partition};
use self::producer::{Failure, Producer};
use crate::properties::{IDEMPOTENCE, Properties};

#[derive(Clone, Default)]
pub struct Spec {
    pub properties: Properties,
    /// Takes the messages whose own topic doesn't exist.
    pub for_unknown_topic: Option<String>,
    /// Takes those whose partition doesn't.
    pub for_unknown_partition: Option<String>,
    /// Whether a message that fails is never tried again.
    pub gives_up: bool,
}

struct KafkaOutput {
    spec: Spec,
    /// Whether idempotence is on only by default, so that it may go for a cluster that doesn't allow it.
    adds_idempotence: bool,
    encoder: Box<dyn Encode>,
    log: Log,
    producer: Option<Producer>,
    messages: Messages,
}

pub fn build(build: &mut Build<'_>, mut spec: Spec, encoder: Box<dyn Encode>) -> Result<Box<dyn Output>, Reported> {
    let adds_idempotence =
        spec.properties.finish_for_producer().map_err(|why| build.error(&build.section.place, why))?;
    let log = build.instance.log.clone();
    Ok(Box::new(KafkaOutput { spec, adds_idempotence, encoder, log, producer: None, messages: Messages::default() }))
}

impl Output for KafkaOutput {
    fn start(&mut self) -> Result<()> {
        self.producer = Some(self.usable_producer()?);
        Ok(())
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let mut producer = self.usable_producer()?;
        self.messages.clear();
        self.encoder.encode(chunk, &mut self.messages);
        let all: Vec<_> = (0..self.messages.list.len()).collect();
        let mut failed = deliver(&mut producer, &self.messages, &all);
        let moved = self.move_to_default_topic(&mut failed);
        failed.append(&mut deliver(&mut producer, &self.messages, &moved));

        let (trouble, mut failures) = (producer.last_trouble(), std::mem::take(&mut self.messages.failures));
        self.producer = Some(producer);
        failures.extend(failed.into_iter().map(|failure| self.judge(failure, trouble.as_deref())));
        Failures::from(failures).into_result_for(chunk)
    }

    fn batching(&self) -> Batching {
        Batching { mixes_tags: true, ..Batching::default() }
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Box::new(KafkaOutput {
            spec: self.spec.clone(),
            adds_idempotence: self.adds_idempotence,
            encoder: self.encoder.duplicate(),
            log: self.log.clone(),
            producer: None,
            messages: Messages::default(),
        }))
    }

    fn close(&mut self) {
        self.producer = None;
    }
}

impl KafkaOutput {
    /// Takes the producer, or makes a new one if that is of no more use.
    fn usable_producer(&mut self) -> Result<Producer> {
        if let Some(producer) = self.producer.take() {
            match producer.fatal_error() {
                None if !producer.has_too_many_topics() => return Ok(producer),
                None => {}
                // Before Kafka 2.8, idempotence takes a permission of its own, and before 0.11 there is none.
                Some((Code::ClusterAuthorizationFailed | Code::UnsupportedFeature, why)) if self.adds_idempotence => {
                    self.log.warn(format_args!("going on without idempotence: {why}"));
                    self.spec.properties.set(IDEMPOTENCE, false);
                }
                Some((_, why)) => self.log.warn(format_args!("starting a new producer: {why}")),
            }
        }
        Producer::new(&self.spec.properties, self.log.clone())
    }

    /// Takes out the failures that the default topic is for, and gives the positions of their messages.
    fn move_to_default_topic(&mut self, failed: &mut Vec<Failure>) -> Vec<usize> {
        let (messages, mut moved) = (&mut self.messages, Vec::new());
        failed.retain(|&(position, code)| {
            let default = match code {
                Code::UnknownTopic | Code::UnknownTopicOrPartition => self.spec.for_unknown_topic.as_ref(),
                Code::UnknownPartition => self.spec.for_unknown_partition.as_ref(),
                _ => None,
            };
            let default = default.filter(|name| **name != messages.topics[messages.list[position].topic].name);
            let Some(Ok(topic)) = default.map(|name| messages.topic(name.as_bytes(), true)) else { return true };
            messages.list[position].topic = topic;
            moved.push(position);
            false
        });
        moved
    }

    fn judge(&self, (position, code): Failure, trouble: Option<&str>) -> RecordFailure {
        let message = &self.messages.list[position];
        let topic = &self.messages.topics[message.topic];
        let may_pass_later = match code {
            _ if is_about_content(code) => false,
            Code::InvalidTopic => false,
            Code::UnknownPartition => !matches!(message.partition, Partition::Number(_)),
            // The config's topic can be created or allowed. One that a record made up must not hold up the others.
            Code::UnknownTopic | Code::UnknownTopicOrPartition | Code::TopicAuthorizationFailed => topic.is_fixed,
            _ => true,
        };
        let cause = trouble.filter(|_| may_pass_later).map(|why| format!(", after {why}")).unwrap_or_default();
        let reason = format!("topic {}: {code}{cause}", topic.name);
        RecordFailure { index: message.index, retry: may_pass_later && !self.spec.gives_up, reason }
    }
}

/// Whether a broker has refused a batch of messages for what is in it.
fn is_about_content(code: Code) -> bool {
    matches!(
        code,
        Code::MessageSizeTooLarge
            | Code::MessageBatchTooLarge
            | Code::InvalidMessageSize
            | Code::InvalidRecord
            | Code::InvalidDifferentRecord
            | Code::InvalidTimestamp
            | Code::PolicyViolation
    )
}

/// A broker refuses a whole batch for one message, so those go again in halves until each at fault stands alone.
fn deliver(producer: &mut Producer, messages: &Messages, positions: &[usize]) -> Vec<Failure> {
    let mut failed = producer.produce(messages, positions);
    let suspects: Vec<_> = failed.iter().filter(|(_, code)| is_about_content(*code)).map(|(at, _)| *at).collect();
    if suspects.len() > 1 {
        failed.retain(|(_, code)| !is_about_content(*code));
        for half in suspects.chunks(suspects.len().div_ceil(2)) {
            // If the brokers have gone meanwhile, each part would wait out its own time.
            match failed.iter().find(|(_, code)| *code == Code::MessageTimedOut) {
                Some(&(_, code)) => failed.extend(half.iter().map(|&position| (position, code))),
                None => failed.append(&mut deliver(producer, messages, half)),
            }
        }
    }
    failed
}

//! The consumer. One thread polls and another emits, so that slow outputs never cost it its place in the group.

mod fetched;
mod headers;
mod ledger;
mod member;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::Message;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;
use skidway_options::Reported;
use skidway_plugin::{Ack, Build, Context, Input, InputContext, Log, Result, Stop, anyhow, bail};

#[cfg(test)]
pub use self::fetched::decode_payloads;
pub use self::fetched::{Decode, Decoded, Fetched, Received, Tags, string_or_null};
use self::ledger::Fate;
use self::member::{GroupConsumer, Member};
use crate::properties::{Properties, describe};

const TICK: Duration = Duration::from_millis(100);
const ROUND_BYTES: usize = 512 << 10;
const ROUND_MESSAGES: usize = 8192;
/// One is being emitted while the next is ready.
const ROUNDS_AHEAD: usize = 2;
/// A pause throws away what was fetched ahead, so a short wait goes without one.
const PAUSE_AFTER: Duration = Duration::from_secs(1);
const LEAVING_TIME: Duration = Duration::from_secs(3);

pub struct Spec {
    pub properties: Properties,
    pub topics: Vec<String>,
    pub with_headers: bool,
}

struct KafkaInput {
    spec: Spec,
    decoder: Box<dyn Decode>,
    log: Log,
    stop: Stop,
    consumer: Option<GroupConsumer>,
}

type Round = (Vec<Fetched>, Fate);

pub fn build(build: &mut Build<'_>, mut spec: Spec, decoder: Box<dyn Decode>) -> Result<Box<dyn Input>, Reported> {
    if spec.topics.is_empty() {
        return Err(build.error_at("topics", "`topics` names no topic"));
    }
    spec.properties.finish_for_consumer().map_err(|why| build.error(&build.section.place, why))?;
    let (log, stop) = (build.instance.log.clone(), build.environment.stop.clone());
    Ok(Box::new(KafkaInput { spec, decoder, log, stop, consumer: None }))
}

impl Input for KafkaInput {
    fn start(&mut self) -> Result<()> {
        let member = Member::new(self.log.clone(), self.stop.clone());
        let consumer: GroupConsumer =
            self.spec.properties.config().create_with_context(member).map_err(|error| anyhow!(describe(error)))?;
        let topics: Vec<_> = self.spec.topics.iter().map(String::as_str).collect();
        consumer.subscribe(&topics).with_context(|| format!("can't subscribe to {}", topics.join(", ")))?;
        self.consumer = Some(consumer);
        Ok(())
    }

    fn run(&mut self, context: &InputContext) -> Result<()> {
        let consumer = self.consumer.as_ref().context("the input has not started")?;
        let ((rounds, to_emit), (emitted, news)) = (mpsc::channel(), mpsc::channel());
        let poller = Poller { consumer, with_headers: self.spec.with_headers, rounds, news, ahead: 0 };
        let decoder = &mut *self.decoder;
        thread::scope(|scope| {
            let emit = move || emit_rounds(to_emit, decoder, context, emitted);
            thread::Builder::new().name("kafka-emit".into()).spawn_scoped(scope, emit)?;
            poller.run(&context.stop)
        })
    }

    fn can_pause(&self) -> bool {
        true
    }

    fn close(&mut self) -> Result<()> {
        let Some(consumer) = self.consumer.take() else { return Ok(()) };
        consumer.context().store_offsets(&consumer);
        // Dropping it commits and leaves the group, and would wait long for a broker that is down.
        let (leaving, left) = mpsc::channel::<()>();
        thread::Builder::new().name("kafka-leave".into()).spawn(move || drop((consumer, leaving)))?;
        if left.recv_timeout(LEAVING_TIME) == Err(RecvTimeoutError::Timeout) {
            self.log.warn("the brokers didn't answer in time, so the last records may be repeated");
        }
        Ok(())
    }
}

fn emit_rounds(rounds: Receiver<Round>, decoder: &mut dyn Decode, context: &InputContext, emitted: Sender<()>) {
    for (topics, fate) in rounds {
        // The topic is the buffer: it has the records until the outputs do.
        let ack = Ack::new(move |outcome| _ = fate.set(outcome));
        for fetched in topics {
            fetched.into_batches(decoder).for_each(|batch| context.emit(batch, ack.share()));
        }
        ack.settle();
        _ = emitted.send(());
    }
}

struct Poller<'a> {
    consumer: &'a GroupConsumer,
    with_headers: bool,
    rounds: Sender<Round>,
    /// Has a word for each round that is emitted.
    news: Receiver<()>,
    /// The rounds that are not.
    ahead: usize,
}

impl Poller<'_> {
    fn run(mut self, stop: &Stop) -> Result<()> {
        let (member, mut last_room) = (self.consumer.context(), Instant::now());
        while !stop.is_set() {
            member.store_offsets(self.consumer);
            if self.has_room()? {
                member.set_paused(self.consumer, false)?;
                member.rewind(self.consumer);
                self.poll_round(TICK)?;
                last_room = Instant::now();
            } else if last_room.elapsed() > PAUSE_AFTER {
                // Polling goes on, as it shows that the consumer is alive, and brings the rebalances.
                member.set_paused(self.consumer, true)?;
                self.poll_round(Duration::ZERO)?;
            }
        }
        Ok(())
    }

    /// Waits a little for room, if there is none.
    fn has_room(&mut self) -> Result<bool> {
        self.ahead -= self.news.try_iter().count();
        if self.ahead >= ROUNDS_AHEAD {
            match self.news.recv_timeout(TICK) {
                Ok(()) => self.ahead -= 1,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!("the thread that emits has ended"),
            }
        }
        Ok(self.ahead < ROUNDS_AHEAD)
    }

    /// Waits for one message, and takes along those that are there with it.
    fn poll_round(&mut self, mut patience: Duration) -> Result<()> {
        let (member, mut topics, mut size) = (self.consumer.context(), Vec::<Fetched>::new(), 0);
        for _ in 0..ROUND_MESSAGES {
            let message = match self.consumer.poll(std::mem::take(&mut patience)) {
                Some(Ok(message)) => message,
                Some(Err(error @ KafkaError::MessageConsumptionFatal(_))) => return Err(error.into()),
                // The member has logged it, and librdkafka tries again.
                Some(Err(_)) | None => break,
            };
            let topic = message.topic();
            if topics.last().is_none_or(|last| last.topic != topic) {
                topics.push(Fetched::new(topic));
            }
            member.note(topic, message.partition(), message.offset());
            let fetched = topics.last_mut().expect("there is one by now");
            let before = fetched.store.text_size();
            fetched.add(&message, self.with_headers);
            size += fetched.store.text_size() - before;
            if size >= ROUND_BYTES {
                break;
            }
        }
        if !topics.is_empty() {
            self.ahead += 1;
            _ = self.rounds.send((topics, member.close_round()));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::ClientConfig;
    use rdkafka::mocking::MockCluster;
    use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
    use skidway_plugin::testing::{bodies, build, input_context};

    use super::*;

    #[test]
    fn a_message_that_fails_is_read_again() {
        let (cluster, patience) = (MockCluster::new(1).unwrap(), Duration::from_secs(60));
        cluster.create_topic("logs", 1, 1).unwrap();
        let brokers = cluster.bootstrap_servers();
        let producer: BaseProducer = ClientConfig::new().set("bootstrap.servers", &brokers).create().unwrap();
        producer.send(BaseRecord::<(), _>::to("logs").payload("one")).unwrap();
        producer.flush(patience).unwrap();

        let mut input = build(&crate::INPUTS[0], &format!("brokers {brokers}\ntopics logs")).unwrap();
        input.start().unwrap();
        let (context, emitted) = input_context();
        let stop = context.stop.clone();
        let running = thread::spawn(move || input.run(&context).and_then(|()| input.close()));
        // Each acknowledgement is dropped, which is a failure.
        let [first, second] = [(); 2].map(|()| bodies(&emitted.recv_timeout(patience).unwrap().0));
        stop.request(0);
        running.join().unwrap().unwrap();
        assert!(first == second && first[0].contains("one"), "{first:?} {second:?}");
    }
}

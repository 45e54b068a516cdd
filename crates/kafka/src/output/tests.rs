//! The output against librdkafka's mock cluster, for the answers that a broker gives only when told to.

use std::sync::Arc;

use rdkafka::mocking::MockCluster;
use rdkafka::producer::DefaultProducerContext;
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr as Answer};
use skidway_plugin::testing::{batch, build};
use skidway_plugin::{Chunk, Output, SendError};

type Cluster = MockCluster<'static, DefaultProducerContext>;

fn cluster() -> Cluster {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("logs", 1, 1).unwrap();
    cluster
}

fn output(cluster: &Cluster, lines: &str) -> Box<dyn Output> {
    let lines = format!("brokers {}\ntopics logs\n{lines}", cluster.bootstrap_servers());
    let mut output = build(&crate::OUTPUTS[0], &lines).unwrap();
    output.start().unwrap();
    output
}

/// Each record that is not stored, and whether it is to be sent again.
fn send(output: &mut dyn Output, objects: &[&str]) -> Vec<(usize, bool)> {
    match output.send(&Chunk::new(&[Arc::new(batch(objects))])) {
        Ok(()) => Vec::new(),
        Err(SendError::Retry(_)) => (0..objects.len()).map(|index| (index, true)).collect(),
        Err(SendError::Partial(failures)) => failures.iter().map(|failure| (failure.index, failure.retry)).collect(),
        Err(other) => panic!("{other:?}"),
    }
}

#[test]
fn a_record_that_can_never_be_stored_fails_alone() {
    let cluster = cluster();
    cluster.topic_error("secret", Answer::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED).unwrap();
    let mut output = output(&cluster, "topic_key t\ndynamic_topic on\nrdkafka.message.max.bytes 1000");
    let large = format!(r#"{{"a":"{}"}}"#, "x".repeat(2000));
    let records = ["{}", &large, r#"{"t":"a b"}"#, r#"{"t":"new"}"#, r#"{"t":"secret"}"#, &large];
    assert_eq!(send(&mut *output, &records), [(1, false), (2, false), (4, false), (5, false)]);
}

#[test]
fn the_configs_own_topic_is_waited_for() {
    let cluster = cluster();
    cluster.topic_error("logs", Answer::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED).unwrap();
    assert_eq!(send(&mut *output(&cluster, ""), &["{}"]), [(0, true)]);
}

#[test]
fn a_refused_batch_is_halved_until_one_message_is_at_fault() {
    let cluster = cluster();
    // A batch leaves as soon as it has four messages, so those travel together.
    let mut output = output(&cluster, "rdkafka.linger.ms 10\nrdkafka.batch.num.messages 4");
    assert_eq!(send(&mut *output, &["{}"]), []);
    cluster.request_errors(RDKafkaApiKey::Produce, &[Answer::RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE; 3]);
    let failed = send(&mut *output, &["{}"; 4]);
    assert!(failed.first() == Some(&(0, false)) && !failed.iter().any(|(index, _)| *index == 3), "{failed:?}");
}

#[test]
fn records_go_back_to_the_engine_while_the_broker_is_down() {
    let cluster = cluster();
    cluster.broker_down(1).unwrap();
    let mut output = output(&cluster, "rdkafka.message.timeout.ms 200\nrdkafka.queue.buffering.max.messages 2");
    assert_eq!(send(&mut *output, &["{}"; 3]), [(0, true), (1, true), (2, true)]);
    cluster.broker_up(1).unwrap();
    assert!((0..300).any(|_| send(&mut *output, &["{}"; 3]).is_empty()));
}

#[test]
fn a_cluster_that_forbids_idempotence_is_served_without() {
    let cluster = cluster();
    let refusals = [Answer::RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED; 100];
    cluster.request_errors(RDKafkaApiKey::InitProducerId, &refusals);
    let mut output = output(&cluster, "");
    assert!((0..2).any(|_| send(&mut *output, &["{}"]).is_empty()));
}

#[test]
fn a_small_queue_refuses_only_what_it_could_never_hold() {
    let cluster = cluster();
    let mut output = output(&cluster, "rdkafka.queue.buffering.max.kbytes 1\nrdkafka.linger.ms 0");
    let [fitting, large] = [600, 2000].map(|size| format!(r#"{{"a":"{}"}}"#, "x".repeat(size)));
    let mut records = [&*fitting; 200];
    records[7] = &large;
    let given_up = send(&mut *output, &records).into_iter().filter(|(_, retry)| !retry);
    assert_eq!(Vec::from_iter(given_up), [(7, false)]);
}

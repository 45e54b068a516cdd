//! What is counted at each kind of stage, and under which names.

use skidway_plugin::Log;
use skidway_plugin::metrics::{Counter, Metric};

use crate::{Role, Stage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// The records that came to a stage, or that an input gave.
    Records,
    /// Their size; for a filter, that of what it let through.
    Bytes,
    Batches,
    /// The records that left a filter or processor for the next stage.
    Passed,
    Added,
    Dropped,
    DroppedBytes,
    Delivered,
    DeliveredBytes,
    /// Tries to send a chunk, whatever came of them.
    Sends,
    /// Chunks with records that were refused; for a processor, batches with records that it failed on.
    Errors,
    Retries,
    RetriesFailed,
    Retried,
}

impl Count {
    pub(crate) const KINDS: usize = Count::Retried as usize + 1;

    /// Each count that a stage of this kind keeps, with its metric.
    pub(crate) fn of(role: Role) -> &'static [(Count, Metric)] {
        match role {
            Role::Input => INPUT,
            Role::Filter | Role::Consumer => FILTER,
            Role::Processor => PROCESSOR,
            Role::Output => OUTPUT,
        }
    }
}

macro_rules! metrics {
    ($($count:ident $name:literal $help:literal)*) => { &[$((Count::$count, Metric::new($name, $help))),*] };
}

const INPUT: &[(Count, Metric)] = metrics! {
    Records "fluentbit_input_records_total" "Records that the input gave."
    Bytes "fluentbit_input_bytes_total" "The size of the records that the input gave."
};

const FILTER: &[(Count, Metric)] = metrics! {
    Dropped "fluentbit_filter_drop_records_total" "By how many records the filter made batches smaller."
    Added "fluentbit_filter_add_records_total" "By how many records the filter made batches larger."
    Records "fluentbit_filter_records_total" "Records that came to the filter."
    Bytes "fluentbit_filter_bytes_total" "The size of the records that left the filter."
    DroppedBytes "fluentbit_filter_drop_bytes_total" "The size of the records that the filter took out."
    Passed "skidway_filter_passed_records_total" "Records that left the filter for the next stage."
    Batches "skidway_filter_batches_total" "Batches that came to the filter."
};

const PROCESSOR: &[(Count, Metric)] = metrics! {
    Batches "fluentbit_processor_invocations_total" "Batches that came to the processor."
    Errors "fluentbit_processor_errors_total" "Batches with records that the processor failed on."
    Records "fluentbit_processor_items_in_total" "Records that came to the processor."
    Passed "fluentbit_processor_items_out_total" "Records that left the processor."
    Dropped "fluentbit_processor_items_drop_total" "By how many records the processor made batches smaller."
    Added "fluentbit_processor_items_add_total" "By how many records the processor made batches larger."
};

const OUTPUT: &[(Count, Metric)] = metrics! {
    Delivered "fluentbit_output_proc_records_total" "Records that were delivered."
    DeliveredBytes "fluentbit_output_proc_bytes_total" "The size of the records that were delivered."
    Errors "fluentbit_output_errors_total" "Chunks with records that were refused for good."
    Retries "fluentbit_output_retries_total" "Sends that failed and were to be tried again."
    RetriesFailed "fluentbit_output_retries_failed_total" "Chunks that were given up at the retry limit."
    Dropped "fluentbit_output_dropped_records_total" "Records that the output gave up, dead letters among them."
    Retried "fluentbit_output_retried_records_total" "Records that were to be sent again, once for each time."
    Records "skidway_output_queued_records_total" "Records that came to the output."
    Bytes "skidway_output_queued_bytes_total" "The size of the records that came to the output."
    Batches "skidway_output_queued_batches_total" "Batches that came to the output."
    Sends "skidway_output_sends_total" "Tries to send a chunk."
};

/// The records that go from one input to one output.
pub struct Flow {
    records: Counter,
    bytes: Counter,
}

impl Flow {
    pub fn new(input: &Stage, output: &Stage) -> Flow {
        const RECORDS: Metric = Metric::new("fluentbit_routing_logs_records_total", "Records routed to the output.");
        const BYTES: Metric = Metric::new("fluentbit_routing_logs_bytes_total", "The size of the routed records.");
        let labels = [("input", &*input.name), ("output", &*output.name)];
        Flow { records: RECORDS.counter(&labels), bytes: BYTES.counter(&labels) }
    }

    pub fn count(&self, records: usize, bytes: usize) {
        self.records.add(records);
        self.bytes.add(bytes);
    }
}

/// Why records became dead letters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Malformed,
    FilterError,
    Routing,
    Refused,
    RetryLimit,
    OutputRemoved,
}

impl Cause {
    pub const METRIC: Metric =
        Metric::new("skidway_dead_letters_total", "Records that became dead letters, by stage and reason.");

    pub fn name(self) -> &'static str {
        match self {
            Cause::Malformed => "malformed",
            Cause::FilterError => "filter_error",
            Cause::Routing => "routing",
            Cause::Refused => "refused",
            Cause::RetryLimit => "retry_limit",
            Cause::OutputRemoved => "output_removed",
        }
    }

    pub fn count(self, stage: &Log, records: usize) {
        if records > 0 {
            Cause::METRIC.counter(&[("stage", stage.name()), ("reason", self.name())]).add(records);
        }
    }
}

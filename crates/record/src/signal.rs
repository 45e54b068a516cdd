//! Metrics and traces, which travel as records so that queues, the disk buffer and dead letters need not know them.

use crate::{Batch, Field, Record, Store, Time, Value};

const OTLP_KEY: &str = "otlp";

/// What the records of a batch are. A filter sees only logs, unless it asks for more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Signal {
    #[default]
    Logs,
    /// Each record holds an `ExportMetricsServiceRequest` of OTLP, in protobuf.
    Metrics,
    /// Each record holds an `ExportTraceServiceRequest`.
    Traces,
}

impl Signal {
    pub const ALL: [Signal; 3] = [Signal::Logs, Signal::Metrics, Signal::Traces];
}

impl Batch {
    /// Adds a record to a batch of metrics or traces.
    pub fn push_otlp(&mut self, request: &[u8]) {
        let field = Field::new(self.store.add_text(OTLP_KEY), Value::Bin(self.store.add_text(request)));
        self.records.push(Record::new(Time::now(), self.store.add_fields([field])));
    }
}

impl Record {
    /// The request that a record of metrics or traces holds. Requests set end to end are again a request.
    pub fn otlp<'a>(&self, store: &'a Store) -> &'a [u8] {
        match store.get(self.body, OTLP_KEY.as_bytes()) {
            Some(Value::Bin(request)) => store.text(request),
            _ => &[],
        }
    }
}

//! The messages of OTLP 1. Each is a module with the numbers of its fields, and a [`Schema`] that describes them.

use crate::wire::{Reader, Unpack, Wire};

pub struct Schema(pub &'static [Field]);

pub struct Field {
    pub number: u32,
    /// As in JSON.
    pub name: &'static str,
    pub repeats: bool,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Bytes,
    /// So many bytes, which JSON writes in hexadecimal.
    Id(usize),
    Bool,
    /// The endings of the names of its values, from 0.
    Enum(&'static [&'static str]),
    Uint32,
    Sint32,
    Fixed32,
    Int64,
    Uint64,
    Fixed64,
    Sfixed64,
    Double,
    Nested(&'static Schema),
}

impl Schema {
    #[inline]
    pub fn field(&self, number: u32) -> Option<&'static Field> {
        self.0.iter().find(|field| field.number == number)
    }
}

impl Kind {
    #[inline]
    pub(crate) fn fits(self, wire: Wire<'_>) -> bool {
        use Kind::*;
        match wire {
            Wire::Varint(_) => matches!(self, Bool | Enum(_) | Uint32 | Sint32 | Int64 | Uint64),
            Wire::Fixed32(_) => matches!(self, Fixed32),
            Wire::Fixed64(_) => matches!(self, Fixed64 | Sfixed64 | Double),
            Wire::Bytes(_) => !self.is_number(),
        }
    }

    pub(crate) fn is_number(self) -> bool {
        !matches!(self, Kind::Text | Kind::Bytes | Kind::Id(_) | Kind::Nested(_))
    }

    pub(crate) fn unpack<'a>(self) -> Unpack<'a> {
        if self.fits(Wire::Fixed64(0)) { Reader::fixed64 } else { Reader::varint }
    }
}

macro_rules! messages {
    (@repeats one) => { false };
    (@repeats many) => { true };
    ($($module:ident { $($constant:ident = $number:literal $count:ident $name:literal $kind:expr,)* })*) => {$(
        pub mod $module {
            use super::{Kind::*, *};

            $(pub const $constant: u32 = $number;)*
            pub static SCHEMA: Schema = Schema(&[$(
                Field { number: $number, name: $name, repeats: messages!(@repeats $count), kind: $kind },
            )*]);
        }
    )*};
}

#[rustfmt::skip]
const SEVERITIES: &[&str] = &[
    "UNSPECIFIED", "TRACE", "TRACE2", "TRACE3", "TRACE4", "DEBUG", "DEBUG2", "DEBUG3", "DEBUG4", "INFO", "INFO2",
    "INFO3", "INFO4", "WARN", "WARN2", "WARN3", "WARN4", "ERROR", "ERROR2", "ERROR3", "ERROR4", "FATAL", "FATAL2",
    "FATAL3", "FATAL4",
];
const TEMPORALITIES: &[&str] = &["UNSPECIFIED", "DELTA", "CUMULATIVE"];
pub(crate) const SPAN_KINDS: &[&str] = &["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"];
pub(crate) const STATUS_CODES: &[&str] = &["UNSET", "OK", "ERROR"];

messages! {
    any_value {
        STRING = 1 one "stringValue" Text,
        BOOL = 2 one "boolValue" Bool,
        INT = 3 one "intValue" Int64,
        DOUBLE = 4 one "doubleValue" Double,
        ARRAY = 5 one "arrayValue" Nested(&array::SCHEMA),
        MAP = 6 one "kvlistValue" Nested(&map::SCHEMA),
        BYTES = 7 one "bytesValue" Bytes,
    }
    array {
        VALUES = 1 many "values" Nested(&any_value::SCHEMA),
    }
    map {
        VALUES = 1 many "values" Nested(&key_value::SCHEMA),
    }
    key_value {
        KEY = 1 one "key" Text,
        VALUE = 2 one "value" Nested(&any_value::SCHEMA),
    }
    resource {
        ATTRIBUTES = 1 many "attributes" Nested(&key_value::SCHEMA),
        DROPPED = 2 one "droppedAttributesCount" Uint32,
        ENTITIES = 3 many "entityRefs" Nested(&entity::SCHEMA),
    }
    entity {
        SCHEMA_URL = 1 one "schemaUrl" Text,
        TYPE = 2 one "type" Text,
        ID_KEYS = 3 many "idKeys" Text,
        DESCRIPTION_KEYS = 4 many "descriptionKeys" Text,
    }
    scope {
        NAME = 1 one "name" Text,
        VERSION = 2 one "version" Text,
        ATTRIBUTES = 3 many "attributes" Nested(&key_value::SCHEMA),
        DROPPED = 4 one "droppedAttributesCount" Uint32,
    }
    response {
        PARTIAL_SUCCESS = 1 one "partialSuccess" Nested(&partial_success::SCHEMA),
    }
    partial_success {
        REJECTED = 1 one "rejected" Int64,
        MESSAGE = 2 one "errorMessage" Text,
    }
}

messages! {
    logs_request {
        RESOURCES = 1 many "resourceLogs" Nested(&resource_logs::SCHEMA),
    }
    resource_logs {
        RESOURCE = 1 one "resource" Nested(&resource::SCHEMA),
        SCOPES = 2 many "scopeLogs" Nested(&scope_logs::SCHEMA),
        SCHEMA_URL = 3 one "schemaUrl" Text,
    }
    scope_logs {
        SCOPE = 1 one "scope" Nested(&scope::SCHEMA),
        RECORDS = 2 many "logRecords" Nested(&log_record::SCHEMA),
        SCHEMA_URL = 3 one "schemaUrl" Text,
    }
    log_record {
        TIME = 1 one "timeUnixNano" Fixed64,
        SEVERITY_NUMBER = 2 one "severityNumber" Enum(SEVERITIES),
        SEVERITY_TEXT = 3 one "severityText" Text,
        BODY = 5 one "body" Nested(&any_value::SCHEMA),
        ATTRIBUTES = 6 many "attributes" Nested(&key_value::SCHEMA),
        DROPPED = 7 one "droppedAttributesCount" Uint32,
        FLAGS = 8 one "flags" Fixed32,
        TRACE_ID = 9 one "traceId" Id(16),
        SPAN_ID = 10 one "spanId" Id(8),
        OBSERVED_TIME = 11 one "observedTimeUnixNano" Fixed64,
        EVENT_NAME = 12 one "eventName" Text,
    }
}

messages! {
    metrics_request {
        RESOURCES = 1 many "resourceMetrics" Nested(&resource_metrics::SCHEMA),
    }
    resource_metrics {
        RESOURCE = 1 one "resource" Nested(&resource::SCHEMA),
        SCOPES = 2 many "scopeMetrics" Nested(&scope_metrics::SCHEMA),
        SCHEMA_URL = 3 one "schemaUrl" Text,
    }
    scope_metrics {
        SCOPE = 1 one "scope" Nested(&scope::SCHEMA),
        METRICS = 2 many "metrics" Nested(&metric::SCHEMA),
        SCHEMA_URL = 3 one "schemaUrl" Text,
    }
    metric {
        NAME = 1 one "name" Text,
        DESCRIPTION = 2 one "description" Text,
        UNIT = 3 one "unit" Text,
        GAUGE = 5 one "gauge" Nested(&gauge::SCHEMA),
        SUM = 7 one "sum" Nested(&sum::SCHEMA),
        HISTOGRAM = 9 one "histogram" Nested(&histogram::SCHEMA),
        EXPONENTIAL = 10 one "exponentialHistogram" Nested(&exponential::SCHEMA),
        SUMMARY = 11 one "summary" Nested(&summary::SCHEMA),
        METADATA = 12 many "metadata" Nested(&key_value::SCHEMA),
    }
    gauge {
        POINTS = 1 many "dataPoints" Nested(&number_point::SCHEMA),
    }
    sum {
        POINTS = 1 many "dataPoints" Nested(&number_point::SCHEMA),
        TEMPORALITY = 2 one "aggregationTemporality" Enum(TEMPORALITIES),
        IS_MONOTONIC = 3 one "isMonotonic" Bool,
    }
    histogram {
        POINTS = 1 many "dataPoints" Nested(&histogram_point::SCHEMA),
        TEMPORALITY = 2 one "aggregationTemporality" Enum(TEMPORALITIES),
    }
    exponential {
        POINTS = 1 many "dataPoints" Nested(&exponential_point::SCHEMA),
        TEMPORALITY = 2 one "aggregationTemporality" Enum(TEMPORALITIES),
    }
    summary {
        POINTS = 1 many "dataPoints" Nested(&summary_point::SCHEMA),
    }
    number_point {
        START = 2 one "startTimeUnixNano" Fixed64,
        TIME = 3 one "timeUnixNano" Fixed64,
        DOUBLE = 4 one "asDouble" Double,
        EXEMPLARS = 5 many "exemplars" Nested(&exemplar::SCHEMA),
        INT = 6 one "asInt" Sfixed64,
        ATTRIBUTES = 7 many "attributes" Nested(&key_value::SCHEMA),
        FLAGS = 8 one "flags" Uint32,
    }
    histogram_point {
        START = 2 one "startTimeUnixNano" Fixed64,
        TIME = 3 one "timeUnixNano" Fixed64,
        COUNT = 4 one "count" Fixed64,
        SUM = 5 one "sum" Double,
        BUCKET_COUNTS = 6 many "bucketCounts" Fixed64,
        BOUNDS = 7 many "explicitBounds" Double,
        EXEMPLARS = 8 many "exemplars" Nested(&exemplar::SCHEMA),
        ATTRIBUTES = 9 many "attributes" Nested(&key_value::SCHEMA),
        FLAGS = 10 one "flags" Uint32,
        MIN = 11 one "min" Double,
        MAX = 12 one "max" Double,
    }
    exponential_point {
        ATTRIBUTES = 1 many "attributes" Nested(&key_value::SCHEMA),
        START = 2 one "startTimeUnixNano" Fixed64,
        TIME = 3 one "timeUnixNano" Fixed64,
        COUNT = 4 one "count" Fixed64,
        SUM = 5 one "sum" Double,
        SCALE = 6 one "scale" Sint32,
        ZERO_COUNT = 7 one "zeroCount" Fixed64,
        POSITIVE = 8 one "positive" Nested(&buckets::SCHEMA),
        NEGATIVE = 9 one "negative" Nested(&buckets::SCHEMA),
        FLAGS = 10 one "flags" Uint32,
        EXEMPLARS = 11 many "exemplars" Nested(&exemplar::SCHEMA),
        MIN = 12 one "min" Double,
        MAX = 13 one "max" Double,
        ZERO_THRESHOLD = 14 one "zeroThreshold" Double,
    }
    buckets {
        OFFSET = 1 one "offset" Sint32,
        COUNTS = 2 many "bucketCounts" Uint64,
    }
    summary_point {
        START = 2 one "startTimeUnixNano" Fixed64,
        TIME = 3 one "timeUnixNano" Fixed64,
        COUNT = 4 one "count" Fixed64,
        SUM = 5 one "sum" Double,
        QUANTILES = 6 many "quantileValues" Nested(&quantile::SCHEMA),
        ATTRIBUTES = 7 many "attributes" Nested(&key_value::SCHEMA),
        FLAGS = 8 one "flags" Uint32,
    }
    quantile {
        QUANTILE = 1 one "quantile" Double,
        VALUE = 2 one "value" Double,
    }
    exemplar {
        TIME = 2 one "timeUnixNano" Fixed64,
        DOUBLE = 3 one "asDouble" Double,
        SPAN_ID = 4 one "spanId" Id(8),
        TRACE_ID = 5 one "traceId" Id(16),
        INT = 6 one "asInt" Sfixed64,
        ATTRIBUTES = 7 many "filteredAttributes" Nested(&key_value::SCHEMA),
    }
}

messages! {
    traces_request {
        RESOURCES = 1 many "resourceSpans" Nested(&resource_spans::SCHEMA),
    }
    resource_spans {
        RESOURCE = 1 one "resource" Nested(&resource::SCHEMA),
        SCOPES = 2 many "scopeSpans" Nested(&scope_spans::SCHEMA),
        SCHEMA_URL = 3 one "schemaUrl" Text,
    }
    scope_spans {
        SCOPE = 1 one "scope" Nested(&scope::SCHEMA),
        SPANS = 2 many "spans" Nested(&span::SCHEMA),
        SCHEMA_URL = 3 one "schemaUrl" Text,
    }
    span {
        TRACE_ID = 1 one "traceId" Id(16),
        SPAN_ID = 2 one "spanId" Id(8),
        TRACE_STATE = 3 one "traceState" Text,
        PARENT_ID = 4 one "parentSpanId" Id(8),
        NAME = 5 one "name" Text,
        KIND = 6 one "kind" Enum(SPAN_KINDS),
        START = 7 one "startTimeUnixNano" Fixed64,
        END = 8 one "endTimeUnixNano" Fixed64,
        ATTRIBUTES = 9 many "attributes" Nested(&key_value::SCHEMA),
        DROPPED = 10 one "droppedAttributesCount" Uint32,
        EVENTS = 11 many "events" Nested(&event::SCHEMA),
        DROPPED_EVENTS = 12 one "droppedEventsCount" Uint32,
        LINKS = 13 many "links" Nested(&link::SCHEMA),
        DROPPED_LINKS = 14 one "droppedLinksCount" Uint32,
        STATUS = 15 one "status" Nested(&status::SCHEMA),
        FLAGS = 16 one "flags" Fixed32,
    }
    event {
        TIME = 1 one "timeUnixNano" Fixed64,
        NAME = 2 one "name" Text,
        ATTRIBUTES = 3 many "attributes" Nested(&key_value::SCHEMA),
        DROPPED = 4 one "droppedAttributesCount" Uint32,
    }
    link {
        TRACE_ID = 1 one "traceId" Id(16),
        SPAN_ID = 2 one "spanId" Id(8),
        TRACE_STATE = 3 one "traceState" Text,
        ATTRIBUTES = 4 many "attributes" Nested(&key_value::SCHEMA),
        DROPPED = 5 one "droppedAttributesCount" Uint32,
        FLAGS = 6 one "flags" Fixed32,
    }
    status {
        MESSAGE = 2 one "message" Text,
        CODE = 3 one "code" Enum(STATUS_CODES),
    }
}

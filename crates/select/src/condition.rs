use skidway_options::choice;
use skidway_plugin::Predicate;
use skidway_record::{Fields, Group, Record, Store, Value};
use skidway_regex::{MatchError, Regex};

use crate::{Accessor, Test};

/// A question about a record. Parts are asked in order, and only until the answer is known.
#[derive(Clone, Debug)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// The field passes the test. Where the record has no such context, it doesn't hold.
    Field {
        context: Context,
        field: Accessor,
        test: Test,
        if_missing: bool,
    },
    /// Some key of the body matches the pattern, and has a value that passes the test.
    SomeKey(Regex, Test),
}

choice! {
    /// The map in which a field is looked up.
    pub enum Context {
        Body = "body" | "record" | "message" | "record_body",
        Metadata = "metadata" | "record_metadata" | "attributes",
        GroupMetadata = "group_metadata",
        GroupAttributes = "group_attributes" | "group_body",
        ResourceAttributes = "otel_resource_attributes",
        ScopeAttributes = "otel_scope_attributes",
        Scope = "otel_scope_name" | "otel_scope_version" | "otel_scope_metadata",
    }
}

impl Condition {
    /// The body has this field, and it passes the test.
    pub fn field(field: Accessor, test: Test) -> Condition {
        Condition::Field { context: Context::Body, field, test, if_missing: false }
    }

    pub fn negated(self) -> Condition {
        Condition::Not(Box::new(self))
    }

    pub fn evaluate(&self, store: &Store, group: Option<&Group>, record: &Record) -> Result<bool, MatchError> {
        let finds = |parts: &[Condition], wanted| {
            for part in parts {
                if part.evaluate(store, group, record)? == wanted {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        match self {
            Condition::All(parts) => finds(parts, false).map(|found| !found),
            Condition::Any(parts) => finds(parts, true),
            Condition::Not(condition) => condition.evaluate(store, group, record).map(|holds| !holds),
            Condition::Field { context, field, test, if_missing } => {
                let Some(map) = context.map(store, group, record) else { return Ok(false) };
                field.get(store, map).map_or(Ok(*if_missing), |value| test.passes(store, value))
            }
            Condition::SomeKey(pattern, test) => {
                for field in store.fields(record.body) {
                    if pattern.is_match(store.text(field.key))? && test.passes(store, field.value)? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }
}

impl Predicate for Condition {
    fn holds(&self, store: &Store, group: Option<&Group>, record: &Record) -> Result<bool, String> {
        self.evaluate(store, group, record).map_err(|error| error.to_string())
    }
}

impl Context {
    #[inline]
    fn map(self, store: &Store, group: Option<&Group>, record: &Record) -> Option<Fields> {
        // A record outside any group may carry its resource and scope in its body.
        let nested = |path: &[&str]| {
            let top = group.map_or(record.body, |group| group.attributes);
            path.iter().try_fold(top, |map, key| store.get(map, key.as_bytes()).and_then(Value::as_map))
        };
        match self {
            Context::Body => Some(record.body),
            Context::Metadata => Some(record.metadata),
            Context::GroupMetadata => group.map(|group| group.metadata),
            Context::GroupAttributes => group.map(|group| group.attributes),
            Context::ResourceAttributes => nested(&["resource", "attributes"]),
            Context::ScopeAttributes => nested(&["scope", "attributes"]),
            Context::Scope => nested(&["scope"]),
        }
    }
}

//! One `INSERT` for each chunk, so that all its rows are stored or none.

use skidway_formats::json::Encoder;
use skidway_net::{Reuse, Runtime};
use skidway_plugin::{Batching, Chunk, Context, Output, Result, SendError};
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error};

use crate::connect::{Server, Session, explain};

/// The classes of SQLSTATE that a row's content can cause: bad data, a constraint, a view's `CHECK OPTION`, a limit,
/// and a trigger's `RAISE`.
const ROW_FAULTS: [&str; 5] = ["22", "23", "44", "54", "P0"];
/// The server's routines that stop all writes until a vacuum. Their SQLSTATE is that of a row that is too large, and
/// their messages are translated.
const WRAPAROUND_GUARDS: [&str; 2] = ["GetNewTransactionId", "GetNewMultiXactId"];

#[derive(Clone)]
pub(crate) struct Spec {
    pub server: Server,
    pub table: String,
    pub is_cockroach: bool,
    pub encoder: Encoder,
}

pub(crate) struct Pgsql {
    spec: Spec,
    session: Option<(Session, Reuse)>,
    runtime: Option<Runtime>,
    json: Vec<u8>,
}

/// A chunk, column by column.
struct Rows<'a> {
    tags: Vec<&'a str>,
    times: Vec<f64>,
    data: Vec<&'a str>,
}

impl Pgsql {
    pub fn new(spec: Spec) -> Pgsql {
        Pgsql { spec, session: None, runtime: None, json: Vec::new() }
    }
}

impl Output for Pgsql {
    fn start(&mut self) -> Result<()> {
        self.runtime = Some(Runtime::new()?);
        Ok(())
    }

    fn send(&mut self, chunk: &Chunk<'_>) -> Result<(), SendError> {
        let rows = Rows::encode(chunk, &mut self.spec.encoder, &mut self.json).map_err(SendError::Refused)?;
        let runtime = self.runtime.as_ref().context("the output has not started")?;
        runtime.block_on(self.spec.deliver(&rows, &mut self.session))
    }

    fn batching(&self) -> Batching {
        Batching { mixes_tags: true, ..Batching::default() }
    }

    fn worker(&self) -> Option<Box<dyn Output>> {
        Some(Box::new(Pgsql::new(self.spec.clone())))
    }

    /// The connection says goodbye once its client is gone, which spares the server's log a complaint.
    fn close(&mut self) {
        if let (Some(session), Some(runtime)) = (self.session.take(), &self.runtime) {
            drop(session);
            runtime.block_on(tokio::task::yield_now());
        }
    }
}

impl<'a> Rows<'a> {
    fn encode(chunk: &Chunk<'a>, encoder: &mut Encoder, json: &'a mut Vec<u8>) -> Result<Rows<'a>> {
        let count = chunk.record_count();
        let (mut tags, mut times, mut spans) =
            (Vec::with_capacity(count), Vec::with_capacity(count), Vec::with_capacity(count));
        json.clear();
        for (batch, record) in chunk.batch_records() {
            let start = json.len();
            encoder.record(json, &batch.store, record, batch.group.map(|group| (&batch.store, group)));
            spans.push(start..json.len());
            tags.push(&*batch.tag);
            times.push(record.time.as_f64());
        }
        let json = str::from_utf8(json).context("the record is not UTF-8")?;
        Ok(Rows { tags, times, data: spans.into_iter().map(|span| &json[span]).collect() })
    }
}

impl Spec {
    /// A kept session may have ended unnoticed, so its failure is not yet the chunk's.
    async fn deliver(&self, rows: &Rows<'_>, idle: &mut Option<(Session, Reuse)>) -> Result<(), SendError> {
        let net = &self.server.net;
        loop {
            let kept = idle.take().filter(|(_, reuse)| !reuse.has_expired(net));
            let was_kept = kept.is_some();
            let (session, mut reuse) = match kept {
                Some(kept) => kept,
                None => (self.server.connect().await?, Reuse::fresh()),
            };
            let result = self.store(&session.client, rows).await;
            if result.as_ref().is_err_and(|error| error.code().is_none()) {
                self.server.cancel(&session).await;
            }
            let result = match result {
                Ok(()) => Ok(()),
                Err(error) if error.as_db_error().is_some_and(|it| is_row_fault(it.code(), it.routine())) => {
                    Err(SendError::Refused(explain(error)))
                }
                Err(error) if was_kept && has_ended(&error) => continue,
                Err(error) => return Err(SendError::Retry(session.explain_end(error).await)),
            };
            *idle = reuse.count(net).then_some((session, reuse));
            return result;
        }
    }

    /// The table is made only when it is missed, so a user who may only insert needs no further right.
    async fn store(&self, client: &Client, rows: &Rows<'_>) -> Result<(), Error> {
        let table = quoted(&self.table);
        let time = if self.is_cockroach { "DATE '1970-01-01' + t * INTERVAL '1 second'" } else { "to_timestamp(t)" };
        let insert = format!("INSERT INTO {table} SELECT g, {time}, d::json FROM unnest($1, $2, $3) AS r (g, t, d)");
        let columns: [(&(dyn ToSql + Sync), Type); 3] =
            [(&rows.tags, Type::TEXT_ARRAY), (&rows.times, Type::FLOAT8_ARRAY), (&rows.data, Type::TEXT_ARRAY)];
        // The statement has no name, so a pooler may hand the session on.
        match client.query_typed(&insert, &columns).await {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {}
            result => return result.map(drop),
        }
        let create = format!("CREATE TABLE IF NOT EXISTS {table} (tag varchar, time timestamp, data jsonb)");
        match client.batch_execute(&create).await {
            // Another worker has made it at the same moment.
            Err(error) if error.code() == Some(&SqlState::UNIQUE_VIOLATION) => {}
            result => result?,
        }
        client.query_typed(&insert, &columns).await.map(drop)
    }
}

/// A sequence that has run out counts as bad data, but fails every row until someone widens it.
fn is_row_fault(state: &SqlState, routine: Option<&str>) -> bool {
    *state != SqlState::SEQUENCE_GENERATOR_LIMIT_EXCEEDED
        && !routine.is_some_and(|routine| WRAPAROUND_GUARDS.contains(&routine))
        && ROW_FAULTS.iter().any(|class| state.code().starts_with(class))
}

/// `57P` is a server that shuts down, or ends the session.
fn has_ended(error: &Error) -> bool {
    error.code().is_none_or(|state| state.code().starts_with("57P"))
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wraparound_stop_is_no_fault_of_a_row() {
        assert!(!is_row_fault(&SqlState::PROGRAM_LIMIT_EXCEEDED, Some("GetNewTransactionId")));
        assert!(is_row_fault(&SqlState::PROGRAM_LIMIT_EXCEEDED, Some("index_form_tuple")));
    }
}

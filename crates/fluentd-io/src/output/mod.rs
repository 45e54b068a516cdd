pub mod stdout;

use skidway_fluentd_base::Formatter;
use skidway_plugin::{RecordFailure, SendError};
use skidway_record::{Batch, Record};

/// A record with its position in the engine's chunk.
type Entry<'a> = (usize, &'a Batch, &'a Record);

/// The records of a chunk that are not stored.
#[derive(Default)]
struct Failures(Vec<RecordFailure>);

impl Failures {
    fn reject(&mut self, index: usize, reason: String) {
        self.0.push(RecordFailure { index, retry: false, reason });
    }

    fn into_result(mut self) -> Result<(), SendError> {
        self.0.sort_by_key(|failure| failure.index);
        if self.0.is_empty() { Ok(()) } else { Err(SendError::Partial(self.0)) }
    }
}

/// Appends the records, each ended by one line feed whatever the formatter ends it with.
fn write_lines<'a>(
    out: &mut Vec<u8>,
    formatter: &mut dyn Formatter,
    entries: impl IntoIterator<Item = Entry<'a>>,
    failures: &mut Failures,
) {
    for (index, batch, record) in entries {
        let start = out.len();
        match formatter.format(out, &batch.tag, &batch.store, record) {
            Ok(()) => {
                for end in [b'\n', b'\r'] {
                    if out[start..].ends_with(&[end]) {
                        out.pop();
                    }
                }
                out.push(b'\n');
            }
            Err(reason) => failures.reject(index, reason),
        }
    }
}

fn entries<'a>(chunk: &skidway_plugin::Chunk<'a>) -> impl Iterator<Item = Entry<'a>> + use<'a> {
    chunk.batch_records().enumerate().map(|(index, (batch, record))| (index, batch, record))
}

pub mod exec;
pub mod exec_filter;
pub mod file;
pub mod forward;
pub mod http;
pub mod stdout;

use skidway_plugin::{Chunk, Entry};

fn entries<'a>(chunk: &Chunk<'a>) -> Vec<Entry<'a>> {
    chunk.batch_records().enumerate().map(|(index, (batch, record))| (index, batch, record)).collect()
}

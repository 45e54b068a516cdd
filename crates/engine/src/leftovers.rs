//! Delivers the chunks that another program left in its buffer.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use skidway_plugin::{Ack, Input, InputContext, Leftovers, Level, Log, Outcome, Result};

use crate::hub::Hub;
use crate::routing::Entrance;
use crate::units::records;

pub(crate) struct Importer {
    chunks: Vec<(Arc<Leftovers>, PathBuf)>,
    hub: Arc<Hub>,
    log: Log,
    is_batch_run: bool,
}

impl Importer {
    /// `None` if nothing is left anywhere.
    pub fn find(buffers: Vec<Leftovers>, hub: Arc<Hub>, log: Log, is_batch_run: bool) -> Option<Importer> {
        let mut chunks = Vec::new();
        for buffer in buffers.into_iter().map(Arc::new) {
            match buffer.chunks.list() {
                Ok(paths) => chunks.extend(paths.into_iter().map(|path| (buffer.clone(), path))),
                Err(error) => log.error(format_args!("can't look for chunks that were left: {error:#}")),
            }
        }
        (!chunks.is_empty()).then_some(Importer { chunks, hub, log, is_batch_run })
    }

    /// Counts its records. The chunk is deleted once they are all safe.
    fn import(&self, buffer: &Arc<Leftovers>, path: &Path) -> Result<usize, String> {
        let batches = buffer.chunks.read(path).map_err(|error| format!("{error:#}"))?;
        if let Some(rejected) = batches.iter().find_map(|batch| batch.rejected.first()) {
            return Err(rejected.reason.clone());
        }
        let count = batches.iter().map(|batch| batch.records.len()).sum();
        let (owner, path, log) = (buffer.clone(), path.to_owned(), self.log.clone());
        let ack = Ack::new(move |outcome| {
            if outcome == Outcome::Settled
                && let Err(error) = owner.chunks.remove(&path)
            {
                let path = path.display();
                log.sparingly(Level::Error, format_args!("can't delete {path}, which will be sent again: {error}"));
            }
        });
        let entrance = buffer.output.as_deref().map_or(Entrance::ByTag, Entrance::Output);
        batches.into_iter().try_for_each(|batch| self.hub.resume(entrance, batch, ack.share()))?;
        ack.settle();
        Ok(count)
    }
}

impl Input for Importer {
    fn run(&mut self, context: &InputContext) -> Result<()> {
        let (mut imported, mut left) = (0, 0);
        for (buffer, path) in self.chunks.iter().take_while(|_| !context.stop.is_set()) {
            match self.import(buffer, path) {
                Ok(count) => imported += count,
                Err(reason) => {
                    left += 1;
                    self.log.sparingly(Level::Error, format_args!("the chunk {} stays: {reason}", path.display()));
                }
            }
        }
        if imported > 0 {
            self.log.info(format_args!("took over {} from the chunks that were left", records(imported)));
        }
        if left > 0 {
            self.log.error(format_args!("chunks that stay undelivered: {left} of {}", self.chunks.len()));
        }
        Ok(())
    }

    fn ends_run(&self) -> bool {
        self.is_batch_run
    }
}

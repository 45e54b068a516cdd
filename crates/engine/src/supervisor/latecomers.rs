//! Inputs that can start only once their predecessors have closed. Until they do, health fails.

use std::mem::take;
use std::sync::Arc;
use std::time::{Duration, Instant};

use skidway_plugin::{Result, anyhow};
use skidway_watch::health::Stall;

use super::Supervisor;
use crate::inputs::PlacedInput;

const RETRY_GAP: Duration = Duration::from_millis(if cfg!(test) { 20 } else { 2000 });

pub(crate) struct Latecomer {
    placed: PlacedInput,
    /// Why the last try failed.
    fault: Option<(String, Arc<Stall>)>,
}

impl Latecomer {
    pub fn new(placed: PlacedInput) -> Latecomer {
        Latecomer { placed, fault: None }
    }
}

impl Supervisor {
    pub(super) fn has_latecomer_due(&self) -> bool {
        !self.run.latecomers.is_empty() && self.latecomers_tried_at.elapsed() >= RETRY_GAP
    }

    /// Gives the faults that are news.
    pub(super) fn start_latecomers(&mut self) -> Result<Vec<String>> {
        let mut news = Vec::new();
        for mut latecomer in take(&mut self.run.latecomers) {
            let PlacedInput { input, log, .. } = &mut latecomer.placed;
            let started = match self.stragglers.iter().find(|old| old.starts_alone) {
                Some(old) => Err(anyhow!("the old {} has not ended", old.log.name())),
                None => input.start(),
            };
            let Err(error) = started else {
                latecomer.fault.inspect(|_| log.info("it has now started"));
                self.run.inputs.push(latecomer.placed.run(&self.sender)?);
                continue;
            };
            let fault = format!("{} can't start yet, and is tried again: {error:#}", log.name());
            if latecomer.fault.as_ref().is_none_or(|(known, _)| *known != fault) {
                news.push(fault.clone());
                latecomer.fault = Some((fault, Stall::not_started(log)));
            }
            self.run.latecomers.push(latecomer);
        }
        self.latecomers_tried_at = Instant::now();
        Ok(news)
    }
}

//! What an output leaves to its heir in a reload, beside its disk buffer.

use std::time::Instant;

use skidway_plugin::Log;
use skidway_plugin::metrics::Loss;
use skidway_watch::Failure;

use super::Outlet;
use crate::delivery::Parcel;
use crate::units::records;

/// If no outlet inherits it, its records are reported as lost.
pub(crate) struct Bequest {
    /// The records that are neither delivered nor stored.
    parcels: Vec<Parcel>,
    stalled_since: Option<Instant>,
    failure: Option<Failure>,
    log: Log,
}

impl Drop for Bequest {
    fn drop(&mut self) {
        let count = self.parcels.iter().map(|parcel| parcel.batch.records.len()).sum();
        if count > 0 {
            Loss::DiskFailure.count(&self.log, count);
            self.log
                .error(format_args!("no output takes over this backlog, and the disk took none: {}", records(count)));
        }
    }
}

impl Outlet {
    /// Another pipeline is to take up the backlog.
    pub fn expect_heir(&self) {
        let mut state = self.lock();
        state.bequest = Some(Vec::new());
        state.vitals.stalled_since = state.stalled_since().filter(|since| *since <= Instant::now());
    }

    /// Is whole once the keeper has ended.
    pub fn take_bequest(&self) -> Bequest {
        let mut state = self.lock();
        Bequest {
            parcels: state.bequest.take().unwrap_or_default(),
            stalled_since: state.vitals.stalled_since,
            failure: state.vitals.failure.clone(),
            log: self.log.clone(),
        }
    }

    pub fn inherit(&self, mut bequest: Bequest) {
        bequest.parcels.drain(..).for_each(|parcel| self.push(parcel));
        let mut state = self.lock();
        if !state.queue.is_empty() {
            (state.vitals.stalled_since, state.vitals.failure) = (bequest.stalled_since, bequest.failure.take());
        }
    }
}

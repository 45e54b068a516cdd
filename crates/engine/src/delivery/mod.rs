//! Delivery to one output: a queue, the workers that send from it, and a keeper that moves it to and from disk.

mod keeper;
mod lineage;
#[cfg(test)]
mod model;
mod orphans;
mod outlet;
mod queue;
mod roster;
mod sender;
mod worker;

pub(crate) use keeper::{DiskBudget, Keeper};
pub use lineage::Lineage;
pub(crate) use orphans::set_orphans_aside;
pub(crate) use outlet::{Bequest, Outlet, Phase, Room};
pub(crate) use queue::Parcel;
pub(crate) use roster::Roster;
pub(crate) use worker::{Worker, is_worker_thread};

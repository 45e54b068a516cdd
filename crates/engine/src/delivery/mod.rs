//! Delivery to one output: a queue, the workers that send from it, and a keeper that moves it to and from disk.

mod keeper;
#[cfg(test)]
mod model;
mod orphans;
mod outlet;
mod queue;
mod sender;
mod worker;

pub(crate) use keeper::{DiskBudget, Keeper};
pub(crate) use orphans::set_orphans_aside;
pub(crate) use outlet::{Outlet, Phase, Room};
pub(crate) use queue::Parcel;
pub(crate) use worker::{Worker, is_worker_thread};

//! Keeps the user's own code off the network too: Ruby plugins, Lua scripts and whatever they start.

use std::collections::BTreeMap;

use seccompiler::{
    BpfProgram, Error, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// From now on the kernel gives this process and its children no socket. Netlink stays, since it is how a program
/// lists the machine's own addresses, and so do the pairs that lead to Ruby.
pub fn go_offline() -> Result<(), Error> {
    let is_not_netlink = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, libc::AF_NETLINK as u64)?;
    let rules = BTreeMap::from([(libc::SYS_socket as _, vec![SeccompRule::new(vec![is_not_netlink])?])]);
    let refusal = SeccompAction::Errno(libc::ENETUNREACH as u32);
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    seccompiler::apply_filter_all_threads(&BpfProgram::try_from(filter)?)
}

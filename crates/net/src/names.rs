//! The host names of senders.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const KEPT_FOR: Duration = Duration::from_secs(60);
const MAX_KEPT: usize = 16 << 10;

static KNOWN: Mutex<BTreeMap<IpAddr, (Arc<str>, Instant)>> = Mutex::new(BTreeMap::new());

/// What the resolver calls this address, else the address itself. It may block.
pub fn host_name(address: IpAddr) -> Arc<str> {
    if let Some((name, _)) = KNOWN.lock().get(&address).filter(|(_, since)| since.elapsed() < KEPT_FOR) {
        return name.clone();
    }
    let name = Arc::<str>::from(dns_lookup::lookup_addr(&address).unwrap_or_else(|_| address.to_string()));
    let mut known = KNOWN.lock();
    if known.len() == MAX_KEPT {
        known.clear();
    }
    known.insert(address, (name.clone(), Instant::now()));
    name
}

//! The pods and namespaces that are known, shared by the filter and the thread that asks the cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::object::{Kind, Name, Object};

/// How many pods of one name are told apart.
const MAX_VERSIONS: usize = 4;
/// How soon a request that failed is made again, while records may be waiting for it.
const QUICK_RETRY: Duration = Duration::from_millis(500);
/// How soon what is missing is asked for again, once no records wait for it.
const SLOW_RETRY: Duration = Duration::from_secs(10);
/// How long records wait for metadata.
pub const MAX_WAIT: Duration = Duration::from_secs(5);

pub struct Cache {
    slots: HashMap<Name, Slot>,
    /// How many slots it keeps besides those that a watch keeps up to date.
    capacity: usize,
    /// The size at which it next looks for slots to give up.
    trim_at: usize,
    /// By [`Kind`].
    is_watching: [bool; 2],
    /// When the failures began that no answer has ended yet.
    down_since: Option<Instant>,
    /// By [`Kind`]: since when no object has come, but a 403 has.
    forbidden_since: [Option<Instant>; 2],
}

pub struct Slot {
    /// The objects that have had this name, oldest first. A deleted one stays, since its log outlives it.
    pub versions: Vec<Arc<Object>>,
    /// When the cluster last said what has this name.
    pub answered: Option<Instant>,
    /// Whether that answer was a refusal to tell.
    pub is_refused: bool,
    request: Request,
    /// Whether the last list, and the events since, have it.
    is_listed: bool,
    used: Instant,
}

#[derive(Clone, Copy, PartialEq)]
enum Request {
    None,
    Queued,
    FailedUntil(Instant),
}

impl Slot {
    fn put(&mut self, object: Object) {
        match self.versions.iter_mut().find(|version| version.uid == object.uid) {
            // Most events change nothing that records get, and then no fields are built anew.
            Some(version) if **version == object => {}
            Some(version) => *version = Arc::new(object),
            None => {
                self.versions.push(Arc::new(object));
                self.versions.sort_by_key(|version| version.created);
                self.versions.drain(..self.versions.len().saturating_sub(MAX_VERSIONS));
            }
        }
    }

    fn note_answer(&mut self, is_refused: bool) {
        (self.answered, self.is_refused, self.request) = (Some(Instant::now()), is_refused, Request::None);
    }
}

/// What the cluster said of one name.
pub enum Answer {
    Found(Box<Object>),
    Absent,
    Refused,
}

/// The filter's side.
impl Cache {
    pub fn new(capacity: usize) -> Cache {
        Cache {
            slots: HashMap::default(),
            capacity,
            trim_at: capacity,
            is_watching: [false; 2],
            down_since: None,
            forbidden_since: [None; 2],
        }
    }

    /// The slot of this name, which is made if need be, and counts as used.
    pub fn slot(&mut self, name: &Name, now: Instant) -> &mut Slot {
        if !self.slots.contains_key(name) {
            self.trim();
            let (versions, request) = (Vec::new(), Request::None);
            let slot = Slot { versions, answered: None, is_refused: false, request, is_listed: false, used: now };
            self.slots.insert(name.clone(), slot);
        }
        let slot = self.slots.get_mut(name).expect("it was just put in");
        slot.used = now;
        slot
    }

    /// Calls `queue` if this name should be fetched now. That tells whether it took the request.
    pub fn request(&mut self, name: &Name, need: Need, now: Instant, queue: impl FnOnce() -> bool) {
        let Some(slot) = self.slots.get_mut(name) else { return };
        let is_older_than = |age| slot.answered.is_none_or(|answered| now.duration_since(answered) >= age);
        let is_wanted = match need {
            Need::Now => true,
            _ if slot.is_listed && self.is_watching[name.kind() as usize] => false,
            Need::Soon => is_older_than(SLOW_RETRY),
            Need::After(age) => age.is_some_and(is_older_than),
        };
        let is_free = match slot.request {
            Request::None => true,
            Request::Queued => false,
            Request::FailedUntil(until) => until <= now,
        };
        if is_wanted && is_free && queue() {
            slot.request = Request::Queued;
        }
    }

    pub fn has_been_down_for(&self, time: Duration) -> bool {
        self.down_since.is_some_and(|since| since.elapsed() >= time)
    }

    /// Gives up the slots that were used longest ago, a quarter of the capacity at a time.
    fn trim(&mut self) {
        if self.slots.len() < self.trim_at {
            return;
        }
        let is_kept = |name: &Name, slot: &Slot| slot.is_listed && name.kind() == Kind::Pod;
        let others = self.slots.iter().filter(|(name, slot)| !is_kept(name, slot));
        let mut others: Vec<_> = others.map(|(name, slot)| (slot.used, name.clone())).collect();
        others.sort_unstable_by_key(|(used, _)| *used);
        let spare = self.capacity.div_ceil(4);
        for (_, name) in others.iter().rev().skip(self.capacity - spare) {
            self.slots.remove(name);
        }
        self.trim_at = self.capacity.max(self.slots.len() + spare);
    }
}

/// How much the filter needs a fresh answer.
#[derive(Clone, Copy)]
pub enum Need {
    /// Records wait for it.
    Now,
    /// Records go without something that it may bring.
    Soon,
    /// When what is known is this old, if ever.
    After(Option<Duration>),
}

/// The side of the thread that asks the cluster.
impl Cache {
    pub fn is_queued(&self, name: &Name) -> bool {
        self.slots.get(name).is_some_and(|slot| slot.request == Request::Queued)
    }

    pub fn answer(&mut self, name: &Name, answer: Answer) {
        self.down_since = None;
        self.forbidden_since[name.kind() as usize].take_if(|_| matches!(answer, Answer::Found(_)));
        let is_watching = self.is_watching[name.kind() as usize];
        let slot = self.slot(name, Instant::now());
        slot.note_answer(matches!(answer, Answer::Refused));
        let Answer::Found(object) = answer else { return };
        // An event may have overtaken this answer.
        if !(is_watching && slot.is_listed && slot.versions.iter().any(|version| version.uid == object.uid)) {
            slot.put(*object);
        }
    }

    pub fn fail(&mut self, name: &Name) {
        let now = Instant::now();
        let pause = if self.has_been_down_for(MAX_WAIT) { SLOW_RETRY } else { QUICK_RETRY };
        self.down_since.get_or_insert(now);
        if let Some(slot) = self.slots.get_mut(name) {
            slot.request = Request::FailedUntil(now + pause);
        }
    }

    /// An API server that has just started forbids everything for a moment, so a 403 is an answer only once it lasts.
    pub fn forbid(&mut self, name: &Name) {
        let now = Instant::now();
        if now - *self.forbidden_since[name.kind() as usize].get_or_insert(now) >= MAX_WAIT {
            self.answer(name, Answer::Refused);
        } else if let Some(slot) = self.slots.get_mut(name) {
            slot.request = Request::FailedUntil(now + QUICK_RETRY);
        }
    }

    /// Takes a list of all that a watch covers.
    pub fn list(&mut self, kind: Kind, objects: Vec<(Name, Object)>) {
        let slots = self.slots.iter_mut().filter(|(name, slot)| name.kind() == kind && slot.is_listed);
        let now = Instant::now();
        slots.for_each(|(_, slot)| (slot.is_listed, slot.used) = (false, now));
        self.down_since = None;
        objects.into_iter().for_each(|(name, object)| self.event(&name, object, true));
    }

    /// Of all the cluster's namespaces, only those are kept that records have named.
    pub fn event(&mut self, name: &Name, object: Object, exists: bool) {
        self.forbidden_since[name.kind() as usize] = None;
        if name.kind() == Kind::Pod || self.slots.contains_key(name) {
            let slot = self.slot(name, Instant::now());
            slot.put(object);
            slot.note_answer(false);
            slot.is_listed = exists;
        }
    }

    pub fn set_watching(&mut self, kind: Kind, is_watching: bool) {
        self.is_watching[kind as usize] = is_watching;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(pod: usize) -> Name {
        Name::new("shop", Some(&format!("pod-{pod}"))).unwrap()
    }

    #[test]
    fn it_stays_within_its_capacity_and_keeps_the_running_pods() {
        let mut cache = Cache::new(100);
        cache.list(Kind::Pod, (0..150).map(|pod| (name(pod), Object::default())).collect());
        for pod in 150..5000 {
            cache.event(&name(pod), Object::default(), false);
            assert!(cache.slots.len() <= 250);
        }
        assert!((0..150).chain(4950..5000).all(|pod| cache.slots.contains_key(&name(pod))));
    }

    #[test]
    fn a_late_answer_does_not_undo_an_event() {
        let with_ip = |ip: &str| Object { ip: Some(ip.into()), ..Object::default() };
        let mut cache = Cache::new(100);
        cache.set_watching(Kind::Pod, true);
        cache.event(&name(0), with_ip("new"), true);
        cache.answer(&name(0), Answer::Found(with_ip("old").into()));
        assert_eq!(cache.slot(&name(0), Instant::now()).versions, [Arc::new(with_ip("new"))]);
    }

    #[test]
    fn only_what_no_watch_covers_is_fetched_again() {
        let (mut cache, later) = (Cache::new(100), Instant::now() + Duration::from_secs(3600));
        cache.event(&name(0), Object::default(), true);
        for is_watching in [true, false] {
            cache.set_watching(Kind::Pod, is_watching);
            cache.request(&name(0), Need::After(Some(Duration::from_secs(60))), later, || true);
            assert_eq!(cache.is_queued(&name(0)), !is_watching);
        }
    }

    #[test]
    fn a_403_is_an_answer_once_it_has_lasted() {
        let mut cache = Cache::new(100);
        for (lasted, is_refused) in [(None, false), (Some(MAX_WAIT), true)] {
            cache.forbidden_since = [lasted.map(|time| Instant::now() - time); 2];
            cache.forbid(&name(0));
            assert_eq!(cache.slot(&name(0), Instant::now()).is_refused, is_refused);
        }
    }
}

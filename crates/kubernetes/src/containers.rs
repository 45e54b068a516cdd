//! From a tag to the fields of its container, which are built once and again only when they change.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use skidway_record::{Fields, Store, Time};

use crate::cluster::{Cache, Cluster, MAX_WAIT, MaxAge, Need};
use crate::layout::{Clue, Facts, Identity, Layout, Map};
use crate::object::{Name, Object};

/// How many tags it remembers. Past that, the half that was used longest ago goes.
const MAX_CONTAINERS: usize = 4096;
/// The names in a tag come to a few hundred bytes at most.
const MAX_CLUE: usize = 2048;
/// How long a new container's records wait once the cluster has been down for longer than [`MAX_WAIT`].
const OUTAGE_WAIT: Duration = Duration::from_secs(1);

/// What the records of one container get.
pub struct Description<W> {
    pub store: Store,
    pub fields: Fields,
    pub wishes: W,
    /// Whether it lacks a pod or a namespace that the config asks for.
    pub is_lacking: bool,
}

pub struct Finding<W> {
    /// The best that is known now; `None` if the clue names no container.
    pub description: Option<Arc<Description<W>>>,
    /// Whether something better is on its way, and worth waiting for.
    pub is_pending: bool,
}

pub struct Containers<L: Layout> {
    pub layout: L,
    /// `None` if the clues are all there is.
    pub cluster: Option<Cluster>,
    /// Those named by tags, and those named by records.
    known: [ByClue<L::Wishes>; 2],
}

type ByClue<W> = HashMap<Box<[u8]>, Known<W>>;

struct Known<W> {
    used: Instant,
    container: Option<Container<W>>,
}

struct Container<W> {
    identity: Identity,
    first_seen: Instant,
    first_time: Time,
    pod: Part,
    namespace: Part,
    /// With the layout's revision at the time.
    built: Option<(Arc<Description<W>>, u64)>,
}

/// A container's pod, or its namespace.
#[derive(Default)]
struct Part {
    is_wanted: bool,
    /// `None` if it is not wanted, or no object can have the name that the clue gives.
    name: Option<Name>,
    /// It stays when the cache lets go of it.
    object: Option<Arc<Object>>,
    is_certain: bool,
}

impl<L: Layout> Containers<L> {
    pub fn new(layout: L, cluster: Option<Cluster>) -> Containers<L> {
        Containers { layout, cluster, known: Default::default() }
    }

    /// `time` is that of the record.
    pub fn find(&mut self, clue: Clue<'_>, time: Time, now: Instant) -> Finding<L::Wishes> {
        let nothing = Finding { description: None, is_pending: false };
        let (known, key) = match clue {
            Clue::Tag(key) => (&mut self.known[0], key),
            Clue::Record(key) => (&mut self.known[1], key),
        };
        if key.len() > MAX_CLUE {
            return nothing;
        }
        if !known.contains_key(key) {
            make_room(known);
            let container = self.layout.identify(clue).map(|it| Container::new(it, self.cluster.as_ref(), time, now));
            known.insert(key.into(), Known { used: now, container });
        }
        let known = known.get_mut(key).expect("it was just put in");
        known.used = now;
        let Some(container) = &mut known.container else { return nothing };
        let is_pending = self.cluster.as_ref().is_some_and(|cluster| container.update(cluster, time, now));
        Finding { description: Some(container.describe(&self.layout)), is_pending }
    }
}

fn make_room<W>(known: &mut ByClue<W>) {
    if known.len() >= MAX_CONTAINERS {
        let mut times: Vec<_> = known.values().map(|each| each.used).collect();
        let median = *times.select_nth_unstable(MAX_CONTAINERS / 2).1;
        known.retain(|_, each| each.used > median);
    }
}

impl<W> Container<W> {
    fn new(identity: Identity, cluster: Option<&Cluster>, first_time: Time, first_seen: Instant) -> Container<W> {
        let part = |max_age: Option<MaxAge>, name: Option<Name>| Part {
            is_wanted: max_age.is_some(),
            name: max_age.and(name),
            object: None,
            is_certain: true,
        };
        let name = |pod| Name::new(identity.namespace.as_deref()?, pod);
        let pod_name = identity.pod.as_deref().and_then(|pod| name(Some(pod)));
        let pod = part(cluster.and_then(|cluster| cluster.spec.pods), pod_name);
        let namespace = part(cluster.and_then(|cluster| cluster.spec.namespaces), name(None));
        Container { identity, first_seen, first_time, pod, namespace, built: None }
    }

    /// Takes the news from the cache, and tells whether its records should wait for more.
    fn update(&mut self, cluster: &Cluster, time: Time, now: Instant) -> bool {
        let (cache, identity) = (&mut *cluster.cache(), &self.identity);
        let limit = if cache.has_been_down_for(MAX_WAIT) { OUTAGE_WAIT } else { MAX_WAIT };
        let mut lookup = Lookup { cluster, cache, first_seen: self.first_seen, now, has_changed: false };
        let is_pod_settled = lookup.update(&mut self.pod, cluster.spec.pods, |versions, previous| {
            choose_pod(versions, identity, previous, time)
        });
        let is_namespace_settled = lookup.update(&mut self.namespace, cluster.spec.namespaces, |versions, previous| {
            let object = existing_at(versions, time).or_else(|| previous.cloned());
            Choice { is_sure: object.is_some(), object, is_whole: true }
        });
        if lookup.has_changed {
            self.built = None;
        }
        !(is_pod_settled && is_namespace_settled) && now < self.first_seen + limit
    }

    fn describe<L: Layout<Wishes = W>>(&mut self, layout: &L) -> Arc<Description<W>> {
        let revision = layout.revision();
        self.built.take_if(|(_, built_at)| *built_at != revision);
        let parts = [&self.pod, &self.namespace];
        let build = || {
            let is_lacking = parts.iter().any(|part| part.is_wanted && part.object.is_none());
            let facts = Facts {
                identity: &self.identity,
                time: self.first_time,
                pod: self.pod.object.as_deref(),
                namespace: self.namespace.object.as_deref(),
                is_certain: parts.iter().all(|part| part.is_certain),
                is_lacking,
            };
            let mut store = Store::default();
            let (fields, wishes) = Map::build(&mut store, |fields| layout.describe(&facts, fields));
            (Arc::new(Description { store, fields, wishes, is_lacking }), revision)
        };
        self.built.get_or_insert_with(build).0.clone()
    }
}

/// Which of the objects that have had a name is meant.
struct Choice {
    object: Option<Arc<Object>>,
    /// Whether a fresh answer couldn't lead to another.
    is_sure: bool,
    /// False while a pod's status has yet to tell of the container.
    is_whole: bool,
}

struct Lookup<'a> {
    cluster: &'a Cluster,
    cache: &'a mut Cache,
    first_seen: Instant,
    now: Instant,
    has_changed: bool,
}

impl Lookup<'_> {
    /// Tells whether the part is settled: surely right, or chosen from an answer that is newer than the container.
    fn update(
        &mut self,
        part: &mut Part,
        max_age: Option<MaxAge>,
        choose: impl Fn(&[Arc<Object>], Option<&Arc<Object>>) -> Choice,
    ) -> bool {
        let (Some(name), Some(MaxAge(max_age))) = (&part.name, max_age) else { return true };
        let look = |cache: &mut Cache| {
            let slot = cache.slot(name, self.now);
            let choice = choose(&slot.versions, part.object.as_ref());
            let is_fresh = slot.answered.is_some_and(|answered| answered >= self.first_seen);
            let need = match &choice {
                Choice { is_sure: false, .. } if !is_fresh => Need::Now,
                Choice { object: Some(_), is_whole: true, .. } => Need::After(max_age),
                _ => Need::Soon,
            };
            let is_certain = choice.object.is_some() || is_fresh && !slot.is_refused;
            (choice.object, need, is_certain)
        };
        let (_, need, _) = look(self.cache);
        self.cluster.request(self.cache, name, need, self.now);
        // A preloaded file has answered by now.
        let (object, need, is_certain) = look(self.cache);
        if object.as_ref().map(Arc::as_ptr) != part.object.as_ref().map(Arc::as_ptr) || is_certain != part.is_certain {
            (part.object, part.is_certain, self.has_changed) = (object, is_certain, true);
        }
        !matches!(need, Need::Now)
    }
}

/// A name may pass from pod to pod, as in a StatefulSet, while the logs of both are being read.
fn choose_pod(versions: &[Arc<Object>], identity: &Identity, previous: Option<&Arc<Object>>, time: Time) -> Choice {
    let find = |fits: &dyn Fn(&Object) -> bool| versions.iter().chain(previous).find(|pod| fits(pod)).cloned();
    let by_time = existing_at(versions, time).or_else(|| previous.cloned());
    let (sure, guess) = match (&identity.pod_uid, &identity.container_id) {
        (Some(uid), _) => (find(&|pod| pod.has_uid(uid)), None),
        (None, Some(id)) => {
            // The status knows only a container's last two ids, and learns of a new one a little late.
            let proven = find(&|pod| pod.has_container_id(id));
            (proven.and_then(|proven| find(&|pod| pod.uid == proven.uid)), by_time)
        }
        (None, None) => (None, by_time),
    };
    let is_sure = sure.is_some();
    let object = sure.or(guess);
    let status = object.as_ref().and_then(|pod| pod.container(identity.container.as_deref()));
    let is_whole = identity.container.is_none() || status.is_some_and(|status| status.id.is_some());
    Choice { object, is_sure, is_whole }
}

/// The last one that was made by this time, else the newest.
fn existing_at(versions: &[Arc<Object>], time: Time) -> Option<Arc<Object>> {
    versions.iter().rfind(|version| version.created <= Some(time)).or(versions.last()).cloned()
}

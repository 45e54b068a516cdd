//! Fluentd's `kubernetes_metadata` filter.

mod options;

use skidway_fluentd_base::{Regexp, set_field};
use skidway_options::{Options, Reported};
use skidway_plugin::{Build, Filter, FilterPlugin};
use skidway_record::{Fields, Record, Store, Text, Value, Verdict};
use skidway_regex::{Captures, Regex};

use self::options::{ClusterOptions, RecordOptions};
use crate::filter;
use crate::layout::{Clue, Facts, Identity, Layout, Map};
use crate::object::{Object, Pairs};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "kubernetes_metadata",
    help: "Adds the name, labels and other metadata of the pod that wrote a record, and of its namespace.",
    options: &[RecordOptions::TABLE, ClusterOptions::TABLE],
    build,
};

/// The paths in `/var/log/pods` and in `/var/log/containers`.
const TAG: &str = concat!(
    r"var\.log\.pods\.(?<namespace>[^_]+)_(?<pod_name>[a-z0-9][-a-z0-9.]*)_(?<pod_uuid>[a-z0-9-]*)",
    r"\.(?<container_name>.+)\..*\.log$",
    r"|var\.log\.containers\.(?<pod_name>[a-z0-9][-a-z0-9.]*)_(?<namespace>[^_]+)",
    r"_(?<container_name>.+)-(?<docker_id>[a-z0-9]{64})\.log$"
);
const JOURNAL_NAME: &str =
    r"^[^_]+_(?<container_name>[^._]+)(?:\.[^_]+)?_(?<pod_name>[^_]+)_(?<namespace>[^_]+)_[^_]+_[^_]+$";
/// Parts the values in the clue of a record. No UTF-8 has it.
const SEPARATOR: u8 = 0xff;

struct Fluentd {
    options: RecordOptions,
    tag_pattern: Regex,
    /// `None` without `use_journal`.
    journal_pattern: Option<Regex>,
    url: Option<String>,
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let (options, cluster) = (build.options::<RecordOptions>(), build.options::<ClusterOptions>());
    let (options, cluster) = (options?, cluster?);
    let (url, cluster) = cluster.lower(&options, build)?.unzip();
    let pattern = |own: &Option<Regexp>, usual| match own {
        Some(Regexp(own)) => own.clone(),
        None => Regex::new(usual).expect("the built-in patterns are valid"),
    };
    let tag_pattern = pattern(&options.tag_pattern, TAG);
    let journal_pattern = options.use_journal.0.then(|| pattern(&options.journal_pattern, JOURNAL_NAME));
    Ok(filter::new(build, Fluentd { options, tag_pattern, journal_pattern, url }, cluster))
}

fn read_names(pattern: &Regex, text: &[u8]) -> Option<Identity> {
    let mut captures = Captures::new();
    pattern.captures(text, &mut captures).ok().filter(|fits| *fits)?;
    let part = |name| pattern.named(&captures, name).and_then(|range| filled(&text[range]));
    Some(Identity {
        namespace: part("namespace"),
        pod: part("pod_name"),
        container: part("container_name"),
        container_id: part("docker_id"),
        pod_uid: part("pod_uuid"),
        container_hash: None,
    })
}

fn filled(bytes: &[u8]) -> Option<String> {
    (!bytes.is_empty()).then(|| String::from_utf8_lossy(bytes).into_owned())
}

impl Layout for Fluentd {
    type Wishes = ();

    fn reads_records(&self) -> bool {
        self.options.lookup_from_k8s_field.0 || self.journal_pattern.is_some()
    }

    fn clue_in_record(&self, store: &Store, body: Fields, clue: &mut Vec<u8>) -> bool {
        let text = |map, key: &str| store.str(store.get(map, key.as_bytes())?);
        let in_fields = || {
            let id = text(store.get(body, b"docker")?.as_map()?, "container_id")?;
            let names = store.get(body, b"kubernetes")?.as_map()?;
            Some([id, text(names, "namespace_name")?, text(names, "pod_name")?, text(names, "container_name")?])
        };
        let in_journal = || Some([text(body, "CONTAINER_ID_FULL")?, text(body, "CONTAINER_NAME")?]);
        let mut write = |parts: &[&[u8]]| {
            for part in parts {
                clue.extend_from_slice(part);
                clue.push(SEPARATOR);
            }
        };
        if let Some(parts) = self.options.lookup_from_k8s_field.0.then(in_fields).flatten() {
            write(&parts);
        } else if let Some(parts) = self.journal_pattern.as_ref().and_then(|_| in_journal()) {
            write(&parts);
        }
        !clue.is_empty()
    }

    fn identify(&self, clue: Clue<'_>) -> Option<Identity> {
        let parts: Vec<_> = match clue {
            Clue::Tag(tag) => return read_names(&self.tag_pattern, tag),
            Clue::Record(clue) => clue.split(|&byte| byte == SEPARATOR).collect(),
        };
        let names = match parts[1..] {
            [name, []] => read_names(self.journal_pattern.as_ref()?, name)?,
            [namespace, pod, container, []] => {
                let [namespace, pod, container] = [namespace, pod, container].map(filled);
                Identity { namespace, pod, container, ..Identity::default() }
            }
            _ => return None,
        };
        Some(Identity { container_id: filled(parts[0]), ..names })
    }

    fn describe(&self, facts: &Facts<'_>, fields: &mut Map<'_>) {
        let (options, identity) = (&self.options, facts.identity);
        let status = facts.pod.and_then(|pod| pod.container(identity.container.as_deref()));
        let status = status.filter(|status| !status.is_init && !options.skip_container_metadata.0);
        if let Some(id) = identity.container_id.as_ref().or_else(|| status?.id.as_ref()) {
            fields.map("docker", |map| map.text("container_id", Some(id)));
        }
        let has_vanished = facts.is_certain && facts.pod.is_none() && facts.namespace.is_none();
        let is_orphan =
            has_vanished && options.allow_orphans.0 && self.url.is_some() && !options.skip_namespace_metadata.0;
        fields.map("kubernetes", |map| {
            map.text("container_name", identity.container.as_ref());
            map.text(
                "namespace_name",
                if is_orphan { Some(&options.orphaned_name) } else { identity.namespace.as_ref() },
            );
            map.text("pod_name", identity.pod.as_ref());
            map.text("container_image", status.and_then(|status| status.image.as_ref()));
            map.text("container_image_id", status.and_then(|status| status.image_id.as_ref()));
            if let Some(pod) = facts.pod {
                self.describe_pod(pod, map);
            } else if facts.is_certain && facts.namespace.is_some_and(|it| it.created <= Some(facts.time)) {
                map.text("pod_id", identity.pod_uid.as_ref().or(identity.container_id.as_ref()));
            }
            if let Some(namespace) = facts.namespace {
                map.text("namespace_id", namespace.uid.as_ref());
                map.pairs("namespace_labels", self.labels(namespace, options.skip_namespace_labels.0).as_deref());
                map.pairs("namespace_annotations", self.annotations(namespace).as_deref());
            } else if is_orphan {
                map.text("orphaned_namespace", identity.namespace.as_ref());
                map.text("namespace_id", Some(&options.orphaned_id));
            }
        });
    }

    #[inline]
    fn apply(&self, store: &mut Store, record: &mut Record, fields: Fields, (): &()) -> Verdict {
        for index in 0..fields.len() {
            let field = store.fields(fields)[index];
            set_field(store, &mut record.body, field);
        }
        Verdict::Keep
    }
}

impl Fluentd {
    fn describe_pod(&self, pod: &Object, map: &mut Map<'_>) {
        map.text("pod_id", pod.uid.as_ref());
        map.text("pod_ip", pod.ip.as_ref());
        map.text("host", pod.node.as_ref());
        if self.options.include_ownerrefs.0 {
            map.value("ownerrefs", |store| {
                let mark = store.begin();
                for (kind, name) in &pod.owners {
                    let (owner, ()) = Map::build(store, |owner| {
                        owner.text("kind", Some(kind));
                        owner.text("name", Some(name));
                    });
                    store.push(Text::EMPTY, Value::Map(owner));
                }
                Value::Array(store.finish(mark))
            });
        }
        map.pairs("labels", self.labels(pod, self.options.skip_pod_labels.0).as_deref());
        map.pairs("annotations", self.annotations(pod).as_deref());
        map.text("master_url", self.url.as_ref().filter(|_| !self.options.skip_master_url.0));
    }

    fn labels(&self, object: &Object, is_skipped: bool) -> Option<Pairs> {
        self.renamed(object.labels.iter().flatten().filter(|_| !is_skipped && !self.options.skip_labels.0))
    }

    /// In the order of the patterns that choose them.
    fn annotations(&self, object: &Object) -> Option<Pairs> {
        let patterns = &self.options.annotation_match.0;
        let first_fit = |key: &str| patterns.iter().position(|pattern| pattern.0.is_match(key.as_bytes()) == Ok(true));
        let all = object.annotations.iter().flatten();
        let mut chosen: Vec<_> = all.filter_map(|pair| Some((first_fit(&pair.0)?, pair))).collect();
        chosen.sort_by_key(|(pattern, _)| *pattern);
        self.renamed(chosen.into_iter().map(|(_, pair)| pair))
    }

    /// `None` if there are none.
    fn renamed<'a>(&self, pairs: impl Iterator<Item = &'a (String, String)>) -> Option<Pairs> {
        let RecordOptions { de_dot, dot_separator, de_slash, slash_separator, .. } = &self.options;
        let dot = if de_dot.0 { dot_separator } else { "." };
        let slash = if de_slash.0 { slash_separator } else { "/" };
        let pairs: Pairs =
            pairs.map(|(key, value)| (key.replace('.', dot).replace('/', slash), value.clone())).collect();
        (!pairs.is_empty()).then_some(pairs)
    }
}

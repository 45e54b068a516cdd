//! Fluent Bit's `kubernetes` filter.

mod association;
mod merge;
mod options;
mod wishes;

use skidway_options::{Options, Reported};
use skidway_parsers::{Parser, Parsers};
use skidway_plugin::{Build, Filter, FilterPlugin, Level, Log, Result};
use skidway_record::{Fields, Record, Store, Value, Verdict, json};
use skidway_regex::{Captures, Regex};

use self::association::{Association, AssociationOptions};
use self::merge::Merge;
use self::options::{ClusterOptions, RecordOptions};
use self::wishes::{Permissions, Wishes};
use crate::filter;
use crate::layout::{Clue, Facts, Identity, Layout, Map};
use crate::object::{Object, without_runtime};

pub const PLUGIN: FilterPlugin = FilterPlugin {
    name: "kubernetes",
    help: "Adds the name, labels and other metadata of the pod that wrote a record, and can merge the fields of a \
           JSON line into it.",
    options: &[RecordOptions::TABLE, ClusterOptions::TABLE, AssociationOptions::TABLE],
    build,
};

/// `POD_NAMESPACE_CONTAINER-ID.log`
const FILE_NAME: &str = concat!(
    r"(?<pod_name>[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*)",
    r"_(?<namespace_name>[^_]+)_(?<container_name>.+)-(?<docker_id>[a-z0-9]{64})\.log$"
);
/// `k8s_CONTAINER.HASH_POD_NAMESPACE_UID_RESTARTS`
const JOURNAL_NAME: &str = concat!(
    r"^[^_]+_(?<container_name>[^._]+)(?:\.(?<container_hash>[^_]+))?",
    r"_(?<pod_name>[^_]+)_(?<namespace_name>[^_]+)_[^_]+_[^_]+$"
);

enum Names {
    Regex(Regex),
    Parser(Parser),
}

struct FluentBit {
    options: RecordOptions,
    names: Names,
    merge: Option<Merge>,
    permissions: Permissions,
    association: Option<Association>,
    log: Log,
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Filter>, Reported> {
    let (options, cluster) = (build.options::<RecordOptions>(), build.options::<ClusterOptions>());
    let association = build.options::<AssociationOptions>();
    let (options, cluster, association) = (options?, cluster?, association?);
    let names = match &options.regex_parser {
        Some(name) => Names::Parser(skidway_parsers::find(build, name, &name.place)?),
        None => {
            let pattern = if options.use_journal { JOURNAL_NAME } else { FILE_NAME };
            Names::Regex(Regex::new(pattern).expect("the built-in patterns are valid"))
        }
    };
    let parsers = build.environment.definitions::<Parsers>();
    // Fluent Bit runs without this parser, so its absence is only a warning.
    let merge_parser = options.merge_parser.as_ref().and_then(|name| {
        let parser = parsers.get(name);
        if parser.is_none() {
            build.diagnostics.warn(&name.place, format!("{}; lines are merged as JSON", parsers.unknown(name)));
        }
        parser
    });
    let permissions =
        Permissions { parsers: options.allows_parser.then(|| parsers.clone()), allows_exclude: options.allows_exclude };
    let merge = options.merge_log.then(|| Merge {
        parser: merge_parser,
        key: options.merge_log_key.clone(),
        trims: options.merge_log_trim,
        keeps_log: options.keep_log,
    });
    let association = (association.is_on && options.wants_pod() && !options.dummy_meta)
        .then(|| Association::new(association, &cluster.token_file));
    let cluster = cluster.lower(&options, build)?;
    let log = build.instance.log.clone();
    Ok(filter::new(build, FluentBit { options, names, merge, permissions, association, log }, cluster))
}

impl Layout for FluentBit {
    /// With whether some of the metadata is lacking.
    type Wishes = (Wishes, bool);

    fn start(&mut self) -> Result<()> {
        self.association.as_mut().map_or(Ok(()), |association| association.start(self.log.clone()))
    }

    fn reads_records(&self) -> bool {
        self.options.use_journal
    }

    fn clue_in_record(&self, store: &Store, body: Fields, clue: &mut Vec<u8>) -> bool {
        let name = store.get(body, b"CONTAINER_NAME").and_then(|name| store.str(name));
        name.inspect(|name| clue.extend_from_slice(name)).is_some()
    }

    fn identify(&self, clue: Clue<'_>) -> Option<Identity> {
        let prefix = &self.options.tag_prefix;
        let identity = match clue {
            _ if self.options.dummy_meta => Some(Identity::default()),
            Clue::Record(name) => self.read_names(name),
            Clue::Tag(_) if self.options.use_journal => return None,
            // As in Fluent Bit, only the length of the prefix counts.
            Clue::Tag(tag) => tag.get(prefix.len()..).and_then(|name| self.read_names(name)),
        };
        if let (None, Clue::Tag(tag)) = (&identity, clue) {
            let message = format_args!("the tag {} names no container after `{prefix}`", tag.escape_ascii());
            self.log.sparingly(Level::Warn, format_args!("{message}; see `kube_tag_prefix` and `regex_parser`"));
        }
        identity
    }

    fn revision(&self) -> u64 {
        match &self.association {
            Some(association) => association.revision(),
            None if self.options.dummy_meta => skidway_record::Time::now().seconds().unsigned_abs(),
            None => 0,
        }
    }

    fn describe(&self, facts: &Facts<'_>, fields: &mut Map<'_>) -> (Wishes, bool) {
        let (options, identity) = (&self.options, facts.identity);
        if options.dummy_meta {
            let now = jiff::Zoned::now().strftime("%a %b %e %H:%M:%S %Y").to_string();
            fields.map("kubernetes", |map| map.text("dummy", Some(now)));
        } else if let Some(pod) = facts.pod {
            fields.map("kubernetes", |map| self.describe_pod(identity, pod, map));
        } else if options.use_tag_for_meta && !options.namespace_metadata_only {
            fields.map("kubernetes", |map| {
                map.text("pod_name", identity.pod.as_ref());
                map.text("namespace_name", identity.namespace.as_ref());
                map.text("container_name", identity.container.as_ref());
                map.text("docker_id", identity.container_id.as_ref());
            });
        }
        if let Some(namespace) = facts.namespace {
            fields.map("kubernetes_namespace", |map| {
                map.text("name", identity.namespace.as_ref());
                map.pairs("labels", namespace.labels.as_deref().filter(|_| options.namespace_labels));
                map.pairs("annotations", namespace.annotations.as_deref().filter(|_| options.namespace_annotations));
            });
        }
        (Wishes::read(facts, &self.permissions, &self.log), facts.is_lacking)
    }

    #[inline]
    fn apply(&self, store: &mut Store, record: &mut Record, fields: Fields, wishes: &(Wishes, bool)) -> Verdict {
        let &(ref wishes, is_lacking) = wishes;
        let wish = wishes.of(store, record.body);
        if wish.is_some_and(|wish| wish.excludes()) {
            return Verdict::Drop;
        }
        let parser = wish.and_then(|wish| wish.parser.as_ref());
        let merge = |merge: &Merge| merge.apply(store, record, parser, fields, is_lacking, &self.log);
        match self.merge.as_ref().map_or(Ok(false), merge) {
            Ok(true) => {}
            Ok(false) => {
                for index in 0..fields.len() {
                    let field = store.fields(fields)[index];
                    store.append(&mut record.body, field.key, field.value);
                }
            }
            Err(error) => return Verdict::Reject(error.to_string()),
        }
        Verdict::Keep
    }
}

impl FluentBit {
    fn read_names(&self, text: &[u8]) -> Option<Identity> {
        let identity = |part: &dyn Fn(&str) -> Option<String>| {
            let part = |name| part(name).filter(|text| !text.is_empty());
            Identity {
                namespace: part("namespace_name"),
                pod: part("pod_name"),
                container: part("container_name"),
                container_id: part("docker_id"),
                container_hash: part("container_hash"),
                pod_uid: None,
            }
        };
        let string = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        match &self.names {
            Names::Regex(regex) => {
                let mut captures = Captures::new();
                let fits = regex.captures(text, &mut captures).ok()?;
                fits.then(|| identity(&|name| regex.named(&captures, name).map(|range| string(&text[range]))))
            }
            Names::Parser(parser) => {
                let mut store = Store::default();
                let text = store.add_text(text);
                let parts = parser.parse(&mut store, text, &self.log).ok()??.body;
                Some(identity(&|name| store.str(store.get(parts, name.as_bytes())?).map(string)))
            }
        }
    }

    fn describe_pod(&self, identity: &Identity, pod: &Object, map: &mut Map<'_>) {
        map.text("pod_name", identity.pod.as_ref());
        map.text("namespace_name", identity.namespace.as_ref());
        if let Some((association, name)) = self.association.as_ref().zip(identity.pod.as_ref()) {
            association.describe(name, pod, map);
        }
        map.text("pod_id", pod.uid.as_ref());
        map.pairs("labels", pod.labels.as_deref().filter(|_| self.options.labels));
        map.pairs("annotations", pod.annotations.as_deref().filter(|_| self.options.annotations));
        if let Some(owners) = pod.owner_references.as_ref().filter(|_| self.options.owner_references) {
            map.value("ownerReferences", |store| {
                let text = store.add_text(owners);
                json::parse(store, text).unwrap_or(Value::Null)
            });
        }
        map.text("host", pod.node.as_ref());
        map.text("pod_ip", pod.ip.as_ref());
        map.text("container_name", identity.container.as_ref());
        let status = pod.container(identity.container.as_deref());
        map.text("docker_id", identity.container_id.as_ref().or_else(|| status?.id.as_ref()));
        let digest = || status?.image_id.as_deref().filter(|id| id.contains(':')).map(without_runtime);
        map.text("container_hash", identity.container_hash.as_deref().or_else(digest));
        map.text("container_image", status.and_then(|status| status.image.as_ref()));
    }
}

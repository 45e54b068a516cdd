//! The parts of a pod or a namespace that records get, read from the API's JSON.

use skidway_record::Time;

use crate::json::Json;

pub type Pairs = Vec<(String, String)>;

/// What names a pod or, without `pod`, a namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub namespace: String,
    pub pod: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Pod,
    Namespace,
}

/// Whether an object could have this name. Only such text goes into a URL or a path.
pub fn is_name(text: &str) -> bool {
    text.len() <= 253
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

impl Name {
    pub fn new(namespace: &str, pod: Option<&str>) -> Option<Name> {
        (is_name(namespace) && pod.is_none_or(is_name))
            .then(|| Name { namespace: namespace.into(), pod: pod.map(Into::into) })
    }

    pub fn of(kind: Kind, object: Json<'_>) -> Option<Name> {
        let metadata = object.at("metadata");
        let name = metadata.at("name").text()?;
        match kind {
            Kind::Pod => Name::new(&metadata.at("namespace").text()?, Some(&name)),
            Kind::Namespace => Name::new(&name, None),
        }
    }

    pub fn kind(&self) -> Kind {
        if self.pod.is_some() { Kind::Pod } else { Kind::Namespace }
    }
}

/// A pod, or a namespace, which has only the first few of these.
#[derive(Debug, Default, PartialEq)]
pub struct Object {
    pub uid: Option<String>,
    pub created: Option<Time>,
    pub labels: Option<Pairs>,
    pub annotations: Option<Pairs>,
    /// `ownerReferences`, as JSON.
    pub owner_references: Option<String>,
    /// The kind and the name of each owner.
    pub owners: Pairs,
    pub node: Option<String>,
    pub ip: Option<String>,
    pub containers: Vec<ContainerStatus>,
}

#[derive(Debug, PartialEq)]
pub struct ContainerStatus {
    pub name: String,
    pub is_init: bool,
    pub id: Option<String>,
    /// The id that it had before its last restart.
    pub previous_id: Option<String>,
    pub image: Option<String>,
    pub image_id: Option<String>,
}

impl Object {
    pub fn read(object: Json<'_>) -> Object {
        let (metadata, status) = (object.at("metadata"), object.at("status"));
        let created = metadata.at("creationTimestamp").text().and_then(|text| text.parse::<jiff::Timestamp>().ok());
        let owners = metadata.at("ownerReferences");
        let statuses = |key, is_init| status.at(key).items().filter_map(move |of| ContainerStatus::read(of, is_init));
        Object {
            uid: metadata.at("uid").text(),
            created: created.map(|time| Time::new(time.as_second(), 0)),
            labels: metadata.at("labels").pairs(),
            annotations: metadata.at("annotations").pairs(),
            owner_references: owners.array_text(),
            owners: owners.items().filter_map(|owner| owner.at("kind").text().zip(owner.at("name").text())).collect(),
            node: object.at("spec").at("nodeName").text(),
            ip: status.at("podIP").text(),
            containers: statuses("containerStatuses", false).chain(statuses("initContainerStatuses", true)).collect(),
        }
    }

    /// Those of a list.
    pub fn read_all(kind: Kind, list: Json<'_>) -> Vec<(Name, Object)> {
        list.at("items").items().filter_map(|item| Some((Name::of(kind, item)?, Object::read(item)))).collect()
    }

    pub fn container(&self, name: Option<&str>) -> Option<&ContainerStatus> {
        self.containers.iter().find(|container| Some(&*container.name) == name)
    }

    /// The log folder of a static pod is named after the hash of its manifest, and not after the uid in the API.
    pub fn has_uid(&self, uid: &str) -> bool {
        let mut annotations = self.annotations.iter().flatten();
        self.uid.as_deref() == Some(uid)
            || annotations.any(|(key, value)| key == "kubernetes.io/config.mirror" && value == uid)
    }

    pub fn has_container_id(&self, id: &str) -> bool {
        self.containers.iter().any(|each| [&each.id, &each.previous_id].iter().any(|own| own.as_deref() == Some(id)))
    }
}

impl ContainerStatus {
    fn read(status: Json<'_>, is_init: bool) -> Option<ContainerStatus> {
        let filled = |json: Json<'_>| json.text().filter(|text| !text.is_empty());
        let id = |of: Json<'_>| filled(of.at("containerID")).map(|id| without_runtime(&id).to_owned());
        Some(ContainerStatus {
            name: status.at("name").text()?,
            is_init,
            id: id(status),
            previous_id: id(status.at("lastState").at("terminated")),
            image: filled(status.at("image")),
            image_id: filled(status.at("imageID")),
        })
    }
}

/// Takes away a prefix such as `containerd://`.
pub fn without_runtime(id: &str) -> &str {
    id.split_once("://").map_or(id, |(_, rest)| rest)
}

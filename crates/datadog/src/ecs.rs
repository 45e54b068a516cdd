//! The fields that FireLens adds to a record, as Datadog's tags.

use crate::intake::add_tag;

/// Adds the tags that this field makes, and tells whether it makes any.
pub fn add_tags(tags: &mut Vec<u8>, key: &[u8], value: &[u8]) -> bool {
    if !key.starts_with(b"container_") && !key.starts_with(b"ecs_") {
        return false;
    }
    let Ok(value) = str::from_utf8(value) else { return false };
    let after = |mark| value.split_once(mark).map_or(value, |(_, rest)| rest);
    let mut add = |name, value: &str| add_tag(tags, name, value.as_bytes());
    match key {
        _ if value.is_empty() => return false,
        b"container_id" => add("container_id", value),
        b"container_image" => add("container_image", value),
        b"container_name" => add("container_name", value.strip_prefix('/').unwrap_or(value)),
        b"ecs_cluster" => add("cluster_name", after("cluster/")),
        b"ecs_task_definition" => match value.split_once(':') {
            Some((family, version)) => {
                add("task_family", family);
                add("task_version", version);
            }
            None => add("ecs_task_definition", value),
        },
        b"ecs_task_arn" => {
            add("task_arn", value);
            if let Some((region, _)) = value.strip_prefix("arn:aws:ecs:").and_then(|rest| rest.split_once(':')) {
                add("region", region);
            }
            add("task_id", after("task/"));
        }
        _ => return false,
    }
    true
}

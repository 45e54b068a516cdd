//! An input's `routes`.

use skidway_engine::{Route, RouteCondition};
use skidway_options::{Diagnostics, Node, Options, Reported, Section, options, suggestion, unknown_keys};
use skidway_select::Condition;

options! {
    pub(crate) struct RouteOptions {
        /// The route's name. Under a condition, it becomes the tag of the route's records.
        "name" => name: String,
        /// The records to take: `rules` joined by `op`, as for a processor, or `default: true` for those that no
        /// other condition takes. Without it, all records.
        "condition" => condition: Option<Node>,
        /// Whether the name becomes the tag even without a condition.
        "per_record_routing" => per_record: bool = "off",
        /// Under `outputs`, the aliases or names of the outputs that get the records.
        "to" => to: Node,
    }
    refused: ["processors" => "Fluent Bit never runs those of a route; put them on the input or the output"],
}

/// What a route may call an output: its plugin's name, that name with its position, and its alias.
pub(crate) type OutputNames = Vec<String>;

/// Routes of metrics and traces are left out, as no input gives any.
pub(crate) fn read(
    routes: &Node,
    outputs: &[OutputNames],
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Route>, Reported> {
    const SIGNALS: [&str; 4] = ["logs", "any", "metrics", "traces"];
    let mut found = Vec::new();
    for entry in &as_map(routes, "`routes`", diagnostics)?.entries {
        let key = entry.key.to_ascii_lowercase();
        let mut signals = key.split([' ', ',', '|', '+']).filter(|signal| !signal.is_empty());
        if let Some(unknown) = signals.clone().find(|signal| !SIGNALS.contains(signal)) {
            let message = format!("`routes` has no kind of data `{unknown}`{}", suggestion(unknown, SIGNALS));
            found.push(Err(diagnostics.error(&entry.place, message)));
        } else if signals.any(|signal| matches!(signal, "logs" | "any")) {
            found.extend(entry.value.items().iter().map(|route| read_route(route, outputs, diagnostics)));
        }
    }
    found.into_iter().collect()
}

fn read_route(route: &Node, outputs: &[OutputNames], diagnostics: &mut Diagnostics) -> Result<Route, Reported> {
    let section = as_map(route, "a route", diagnostics)?;
    for (entry, message) in unknown_keys(&section, &[RouteOptions::TABLE]) {
        diagnostics.error(&entry.place, message);
    }
    let RouteOptions { name, condition, per_record, to } = RouteOptions::read(&section, diagnostics)?;
    let tag = (condition.is_some() || per_record).then(|| name.as_str().into());
    let takes = condition.map_or(Ok(RouteCondition::Always), |condition| read_takes(&condition, diagnostics));
    let to = to.as_section("`to`").and_then(|to| Some(to.get("outputs")?.value.clone())).unwrap_or(to);
    let found: Vec<_> = to.items().iter().map(|output| find_output(output, outputs, diagnostics)).collect();
    if found.is_empty() {
        return Err(diagnostics.error(&to.place, format!("the route `{name}` names no output")));
    }
    let mut outputs = found.into_iter().collect::<Result<Vec<_>, _>>()?;
    outputs.sort_unstable();
    outputs.dedup();
    Ok(Route { takes: takes?, tag, outputs })
}

fn read_takes(condition: &Node, diagnostics: &mut Diagnostics) -> Result<RouteCondition, Reported> {
    let condition = Condition::from_route_node(condition, diagnostics)?;
    Ok(condition.map_or(RouteCondition::Otherwise, |condition| RouteCondition::When(Box::new(condition))))
}

/// An output is given by a name, or by a map of `name` and the `fallback` for a config that has no such output.
fn find_output(output: &Node, outputs: &[OutputNames], diagnostics: &mut Diagnostics) -> Result<usize, Reported> {
    let map = output.as_section("an output");
    let from_map = |key| map.as_ref()?.get(key)?.value.as_text();
    let name = output.as_text().or_else(|| from_map("name"));
    let name =
        name.ok_or_else(|| diagnostics.error(&output.place, "`to` takes the names of outputs under `outputs`"))?;
    let position = |name: &str| outputs.iter().position(|names| names.iter().any(|known| known == name));
    position(name).or_else(|| position(from_map("fallback")?)).ok_or_else(|| {
        let hint = suggestion(name, outputs.iter().flatten());
        diagnostics.error(&output.place, format!("no output has the alias or name `{name}`{hint}"))
    })
}

/// A key with nothing under it counts as an empty map.
pub(crate) fn as_map(node: &Node, name: &str, diagnostics: &mut Diagnostics) -> Result<Section, Reported> {
    let empty = || Section { name: name.into(), place: node.place.clone(), entries: Vec::new() };
    let section = node.as_section(name).or_else(|| (node.as_text() == Some("")).then(empty));
    section.ok_or_else(|| diagnostics.error(&node.place, format!("{name} must be a YAML map of `key: value` lines")))
}

//! From the sections of plugins to the nodes of a pipeline.

use skidway_config_files::outline::{Outline, Part, Role};
use skidway_engine::{
    Action, InputNode, Lineage, OutputNode, Processor, RetryLimit, Route, RouteCondition, Rule, Target, Tenure,
};
use skidway_options::{Diagnostics, Entry, Node, Options, Reported, Section, read_sound, suggestion, unknown_keys};
use skidway_plugin::{Build, Environment, Identities, Input, Instance, Level, Log, Plugin, Predicate};
use skidway_record::Signal;
use skidway_select::Condition;

use crate::common::{InputOptions, InstanceOptions, MatchOptions, OutputOptions, ProcessorOptions, StorageType};
use crate::routes::{self, OutputNames, as_map};
use crate::syntax::snake_case;
use crate::{Kind, Registry, address, common_tables, matching, plugins};

/// Every step goes on after an error and fails at its end, so that one run reports all that is wrong.
pub(crate) struct Assembler<'a> {
    pub registry: &'a Registry,
    pub environment: &'a mut Environment,
    pub diagnostics: &'a mut Diagnostics,
    pub log_level: Level,
    /// That of an input that sets none.
    pub storage_type: StorageType,
    pub processor_count: usize,
}

/// A section whose plugin is known.
struct Named<T: ?Sized + 'static> {
    plugin: &'static Plugin<T>,
    section: Section,
    instance: Instance,
}

impl Assembler<'_> {
    pub fn input(&mut self, section: Section, position: usize, outputs: &[OutputNames]) -> Result<InputNode, Reported> {
        let mut named = self.identify(Kind::Input, &self.registry.inputs, section, position)?;
        let InputOptions { tag, routable, processors, routes, memory_limit, storage_type, rate_gate } =
            read_sound(&named.section, self.diagnostics);
        named.instance.tag = tag.map_or(named.instance.tag, Into::into);
        let (input, tenure) = self.build_input(&named);
        if rate_gate {
            let message = "Skidway has no rate gate: this input waits only for slow outputs";
            self.diagnostics.warn(named.section.place_of("rate_gate"), message);
        }
        let processors = self.processors(processors);
        let routes = routes.map_or(Ok(Vec::new()), |routes| routes::read(&routes, outputs, self.diagnostics))?;
        let nowhere = Route { takes: RouteCondition::Always, tag: None, outputs: Vec::new() };
        let routes = if routable { routes } else { vec![nowhere] };
        Ok(InputNode {
            log: named.instance.log,
            input: input?,
            processors: processors?,
            label: None,
            routes,
            memory_limit: memory_limit.0,
            durable: storage_type.unwrap_or(self.storage_type) == StorageType::Filesystem,
            tenure,
        })
    }

    fn build_input(&mut self, named: &Named<dyn Input>) -> (Result<Box<dyn Input>, Reported>, Tenure) {
        let pipeline_stop = std::mem::take(&mut self.environment.stop);
        let input = self.build(named);
        let stop = std::mem::replace(&mut self.environment.stop, pipeline_stop);
        // Processors and routes belong to the pipeline, so they may change while the input runs on.
        let own = named.section.entries.iter().filter(|entry| !["processors", "routes"].contains(&entry.key.as_str()));
        // Without a `tag`, its place gives it one.
        let place = named.section.place.clone();
        let tag = Entry { key: "tag".into(), value: Node::text(place.clone(), &*named.instance.tag), place };
        (input, Tenure { stop, identity: Some(self.environment.definitions::<Identities>().of(own.chain([&tag]))) })
    }

    pub fn filter(&mut self, section: Section, position: usize) -> Result<Rule, Reported> {
        let named = self.identify(Kind::Filter, &self.registry.filters, section, position)?;
        let filter = self.build(&named);
        let MatchOptions { pattern, regex } = MatchOptions::read(&named.section, self.diagnostics)?;
        if pattern.is_none() && regex.is_none() {
            let message = format!("{} needs `match` or `match_regex`", named.section.name);
            return Err(self.diagnostics.error(&named.section.place, message));
        }
        let log = named.instance.log;
        let matcher = matching::matcher(pattern, regex, log.clone());
        Ok(Rule { matcher, action: Action::Filter(Processor { log, filter: filter?, condition: None }) })
    }

    /// `default_match` stands in where the section has neither `match` nor `match_regex`.
    pub fn output(
        &mut self,
        section: Section,
        position: usize,
        default_match: Option<&str>,
    ) -> Result<(Rule, OutputNode), Reported> {
        let named = self.identify(Kind::Output, &self.registry.outputs, section, position)?;
        let output = self.build(&named);
        let MatchOptions { pattern, regex } = read_sound(&named.section, self.diagnostics);
        let OutputOptions { retry_limit, processors, workers, disk_limit } =
            read_sound(&named.section, self.diagnostics);
        let processors = self.processors(processors)?;
        let pattern = pattern.or(default_match.filter(|_| regex.is_none()).map(str::to_owned));
        let Instance { name, log, .. } = named.instance;
        let matcher = matching::matcher(pattern, regex, log.clone());
        Ok((
            Rule { matcher, action: Action::Copy(Target::Output(position)) },
            OutputNode {
                name,
                lineage: Lineage::of(&log, &named.section.entries),
                log,
                processors,
                output: output?,
                retry: RetryLimit { retries: retry_limit.0, time: None },
                secondary: None,
                workers: workers.max(1).into(),
                disk_limit: disk_limit.0.map(|bytes| bytes as u64),
            },
        ))
    }

    /// Processors of profiles are left out, as no input gives any.
    fn processors(&mut self, processors: Option<Node>) -> Result<Vec<Processor>, Reported> {
        const SIGNALS: [&str; 4] = ["logs", "metrics", "traces", "profiles"];
        let Some(processors) = processors else { return Ok(Vec::new()) };
        let mut found = Vec::new();
        for entry in as_map(&processors, "`processors`, with the list under `logs`,", self.diagnostics)?.entries {
            let signal = entry.key.to_ascii_lowercase();
            if !SIGNALS.contains(&signal.as_str()) {
                let message = format!("`processors` has no kind of data `{signal}`{}", suggestion(&signal, SIGNALS));
                found.push(Err(self.diagnostics.error(&entry.place, message)));
            } else if let Some(kind) = SIGNALS.into_iter().zip(Signal::ALL).find(|(name, _)| *name == signal)
                && entry.value.as_text() != Some("")
            {
                found.extend(entry.value.items().iter().map(|item| self.processor(item, kind)));
            }
        }
        found.into_iter().collect()
    }

    fn processor(&mut self, item: &Node, (data, signal): (&str, Signal)) -> Result<Processor, Reported> {
        let mut section = as_map(item, "the processor", self.diagnostics)?;
        section.entries.iter_mut().for_each(|entry| entry.key = snake_case(&entry.key));
        let plugins = [&self.registry.processors[..], &self.registry.filters].concat();
        let mut named = self.identify(Kind::Processor, &plugins, section, self.processor_count)?;
        self.processor_count += 1;
        let options = ProcessorOptions::read(&named.section, self.diagnostics);
        // The modify filter has a `condition` of its own, which this is not.
        named.section.entries.retain(|entry| !entry.key.eq_ignore_ascii_case("condition"));
        let filter = self.build(&named);
        if filter.as_ref().is_ok_and(|filter| !filter.takes(signal)) {
            let message = format!("{} is not supported under `{data}`", named.section.name);
            return Err(self.diagnostics.error(&named.section.place, message));
        }
        let condition = match options?.condition {
            Some(node) if signal != Signal::Logs => {
                return Err(self.diagnostics.error(&node.place, "`condition` works only under `logs`"));
            }
            Some(node) if filter.as_ref().is_ok_and(|filter| filter.makes_group()) => {
                let message = format!("{} takes no `condition`: it is for all the records", named.section.name);
                return Err(self.diagnostics.error(&node.place, message));
            }
            Some(node) => Some(Box::new(Condition::from_node(&node, self.diagnostics)?) as Box<dyn Predicate>),
            None => None,
        };
        Ok(Processor { log: named.instance.log, filter: filter?, condition })
    }

    /// Finds the section's plugin, checks the keys against its tables, and names the instance.
    fn identify<T: ?Sized>(
        &mut self,
        kind: Kind,
        plugins: &[&'static Plugin<T>],
        mut section: Section,
        position: usize,
    ) -> Result<Named<T>, Reported> {
        let role = match kind {
            Kind::Input => Role::Input,
            Kind::Filter => Role::Filter,
            Kind::Processor => Role::Processor,
            Kind::Output => Role::Output,
        };
        let outline = self.environment.definitions::<Outline>().clone();
        let plugin = self.take_plugin(kind, plugins, &mut section);
        let plugin = plugin.inspect_err(|_| outline.add(Part::new(role, "", "", &section)))?;
        section.name = format!("the {} {}", plugin.name, kind.name());
        let tables = [plugin.options, &common_tables(kind, plugin.options)].concat();
        for (entry, message) in unknown_keys(&section, &tables) {
            self.diagnostics.error(&entry.place, message);
        }
        if matches!(kind, Kind::Input | Kind::Output) {
            unset_empty_values(&mut section);
            // External plugins share one `build`, which goes by the name.
            let place = section.place.clone();
            section.entries.push(Entry { key: "name".into(), value: Node::text(place.clone(), plugin.name), place });
        }
        let options: InstanceOptions = read_sound(&section, self.diagnostics);
        let numbered = format!("{}.{position}", plugin.name);
        let name = options.alias.unwrap_or_else(|| numbered.clone());
        let log_name = format!("{}:{}:{name}", kind.name(), plugin.name);
        let log = Log::new(log_name, options.log_level.unwrap_or(self.log_level));
        let tag = section.get("tag").and_then(|entry| entry.value.as_text()).unwrap_or(&numbered);
        outline.add(Part { tag: Some(tag.to_owned()), ..Part::new(role, plugin.name, &name, &section) });
        Ok(Named { plugin, section, instance: Instance { name, tag: numbered.into(), log } })
    }

    /// Takes `name` out of the section.
    fn take_plugin<T: ?Sized>(
        &mut self,
        kind: Kind,
        plugins: &[&'static Plugin<T>],
        section: &mut Section,
    ) -> Result<&'static Plugin<T>, Reported> {
        let names: Vec<_> = section.entries.extract_if(.., |entry| entry.key.eq_ignore_ascii_case("name")).collect();
        let Some((name, place)) = names.first().and_then(|entry| Some((entry.value.as_text()?, &entry.place))) else {
            return Err(self
                .diagnostics
                .error(&section.place, format!("{} needs the `name` of a plugin", section.name)));
        };
        if let Some(again) = names.iter().find(|entry| entry.value.as_text() != Some(name)) {
            let message = format!("`name` is already set at {place}; does a new {} start here?", kind.name());
            return Err(self.diagnostics.error(&again.place, message));
        }
        // A network plugin may be named by an address, which may hold a password.
        let (name, address) = name.split_once("://").unwrap_or((name, ""));
        let plugin = plugins::find(plugins, name)
            .ok_or_else(|| self.diagnostics.error(place, self.registry.why_absent(kind, name)))?;
        if !address.is_empty() {
            for (key, value) in address::options(kind, address).map_err(|why| self.diagnostics.error(place, why))? {
                if section.get(key).is_none() {
                    let value = Node::text(place.clone(), value);
                    section.entries.push(Entry { key: key.into(), value, place: place.clone() });
                }
            }
        }
        Ok(plugin)
    }

    fn build<T: ?Sized>(&mut self, named: &Named<T>) -> Result<Box<T>, Reported> {
        (named.plugin.build)(&mut Build {
            section: &named.section,
            instance: named.instance.clone(),
            environment: self.environment,
            diagnostics: self.diagnostics,
        })
    }
}

/// In Fluent Bit an empty value, as from an unset variable, is no value. For the date's key, that means no date.
fn unset_empty_values(section: &mut Section) {
    section.entries.retain_mut(|entry| {
        if entry.value.as_text() == Some("") && entry.key.eq_ignore_ascii_case("json_date_key") {
            entry.value = Node::text(entry.place.clone(), "false");
        }
        entry.value.as_text() != Some("")
    });
}

pub(crate) fn output_names(section: &Section, position: usize) -> OutputNames {
    let text = |key| section.get(key)?.value.as_text();
    let plugin = text("name").and_then(|name| name.split("://").next()).unwrap_or_default().to_ascii_lowercase();
    text("alias").map(str::to_owned).into_iter().chain([format!("{plugin}.{position}"), plugin]).collect()
}

//! From directives to the inputs, labels and outputs of a pipeline.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use skidway_config_files::outline::{Outline, Part, Role};
use skidway_engine::{Action, InputNode, OutputNode, Processor, Rule, Target, Tenure};
use skidway_fluentd_base::{Context, Destination, Kind, build_plugin, find_label, pattern, text_of};
use skidway_options::{Diagnostics, Entry, Node, NodeKind, Options, Place, Reported, Section, options, read_sound};
use skidway_plugin::metrics::Loss;
use skidway_plugin::{
    Build, ERROR_LABEL, Environment, Filter, FilterContext, Identities, Input, Instance, Level, Log, ROOT_LABEL,
};
use skidway_record::{Batch, Label, Verdict};

use crate::own_log::{self, OwnLog};
use crate::system::LogLevel;
use crate::targets::ROUTERS;
use crate::workers::{Group, argument, children, setting, warn_of_strays};

options! {
    pub(crate) struct CommonOptions {
        /// The name of this use of the plugin, in messages. An output's backlog on disk follows it.
        "@id" => id: Option<String>,
        /// The label that takes the records which the plugin emits.
        "@label" => label: Option<String>,
        /// Which of this plugin's messages are written.
        "@log_level" => log_level: Option<LogLevel>,
    }
    last_wins: true,
}

pub(crate) struct Assembler<'a> {
    pub environment: &'a mut Environment,
    pub diagnostics: &'a mut Diagnostics,
    log_level: Level,
    pub inputs: Vec<InputNode>,
    pub labels: Vec<(Label, Vec<Rule>)>,
    pub outputs: Vec<OutputNode>,
    /// Groups of workers share the outputs of the sections that they share.
    pub built_outputs: HashMap<*const Entry, usize>,
    /// The label that the next plugin stands in.
    label: Label,
    /// Where each `@id` of the present group is set.
    ids: HashMap<String, Place>,
    names: HashSet<String>,
    /// How many plugins there are of each kind and type.
    counts: HashMap<(&'static str, String), usize>,
}

impl<'a> Assembler<'a> {
    pub fn new(environment: &'a mut Environment, diagnostics: &'a mut Diagnostics, log_level: Level) -> Assembler<'a> {
        Assembler {
            environment,
            diagnostics,
            log_level,
            inputs: Vec::new(),
            labels: Vec::new(),
            outputs: Vec::new(),
            built_outputs: HashMap::new(),
            label: ROOT_LABEL.into(),
            ids: HashMap::new(),
            names: HashSet::new(),
            counts: HashMap::new(),
        }
    }

    pub fn context(&mut self) -> &mut Context {
        self.environment.definitions()
    }

    pub fn add_group(&mut self, group: &Group<'_>) {
        let top = group.routing.iter().copied().filter(|entry| entry.key != "<label>");
        let mut lists = vec![(ROOT_LABEL, top.collect())];
        lists.extend(self.written_labels(group));
        // The engine knows one @ERROR, and there is one log: of several workers' labels for them, the first counts.
        let name_in_group = |name: &str| match name {
            ERROR_LABEL | own_log::LABEL => Label::from(name),
            _ if group.worker == 0 => Label::from(name),
            _ => format!("{name} of worker {}", group.worker).into(),
        };
        self.context().labels = lists.iter().map(|(name, _)| name_in_group(name)).collect();
        self.context().worker_id = group.worker;
        self.ids.clear();
        let log_label = match lists.iter().any(|(name, _)| *name == own_log::LABEL) {
            true => Some(own_log::LABEL),
            false => (group.worker == 0 && lists[0].1.iter().any(|rule| asks_for_log(rule))).then_some(ROOT_LABEL),
        };
        for (name, directives) in &lists {
            self.label = name_in_group(name);
            if self.labels.iter().all(|(taken, _)| *taken != self.label) {
                self.add_label(directives, log_label == Some(name));
            }
        }
        self.label = name_in_group(ROOT_LABEL);
        for (worker, source) in &group.sources {
            self.context().worker_id = *worker;
            let pipeline_stop = std::mem::take(&mut self.environment.stop);
            let built = self.build::<dyn Input>(source);
            let stop = std::mem::replace(&mut self.environment.stop, pipeline_stop);
            if let Ok((input, instance)) = built {
                let (label, identity) = (self.context().label.clone(), Identities::default().of(children(source)));
                self.add_input(input, instance.log, label, Tenure { stop, identity: Some(identity) });
            }
        }
    }

    fn written_labels<'g>(&mut self, group: &Group<'g>) -> Vec<(&'g str, Vec<&'g Entry>)> {
        let (mut labels, mut places) = (Vec::new(), HashMap::new());
        for label in group.routing.iter().copied().filter(|entry| entry.key == "<label>") {
            let (name, rules) = (argument(label), ["<filter>", "<match>"]);
            warn_of_strays(children(label), &rules, self.diagnostics);
            let fault = match (name, places.insert(name, &label.place)) {
                ("", _) => "<label> needs a name, such as <label @APP>".to_owned(),
                (ROOT_LABEL, _) => "@ROOT is the name of the top level, so no <label> may have it".to_owned(),
                (_, Some(first)) => format!("there is already a <label {name}> at {first}"),
                (_, None) => {
                    labels.push((name, children(label).iter().filter(|it| rules.contains(&it.key.as_str())).collect()));
                    continue;
                }
            };
            self.diagnostics.error(&label.place, fault);
        }
        labels
    }

    fn add_label(&mut self, directives: &[&Entry], takes_log: bool) {
        let (mut rules, mut muted) = (Vec::new(), Vec::new());
        for directive in directives {
            let first_output = self.outputs.len();
            rules.extend(self.rule(directive));
            if &*self.label == own_log::LABEL || asks_for_log(directive) {
                muted.extend(self.outputs[first_output..].iter().map(|output| output.log.name().to_owned()));
            }
        }
        let log = Log::new("engine", self.log_level);
        if takes_log {
            self.add_input(Box::new(OwnLog::new(muted)), log.clone(), self.label.clone(), Tenure::default());
        }
        let filter = Box::new(Unmatched { label: self.label.clone(), log: log.clone() });
        let action = Action::Take(Target::Consumer(Processor { log, filter, condition: None }));
        rules.push(Rule { matcher: Box::new(move |tag| !(takes_log && tag.starts_with("fluent."))), action });
        self.labels.push((self.label.clone(), rules));
    }

    fn rule(&mut self, directive: &Entry) -> Result<Rule, Reported> {
        let matcher =
            pattern::matcher(argument(directive)).map_err(|why| self.diagnostics.error(&directive.place, why));
        let action = if directive.key == "<filter>" {
            let (filter, Instance { log, .. }) = self.build::<dyn Filter>(directive)?;
            Action::Filter(Processor { log, filter, condition: None })
        } else {
            Action::Take(self.target(directive)?)
        };
        Ok(Rule { matcher: matcher?, action })
    }

    fn add_input(&mut self, input: Box<dyn Input>, log: Log, label: Label, tenure: Tenure) {
        let (processors, routes) = (Vec::new(), Vec::new());
        self.inputs.push(InputNode {
            log,
            input,
            processors,
            label: Some(label),
            routes,
            memory_limit: None,
            durable: false,
            tenure,
        });
    }

    pub fn build<T: Kind + ?Sized>(&mut self, directive: &Entry) -> Result<(Box<T>, Instance), Reported> {
        self.with_plugin(directive, T::NAME, |build, own| {
            Ok((build_plugin(build, build.section, Some(own))?, build.instance.clone()))
        })
    }

    /// Reads the common options and sets the context. `read` also gets the entries that are left to the plugin.
    pub fn with_plugin<T>(
        &mut self,
        directive: &Entry,
        kind: &'static str,
        read: impl FnOnce(&mut Build<'_>, &Section) -> Result<T, Reported>,
    ) -> Result<T, Reported> {
        let (name, place) = (directive.key.clone(), directive.place.clone());
        let mut section = Section { name, place, entries: children(directive).to_vec() };
        let outline = self.environment.definitions::<Outline>().clone();
        if let Some(scratch) = &outline.scratch {
            move_storage(&mut section, &scratch.join(self.names.len().to_string()));
        }
        let CommonOptions { id, label, log_level } = read_sound(&section, self.diagnostics);
        let plugin = text_of(&section, "@type").unwrap_or_default();
        let name = self.name(&section, kind, plugin, id.as_deref());
        let log = Log::new(format!("{kind}:{plugin}:{name}"), log_level.map_or(self.log_level, Level::from));
        let instance = Instance { tag: name.as_str().into(), name, log };
        let mut build =
            Build { section: &section, instance, environment: self.environment, diagnostics: self.diagnostics };
        let label = label.map(|label| find_label(&mut build, "@label", &label)).transpose();
        let context: &mut Context = build.definitions();
        (context.id, context.label) = (id, label.clone().ok().flatten().unwrap_or_else(|| self.label.clone()));
        let role = match kind {
            "input" => Role::Input,
            "filter" => Role::Filter,
            _ => Role::Output,
        };
        let (labels, is_native) =
            ((self.label.to_string(), context.label.to_string()), is_native(context, role, plugin));
        outline.add(Part { labels, is_native, ..Part::new(role, plugin, &build.instance.name, &section) });
        let is_common = |key: &str| {
            CommonOptions::TABLE.options.iter().any(|option| option.name() == key)
                || (key == "<secondary>" && kind == "output")
                || (key == "weight" && directive.key == "<store>")
        };
        let mut own = section.clone();
        own.entries.retain(|entry| !is_common(&entry.key));
        let result = read(&mut build, &own);
        label.and(result)
    }

    /// The `@id`, else the type and its position among those of its type, which an edit elsewhere doesn't change.
    fn name(&mut self, section: &Section, kind: &'static str, plugin: &str, id: Option<&str>) -> String {
        let count = self.counts.entry((kind, plugin.to_owned())).or_default();
        let mut name = id.map_or_else(|| format!("{plugin}.{count}"), str::to_owned);
        *count += 1;
        let place = section.place_of("@id");
        if let Some(first) = id.and_then(|id| self.ids.insert(id.to_owned(), place.clone())) {
            self.diagnostics.error(place, format!("the @id `{name}` is already used at {first}"));
        }
        while !self.names.insert(format!("{kind}:{name}")) {
            name += &format!(".{count}");
        }
        name
    }
}

fn is_native(Context { registry, .. }: &Context, role: Role, name: &str) -> bool {
    match role {
        Role::Input => <dyn Input>::native(registry).any(|plugin| plugin.name == name),
        Role::Filter => <dyn Filter>::native(registry).any(|plugin| plugin.name == name),
        _ => Destination::native(registry).map(|it| it.name).chain(ROUTERS.map(|it| it.name)).any(|it| it == name),
    }
}

/// Gives each `<storage>` of a plugin a file in this folder.
fn move_storage(plugin: &mut Section, folder: &Path) {
    for (index, storage) in plugin.entries.iter_mut().enumerate().filter(|(_, entry)| entry.key == "<storage>") {
        let NodeKind::Map(entries) = &mut storage.value.kind else { continue };
        let (place, path) = (storage.place.clone(), folder.join(format!("{index}.json")));
        entries.retain(|entry| entry.key != "path");
        entries.push(Entry { key: "path".into(), value: Node::text(place.clone(), path.to_string_lossy()), place });
    }
}

/// Whether it is a `<match>` that names Fluentd's own tags, as was usual before `@FLUENT_LOG`.
fn asks_for_log(directive: &Entry) -> bool {
    directive.key == "<match>"
        && setting(directive, "@type") != Some("null")
        && argument(directive).split_whitespace().any(|pattern| pattern.starts_with("fluent."))
}

/// The end of a label, for the records that no `<match>` took.
struct Unmatched {
    label: Label,
    log: Log,
}

impl Filter for Unmatched {
    fn apply(&mut self, batch: &mut Batch, _: &mut FilterContext) {
        let reason = format!("no <match> of {} takes the tag {}", self.label, batch.tag);
        if &*self.label == ERROR_LABEL {
            batch.edit(|_, _| Verdict::Reject(reason.clone()));
        } else {
            Loss::NoOutput.count(&self.log, batch.records.len());
            self.log.sparingly(Level::Warn, format_args!("{reason}, so its records are dropped"));
        }
    }
}

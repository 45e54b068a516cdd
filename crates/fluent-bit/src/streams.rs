//! Stream tasks, from their sections to the rule that feeds them.

use skidway_config_files::outline::{Outline, Part, Role};
use skidway_engine::{Action, Processor, Rule, Target};
use skidway_options::{Diagnostics, Options, Reported, Section, options, unknown_keys};
use skidway_plugin::{Environment, Level, Log};
use skidway_select::wildcard::fits;
use skidway_sql::{Dialect, Parsed, ast, parse};
use skidway_streams::{Definition, Fault, Wiring, has_saved_state};

use crate::Document;
use crate::service::ServiceOptions;
use crate::syntax::{self, Purpose};
use crate::variables::Variables;

options! {
    struct TaskOptions {
        /// What the task is called in Skidway's own messages.
        "name" => name: Option<String>,
        /// Its SQL statement.
        "exec" => exec: String,
    }
}

/// The rule for the tasks of the config and its streams files. There is none if there is nothing to do.
pub(crate) fn rule(
    service: &ServiceOptions,
    document: &Document,
    variables: &mut Variables,
    environment: &mut Environment,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Rule>, Reported> {
    let mut sections = document.tasks.clone();
    for file in &service.streams_files {
        let mut read = syntax::read(&environment.find_file(file), Purpose::Definitions, &file.place, diagnostics);
        variables.expand_document(&mut read, diagnostics);
        sections.extend(read.tasks);
    }
    if sections.is_empty() && !has_saved_state(&environment.state) {
        return Ok(None);
    }
    let definitions: Vec<_> =
        sections.iter().zip(0..).map(|(it, place)| define(it, place, service, diagnostics)).collect();
    for (section, task) in sections.iter().zip(&definitions) {
        let tag = task.as_ref().map_or(Some("*".into()), |task| tag_of_results(&task.statement.purpose));
        environment.definitions::<Outline>().add(Part { tag, ..Part::new(Role::Task, "sql", "", section) });
    }
    let definitions = definitions.into_iter().collect::<Result<_, _>>()?;
    let inputs: Vec<_> = document.inputs.iter().zip(0..).map(|(input, place)| input_names(input, place)).collect();
    let place = |fault: &Fault| sections[fault.task].place_of("exec");
    let wiring =
        Wiring::new(definitions, &inputs, fits).map_err(|fault| diagnostics.error(place(&fault), fault.message))?;
    wiring.warnings.iter().for_each(|fault| diagnostics.warn(place(fault), &fault.message));
    let (matcher, log) = (Box::new(wiring.matcher(fits)), stream_log("streams", service.log_level));
    let filter = Box::new(skidway_streams::Processor::new(wiring, environment, log.clone()));
    Ok(Some(Rule { matcher, action: Action::Copy(Target::Consumer(Processor { log, filter, condition: None })) }))
}

fn define(
    section: &Section,
    position: usize,
    service: &ServiceOptions,
    diagnostics: &mut Diagnostics,
) -> Result<Definition, Reported> {
    for (entry, message) in unknown_keys(section, &[TaskOptions::TABLE]) {
        diagnostics.warn(&entry.place, message);
    }
    let (TaskOptions { name, exec }, place) = (TaskOptions::read(section, diagnostics)?, section.place_of("exec"));
    let Parsed { mut statement, warnings } =
        parse(&exec, Dialect::Task).map_err(|error| diagnostics.error(place, format!("bad query: {error}")))?;
    warnings.iter().for_each(|warning| diagnostics.warn(place, warning));
    statement.select.keeps_text = !service.streams_convert_text;
    let log = stream_log(&name.unwrap_or_else(|| format!("task.{position}")), service.log_level);
    Ok(Definition { log, text: exec, statement })
}

fn tag_of_results(purpose: &ast::Purpose) -> Option<String> {
    match purpose {
        ast::Purpose::CreateStream(stream) => stream.tag.clone().or_else(|| Some(stream.name.clone())),
        ast::Purpose::FlushSnapshot(stream) => stream.tag.clone().or_else(|| Some(format!("__flush_{}", stream.name))),
        ast::Purpose::Show | ast::Purpose::CreateSnapshot(_) => None,
    }
}

fn stream_log(name: &str, level: Level) -> Log {
    Log::new(format!("sql:{name}"), level)
}

fn input_names(section: &Section, position: usize) -> Vec<String> {
    let text = |key| section.get(key)?.value.as_text();
    let plugin = text("name").and_then(|name| name.split("://").next()).unwrap_or_default().to_ascii_lowercase();
    text("alias").map(str::to_owned).into_iter().chain([format!("{plugin}.{position}")]).collect()
}

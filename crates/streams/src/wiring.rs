//! Which task reads what.

use skidway_plugin::Log;
use skidway_record::{Batch, Tag};
use skidway_sql::ast::{Purpose, Source, Statement};

/// The `source` of the results of the first task; those of inputs lie below.
const FIRST_STREAM: u32 = 1 << 31;

/// A task as its config gives it.
pub struct Definition {
    pub log: Log,
    pub text: String,
    pub statement: Statement,
}

/// What is wrong with the task at this position.
pub struct Fault {
    pub task: usize,
    pub message: String,
}

/// Whether a pattern takes a tag.
type Fits = fn(&str, &str) -> bool;

pub struct Wiring {
    pub(crate) definitions: Vec<Definition>,
    pub(crate) feeds: Vec<Feed>,
    /// For each task, the others whose results it reads.
    upstream: Vec<Vec<usize>>,
    pub(crate) input_count: usize,
    pub warnings: Vec<Fault>,
}

pub(crate) enum Feed {
    Source(u32),
    /// The sources are those that would lead its own results back to it.
    Tag {
        pattern: String,
        fits: Fits,
        but_not_from: Vec<u32>,
    },
}

impl Feed {
    pub fn takes(&self, batch: &Batch) -> bool {
        match self {
            Feed::Source(source) => batch.source == *source,
            Feed::Tag { pattern, fits, but_not_from } => {
                fits(pattern, &batch.tag) && !but_not_from.contains(&batch.source)
            }
        }
    }
}

pub(crate) fn source_of(task: usize) -> u32 {
    FIRST_STREAM + task as u32
}

/// The name of the stream that a statement makes, and the tag of its records.
pub(crate) fn stream_of(statement: &Statement) -> Option<(String, Tag)> {
    let (name, tag) = match &statement.purpose {
        Purpose::Show | Purpose::CreateSnapshot(_) => return None,
        Purpose::CreateStream(stream) => (stream.name.clone(), &stream.tag),
        Purpose::FlushSnapshot(stream) => (format!("__flush_{}", stream.name), &stream.tag),
    };
    let tag = tag.as_ref().unwrap_or(&name).as_str().into();
    Some((name, tag))
}

fn is_snapshot(statement: &Statement, name: &str) -> bool {
    matches!(&statement.purpose, Purpose::CreateSnapshot(stream) if stream.name == name)
}

impl Wiring {
    /// `inputs` has the names of each input of the pipeline.
    pub fn new(definitions: Vec<Definition>, inputs: &[Vec<String>], fits: Fits) -> Result<Wiring, Fault> {
        let streams: Vec<_> = definitions.iter().map(|task| stream_of(&task.statement)).collect();
        let of_inputs = inputs.iter().zip(0..).flat_map(|(names, source)| names.iter().map(move |name| (name, source)));
        let of_tasks = streams.iter().enumerate().filter_map(|(task, it)| Some((&it.as_ref()?.0, source_of(task))));
        let names: Vec<_> = of_inputs.chain(of_tasks).collect();
        let feed = |task| connect(&definitions, task, &names, fits).map_err(|message| Fault { task, message });
        let feeds = (0..definitions.len()).map(feed).collect::<Result<Vec<_>, _>>()?;
        let upstream = vec![Vec::new(); feeds.len()];
        let mut wiring = Wiring { definitions, feeds, upstream, input_count: inputs.len(), warnings: Vec::new() };
        wiring.link(&streams).map(|()| wiring)
    }

    /// Makes the links between tasks that close no circle: first those by name, then those from earlier tasks.
    fn link(&mut self, streams: &[Option<(String, Tag)>]) -> Result<(), Fault> {
        let mut links = Vec::new();
        for (from, (name, tag)) in streams.iter().enumerate().filter_map(|(from, it)| Some((from, it.as_ref()?))) {
            let results = Batch { source: source_of(from), ..Batch::new(tag.clone()) };
            let readers = self.feeds.iter().enumerate().filter(|(_, feed)| feed.takes(&results));
            links
                .extend(readers.map(|(task, feed)| (matches!(feed, Feed::Tag { .. }), from >= task, from, task, name)));
        }
        links.sort_unstable();
        for (.., from, task, name) in links {
            if !self.depends_on(from, task) {
                self.upstream[task].push(from);
            } else if let Feed::Tag { but_not_from, .. } = &mut self.feeds[task] {
                but_not_from.push(source_of(from));
                let message =
                    format!("this task leaves out the stream `{name}`, which would bring back its own results");
                self.warnings.extend((from != task).then_some(Fault { task, message }));
            } else {
                return Err(Fault {
                    task,
                    message: format!("the stream `{name}` brings back this task's own results"),
                });
            }
        }
        Ok(())
    }

    /// Whether the task is the other one, or reads its results by any way.
    pub(crate) fn depends_on(&self, task: usize, other: usize) -> bool {
        let (mut seen, mut waiting) = (vec![false; self.upstream.len()], vec![task]);
        while let Some(next) = waiting.pop() {
            if !std::mem::replace(&mut seen[next], true) {
                waiting.extend(&self.upstream[next]);
            }
        }
        seen[other]
    }

    /// Tells whether any task may read records with a tag.
    pub fn matcher(&self, fits: Fits) -> impl Fn(&str) -> bool + Send + Sync + use<> {
        let pattern = |feed: &Feed| if let Feed::Tag { pattern, .. } = feed { pattern.clone() } else { "*".into() };
        let patterns: Vec<_> = self.feeds.iter().map(pattern).collect();
        move |tag| patterns.iter().any(|pattern| fits(pattern, tag))
    }
}

fn connect(definitions: &[Definition], task: usize, names: &[(&String, u32)], fits: Fits) -> Result<Feed, String> {
    let find = |name: &str| names.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, source)| *source);
    let statement = &definitions[task].statement;
    match &statement.purpose {
        Purpose::CreateStream(stream) if find(&stream.name) != Some(source_of(task)) => {
            return Err(format!("there is already an input or a stream `{}`", stream.name));
        }
        Purpose::FlushSnapshot(stream) if !definitions.iter().any(|it| is_snapshot(&it.statement, &stream.name)) => {
            return Err(format!("no task creates the snapshot `{}`", stream.name));
        }
        _ => {}
    }
    match &statement.select.source {
        Source::Stream(name) => find(name).map(Feed::Source).ok_or_else(|| {
            let known: Vec<_> = names.iter().map(|(name, _)| name.as_str()).collect();
            format!("there is no input or stream `{name}`, only: {}; TAG:'{name}' would read a tag", known.join(", "))
        }),
        Source::Tag(pattern) => Ok(Feed::Tag { pattern: pattern.clone(), fits, but_not_from: Vec::new() }),
        Source::Given => Err("a task needs a source".into()),
    }
}

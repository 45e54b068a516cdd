//! The lines of a file, turned into records.

mod docker_mode;
mod first_line;
mod options;
mod writer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use skidway_plugin::Ack;
use skidway_record::{Batch, Text, Time};

use crate::group::{Group, Holder, Sink};
use crate::joiner::{Item, JoinSpec, Joiner};
use crate::named::NamedParser;
use docker_mode::{DockerMode, DockerModeSpec};
use first_line::{FirstLine, FirstLineSpec};
pub use options::LineOptions;
use writer::Writer;

/// A line without its ending.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    /// In the store of the batch that it is decoded into.
    pub text: Text,
    /// Where it starts in the file.
    pub offset: u64,
    /// It was cut at the length limit. What is left is neither parsed nor joined: it goes on alone, as text.
    pub cut: bool,
}

/// How the lines of every file of one input become records. Clones share it.
#[derive(Clone)]
pub struct LineSpec {
    settings: Arc<Settings>,
    method: Method,
}

struct Settings {
    key: String,
    parser: Option<NamedParser>,
    path_key: Option<String>,
    offset_key: Option<String>,
    ignore_older: Option<Duration>,
}

#[derive(Clone)]
enum Method {
    Single,
    Join(Arc<JoinSpec>),
    FirstLine(Arc<FirstLineSpec>),
    DockerMode(Arc<DockerModeSpec>),
}

impl LineSpec {
    /// A decoder for one file. `path` is what `path_key` shows.
    pub fn decoder(&self, path: &[u8]) -> LineDecoder {
        let state = match &self.method {
            Method::Single => State::Single,
            Method::Join(spec) => State::Join(spec.clone(), Joiner::new(spec)),
            Method::FirstLine(spec) => State::FirstLine(Box::new(FirstLine::new(spec.clone()))),
            Method::DockerMode(spec) => State::DockerMode(Box::new(DockerMode::new(spec.clone()))),
        };
        LineDecoder { settings: self.settings.clone(), path: path.into(), state, read_at: None }
    }
}

/// Turns the lines of one file into records. Between calls it refers to no batch.
///
/// Lines that wait for the rest of their record carry no token: the caller must not save an offset beyond
/// [`held_offset`](LineDecoder::held_offset).
pub struct LineDecoder {
    settings: Arc<Settings>,
    path: Box<[u8]>,
    state: State,
    /// When its lines were read, if that isn't now.
    read_at: Option<Time>,
}

enum State {
    Single,
    Join(Arc<JoinSpec>, Joiner),
    FirstLine(Box<FirstLine>),
    DockerMode(Box<DockerMode>),
}

impl LineDecoder {
    /// Adds to `batch` the records that these lines complete. A line that exceeds a parser's limit goes to the
    /// batch's rejected records.
    pub fn decode(&mut self, batch: &mut Batch, lines: impl IntoIterator<Item = Line>) {
        self.decode_lines(batch, &mut lines.into_iter());
    }

    fn decode_lines(&mut self, batch: &mut Batch, lines: &mut dyn Iterator<Item = Line>) {
        batch.records.reserve(lines.size_hint().0);
        let mut writer =
            Writer::new(&self.settings, &self.path, &mut batch.store, self.read_at.unwrap_or_else(Time::now));
        let sink = &mut Sink { batch, ack: &mut Ack::none() };
        if let State::Join(_, joiner) = &mut self.state {
            joiner.start_batch();
        }
        let mut offset = 0;
        for line in lines {
            offset = line.offset;
            if line.cut {
                self.state.close(None, &mut writer, sink, line.offset);
                writer.send_text(sink.batch, line.text, line.offset);
            } else if let Err(reason) = self.state.add(line, &mut writer, sink) {
                writer.reject(sink.batch, line.text, line.offset, reason);
            }
        }
        let before = sink.batch.records.len();
        self.state.park(sink, &Ack::none(), Instant::now());
        self.state.finish(before, &mut writer, sink.batch, offset);
    }

    /// One that parses the lines just read in its place, at any later time. Only if no line depends on another.
    pub fn stand_in(&self) -> Option<LineDecoder> {
        (matches!(self.state, State::Single) && self.settings.parser.is_some()).then(|| LineDecoder {
            settings: self.settings.clone(),
            path: self.path.clone(),
            state: State::Single,
            read_at: Some(Time::now()),
        })
    }

    /// The offset of the oldest line that waits for the rest of its record; 0 while one of the file before does.
    pub fn held_offset(&self) -> Option<u64> {
        self.state.groups().filter_map(Group::offset).min()
    }

    /// When [`flush_due`](LineDecoder::flush_due) has work to do.
    pub fn deadline(&self) -> Option<Instant> {
        Some(self.state.quiet_since()? + self.state.timeout())
    }

    /// Adds the records whose next line is overdue. Call it only once the file is read to its end, for that line may
    /// be there. `offset` is where the next line would start.
    pub fn flush_due(&mut self, batch: &mut Batch, offset: u64, now: Instant) {
        if let Some(time) = now.checked_sub(self.state.timeout()) {
            self.flush(batch, offset, Some(time));
        }
    }

    /// Adds every record that is still open, as the file is finished. `offset` is its end.
    pub fn flush_all(&mut self, batch: &mut Batch, offset: u64) {
        self.flush(batch, offset, None);
    }

    fn flush(&mut self, batch: &mut Batch, offset: u64, quiet_since: Option<Instant>) {
        let mut writer = Writer::new(&self.settings, &self.path, &mut batch.store, Time::now());
        self.state.close(quiet_since, &mut writer, &mut Sink { batch, ack: &mut Ack::none() }, offset);
    }

    /// Goes on at the start of the file that replaced this one, whose first lines may complete what is held.
    pub fn change_file(&mut self, path: &[u8]) {
        self.path = path.into();
        self.state.groups_mut().for_each(Group::change_file);
    }

    /// After [`change_file`](LineDecoder::change_file): the offset of the oldest line of the earlier file that is
    /// still held. That file isn't done with until this is `None`.
    pub fn inherited_offset(&self) -> Option<u64> {
        self.state.groups().filter_map(Group::inherited_offset).min()
    }
}

impl State {
    #[inline]
    fn add(&mut self, line: Line, writer: &mut Writer<'_>, sink: &mut Sink<'_>) -> Result<(), String> {
        match self {
            State::Single => writer.send_parsed(sink.batch, line.text, line.offset),
            State::Join(spec, joiner) => {
                let before = sink.batch.records.len();
                joiner.add(spec, &Item::Line { text: line.text, time: writer.now(), offset: line.offset }, sink)?;
                writer.label_from(before, sink.batch, line.offset);
                Ok(())
            }
            State::FirstLine(state) => state.add(line, writer, sink),
            State::DockerMode(state) => state.add(line, writer, sink),
        }
    }

    /// Closes the groups that have had no line since that time, or else all.
    fn close(&mut self, quiet_since: Option<Instant>, writer: &mut Writer<'_>, sink: &mut Sink<'_>, offset: u64) {
        let before = sink.batch.records.len();
        match quiet_since {
            Some(time) => self.close_quiet(sink, time),
            None => self.close_all(sink),
        }
        self.finish(before, writer, sink.batch, offset);
    }

    /// Completes the records of the groups that closed since the batch had `before` records.
    fn finish(&mut self, before: usize, writer: &mut Writer<'_>, batch: &mut Batch, offset: u64) {
        match self {
            State::Join(..) => writer.label_from(before, batch, offset),
            State::DockerMode(state) if batch.records.len() > before => state.finish(writer, batch),
            _ => {}
        }
    }

    fn timeout(&self) -> Duration {
        match self {
            State::Single => Duration::ZERO,
            State::Join(spec, _) => spec.flush_timeout(),
            State::FirstLine(state) => state.spec.timeout,
            State::DockerMode(state) => state.spec.timeout,
        }
    }
}

impl Holder for State {
    fn groups(&self) -> impl Iterator<Item = &Group> {
        let (joiner, only) = match self {
            State::Single => (None, None),
            State::Join(_, joiner) => (Some(joiner), None),
            State::FirstLine(state) => (None, Some(&state.group)),
            State::DockerMode(state) => (None, Some(&state.group)),
        };
        joiner.into_iter().flat_map(Joiner::groups).chain(only)
    }

    fn groups_mut(&mut self) -> impl Iterator<Item = &mut Group> {
        let (joiner, only) = match self {
            State::Single => (None, None),
            State::Join(_, joiner) => (Some(joiner), None),
            State::FirstLine(state) => (None, Some(&mut state.group)),
            State::DockerMode(state) => (None, Some(&mut state.group)),
        };
        joiner.into_iter().flat_map(Joiner::groups_mut).chain(only)
    }
}

#[cfg(test)]
mod tests;

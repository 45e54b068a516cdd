//! Records from a pipe, file or terminal.

use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use skidway_formats::split::{Block, Framing, Piece, Splitter};
use skidway_parsers::{LimitError, Parsed, Parser};
use skidway_plugin::{Ack, InputContext, Instance, Stop};
use skidway_record::{Batch, Field, Fields, Record, Store, Text, Time, Value};

/// Lines up to this size are always taken, whatever buffer size the config names.
const LINE_LIMIT: usize = 16 << 20;
const READ_SIZE: usize = 64 << 10;

/// How the bytes of a stream become records.
pub struct Decoder {
    framing: Framing,
    parser: Option<Parser>,
    /// The key of a line that is not parsed.
    text_key: &'static str,
    limit: usize,
    instance: Instance,
}

impl Decoder {
    pub fn new(
        framing: Framing,
        parser: Option<Parser>,
        text_key: &'static str,
        limit: usize,
        instance: Instance,
    ) -> Decoder {
        Decoder { framing, parser, text_key, limit: limit.clamp(LINE_LIMIT, Splitter::MAX_LIMIT), instance }
    }

    fn emit(&self, block: Option<Block>, context: &InputContext) {
        let Some(Block { store, pieces }) = block else { return };
        let mut batch = Batch::with_store(self.instance.tag.clone(), store);
        batch.records.reserve(pieces.len());
        let (now, key) = (Time::now(), batch.store.add_text(self.text_key));
        for piece in pieces {
            let (Piece::Line(text) | Piece::Json(_, text) | Piece::TooLong(text) | Piece::TooDeep(text)) = piece;
            let as_text = |store: &mut Store| Record::new(now, store.add_fields([Field::new(key, Value::Str(text))]));
            match self.decode(&mut batch.store, piece, now) {
                Ok(Some(record)) => batch.records.push(record),
                Ok(None) if text.is_empty() && self.parser.is_some() => {}
                Ok(None) => batch.records.push(as_text(&mut batch.store)),
                Err(reason) => {
                    let record = as_text(&mut batch.store);
                    batch.reject(record, reason);
                }
            }
        }
        context.emit(batch, Ack::none());
    }

    /// `None` leaves the piece as text, and an error sets it aside.
    fn decode(&self, store: &mut Store, piece: Piece, now: Time) -> Result<Option<Record>, String> {
        let log = &self.instance.log;
        let parsed = match (piece, &self.parser) {
            (Piece::TooLong(_), _) => {
                return Err(format!("this is a part of a line of more than {} bytes", self.limit));
            }
            (Piece::TooDeep(_), _) => Err(LimitError::Nesting),
            (Piece::Json(Value::Map(body), _), Some(parser)) => parser.refine_json(store, body, log).map(Some),
            (Piece::Json(value, _), _) => return Ok(event(store, value, now)),
            (Piece::Line(line), Some(parser)) if self.is_for_parser(line) => parser.parse(store, line, log),
            (Piece::Line(_), _) => Ok(None),
        };
        let record = |Parsed { body, time }| Record::new(time.unwrap_or(now), body);
        parsed.map(|parsed| parsed.map(record)).map_err(|limit| limit.to_string())
    }

    /// Among JSON values, a line is what was found not to be one.
    fn is_for_parser(&self, line: Text) -> bool {
        !line.is_empty() && matches!(self.framing, Framing::Lines)
    }
}

/// The record in `{record}`, `[time, {record}]` or `[[time, {metadata}], {record}]`.
pub fn event(store: &Store, value: Value, now: Time) -> Option<Record> {
    let pair = |value| match value {
        Value::Array(items) => <[Field; 2]>::try_from(store.fields(items)).ok().map(|pair| pair.map(|item| item.value)),
        _ => None,
    };
    let Some([header, body]) = pair(value) else { return Some(Record::new(now, value.as_map()?)) };
    let [time, metadata] = pair(header).unwrap_or([header, Value::Map(Fields::EMPTY)]);
    let time = match time {
        Value::Int(seconds) => Time::new(seconds, 0),
        other => Time::from_f64(other.as_f64()?)?,
    };
    Some(Record { time, body: body.as_map()?, metadata: metadata.as_map()? })
}

/// The request to stop, as a descriptor that becomes readable.
pub struct StopSignal(PipeReader);

impl StopSignal {
    pub fn new(stop: &Stop) -> io::Result<StopSignal> {
        let (reader, writer) = io::pipe()?;
        stop.on_request(move || drop(writer));
        Ok(StopSignal(reader))
    }
}

/// When to give up waiting for bytes.
#[derive(Clone, Copy)]
pub enum Until<'a> {
    Stop(&'a StopSignal),
    Time(Instant),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// This many bytes were read, and their records emitted.
    Read(usize),
    Ended,
    GaveUp,
}

/// Makes records of the bytes of a stream.
pub trait Sink {
    /// New bytes are appended here.
    fn buffer(&mut self) -> &mut Vec<u8>;

    /// Emits the records that are now complete.
    fn take(&mut self);

    /// Emits what is left at the end of the stream.
    fn finish(self);
}

pub struct Decoding<'a> {
    decoder: &'a Decoder,
    context: &'a InputContext,
    splitter: Splitter,
}

impl Decoder {
    /// Takes the lines as a whole stream.
    pub fn rehearse(&self, lines: &[String], context: &InputContext) {
        let mut sink = self.sink(context);
        sink.buffer().extend(lines.iter().flat_map(|line| line.bytes().chain(*b"\n")));
        sink.take();
        sink.finish();
    }

    pub fn sink<'a>(&'a self, context: &'a InputContext) -> Decoding<'a> {
        Decoding { decoder: self, context, splitter: Splitter::new(self.framing, self.limit) }
    }
}

impl Sink for Decoding<'_> {
    fn buffer(&mut self) -> &mut Vec<u8> {
        self.splitter.buffer()
    }

    fn take(&mut self) {
        self.decoder.emit(self.splitter.split(), self.context);
    }

    fn finish(self) {
        self.decoder.emit(self.splitter.finish(), self.context);
    }
}

pub struct Stream<'a, S> {
    source: BorrowedFd<'a>,
    sink: S,
}

impl<'a, S: Sink> Stream<'a, S> {
    pub fn new(source: BorrowedFd<'a>, sink: S) -> Stream<'a, S> {
        Stream { source, sink }
    }

    /// Waits for bytes and reads once.
    pub fn advance(&mut self, until: Until<'_>) -> io::Result<Progress> {
        if !retry_on_intr(|| self.wait(until))? {
            return Ok(Progress::GaveUp);
        }
        let buffer = self.sink.buffer();
        buffer.reserve(READ_SIZE);
        let count = match rustix::io::read(self.source, spare_capacity(buffer)) {
            Ok(0) => return Ok(Progress::Ended),
            Err(Errno::AGAIN | Errno::INTR) => 0,
            result => result?,
        };
        self.sink.take();
        Ok(Progress::Read(count))
    }

    /// Emits what is left of an unfinished line.
    pub fn finish(self) {
        self.sink.finish();
    }

    fn wait(&self, until: Until<'_>) -> rustix::io::Result<bool> {
        let readable = |fd| PollFd::from_borrowed_fd(fd, PollFlags::IN);
        match until {
            Until::Stop(signal) => {
                let mut both = [readable(signal.0.as_fd()), readable(self.source)];
                poll(&mut both, None)?;
                Ok(both[0].revents().is_empty())
            }
            Until::Time(deadline) => {
                let left =
                    deadline.checked_duration_since(Instant::now()).and_then(|left| Timespec::try_from(left).ok());
                left.map_or(Ok(false), |left| Ok(poll(&mut [readable(self.source)], Some(&left))? > 0))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Seek, Write};

    use skidway_plugin::testing::{bodies, input_context};
    use skidway_plugin::{Level, Log};

    use super::*;

    fn decoder() -> Decoder {
        let instance = Instance { name: "test".into(), tag: "test".into(), log: Log::new("test", Level::Off) };
        Decoder::new(Framing::Json(|_, _| true), None, "log", 0, instance)
    }

    #[test]
    fn a_stop_ends_the_wait_and_the_unfinished_line_is_delivered() {
        let ((context, batches), decoder) = (input_context(), decoder());
        let ((reader, mut writer), signal) = (io::pipe().unwrap(), StopSignal::new(&context.stop).unwrap());
        let mut stream = Stream::new(reader.as_fd(), decoder.sink(&context));
        writer.write_all(b"{}\nhalf").unwrap();
        assert_eq!(stream.advance(Until::Stop(&signal)).unwrap(), Progress::Read(7));
        context.stop.request(0);
        assert_eq!(stream.advance(Until::Stop(&signal)).unwrap(), Progress::GaveUp);
        stream.finish();
        assert_eq!(
            batches.try_iter().flat_map(|(batch, _)| bodies(&batch)).collect::<Vec<_>>(),
            ["{}", r#"{"log":"half"}"#]
        );
    }

    #[test]
    fn what_is_past_a_limit_is_set_aside_alone() {
        let ((context, batches), decoder) = (input_context(), decoder());
        let (mut file, signal) = (tempfile::tempfile().unwrap(), StopSignal::new(&context.stop).unwrap());
        write!(file, "{}\n{}\n{{}}\n", "x".repeat(LINE_LIMIT + 1), "[".repeat(513)).unwrap();
        file.rewind().unwrap();
        let mut stream = Stream::new(file.as_fd(), decoder.sink(&context));
        while stream.advance(Until::Stop(&signal)).unwrap() != Progress::Ended {}

        let batches: Vec<_> = batches.try_iter().map(|(batch, _)| batch).collect();
        let reasons: Vec<_> = batches.iter().flat_map(|batch| &batch.rejected).map(|lost| &lost.reason).collect();
        let too_long = "this is a part of a line of more than 16777216 bytes";
        assert_eq!(reasons, [too_long, too_long, &LimitError::Nesting.to_string()]);
        assert_eq!(batches.iter().flat_map(bodies).collect::<Vec<_>>(), ["{}"]);
    }
}

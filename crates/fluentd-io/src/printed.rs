//! Records from what a command prints.

use encoding_rs::{Decoder, Encoding, UTF_8};
use skidway_fluentd_base::{Framing, Parsed, Parser, flat, parser, section_or, write_to_s};
use skidway_formats::split::{self, Block, Piece, Splitter};
use skidway_forward::frame::Scanner;
use skidway_inputs::stream::Sink;
use skidway_net::MAX_REQUEST;
use skidway_options::Reported;
use skidway_plugin::Build;
use skidway_record::{Batch, Field, Record, Store, Tag, Text, Time, Value};

use crate::time::{Extractor, time_type};

/// The `<parse>` and `<extract>` sections of `exec` and `exec_filter`.
pub struct Printed {
    parser: Box<dyn Parser>,
    extractor: Extractor,
    /// Goes before the tags that records bring.
    pub tag_prefix: String,
    /// For records that have none of their own.
    tag: Option<Tag>,
    pub encoding: Option<&'static Encoding>,
}

impl Printed {
    pub fn read(build: &mut Build<'_>, tag: Option<String>) -> Result<Printed, Reported> {
        let time_type = time_type(&section_or(build.section, "<parse>", flat::parse), "time_type float");
        // No record has a time unless the config names its key.
        let parser = parser(build, &format!("@type tsv\ntime_key\nestimate_current_event false\n{time_type}"));
        let extractor = Extractor::read(build)?;
        if tag.is_none() && !extractor.keys.has_tag_key() {
            return Err(build.error_at("tag", format!("{} needs `tag`, or `tag_key` in <extract>", build.section.name)));
        }
        Ok(Printed { parser: parser?, extractor, tag_prefix: String::new(), tag: tag.map(Tag::from), encoding: None })
    }

    pub fn duplicate(&self) -> Printed {
        let (extractor, tag_prefix, tag) = (self.extractor.clone(), self.tag_prefix.clone(), self.tag.clone());
        Printed { parser: self.parser.duplicate(), extractor, tag_prefix, tag, encoding: self.encoding }
    }

    /// For one run of the command.
    pub fn sink<E: FnMut(Batch)>(&mut self, emit: E) -> Output<'_, E> {
        let cutter = match self.parser.framing() {
            Framing::MessagePack => Cutter::Packed(Scanner::new(MAX_REQUEST), Vec::new()),
            Framing::Json => Cutter::Text(Splitter::new(split::Framing::Json(|_, _| true), MAX_REQUEST)),
            Framing::Lines | Framing::Multiline(_) => Cutter::Text(Splitter::new(split::Framing::Lines, MAX_REQUEST)),
        };
        let decoder = self.encoding.filter(|encoding| *encoding != UTF_8).map(Encoding::new_decoder);
        Output { printed: self, cutter, foreign: decoder.map(|decoder| (decoder, Vec::new())), emit }
    }

    fn emit(&mut self, block: Option<Block>, emit: &mut impl FnMut(Batch)) {
        let Some(Block { mut store, pieces }) = block else { return };
        let (now, mut texts, mut unparsed) = (Time::now(), Vec::with_capacity(pieces.len()), Vec::new());
        for piece in pieces {
            match piece {
                Piece::Line(text) | Piece::Json(_, text) | Piece::TooDeep(text) => texts.push(text),
                Piece::TooLong(text) => unparsed.push((text, format!("it is past the limit of {MAX_REQUEST} bytes"))),
            }
        }
        let mut parsed = Vec::with_capacity(texts.len());
        self.parser.parse_all(&mut store, &texts, &mut |_, index, result| match result {
            Ok(record) => parsed.push(record),
            Err(_) if texts[index].is_empty() => {}
            Err(error) => unparsed.push((texts[index], error.to_string())),
        });
        let mut usual = Batch::with_store(self.tag.clone().unwrap_or_else(|| "exec".into()), store);
        for (text, reason) in unparsed {
            let field = Field::new(usual.store.add_text("message"), Value::Str(text));
            let record = Record::new(now, usual.store.add_fields([field]));
            usual.reject(record, reason);
        }
        self.route(parsed, usual, now, emit);
    }

    /// Emits the records in order. If they bring their own tags, each run of one tag is a batch.
    fn route(&mut self, parsed: Vec<Parsed>, mut usual: Batch, now: Time, emit: &mut impl FnMut(Batch)) {
        let (mut run, mut name) = (None::<Batch>, Vec::new());
        for Parsed { time, mut body } in parsed {
            let tag = self.extractor.keys.take_tag(&mut usual.store, &mut body);
            let whole = usual.store.duplicate(body);
            let time = self.extractor.time_unless(time, &mut usual.store, &mut body);
            let record = Record::new(time.as_ref().ok().copied().flatten().unwrap_or(now), body);
            if let Err(reason) = time {
                usual.reject(Record::new(now, whole), reason);
            } else if !self.extractor.keys.has_tag_key() {
                usual.records.push(record);
            } else if self.write_tag(&mut name, &usual.store, tag) {
                let tag = String::from_utf8_lossy(&name);
                run.take_if(|run| *run.tag != *tag).into_iter().for_each(&mut *emit);
                run.get_or_insert_with(|| Batch::new(tag.into())).import(&usual.store, record);
            } else {
                usual.reject(record, "it has nothing under `tag_key`, and `tag` is not set");
            }
        }
        let has_any = !usual.records.is_empty() || !usual.rejected.is_empty();
        run.into_iter().chain(has_any.then_some(usual)).for_each(emit);
    }

    fn write_tag(&self, out: &mut Vec<u8>, store: &Store, own: Option<Value>) -> bool {
        out.clear();
        match (own, &self.tag) {
            (Some(own), _) => {
                out.extend_from_slice(self.tag_prefix.as_bytes());
                write_to_s(out, store, own);
            }
            (None, Some(tag)) => out.extend_from_slice(tag.as_bytes()),
            (None, None) => return false,
        }
        true
    }
}

enum Cutter {
    Text(Splitter),
    Packed(Scanner, Vec<u8>),
}

impl Cutter {
    fn buffer(&mut self) -> &mut Vec<u8> {
        match self {
            Cutter::Text(splitter) => splitter.buffer(),
            Cutter::Packed(_, buffer) => buffer,
        }
    }
}

/// The values that are whole. What can't become one goes last, for the parser to fail on.
fn cut_packed(scanner: &mut Scanner, buffer: &mut Vec<u8>, at_end: bool) -> Option<Block> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    while start < buffer.len() {
        let len = match scanner.scan(&buffer[start..]) {
            Ok(Some(len)) => len,
            Ok(None) if !at_end => break,
            _ => {
                *scanner = Scanner::new(MAX_REQUEST);
                buffer.len() - start
            }
        };
        pieces.push(Piece::Line(Text::at(start..start + len)));
        start += len;
    }
    (start > 0).then(|| Block { store: Store::from_block(buffer.drain(..start).collect()), pieces })
}

pub struct Output<'a, E> {
    printed: &'a mut Printed,
    cutter: Cutter,
    /// Bytes in another encoding, on their way to the cutter.
    foreign: Option<(Decoder, Vec<u8>)>,
    emit: E,
}

impl<E> Output<'_, E> {
    fn transcode(&mut self, at_end: bool) {
        let Some((decoder, bytes)) = &mut self.foreign else { return };
        let mut text = String::with_capacity(decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = decoder.decode_to_string(bytes, &mut text, at_end);
        bytes.clear();
        self.cutter.buffer().extend_from_slice(text.as_bytes());
    }
}

impl<E: FnMut(Batch)> Sink for Output<'_, E> {
    fn buffer(&mut self) -> &mut Vec<u8> {
        match &mut self.foreign {
            Some((_, bytes)) => bytes,
            None => self.cutter.buffer(),
        }
    }

    fn take(&mut self) {
        self.transcode(false);
        let block = match &mut self.cutter {
            Cutter::Text(splitter) => splitter.split(),
            Cutter::Packed(scanner, buffer) => cut_packed(scanner, buffer, false),
        };
        self.printed.emit(block, &mut self.emit);
    }

    fn finish(mut self) {
        self.transcode(true);
        let block = match self.cutter {
            Cutter::Text(splitter) => splitter.finish(),
            Cutter::Packed(mut scanner, mut buffer) => cut_packed(&mut scanner, &mut buffer, true),
        };
        self.printed.emit(block, &mut self.emit);
    }
}

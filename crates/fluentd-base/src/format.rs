//! The text that an output makes of records.

use skidway_formats::events::{self, Shape};
use skidway_options::{Reported, Section};
use skidway_plugin::{Build, Entry, Failures};

use crate::leftovers::{self, Content, formatted};
use crate::{Buffer, Formatter, chomp, flat, formatter, formatter_from, section_or, text_of, with_defaults};

pub struct Format {
    /// `None` writes events as Fluentd's buffers hold them by default.
    formatter: Option<(Box<dyn Formatter>, Section)>,
    pub ending: Ending,
}

/// What follows each record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    AsFormatted,
    /// One line feed, whatever the formatter ends it with.
    Line,
    Comma,
}

impl Format {
    pub fn read(build: &mut Build<'_>, defaults: &str) -> Result<Format, Reported> {
        let section = with_defaults(section_or(build.section, "<format>", flat::format), defaults);
        Ok(Format { formatter: Some((formatter(build, defaults)?, section)), ending: Ending::AsFormatted })
    }

    /// That of the chunks in this buffer.
    pub fn of_chunks(build: &mut Build<'_>, buffer: Buffer) -> Result<Format, Reported> {
        let formatter = buffer.format.map(|section| Ok((formatter_from(build, &section)?, section))).transpose()?;
        Ok(Format { formatter, ending: Ending::AsFormatted })
    }

    pub fn name(&self) -> &str {
        self.formatter.as_ref().and_then(|(_, section)| text_of(section, "@type")).unwrap_or("msgpack")
    }

    pub fn ending_lines(self) -> Format {
        Format { ending: if self.name() == "msgpack" { Ending::AsFormatted } else { Ending::Line }, ..self }
    }

    pub fn duplicate(&self) -> Format {
        let formatter = self.formatter.as_ref().map(|(formatter, section)| (formatter.duplicate(), section.clone()));
        Format { formatter, ending: self.ending }
    }

    /// Notes that the buffer's chunks are in this format, and has those delivered that Fluentd left.
    pub fn take_over(&self, build: &mut Build<'_>, buffer: &mut Buffer) {
        buffer.format = self.formatter.as_ref().map(|(_, section)| section.clone());
        let content = match self.ending {
            _ if self.name() == "msgpack" => Content::Bytes,
            Ending::Comma => Content::Items,
            Ending::AsFormatted | Ending::Line => Content::Lines,
        };
        leftovers::register(build, buffer, content);
    }

    pub fn write(&mut self, out: &mut Vec<u8>, entries: &[Entry<'_>], failures: &mut Failures) {
        let Some((formatter, _)) = &mut self.formatter else {
            return entries.iter().for_each(|(_, batch, record)| match formatted(&batch.store, record) {
                Some(text) => out.extend_from_slice(text),
                None => events::write_record(out, &batch.store, record, Shape::Plain),
            });
        };
        if self.ending == Ending::AsFormatted && entries.iter().all(|(.., record)| record.metadata.is_empty()) {
            let mut records = entries.iter().map(|&(_, batch, record)| (&*batch.tag, &batch.store, record));
            let failed = formatter.format_all(out, &mut records);
            return failed.into_iter().for_each(|(at, reason)| failures.reject(entries[at].0, reason));
        }
        for &(index, batch, record) in entries {
            let start = out.len();
            if let Some(text) = formatted(&batch.store, record) {
                out.extend_from_slice(text);
            } else if let Err(reason) = formatter.format(out, &batch.tag, &batch.store, record) {
                failures.reject(index, reason);
                continue;
            }
            match self.ending {
                Ending::AsFormatted => {}
                Ending::Comma => out.push(b','),
                Ending::Line => {
                    out.truncate(start + chomp(&out[start..]).len());
                    out.push(b'\n');
                }
            }
        }
    }
}

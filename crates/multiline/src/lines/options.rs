//! The options of `tail` that say how lines become records.

use std::sync::Arc;
use std::time::Duration;

use skidway_options::{List, Located, Reported, options};
use skidway_plugin::Build;

use super::docker_mode::DockerModeSpec;
use super::first_line::FirstLineSpec;
use super::{LineSpec, Method, Settings};
use crate::definitions::join_spec;
use crate::named::NamedParser;

options! {
    pub struct LineOptions {
        /// The key of a line that no parser takes apart. `multiline.parser` doesn't use it.
        "key" => key: String = "log",
        /// The parser for each line. A line that doesn't fit it goes on as text.
        "parser" => parser: Option<Located<String>>,
        /// Adds the file's path to each record, under this key.
        "path_key" => path_key: Option<String>,
        /// Adds the offset in bytes at which the line starts, under this key. A record of `multiline.parser` gets
        /// that of the line which completed it.
        "offset_key" => offset_key: Option<String>,
        /// Joins lines by the first of these multiline parsers that fits: `docker`, `cri`, `go`, `java`, `python`,
        /// `ruby`, or one that the config defines. `parser`, `multiline` and `docker_mode` are not used beside it.
        "multiline.parser" => multiline_parsers: Vec<Located<List>>,
        /// The older way to join lines: a record starts at each line that fits `parser_firstline`, and other lines
        /// are added to its last field.
        "multiline" => multiline: bool = "off",
        /// How long `multiline` waits for the next line of a record.
        "multiline_flush" => multiline_flush: Duration = "4",
        /// For `multiline`: the parser that fits the first line of a record.
        "parser_firstline" => parser_firstline: Option<Located<String>>,
        /// For `multiline`, as `parser_1`, `parser_2` and so on: parsers for later lines, whose fields join the record.
        "parser_*" => later_parsers: Vec<Located<String>>,
        /// The older way to join the pieces of a Docker line, before `parser` sees it.
        "docker_mode" => docker_mode: bool = "off",
        /// How many seconds `docker_mode` waits for the next piece.
        "docker_mode_flush" => docker_mode_flush: i32 = "4",
        /// For `docker_mode`: a parser that fits the first line of an entry. Other lines are added to that entry.
        "docker_mode_parser" => docker_mode_parser: Option<Located<String>>,
    }
}

impl LineOptions {
    /// `ignore_older` is the option of `tail`: under `multiline` and `docker_mode` it drops old records too.
    pub fn lower(self, build: &mut Build<'_>, ignore_older: Option<Duration>) -> Result<LineSpec, Reported> {
        if self.docker_mode && self.multiline {
            return Err(build.error_at("docker_mode", "`docker_mode` and `multiline` can't both be on"));
        }
        let parser = self.parser.as_ref().and_then(|name| NamedParser::optional(build, name));
        let first_line = self.multiline.then(|| self.first_line(build)).transpose();
        let (joining, first_line) = (join_spec(build, &self.multiline_parsers)?, first_line?);
        let method = match (joining, first_line) {
            (Some(spec), _) => {
                let others =
                    [("parser", parser.is_some()), ("multiline", self.multiline), ("docker_mode", self.docker_mode)];
                for (key, _) in others.into_iter().chain([("key", self.key != "log")]).filter(|(_, is_set)| *is_set) {
                    build.warn_at(key, format!("`{key}` is not used beside `multiline.parser`"));
                }
                Method::Join(spec.into())
            }
            _ if self.docker_mode => Method::DockerMode(self.docker_mode(build).into()),
            (None, Some(spec)) if parser.is_none() => Method::FirstLine(spec.into()),
            (None, Some(_)) => {
                build.warn_at("multiline", "`multiline` is not used beside `parser`");
                Method::Single
            }
            (None, None) => Method::Single,
        };
        let LineOptions { key, path_key, offset_key, .. } = self;
        let ignore_older = ignore_older.filter(|age| !age.is_zero());
        Ok(LineSpec { settings: Arc::new(Settings { key, parser, path_key, offset_key, ignore_older }), method })
    }

    fn first_line(&self, build: &mut Build<'_>) -> Result<FirstLineSpec, Reported> {
        let Some(first_name) = &self.parser_firstline else {
            return Err(build.error_at("multiline", "`multiline` needs `parser_firstline`"));
        };
        let first = NamedParser::required(build, first_name);
        let later_names = self.later_parsers.iter().filter(|name| name.order != first_name.order);
        let later: Vec<_> = later_names.map(|name| NamedParser::required(build, name)).collect();
        let timeout = if self.multiline_flush.is_zero() { Duration::from_secs(1) } else { self.multiline_flush };
        Ok(FirstLineSpec { first: first?, later: later.into_iter().collect::<Result<_, _>>()?, timeout })
    }

    fn docker_mode(&self, build: &mut Build<'_>) -> DockerModeSpec {
        DockerModeSpec {
            first: self.docker_mode_parser.as_ref().and_then(|name| NamedParser::optional(build, name)),
            timeout: Duration::from_secs(self.docker_mode_flush.max(1).unsigned_abs().into()),
        }
    }
}

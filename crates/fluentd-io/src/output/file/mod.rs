//! The `file` and `secondary_file` outputs.

mod path;
mod writer;

use std::time::Duration;

use skidway_fluentd_base::{
    BUFFER, Bool, Buffer, ChunkKeys, Destination, FORMAT, Format, INJECT, Inject, OutputPlugin, Placeholders, context,
    text_of,
};
use skidway_options::{Options, Reported, options};
use skidway_plugin::Build;

use self::path::{INDEX, PathTemplate};
use self::writer::{Closing, FileOutput, Spec};
use super::forward::Compress;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "file",
    help: "Writes records to files, by default one a day. Records are written as they come, to the file that Fluentd \
           would write when their chunk is flushed.",
    options: &[FileOptions::TABLE, FORMAT, INJECT, BUFFER],
    build,
};

pub const SECONDARY: OutputPlugin = OutputPlugin {
    name: "secondary_file",
    help: "In a `<secondary>`, writes what its primary has given up to files, in the format of the primary's chunks.",
    options: &[SecondaryOptions::TABLE],
    build: build_secondary,
};

options! {
    struct FileOptions {
        /// The start of the files' paths, with placeholders for the chunk keys. A `*` stands for the time and the
        /// number, and then no suffix is added. No tag or value leads out of the folder before the first `${`.
        "path" => path: String,
        /// Whether `path_suffix` is added.
        "add_path_suffix" => adds_suffix: Bool = "true",
        /// The end of the paths.
        "path_suffix" => suffix: String = ".log",
        /// Whether chunks with the same keys share a file. Otherwise each gets the next of `_0`, `_1` and so on.
        "append" => appends: Bool = "false",
        /// How files are compressed. `gzip` adds `.gz` to their names.
        "compress" => compress: Compress = "text",
        /// A symbolic link that is kept pointing at the newest file. It may have placeholders.
        "symlink_path" => link: Option<String>,
    }
    no_effect: ["recompress"],
}

options! {
    struct SecondaryOptions {
        /// The folder. It may have placeholders for the primary's chunk keys.
        "directory" => folder: String,
        /// The file's name, which may have placeholders too.
        "basename" => name: String = "dump.bin",
        /// Whether chunks share a file. Otherwise each gets the next of `.0`, `.1` and so on.
        "append" => appends: Bool = "false",
        /// How files are compressed. `gzip` adds `.gz` to their names.
        "compress" => compress: Compress = "text",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (format, inject) = (Format::read(build, "@type out_file"), Inject::read(build, ""));
    let (options, buffer) = (build.options::<FileOptions>(), Buffer::read(build, "@type file\n@arg time\ntimekey 1d"));
    let (options, format, mut buffer) = (options?, format?, buffer?);
    let context = context(build);
    let is_secondary = context.primary.is_some();
    if context.system.root_dir.is_none() || context.id.is_none() {
        buffer.path.get_or_insert_with(|| options.path.clone().into());
    }
    let template = options.template(&buffer.keys, text_of(build.section, "time_slice_format")).and_then(|template| {
        if !is_secondary {
            Placeholders::check_names_each_chunk(&template, &buffer.keys)?;
        }
        PathTemplate::new(&template, &buffer.keys)
    });
    let template = template.map_err(|why| build.error_at("path", format!("bad `path`: {why}")))?;
    let link = options.link.as_deref().map(|link| PathTemplate::new(link, &buffer.keys)).transpose();
    let link = link.map_err(|why| build.error_at("symlink_path", format!("bad `symlink_path`: {why}")))?;
    format.take_over(build, &mut buffer);
    let output = FileOutput::new(Spec { link, ..spec(build, &buffer, template, options.compress) }, format);
    // Which records share a file is the writer's concern, so nothing needs to wait.
    (buffer.batching.wait, buffer.batching.max_records) = (None, usize::MAX);
    buffer.batching.max_size = 2 << 20;
    Ok(Destination::output(Box::new(output), buffer, inject?))
}

fn spec(build: &mut Build<'_>, buffer: &Buffer, path: PathTemplate, compress: Compress) -> Spec {
    let log = build.instance.log.clone();
    let system = &context(build).system;
    Spec {
        keys: buffer.keys.clone(),
        log,
        path,
        link: None,
        compresses: compress == Compress::Gzip,
        closing: match buffer.lateness {
            Some(lateness) => Closing::AfterSpan { lateness, resumes: buffer.is_file },
            None => Closing::After(buffer.batching.wait.unwrap_or(Duration::ZERO)),
        },
        max_size: buffer.batching.max_size,
        max_records: buffer.batching.max_records,
        file_mode: system.file_permission.unwrap_or(0o644),
        folder_mode: system.dir_permission.unwrap_or(0o755),
    }
}

fn extension(compress: Compress) -> &'static str {
    if compress == Compress::Gzip { ".gz" } else { "" }
}

impl FileOptions {
    fn template(&self, keys: &ChunkKeys, slice_format: Option<&str>) -> Result<String, String> {
        let (path, extension) = (&self.path, extension(self.compress));
        let index = if self.appends.0 { String::new() } else { format!("_{INDEX}") };
        let suffix = if self.adds_suffix.0 { &*self.suffix } else { "" };
        let units: &[&str] = match keys.time.as_ref().map(|span| span.seconds) {
            None if path.contains('*') => return Err("a `*` needs the chunk key `time`".into()),
            None => return Ok(format!("{path}{index}{suffix}{extension}")),
            Some(..60) => &["%Y", "%m", "%d", "%H", "%M", "%S"],
            Some(..3600) => &["%Y", "%m", "%d", "%H", "%M"],
            Some(..86400) => &["%Y", "%m", "%d", "%H"],
            Some(_) => &["%Y", "%m", "%d"],
        };
        let time = slice_format.map_or_else(|| units.concat(), str::to_owned);
        match units.iter().filter(|unit| path.contains(*unit)).count() {
            _ if path.contains('*') => Ok(path.replace('*', &(time + &index)) + extension),
            count if count == 0 || slice_format.is_some() => Ok(format!("{path}.{time}{index}{suffix}{extension}")),
            count if count == units.len() => Ok(format!("{path}{index}{suffix}{extension}")),
            _ => Err(format!("with this `timekey` it needs all of {}, or none", units.join(" "))),
        }
    }
}

fn build_secondary(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let SecondaryOptions { folder, name, appends, compress } = build.options()?;
    let primary = context(build).primary.clone();
    let primary = primary.ok_or_else(|| build.error_at("@type", "secondary_file can only stand in a <secondary>"))?;
    if name.contains('/') {
        return Err(build.error_at("basename", "`basename` must not hold a `/`"));
    }
    let (buffer, index) = (Buffer::read(build, "")?, if appends.0 { String::new() } else { format!(".{INDEX}") });
    let template = PathTemplate::new(&format!("{folder}/{name}{index}{}", extension(compress)), &buffer.keys);
    let template = template.map_err(|why| build.error_at("basename", why))?;
    let output = FileOutput::new(spec(build, &buffer, template, compress), Format::of_chunks(build, primary)?);
    Ok(Destination::output(Box::new(output), buffer, None))
}

use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use skidway_aws_auth::{Endpoint, Region};
use skidway_fluentd_base::{ChunkKeys, Strftime};
use skidway_formats::json::{DateFormat, Encoder, Layout};
use skidway_net::compression::Compression;
use skidway_net::{ClientOptions, ClientTlsOptions};
use skidway_options::{Filled, OptionValue, Options, Reported, Size, choice, options};
use skidway_plugin::{Batching, Build, Output, OutputPlugin};
use skidway_record::json::Writer;

use super::bucket::{Bucket, Checksum, fixed_headers};
use super::index::Indexes;
use super::key::{IndexFormat, KeyFormat, Piece};
use super::upload::{self, Uploader};
use super::{Content, S3, Spec, store_dir};
use crate::access::FluentBitAccess;
use crate::incomplete::Incomplete;

/// Fluent Bit uploads more text than this in parts, and then adds nothing to the key.
const SMALLEST_PART: usize = 5 << 20;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "s3",
    help: "Stores records in Amazon S3, or a store like it, as objects of JSON lines. It never overwrites one.",
    options: &[S3Options::TABLE, FluentBitAccess::TABLE, ClientTlsOptions::TABLE, ClientOptions::TABLE],
    build,
};

choice! {
    enum Format { JsonLines = "json_lines" | "json", Otlp = "otlp_json" }
}

choice! {
    enum Packing { None = "none", Gzip = "gzip", Zstd = "zstd", Snappy = "snappy" }
}

options! {
    struct S3Options {
        /// The bucket.
        "bucket" => bucket: Filled<String>,
        /// The bucket's region.
        "region" => region: Filled<Region> = "us-east-1",
        /// The key of each object, with `$TAG`, `$TAG[0]` to `$TAG[9]`, `$UUID`, `$INDEX`, and the first record's
        /// time in UTC as `strftime` writes it. Without `$UUID` or `$INDEX`, `-object` and random letters follow.
        "s3_key_format" => key_format: String = "/fluent-bit-logs/$TAG/%Y/%m/%d/%H/%M/%S",
        /// The characters at which the tag is split for `$TAG[0]`.
        "s3_key_format_tag_delimiters" => delimiters: String = ".",
        /// Whether keys go without the random ending. One that is taken still gets random letters.
        "static_file_path" => is_static: bool = "off",
        /// About the most text that gathers, for all tags together and before compression, up to 16 MiB.
        "total_file_size" => file_size: Size = "100M",
        /// How long records gather at most.
        "upload_timeout" => timeout: Duration = "10m",
        /// Whether objects of over 5 MiB get the random ending too. Every object is stored by one PutObject.
        "use_put_object" => puts: bool = "off",
        /// What objects hold: a line for each record, or an OpenTelemetry request, as `stdout` writes it. Parquet and
        /// Arrow are not supported.
        "format" => format: Format = "json_lines",
        /// The field whose value is written in place of the whole record. A record without it becomes a dead letter.
        "log_key" => log_key: Filled<String> = "",
        /// The key of the event's time, or `false` to leave the time out.
        "json_date_key" => date_key: String = "date",
        /// How the time is written.
        "json_date_format" => date_format: DateFormat = "iso8601",
        /// How objects are compressed, which their `Content-Encoding` says too.
        "compression" => packing: Filled<Packing> = "none",
        /// The objects' `Content-Type`.
        "content_type" => content_type: Filled<String> = "",
        /// The objects' canned ACL, such as `bucket-owner-full-control`.
        "canned_acl" => acl: Filled<String> = "",
        /// The objects' storage class, such as `STANDARD_IA`.
        "storage_class" => storage_class: Filled<String> = "",
        /// Whether uploads carry `Content-MD5`, as Object Lock demands.
        "send_content_md5" => sends_md5: bool = "off",
        /// Where Fluent Bit kept its buffers. What it left there is delivered; Skidway's own are in the state folder.
        "store_dir" => store_dir: Filled<PathBuf> = "/tmp/fluent-bit/s3",
    }
    no_effect: [
        "upload_chunk_size", "store_dir_limit_size", "preserve_data_ordering", "retry_exhausted_action",
        "quarantine_dir_limit_size", "port", "blob_database_file", "part_size", "file_delivery_attempt_limit",
        "part_delivery_attempt_limit", "upload_parts_timeout", "upload_part_freshness_limit",
    ],
    refused: ["authorization_endpoint_*" => "requests are signed with AWS credentials"],
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (options, access) = (build.options::<S3Options>(), FluentBitAccess::read(build, "S3"));
    let (options, access) = (options?, access?);
    let Some(format) = options.key_format.strip_prefix('/') else {
        return Err(build.error_at("s3_key_format", "`s3_key_format` must start with a slash"));
    };
    if options.file_size < Size(1_000_000) {
        return Err(build.error_at("total_file_size", "`total_file_size` must be at least 1M"));
    }
    if options.format == Format::Otlp && options.log_key.0.is_some() {
        return Err(build.error_at("log_key", "`log_key` doesn't go with `format otlp_json`"));
    }
    let Some(name) = &options.bucket.0 else { return Ok(Incomplete::output(build, "bucket")) };
    let region = options.region.0.clone().or_else(Region::from_environment).unwrap_or_default();
    let endpoint = access.endpoint.clone().unwrap_or_else(|| Endpoint::regional("s3", &region));
    let (format, compression) = (key_format(format, &options.delimiters), options.compression());
    let folder = options.store_dir.0.clone().unwrap_or_default().join(name);
    let spec = Spec {
        keys: ChunkKeys { tag: true, ..ChunkKeys::default() },
        batching: Batching {
            mixes_tags: true,
            max_size: options.file_size.0,
            wait: Some(options.timeout),
            ..Batching::default()
        },
        compression,
        suffix_below: match () {
            () if options.is_static || format.is_unique() || format.has_index() => 0,
            () if options.puts || options.file_size.0 < 2 * SMALLEST_PART => usize::MAX,
            () => SMALLEST_PART,
        },
        warns_after: None,
    };
    let upload = upload::Spec {
        format,
        indexes: Indexes::running(build, folder.join("sequence/index_metadata")),
        headers: fixed_headers([
            ("content-type", options.content_type.0.as_deref()),
            ("content-encoding", compression.map(Compression::name)),
            ("x-amz-acl", options.acl.0.as_deref()),
            ("x-amz-storage-class", options.storage_class.0.as_deref()),
        ]),
        metadata: Vec::new(),
        checksum: options.sends_md5.then_some(Checksum::Md5),
        looks_first: true,
        overwrites: None,
        creates_bucket: false,
        log: build.instance.log.clone(),
    };
    let uploader = Uploader::new(Bucket::new(&endpoint, Some(name), region, access, &build.instance.log), upload);
    let content = options.content(build.environment.json_writer());
    Ok(Box::new(S3 { uploader, content, spec, store_dir: store_dir::claim(build, folder), lifecycle: None }))
}

impl S3Options {
    fn compression(&self) -> Option<Compression> {
        match self.packing.0? {
            Packing::None => None,
            Packing::Gzip => Some(Compression::Gzip),
            Packing::Zstd => Some(Compression::Zstd),
            Packing::Snappy => Some(Compression::Snappy),
        }
    }

    fn content(&self, writer: Writer) -> Content {
        let date = (bool::parse(&self.date_key) != Ok(false)).then_some((&*self.date_key, self.date_format));
        match &self.log_key.0 {
            Some(key) => Content::Field(key.clone(), writer),
            None if self.format == Format::Otlp => Content::Otlp,
            None => Content::Json(Encoder::new(Layout::Stream, date, writer)),
        }
    }
}

/// The time is formatted piece by piece, so a `%` in a tag stays as it is.
fn key_format(text: &str, delimiters: &str) -> KeyFormat {
    let literal = |text: &str| Piece::Time(Box::new(Strftime::new(text, TimeZone::UTC)));
    let mut runs = text.split('$');
    let mut pieces = Vec::from_iter(runs.next().map(literal));
    for run in runs {
        let (piece, name) = match run.as_bytes() {
            [b'T', b'A', b'G', b'[', digit @ b'0'..=b'9', b']', ..] => {
                (Piece::TagPart { position: (digit - b'0').into(), delimiters: delimiters.chars().collect() }, "TAG[0]")
            }
            _ if run.starts_with("TAG") => (Piece::Tag, "TAG"),
            _ if run.starts_with("UUID") => (Piece::Letters, "UUID"),
            _ if run.starts_with("INDEX") => (Piece::Index(IndexFormat::PLAIN), "INDEX"),
            _ => (Piece::Text("$".into()), ""),
        };
        pieces.extend([piece, literal(&run[name.len()..])]);
    }
    KeyFormat(pieces)
}

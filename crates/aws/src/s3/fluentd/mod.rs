mod names;
mod place;

use skidway_fluentd_base::{
    BUFFER, Bool, Buffer, Destination, FORMAT, Format, Hash, INJECT, Inject, OutputPlugin, Seconds, text_of,
};
use skidway_http::HeaderMap;
use skidway_net::compression::Compression;
use skidway_options::{Filled, Options, Reported, Secret, choice, options};
use skidway_plugin::{Batching, Build};

use self::names::{KeyOptions, Names};
use self::place::{BucketOptions, SourceOptions};
use super::bucket::{Checksum, base64, fixed_headers};
use super::index::Indexes;
use super::overwrite::Overwrites;
use super::upload::{self, Uploader};
use super::{Content, S3, Spec};
use crate::access::FluentdAccess;
use crate::incomplete::Incomplete;

const MAX_HEX_LENGTH: usize = 16;

pub const PLUGIN: OutputPlugin = OutputPlugin {
    name: "s3",
    help: "Stores records in Amazon S3, or a store like it, by default as gzipped objects for each day.",
    options: &[
        BucketOptions::TABLE,
        KeyOptions::TABLE,
        ObjectOptions::TABLE,
        FluentdAccess::TABLE,
        SourceOptions::TABLE,
        FORMAT,
        INJECT,
        BUFFER,
    ],
    build,
};

choice! {
    enum StoreAs { Gzip = "gzip" | "gzip_command", Zstd = "zstd", Json = "json", Text = "text" | "txt" }
}

options! {
    struct ObjectOptions {
        /// The compression, the extension and the content type. LZO, LZMA2 and Parquet are not supported.
        "store_as" => store_as: StoreAs = "gzip",
        /// The objects' storage class.
        "storage_class" => storage_class: String = "STANDARD",
        /// Whether the class is `REDUCED_REDUNDANCY`.
        "reduced_redundancy" => is_reduced: Bool = "false",
        /// The objects' canned ACL.
        "acl" => acl: Filled<String> = "",
        /// Who gets full control of the objects.
        "grant_full_control" => full_control: Filled<String> = "",
        /// Who may read them.
        "grant_read" => read: Filled<String> = "",
        /// Who may read their ACL.
        "grant_read_acp" => read_acl: Filled<String> = "",
        /// Who may write their ACL.
        "grant_write_acp" => write_acl: Filled<String> = "",
        /// How the store encrypts them: `AES256` or `aws:kms`.
        "use_server_side_encryption" => encryption: Filled<String> = "",
        /// The KMS key for that.
        "ssekms_key_id" => kms_key: Filled<Secret> = "",
        /// The algorithm for a key of your own.
        "sse_customer_algorithm" => customer_algorithm: Filled<String> = "",
        /// That key.
        "sse_customer_key" => customer_key: Filled<Secret> = "",
        /// The objects' tags, as a query such as `a=1&b=2`.
        "tagging" => tagging: Filled<String> = "",
        /// The objects' metadata. Its values may have placeholders and `%{index}`.
        "s3_metadata" => metadata: Hash = "",
        /// Whether uploads carry a checksum, besides the SHA-256 in their signature.
        "compute_checksums" => has_checksum: Bool = "true",
        /// Which one.
        "checksum_algorithm" => checksum: Checksum = "md5",
        /// How old a span may be before its upload gets a warning.
        "warn_for_delay" => warns_after: Option<Seconds>,
    }
    no_effect: ["sse_customer_key_md5", "command_parameter", "<compress>"],
}

fn build(build: &mut Build<'_>) -> Result<Box<Destination>, Reported> {
    let (format, buffer) = (Format::read(build, "@type out_file"), Buffer::read(build, "@arg time\ntimekey 1d"));
    let (bucket, key, object) =
        (build.options::<BucketOptions>(), build.options::<KeyOptions>(), build.options::<ObjectOptions>());
    let (common, sources, inject) =
        (build.options::<FluentdAccess>(), build.options::<SourceOptions>(), Inject::read(build, ""));
    let (format, mut buffer, bucket, key, object, inject) = (format?, buffer?, bucket?, key?, object?, inject?);
    let Some(target) = bucket.lower(build, &common?, &sources?)? else {
        return Ok(Destination::output(Incomplete::output(build, "s3_bucket"), buffer, inject));
    };
    if key.hex_length > MAX_HEX_LENGTH {
        return Err(build.error_at("hex_random_length", format!("`hex_random_length` is at most {MAX_HEX_LENGTH}")));
    }
    if key.overwrites.0 && buffer.lateness.is_some() {
        build
            .warn_at("overwrite", "`overwrite` is ignored: a span takes several objects, and only the last would stay");
    }
    let (compression, extension, content_type) = object.store_as.meaning();
    let names =
        Names { options: &key, keys: &buffer.keys, extension, slice: text_of(build.section, "time_slice_format") };
    let is_usual = build.section.get("s3_object_key_format").is_none();
    let text = if is_usual && !key.looks_first.0 {
        "%{path}/%{time_slice}_%{hms_slice}.%{file_extension}"
    } else {
        &key.format
    };
    let upload = upload::Spec {
        format: names
            .format(text)
            .map_err(|why| build.error_at(if is_usual { "path" } else { "s3_object_key_format" }, why))?,
        indexes: Indexes::for_each_key(),
        headers: object.headers(content_type),
        metadata: names.metadata(&object.metadata).map_err(|why| build.error_at("s3_metadata", why))?,
        checksum: object.has_checksum.0.then_some(object.checksum),
        looks_first: key.looks_first.0,
        overwrites: (key.overwrites.0 && buffer.lateness.is_none()).then(|| Overwrites::new(buffer.batching.wait)),
        creates_bucket: bucket.creates.0 && bucket.checks.0,
        log: build.instance.log.clone(),
    };
    let warns_after = object.warns_after.map(|delay| delay.0);
    let batching = Batching { mixes_tags: true, ..buffer.batching };
    let spec = Spec { keys: buffer.keys.clone(), batching, compression, suffix_below: 0, warns_after };
    format.take_over(build, &mut buffer);
    let (uploader, content) = (Uploader::new(target, upload), Content::Formatted(format));
    let output = S3 { uploader, content, spec, store_dir: None, lifecycle: bucket.lifecycle() };
    Ok(Destination::output(Box::new(output), buffer, inject))
}

impl StoreAs {
    /// The compression, the extension and the content type.
    fn meaning(self) -> (Option<Compression>, &'static str, &'static str) {
        match self {
            StoreAs::Gzip => (Some(Compression::Gzip), "gz", "application/x-gzip"),
            StoreAs::Zstd => (Some(Compression::Zstd), "zst", "application/x-zst"),
            StoreAs::Json => (None, "json", "application/json"),
            StoreAs::Text => (None, "txt", "text/plain"),
        }
    }
}

impl ObjectOptions {
    fn headers(&self, content_type: &str) -> HeaderMap {
        let key = self.customer_key.0.as_ref().map(Secret::expose);
        let key_sum = key.map(|key| Checksum::md5(key.as_bytes()).1);
        fixed_headers([
            ("content-type", Some(content_type)),
            ("x-amz-storage-class", Some(if self.is_reduced.0 { "REDUCED_REDUNDANCY" } else { &self.storage_class })),
            ("x-amz-acl", self.acl.0.as_deref()),
            ("x-amz-grant-full-control", self.full_control.0.as_deref()),
            ("x-amz-grant-read", self.read.0.as_deref()),
            ("x-amz-grant-read-acp", self.read_acl.0.as_deref()),
            ("x-amz-grant-write-acp", self.write_acl.0.as_deref()),
            ("x-amz-server-side-encryption", self.encryption.0.as_deref()),
            ("x-amz-server-side-encryption-aws-kms-key-id", self.kms_key.0.as_ref().map(Secret::expose)),
            ("x-amz-server-side-encryption-customer-algorithm", self.customer_algorithm.0.as_deref()),
            ("x-amz-server-side-encryption-customer-key", key.map(base64).as_deref()),
            ("x-amz-server-side-encryption-customer-key-md5", key_sum.as_ref().and_then(|sum| sum.to_str().ok())),
            ("x-amz-tagging", self.tagging.0.as_deref()),
        ])
    }
}

//! The multipart uploads that Fluent Bit left open in `store_dir`.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use skidway_aws_auth::reply::Fault;
use skidway_http::{HeaderMap, Method, headers};
use skidway_plugin::{Context, Log, Result};

use super::bucket::{Bucket, document, xml_escaped};
use super::inherited::{self, entries};
use super::store_dir::unpack;

/// An upload has at most 10,000 parts.
const MAX_PART_LIST_SIZE: u64 = 16 << 20;
const COMPLETION_TRIES: usize = 60;
const COMPLETION_PAUSE: Duration = Duration::from_secs(10);

/// Completes the open uploads in the background: until then, S3 shows none of the parts that it has.
pub fn settle(folder: &Path, bucket: &Bucket, log: &Log) -> Result<()> {
    let listed = |name| entries(&folder.join(name)).inspect_err(|error| log.error(format_args!("{error:#}")));
    if let count @ 1.. = listed("quarantine").unwrap_or_default().len() {
        log.warn(format_args!("files that Fluent Bit gave up stay in {}/quarantine: {count}", folder.display()));
    }
    let mut open = listed("multipart_upload_metadata").unwrap_or_default();
    if open.is_empty() {
        return Ok(());
    }
    let (mut bucket, log) = (bucket.clone(), log.clone());
    thread::Builder::new().name("s3-uploads".into()).spawn(move || {
        for _ in 0..COMPLETION_TRIES {
            open.retain(|file| {
                let report = |why: &_| log.error(format_args!("the upload in {} stays open: {why:#}", file.display()));
                complete(file, &mut bucket, &log).inspect_err(report).is_err()
            });
            if open.is_empty() {
                break;
            }
            thread::sleep(COMPLETION_PAUSE);
        }
    })?;
    Ok(())
}

fn complete(file: &Path, bucket: &mut Bucket, log: &Log) -> Result<()> {
    let bytes = inherited::read(file, MAX_PART_LIST_SIZE)?;
    let (metadata, content) = unpack(&bytes)?;
    let (key, id) = str::from_utf8(metadata)?.rsplit_once('\n').context("it names no upload")?;
    let mut parts = std::collections::BTreeMap::new();
    for line in str::from_utf8(content)?.lines() {
        let part = line.strip_prefix("part_number=").and_then(|rest| rest.split_once("\tetag="));
        let (number, tag) = part.context("its list of parts is damaged")?;
        parts.insert(number.parse::<u32>()?, xml_escaped(tag));
    }
    let part = |(number, tag)| format!("<Part><PartNumber>{number}</PartNumber><ETag>{tag}</ETag></Part>");
    let body = document("CompleteMultipartUpload", &parts.into_iter().map(part).collect::<String>());
    let (key, query) = (key.strip_prefix('/').unwrap_or(key), format!("?uploadId={}", headers::component(id)));
    let response = bucket.ask(Method::POST, key, &query, HeaderMap::new(), body.into())?;
    // This request can fail after its status has said 200.
    match Fault::of(&response).code.as_str() {
        "" if response.status.is_success() && response.is_whole => {
            log.info(format_args!("completed {key}, which Fluent Bit had left open"));
        }
        "NoSuchUpload" => log.warn(format_args!("Fluent Bit's upload of {key} was completed or aborted earlier")),
        _ => return Err(bucket.error(&response)),
    }
    Ok(fs::remove_file(file)?)
}

//! Storing an object under a key that no other has.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;
use skidway_aws_auth::reply::Fault;
use skidway_fluentd_base::ChunkKey;
use skidway_http::header::{HeaderName, HeaderValue, IF_NONE_MATCH};
use skidway_http::{Bytes, HeaderMap, Method, StatusCode, headers};
use skidway_plugin::{Context, Level, Log, Result, SendError, anyhow};
use skidway_record::Time;

use super::bucket::{Bucket, Checksum};
use super::index::Indexes;
use super::key::{KeyFormat, Subject, confine, letters, set_apart};

/// Past this many lookups, the search for a free index takes longer and longer strides.
const PATIENT_LOOKUPS: usize = 100;
const LONGEST_STRIDE: u64 = 1 << 24;

#[derive(Clone)]
pub struct Spec {
    pub format: KeyFormat,
    pub indexes: Indexes,
    pub headers: HeaderMap,
    pub metadata: Vec<(HeaderName, KeyFormat)>,
    pub checksum: Option<Checksum>,
    /// Whether to ask if a key is taken, which spares an upload and serves where a store ignores conditions.
    pub looks_first: bool,
    /// Whether a key that is taken, and has nothing to vary, is used all the same.
    pub overwrites: bool,
    pub creates_bucket: bool,
    pub log: Log,
}

#[derive(Clone)]
pub struct Uploader {
    pub bucket: Bucket,
    pub spec: Spec,
    knows_conditions: bool,
    hasher: RandomState,
    /// The hash, seed and index of an upload that failed. It may be stored, so its next try takes the same key.
    unsettled: Option<(u64, u128, u64)>,
}

pub struct Object<'a> {
    pub key: &'a ChunkKey,
    pub time: Time,
    pub body: Bytes,
    /// Whether the key ends in Fluent Bit's `-object` and random letters.
    pub has_suffix: bool,
}

#[derive(PartialEq)]
enum Outcome {
    Stored,
    SeenTaken,
    Taken,
}

impl Uploader {
    pub fn new(bucket: Bucket, spec: Spec) -> Uploader {
        Uploader { bucket, spec, knows_conditions: true, hasher: RandomState::default(), unsettled: None }
    }

    /// Gives the key. `Refused` is about the key, so no part of the object would fare better.
    pub fn upload(&mut self, object: &Object<'_>) -> Result<String, SendError> {
        let hash = self.hasher.hash_one((object.key, object.time.seconds(), &object.body));
        let earlier = self.unsettled.take().filter(|(earlier, ..)| *earlier == hash);
        let seed = earlier.map_or_else(|| fastrand::u128(..), |(_, seed, _)| seed);
        let mut subject = Subject { key: object.key, time: object.time, index: 0, seed };
        let (stem, has_index) = (self.spec.format.render(subject), self.spec.format.has_index());
        if has_index {
            subject.index = earlier.map_or_else(|| self.spec.indexes.take(&stem, 0), |(.., index)| index);
        }
        let (mut stride, mut taken, mut tries) = (1, None, 0);
        loop {
            let mut key = self.spec.format.render(subject);
            let mut may_be_taken = !object.has_suffix && !self.spec.format.is_unique();
            if object.has_suffix {
                key = format!("{key}-object{}", letters(subject.seed));
            } else if taken.as_ref() == Some(&key) || stride > LONGEST_STRIDE {
                may_be_taken = false;
                key = if self.spec.overwrites && !has_index { key } else { set_apart(&key, subject.seed) };
            }
            let confined = confine(&key).map_err(|why| SendError::Refused(anyhow!(why)))?;
            let outcome = self.try_key(&confined, may_be_taken, subject, &object.body);
            let outcome = outcome.inspect_err(|_| self.unsettled = Some((hash, subject.seed, subject.index)))?;
            if outcome == Outcome::Stored {
                return Ok(confined);
            }
            (taken, tries) = (Some(key), tries + 1);
            if has_index {
                subject.index = self.spec.indexes.take(&stem, subject.index.saturating_add(stride));
            } else {
                subject.seed = fastrand::u128(..);
            }
            if outcome == Outcome::Taken || tries > PATIENT_LOOKUPS {
                stride *= 2;
            }
        }
    }

    fn try_key(
        &mut self,
        key: &str,
        may_be_taken: bool,
        subject: Subject<'_>,
        body: &Bytes,
    ) -> Result<Outcome, SendError> {
        let mut lookup = None;
        if may_be_taken && self.spec.looks_first {
            lookup = Some(self.bucket.ask(Method::HEAD, key, "", self.lookup_headers(), Bytes::new())?.status);
        }
        if lookup == Some(StatusCode::OK) {
            return Ok(Outcome::SeenTaken);
        }
        let mut headers = self.spec.headers.clone();
        headers.extend(self.spec.checksum.map(|checksum| checksum.header(body)));
        for (name, format) in &mut self.spec.metadata {
            headers.insert(name.clone(), headers::value(format.render(subject).trim().as_bytes()));
        }
        let outcome = self.put(key, may_be_taken, headers, body)?;
        // Credentials that may write often may not read.
        self.spec.looks_first &= lookup != Some(StatusCode::FORBIDDEN);
        Ok(outcome)
    }

    /// An object under a customer's key can't be looked up without that key.
    fn lookup_headers(&self) -> HeaderMap {
        let needed = self.spec.headers.iter().filter(|(name, _)| name.as_str().contains("-customer-"));
        needed.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    fn put(&mut self, key: &str, may_be_taken: bool, headers: HeaderMap, body: &Bytes) -> Result<Outcome, SendError> {
        let mut may_create = self.spec.creates_bucket;
        loop {
            let (is_conditional, mut headers) = (may_be_taken && self.knows_conditions, headers.clone());
            headers.extend(is_conditional.then_some((IF_NONE_MATCH, HeaderValue::from_static("*"))));
            let response = self.bucket.ask(Method::PUT, key, "", headers, body.clone())?;
            if response.status.is_success() {
                return Ok(Outcome::Stored);
            }
            match (response.status.as_u16(), Fault::of(&response).code.as_str()) {
                (412, _) | (_, "ConditionalRequestConflict") if is_conditional => return Ok(Outcome::Taken),
                (501, _) if is_conditional => {
                    self.knows_conditions = false;
                    self.spec
                        .log
                        .warn("the store has no conditional writes; give keys a random part if others write here");
                }
                (_, "NoSuchBucket") if std::mem::take(&mut may_create) => {
                    self.bucket.create().context("can't create the bucket")?;
                    self.spec.log.sparingly(Level::Info, "created the bucket");
                }
                (413, _) | (_, "EntityTooLarge") => return Err(SendError::TooLarge(self.bucket.error(&response))),
                (_, "KeyTooLongError" | "InvalidURI" | "InvalidObjectName" | "XMinioInvalidObjectName") => {
                    return Err(SendError::Refused(self.bucket.error(&response)));
                }
                // S3 doesn't read objects, so no other error is the records' fault, whatever its status.
                _ => return Err(SendError::Retry(self.bucket.error(&response))),
            }
        }
    }
}

//! Storing an object under a key that no other has.

use std::hash::BuildHasher;
use std::time::Instant;

use foldhash::quality::RandomState;
use md5::{Digest, Md5};
use skidway_aws_auth::hex;
use skidway_aws_auth::reply::Fault;
use skidway_fluentd_base::ChunkKey;
use skidway_http::client::Response;
use skidway_http::header::{ETAG, HeaderName, HeaderValue, IF_NONE_MATCH};
use skidway_http::{Bytes, HeaderMap, Method, StatusCode, headers};
use skidway_plugin::{Context, Level, Log, Result, SendError, anyhow};
use skidway_record::Time;

use super::bucket::{Bucket, Checksum};
use super::index::Indexes;
use super::key::{KeyFormat, Subject, confine, letters, set_apart};
use super::overwrite::Overwrites;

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
    /// When a key that is taken, and has nothing to vary, is used all the same.
    pub overwrites: Option<Overwrites>,
    pub creates_bucket: bool,
    pub log: Log,
}

#[derive(Clone)]
pub struct Uploader {
    pub bucket: Bucket,
    pub spec: Spec,
    knows_conditions: bool,
    hasher: RandomState,
    unsettled: Option<Unsettled>,
}

/// An upload that failed. It may be stored, so its next try takes the same key.
#[derive(Clone)]
struct Unsettled {
    hash: u64,
    seed: u128,
    index: u64,
    may_overwrite: bool,
    attempt: Attempt,
}

#[derive(Clone)]
struct Attempt {
    key: String,
    may_be_taken: bool,
    /// Whether the object was sent while the key was seen to be free. The same bytes there are then this upload's.
    was_free: bool,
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
        let earlier = self.unsettled.take().filter(|earlier| earlier.hash == hash);
        let seed = earlier.as_ref().map_or_else(|| fastrand::u128(..), |earlier| earlier.seed);
        let mut subject = Subject { key: object.key, time: object.time, index: 0, seed };
        let (stem, has_index) = (self.spec.format.render(subject), self.spec.format.has_index());
        if has_index {
            subject.index = earlier.as_ref().map_or_else(|| self.spec.indexes.take(&stem, 0), |earlier| earlier.index);
        }
        let claim = || !has_index && self.spec.overwrites.as_ref().is_some_and(|it| it.claim(&stem, Instant::now()));
        let may_overwrite = earlier.as_ref().map_or_else(claim, |earlier| earlier.may_overwrite);
        let (mut resumed, mut stride, mut taken, mut tries) = (earlier.map(|earlier| earlier.attempt), 1, None, 0);
        loop {
            let mut key = self.spec.format.render(subject);
            let mut may_be_taken = !object.has_suffix && !self.spec.format.is_unique();
            if object.has_suffix {
                key = format!("{key}-object{}", letters(subject.seed));
            } else if taken.as_ref() == Some(&key) || stride > LONGEST_STRIDE {
                may_be_taken = false;
                key = if may_overwrite { key } else { set_apart(&key, subject.seed) };
            }
            let confined = confine(&key).map_err(|why| SendError::Refused(anyhow!(why)))?;
            let mut attempt = resumed.take().unwrap_or(Attempt { key: confined, may_be_taken, was_free: false });
            let outcome = match self.try_key(&mut attempt, subject, &object.body) {
                Ok(Outcome::Stored) => return Ok(attempt.key),
                Ok(outcome) => outcome,
                Err(error) => {
                    let Subject { seed, index, .. } = subject;
                    self.unsettled = Some(Unsettled { hash, seed, index, may_overwrite, attempt });
                    return Err(error);
                }
            };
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

    fn try_key(&mut self, attempt: &mut Attempt, subject: Subject<'_>, body: &Bytes) -> Result<Outcome, SendError> {
        let Attempt { key, may_be_taken, was_free } = attempt;
        let (may_be_stored, mut lookup) = (*was_free, None);
        if *may_be_taken && self.spec.looks_first && !may_be_stored {
            lookup = Some(self.look_up(key)?.status);
            *was_free = lookup == Some(StatusCode::NOT_FOUND);
        }
        if lookup == Some(StatusCode::OK) {
            return Ok(Outcome::SeenTaken);
        }
        if may_be_stored && let Some(outcome) = self.what_is_at(key, body)? {
            return Ok(outcome);
        }
        let mut headers = self.spec.headers.clone();
        headers.extend(self.spec.checksum.map(|checksum| checksum.header(body)));
        for (name, format) in &mut self.spec.metadata {
            headers.insert(name.clone(), headers::value(format.render(subject).trim().as_bytes()));
        }
        let outcome = self.put(key, *may_be_taken, headers, body)?;
        if may_be_stored && outcome == Outcome::Taken {
            // The first try may have landed since the lookup.
            return Ok(self.what_is_at(key, body)?.unwrap_or(outcome));
        }
        // Credentials that may write often may not read.
        self.spec.looks_first &= lookup != Some(StatusCode::FORBIDDEN);
        Ok(outcome)
    }

    /// `None` if nothing is seen there. Unless a KMS or customer's key encrypts it, an object's ETag is its MD5.
    fn what_is_at(&mut self, key: &str, body: &Bytes) -> Result<Option<Outcome>> {
        let found = self.look_up(key)?;
        if found.status.is_server_error() {
            return Err(self.bucket.error(&found));
        }
        let tag = found.headers.get(ETAG).and_then(|tag| tag.to_str().ok());
        let is_ours = tag.is_some_and(|tag| tag.trim_matches('"').eq_ignore_ascii_case(&hex(&Md5::digest(body))));
        Ok((found.status == StatusCode::OK).then_some(if is_ours { Outcome::Stored } else { Outcome::SeenTaken }))
    }

    /// An object under a customer's key can't be looked up without that key.
    fn look_up(&mut self, key: &str) -> Result<Response> {
        let needed = self.spec.headers.iter().filter(|(name, _)| name.as_str().contains("-customer-"));
        let headers = needed.map(|(name, value)| (name.clone(), value.clone())).collect();
        self.bucket.ask(Method::HEAD, key, "", headers, Bytes::new())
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
                (413, _) | (_, "EntityTooLarge") => {
                    // The halves would replace each other.
                    self.spec.overwrites = None;
                    return Err(SendError::TooLarge(self.bucket.error(&response)));
                }
                (_, "KeyTooLongError" | "InvalidURI" | "InvalidObjectName" | "XMinioInvalidObjectName") => {
                    return Err(SendError::Refused(self.bucket.error(&response)));
                }
                // S3 doesn't read objects, so no other error is the records' fault, whatever its status.
                _ => return Err(SendError::Retry(self.bucket.error(&response))),
            }
        }
    }
}

//! The calls to CloudWatch Logs.

use serde_json::{Value, json};
use skidway_aws_auth::reply::Fault;
use skidway_aws_auth::{Endpoint, Region, Signer};
use skidway_http::client::{Client, ClientSpec, Request};
use skidway_http::header::{CONTENT_TYPE, HeaderValue, USER_AGENT};
use skidway_http::{Bytes, HeaderMap, Method, headers};
use skidway_plugin::{Build, Error, Level, Log, Result, Stop, anyhow};

use crate::access::Access;

#[derive(Clone)]
pub struct Spec {
    client: ClientSpec,
    signer: Signer,
    path: String,
    pub headers: HeaderMap,
    pub creates_groups: bool,
    pub creates_streams: bool,
    pub log: Log,
    pub stop: Stop,
}

impl Spec {
    /// It creates nothing.
    pub fn new(region: Region, access: Access, build: &Build<'_>) -> Spec {
        let endpoint = access.endpoint.unwrap_or_else(|| Endpoint::regional("logs", &region));
        let headers = [(CONTENT_TYPE, "application/x-amz-json-1.1"), (USER_AGENT, "Skidway")];
        Spec {
            client: access.route.client_spec(&endpoint),
            signer: Signer::new("logs", region, access.source, access.sts_route).logging_to(&build.instance.log),
            path: format!("{}/", endpoint.path),
            headers: headers.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect(),
            creates_groups: false,
            creates_streams: false,
            log: build.instance.log.clone(),
            stop: build.environment.stop.clone(),
        }
    }
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Place {
    pub group: String,
    pub stream: String,
}

/// What a group is created with.
#[derive(Clone, Default)]
pub struct GroupSettings {
    pub days: Option<u32>,
    pub class: Option<&'static str>,
    pub tags: serde_json::Map<String, Value>,
}

pub enum Trouble {
    /// The group or the stream isn't there.
    Missing(Error),
    /// The service will never take this call.
    Invalid(Error),
    /// The credentials are good, but not for this call.
    Denied(Error),
    Exists,
    /// Throttling, credentials, an outage, or anything unknown.
    Passing(Error),
}

impl Trouble {
    pub fn reason(&self) -> String {
        match self {
            Trouble::Missing(why) | Trouble::Invalid(why) | Trouble::Denied(why) | Trouble::Passing(why) => {
                format!("{why:#}")
            }
            Trouble::Exists => "it exists already".into(),
        }
    }

    /// What is new takes a moment to show.
    pub fn if_just_created(self) -> Trouble {
        match self {
            Trouble::Missing(why) => Trouble::Passing(why),
            other => other,
        }
    }
}

pub struct Api {
    pub spec: Spec,
    client: Client,
    /// Groups that were created, and whose days of retention are yet to be set.
    owed: Vec<(String, u32)>,
}

impl Api {
    pub fn new(spec: Spec) -> Api {
        Api { client: Client::new(spec.client.clone()), spec, owed: Vec::new() }
    }

    pub fn check(&self) -> Result<()> {
        self.client.check()
    }

    /// The service gives most errors the status 400, so their type decides.
    pub fn call(&mut self, action: &str, body: Bytes) -> Result<Vec<u8>, Trouble> {
        let mut headers = self.spec.headers.clone();
        headers.insert("x-amz-target", headers::value(format!("Logs_20140328.{action}").as_bytes()));
        let target = self.spec.path.parse().map_err(|why| Trouble::Passing(anyhow!("bad endpoint: {why}")))?;
        let response = self.spec.signer.send(&mut self.client, Request { method: Method::POST, target, headers, body });
        let response = response.map_err(Trouble::Passing)?;
        if response.status.is_success() {
            let flaw = match response.body.trim_ascii_start() {
                // The rest may have named events that were rejected.
                _ if !response.is_whole => "broke off",
                [] | [b'{', ..] => return Ok(response.body),
                _ => "is not JSON, so it is not from CloudWatch Logs",
            };
            return Err(Trouble::Passing(anyhow!("the answer from {} {flaw}", self.client.address())));
        }
        let fault = Fault::of(&response);
        let error = anyhow!("{} answered {action} with {fault}", self.client.address());
        Err(match (fault.status.as_u16(), fault.code.as_str()) {
            (_, "ResourceNotFoundException") => Trouble::Missing(error),
            (_, "ResourceAlreadyExistsException") => Trouble::Exists,
            (_, "AccessDeniedException" | "AccessDenied") => Trouble::Denied(error),
            (413, _) | (_, "InvalidParameterException" | "ValidationException") => Trouble::Invalid(error),
            _ => Trouble::Passing(error),
        })
    }

    /// Whether it was this call that created it.
    fn create(&mut self, action: &str, body: &Value) -> Result<bool, Trouble> {
        match self.call(action, body.to_string().into()) {
            Err(Trouble::Exists) => Ok(false),
            result => result.map(|_| true),
        }
    }

    /// Creates the group too, if it is missing and that is allowed.
    pub fn create_stream(&mut self, place: &Place, settings: impl FnOnce() -> GroupSettings) -> Result<(), Trouble> {
        let body = json!({"logGroupName": place.group, "logStreamName": place.stream});
        match self.create("CreateLogStream", &body) {
            Err(Trouble::Missing(_)) if self.spec.creates_groups => {
                self.create_group(&place.group, settings())?;
                self.create("CreateLogStream", &body).map(drop).map_err(Trouble::if_just_created)
            }
            result => result.map(drop),
        }
    }

    fn create_group(&mut self, name: &str, settings: GroupSettings) -> Result<(), Trouble> {
        let mut body = json!({"logGroupName": name});
        if let Some(class) = settings.class {
            body["logGroupClass"] = class.into();
        }
        if !settings.tags.is_empty() {
            body["tags"] = settings.tags.into();
        }
        // Owed from here on, as the group may be created without an answer coming.
        if let Some(days) = settings.days.filter(|_| self.owed.iter().all(|(owed, _)| owed != name)) {
            self.owed.push((name.into(), days));
        }
        if self.create("CreateLogGroup", &body)? {
            self.spec.log.info(format_args!("created the log group {name}"));
        }
        Ok(())
    }

    /// A failure holds up no record.
    pub fn set_retention(&mut self) {
        while let Some((name, days)) = self.owed.pop() {
            let body = json!({"logGroupName": name, "retentionInDays": days});
            let Err(trouble) = self.call("PutRetentionPolicy", body.to_string().into()) else { continue };
            self.spec
                .log
                .sparingly(Level::Warn, format_args!("can't set the retention of {name}: {}", trouble.reason()));
            if matches!(trouble, Trouble::Passing(_)) {
                return self.owed.push((name, days));
            }
        }
    }
}

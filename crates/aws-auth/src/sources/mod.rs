//! Where credentials come from.

mod metadata;
mod process;
mod profile;
mod sts;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use skidway_plugin::{Context, Result, bail, ensure};

pub use self::sts::Role;
use crate::variables::Variables;
use crate::{Credentials, Endpoint, Region, Route};

#[derive(Clone)]
pub enum Source {
    /// The first that is set up of: the environment's keys, a profile, a web identity, and [`Source::Platform`].
    Chain {
        profile: Option<String>,
        sts_endpoint: Option<Endpoint>,
    },
    Keys(Credentials),
    /// That profile alone, perhaps from another credentials file.
    Profile {
        name: Option<String>,
        file: Option<PathBuf>,
    },
    /// A command line that prints credentials.
    Process(String),
    /// The container's endpoint if the environment names one, else the instance's metadata service.
    Platform {
        instance_endpoint: Option<Endpoint>,
    },
    Role {
        role: Box<Role>,
        base: Box<Source>,
    },
    /// Without a file, that of `AWS_WEB_IDENTITY_TOKEN_FILE`.
    WebIdentity {
        role: Box<Role>,
        token_file: Option<PathBuf>,
    },
}

impl Default for Source {
    fn default() -> Source {
        Source::standard(None, None, None)
    }
}

impl Source {
    /// The chain, then perhaps a role.
    pub fn standard(profile: Option<&str>, sts_endpoint: Option<Endpoint>, role: Option<Role>) -> Source {
        let chain = Source::Chain { profile: profile.map(Into::into), sts_endpoint: sts_endpoint.clone() };
        match role {
            Some(role) => chain.assuming(Role { endpoint: sts_endpoint, ..role }),
            None => chain,
        }
    }

    pub fn assuming(self, role: Role) -> Source {
        Source::Role { role: Box::new(role), base: Box::new(self) }
    }
}

pub struct Finder {
    pub variables: Variables,
    pub region: Region,
    pub route: Route,
}

impl Finder {
    pub fn fetch(&self, source: &Source) -> Result<Credentials> {
        match source {
            Source::Chain { profile, sts_endpoint } => self.chain(profile.as_deref(), sts_endpoint.as_ref()),
            Source::Keys(keys) => {
                ensure!(!keys.key_id.is_empty() && !keys.secret.is_empty(), "the config has half an access key");
                Ok(keys.clone())
            }
            Source::Profile { name, file } => {
                let name = self.profile_name(name.as_deref());
                let found = self.profile(name, file.as_deref(), None)?;
                found.with_context(|| format!("there is no profile `{name}` with credentials"))
            }
            Source::Process(command) => process::run(command),
            Source::Platform { instance_endpoint } => self.platform(instance_endpoint.as_ref()),
            Source::Role { role, base } => self.assume(role, &self.fetch(base)?),
            Source::WebIdentity { role, token_file } => {
                let file =
                    token_file.as_deref().or(self.token_file()).context("no web identity token file is named")?;
                self.assume_with_token(role, file)
            }
        }
    }

    /// A source that is set up and fails is an error: going on would write under another identity.
    fn chain(&self, profile: Option<&str>, sts_endpoint: Option<&Endpoint>) -> Result<Credentials> {
        if let Some(keys) = self.environment()? {
            return Ok(keys);
        }
        let name = self.profile_name(profile);
        if let Some(found) = self.profile(name, None, sts_endpoint)? {
            return Ok(found);
        }
        if let Some(file) = self.token_file() {
            let arn = self.variables.get("AWS_ROLE_ARN").context("AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN")?;
            let session_name = self.variables.get("AWS_ROLE_SESSION_NAME").map(Into::into);
            let role = Role { session_name, endpoint: sts_endpoint.cloned(), ..Role::new(arn) };
            return self.assume_with_token(&role, file);
        }
        self.platform(None).with_context(|| format!("none are in the environment or the profile `{name}`"))
    }

    fn environment(&self) -> Result<Option<Credentials>> {
        keys_in(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"], |name| self.variables.get(name))
    }

    fn profile_name<'a>(&'a self, written: Option<&'a str>) -> &'a str {
        written.or(self.variables.get("AWS_PROFILE")).or(self.variables.get("AWS_DEFAULT_PROFILE")).unwrap_or("default")
    }

    fn token_file(&self) -> Option<&Path> {
        self.variables.get("AWS_WEB_IDENTITY_TOKEN_FILE").map(Path::new)
    }
}

/// The access key in the settings of these names, if there is one.
fn keys_in<'a>([id, secret, token]: [&str; 3], get: impl Fn(&str) -> Option<&'a str>) -> Result<Option<Credentials>> {
    match (get(id), get(secret)) {
        (Some(id), Some(secret)) => Ok(Some(Credentials::new(id, secret, get(token)))),
        (None, None) => Ok(None),
        _ => bail!("only one of {id} and {secret} is set"),
    }
}

/// Tokens are rotated, so their files are read at each use.
fn read_token(file: &Path) -> Result<String> {
    let token = std::fs::read_to_string(file).with_context(|| format!("can't read {}", file.display()))?;
    Ok(token.trim_start_matches('\u{feff}').trim().to_owned())
}

//! The shared config and credentials files.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use skidway_options::{OptionValue, Secret};
use skidway_plugin::{Context, Result, bail, ensure};

use super::{Finder, Role, keys_in, process};
use crate::{Credentials, Endpoint};

type Settings = HashMap<String, String>;
type Profiles = HashMap<String, Settings>;

impl Finder {
    /// `None` if it says nothing of credentials. Only `default` may be missing.
    pub(super) fn profile(
        &self,
        name: &str,
        file: Option<&Path>,
        sts: Option<&Endpoint>,
    ) -> Result<Option<Credentials>> {
        let path = |variable, usual| {
            let at_home = |rest: &str| Some(Path::new(self.variables.get("HOME")?).join(rest));
            let written = self.variables.get(variable).unwrap_or(usual);
            written.strip_prefix("~/").map_or(Some(PathBuf::from(written)), at_home)
        };
        let credentials = file.map(Into::into).or_else(|| path("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials"));
        let mut profiles = Profiles::new();
        for (path, is_config) in [(path("AWS_CONFIG_FILE", "~/.aws/config"), true), (credentials, false)] {
            let Some(path) = path else { continue };
            match std::fs::read(&path) {
                Ok(text) => parse(&String::from_utf8_lossy(&text), is_config, &mut profiles),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
                // A container's user often has a home that isn't its own.
                Err(error) if error.kind() == ErrorKind::PermissionDenied && !path.exists() => {}
                Err(error) => bail!("can't read {}: {error}", path.display()),
            }
        }
        ensure!(name == "default" || profiles.contains_key(name), "there is no profile `{name}`");
        self.resolve(&profiles, &mut vec![name], sts).with_context(|| format!("the profile `{name}`"))
    }

    /// `trail` ends with the profile to use, after those that name it as their source.
    fn resolve<'a>(
        &self,
        profiles: &'a Profiles,
        trail: &mut Vec<&'a str>,
        sts: Option<&Endpoint>,
    ) -> Result<Option<Credentials>> {
        let name = trail[trail.len() - 1];
        let Some(settings) = profiles.get(name) else { return Ok(None) };
        let get = |key: &str| settings.get(key).map(String::as_str).filter(|value| !value.is_empty());
        let keys = keys_in(["aws_access_key_id", "aws_secret_access_key", "aws_session_token"], get)?;
        // The keys of a source profile count before its role.
        let Some(arn) = get("role_arn").filter(|_| trail.len() == 1 || keys.is_none()) else {
            return match (keys, get("credential_process")) {
                (None, Some(command)) => process::run(command).map(Some),
                (None, _) if get("sso_session").or(get("sso_start_url")).is_some() => {
                    bail!("single sign-on is not supported; `credential_process` can stand in for it")
                }
                (keys, _) => Ok(keys),
            };
        };
        let role = Role {
            session_name: get("role_session_name").map(Into::into),
            external_id: get("external_id").and_then(|id| Secret::parse(id).ok()),
            seconds: get("duration_seconds").map(str::parse).transpose().context("bad `duration_seconds`")?,
            endpoint: sts.cloned(),
            ..Role::new(arn)
        };
        let base = match (get("source_profile"), get("credential_source"), get("web_identity_token_file")) {
            (Some(source), ..) if source == name => keys.context("it is its own source, and has no keys")?,
            (Some(source), ..) => {
                ensure!(!trail.contains(&source), "`source_profile` leads back to `{source}`");
                trail.push(source);
                let found = self.resolve(profiles, trail, sts)?;
                found.with_context(|| format!("its source `{source}` has no credentials"))?
            }
            (_, Some(source), _) => self.named_source(source)?,
            (.., Some(file)) => return self.assume_with_token(&role, Path::new(file)).map(Some),
            _ if keys.is_some() => return Ok(keys),
            _ => bail!("`role_arn` needs `source_profile`, `credential_source` or `web_identity_token_file`"),
        };
        self.assume(&role, &base).map(Some)
    }

    fn named_source(&self, source: &str) -> Result<Credentials> {
        match source.to_ascii_lowercase().as_str() {
            "environment" => self.environment()?.context("the environment has no keys"),
            "ec2instancemetadata" => self.instance(None),
            "ecscontainer" => self.platform(None),
            _ => bail!("`credential_source` is not one of Environment, Ec2InstanceMetadata, EcsContainer"),
        }
    }
}

/// Adds to `profiles`. In the config file, a section is `[profile NAME]`.
fn parse(text: &str, is_config: bool, profiles: &mut Profiles) {
    let (mut profile, mut is_nested) = (None, false);
    for line in text.trim_start_matches('\u{feff}').lines() {
        let comment = [" #", " ;", "\t#", "\t;"].iter().filter_map(|mark| line.find(mark)).min();
        let content = line[..comment.unwrap_or(line.len())].trim();
        if let Some((header, _)) = content.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let name = match header.trim().split_once([' ', '\t']) {
                Some(("profile", name)) if is_config => Some(name.trim().trim_matches('"')),
                _ => Some(header.trim()).filter(|name| !is_config || *name == "default"),
            };
            (profile, is_nested) = (name, false);
            if let Some(name) = name {
                profiles.entry(name.into()).or_default();
            }
        } else if let (Some(name), Some((key, value))) = (profile, content.split_once('='))
            && !content.starts_with(['#', ';'])
            && !(is_nested && line.starts_with([' ', '\t']))
        {
            // A key without a value heads indented settings of one service.
            is_nested = value.trim().is_empty();
            profiles.entry(name.into()).or_default().insert(key.trim().to_ascii_lowercase(), value.trim().into());
        }
    }
}

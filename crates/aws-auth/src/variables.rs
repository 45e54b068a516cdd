//! The environment, as a value that tests can make up.

use std::collections::HashMap;

use skidway_net::Authorities;

#[derive(Clone)]
pub struct Variables(pub HashMap<String, String>);

impl Variables {
    pub fn of_process() -> Variables {
        let all = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Variables(all.filter(|(name, _)| name.starts_with("AWS_") || name == "HOME").collect())
    }

    /// A key from a Kubernetes secret often ends in a line feed, and a chart sets what is unused to nothing.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Those that vouch for AWS's services: `AWS_CA_BUNDLE`, else the system's.
    pub fn authorities(&self) -> Authorities {
        Authorities { files: self.get("AWS_CA_BUNDLE").map(Into::into).into_iter().collect(), folder: None }
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

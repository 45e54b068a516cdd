//! A test file's `env`. It goes into the process's own environment, where configs, Lua and Ruby all look.

use std::ffi::{OsStr, OsString};

/// Puts the old values back when it is dropped.
pub(crate) struct Overrides(Vec<(String, Option<OsString>)>);

impl Overrides {
    /// No pipeline may exist when this is made or dropped.
    pub fn new(variables: &[(String, String)]) -> Overrides {
        let old = variables.iter().map(|(name, _)| (name.clone(), std::env::var_os(name))).collect();
        variables.iter().for_each(|(name, value)| set(name, Some(value.as_ref())));
        Overrides(old)
    }
}

impl Drop for Overrides {
    fn drop(&mut self) {
        self.0.iter().for_each(|(name, value)| set(name, value.as_deref()));
    }
}

fn set(name: &str, value: Option<&OsStr>) {
    // SAFETY: with no pipeline there is no other thread that could be in the C library's `getenv`, and Rust's own
    // readers take the lock that these functions do.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

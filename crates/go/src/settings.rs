//! What a plugin may ask about its instance.

use std::ffi::{CStr, CString};

use skidway_options::{Reported, Section};
use skidway_plugin::{Build, Log};

use crate::abi::Role;

/// The keys that Fluent Bit keeps for itself. A plugin that asks for one gets nothing there, and goes by its default.
const KEPT: &str = "name alias log_level log_suppress_interval processors host port ipv6 tls tls.verify \
                    tls.verify_hostname tls.debug tls.vhost tls.ca_path tls.ca_file tls.crt_file tls.key_file \
                    tls.key_passwd tls.min_version tls.max_version tls.ciphers";
const KEPT_OF_INPUTS: &str = "tag routable routes mem_buf_limit listen threaded tls.verify_client_cert storage.type \
                              storage.pause_on_chunks_overlimit";
const KEPT_OF_OUTPUTS: &str = "match match_regex retry_limit workers storage.total_limit_size";
const KEPT_PREFIXES: [&str; 2] = ["net.", "oauth2"];

/// Any value may be a secret, so none is ever shown.
#[derive(Clone)]
pub(crate) struct Settings {
    values: Vec<(String, CString)>,
    pub log: Log,
}

impl Settings {
    pub fn read(build: &mut Build<'_>, role: Role) -> Result<Settings, Reported> {
        let values = visible(build.section, role).map(|(key, text)| {
            let value =
                CString::new(text).map_err(|_| format!("`{key}` holds a NUL, which a plugin can't be given"))?;
            Ok((key.to_owned(), value))
        });
        let values = values.collect::<Result<_, String>>();
        // At the section's start, as an error shows its line.
        let values = values.map_err(|message| build.diagnostics.error(&build.section.place, message))?;
        Ok(Settings { values, log: build.instance.log.clone() })
    }

    /// The first value of a key, in any letter case.
    pub fn get(&self, key: &[u8]) -> Option<&CStr> {
        self.values.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(key)).map(|(_, value)| &**value)
    }
}

fn visible(section: &Section, role: Role) -> impl Iterator<Item = (&str, &str)> {
    let entries = section.entries.iter().filter(move |entry| !is_kept(&entry.key.to_ascii_lowercase(), role));
    entries.filter_map(|entry| Some((entry.key.as_str(), entry.value.items().first()?.as_text()?)))
}

fn is_kept(key: &str, role: Role) -> bool {
    let own = if role == Role::Input { KEPT_OF_INPUTS } else { KEPT_OF_OUTPUTS };
    KEPT.split(' ').chain(own.split(' ')).any(|kept| kept == key)
        || KEPT_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

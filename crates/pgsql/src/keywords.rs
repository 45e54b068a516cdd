//! libpq's connection keywords, from `keyword=value` text and from the environment.

use std::collections::HashMap;

/// The keywords that count, each with its environment variable.
const KNOWN: [(&str, &str); 16] = [
    ("application_name", "PGAPPNAME"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("dbname", "PGDATABASE"),
    ("options", "PGOPTIONS"),
    ("passfile", "PGPASSFILE"),
    ("password", "PGPASSWORD"),
    ("require_auth", "PGREQUIREAUTH"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("sslcert", "PGSSLCERT"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslkey", "PGSSLKEY"),
    ("sslmode", "PGSSLMODE"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("user", "PGUSER"),
];

#[derive(Default)]
pub(crate) struct Keywords(HashMap<&'static str, String>);

impl Keywords {
    pub fn from_environment() -> Keywords {
        Keywords(KNOWN.iter().filter_map(|(keyword, name)| Some((*keyword, std::env::var(name).ok()?))).collect())
    }

    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn set(&mut self, keyword: &'static str, value: Option<&str>) {
        self.0.extend(value.map(|value| (keyword, value.to_owned())));
    }

    /// Errors quote nothing, as a password with a blank in it may be the cause.
    pub fn add_text(&mut self, mut text: &str) -> Result<(), String> {
        while !text.trim_start().is_empty() {
            let (keyword, rest) = text.split_once('=').ok_or("it must be made of `keyword=value` pairs")?;
            let Some((keyword, _)) = KNOWN.iter().find(|(known, _)| *known == keyword.trim()) else {
                return Err(format!("it may hold only these keywords: {}", KNOWN.map(|(known, _)| known).join(", ")));
            };
            let (value, rest) = take_value(rest.trim_start()).ok_or("a quote is never closed")?;
            self.0.insert(keyword, value);
            text = rest;
        }
        Ok(())
    }
}

/// A word or a text in single quotes, with backslash escapes, and what follows it.
fn take_value(text: &str) -> Option<(String, &str)> {
    let quoted = text.strip_prefix('\'');
    let (mut chars, mut value) = (quoted.unwrap_or(text).chars(), String::new());
    while let Some(next) = chars.next() {
        match next {
            '\\' => value.extend(chars.next()),
            '\'' if quoted.is_some() => return Some((value, chars.as_str())),
            _ if quoted.is_none() && next.is_ascii_whitespace() => break,
            _ => value.push(next),
        }
    }
    quoted.is_none().then_some((value, chars.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_quoted_and_escaped() {
        let mut keywords = Keywords::default();
        keywords.add_text(r"sslmode = require password='a \'b' user=c\ d options=''").unwrap();
        let found = ["sslmode", "password", "user", "options"].map(|keyword| keywords.get(keyword));
        assert_eq!(found, [Some("require"), Some("a 'b"), Some("c d"), None]);
    }

    #[test]
    fn errors_show_no_part_of_a_password() {
        for text in ["password=open sesame", "password=open sesame user=a", "password='open sesame"] {
            assert!(!Keywords::default().add_text(text).unwrap_err().contains("sesame"));
        }
    }
}

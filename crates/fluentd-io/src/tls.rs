//! What the TLS options of inputs and outputs have in common.

use std::path::{Path, PathBuf};

use skidway_net::{Authorities, Identity, TlsVersion};
use skidway_options::{Secret, choice};
use skidway_plugin::Build;

choice! {
    pub enum Version { V1_1 = "tls1_1" | "tlsv1_1", V1_2 = "tls1_2" | "tlsv1_2", V1_3 = "tls1_3" | "tlsv1_3" }
}

impl From<Version> for TlsVersion {
    fn from(version: Version) -> TlsVersion {
        match version {
            Version::V1_1 => TlsVersion::V1_1,
            Version::V1_2 => TlsVersion::V1_2,
            Version::V1_3 => TlsVersion::V1_3,
        }
    }
}

pub fn authorities(build: &Build<'_>, files: &[PathBuf]) -> Authorities {
    Authorities { files: files.iter().map(|file| build.environment.find_file(file)).collect(), folder: None }
}

/// Without a file for the key, that of the certificate holds it.
pub fn identity(build: &Build<'_>, certificate: &Path, key: Option<&Path>, password: Option<Secret>) -> Identity {
    let [certificate, key] = [certificate, key.unwrap_or(certificate)].map(|file| build.environment.find_file(file));
    Identity { certificate, key, password }
}

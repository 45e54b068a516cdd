//! The tables of fluent-plugin-kafka.

mod decoder;
mod encoder;
mod hashing;
pub mod input;
pub mod output;

use std::fs;

use skidway_fluentd_base::{Array, Bool, Hash};
use skidway_options::{Entry, OptionValue, Options, Reported, Secret, choice, options};
use skidway_plugin::Build;

use crate::properties::{BROKERS, Properties};

/// The name of the format that keeps tag and time, in place of a parser's or a formatter's.
const FORWARD: &str = "forward";
const NO_KERBEROS: &str = "of the SASL mechanisms, PLAIN and SCRAM are built in, and Kerberos is not";

choice! {
    enum Scram { Sha256 = "sha256", Sha512 = "sha512" }
}

options! {
    struct ClientOptions {
        /// The brokers to ask first, each as `host:port`. By default `localhost:9092`.
        "brokers" => brokers: Option<Array>,
        /// The name by which the brokers know this client.
        "client_id" => client_id: Option<String>,
        /// The seconds that connecting may take.
        "connect_timeout" => connect_timeout: Option<u32>,
        /// The seconds that a request may take.
        "socket_timeout" => socket_timeout: Option<u32>,
        /// Files with the authorities to trust. It turns TLS on.
        "ssl_ca_cert" => authorities: Option<Array>,
        /// Turns TLS on with the system's authorities, if `ssl_ca_cert` names none.
        "ssl_ca_certs_from_system" => trusts_system: Bool = "false",
        /// The file with this client's certificate. It turns TLS on.
        "ssl_client_cert" => certificate: Option<String>,
        /// The file with the certificates that lead from it to an authority.
        "ssl_client_cert_chain" => chain: Option<String>,
        /// The file with its key.
        "ssl_client_cert_key" => key: Option<String>,
        /// The password of that key.
        "ssl_client_cert_key_password" => key_password: Option<Secret>,
        /// Whether a broker's certificate must bear its name.
        "ssl_verify_hostname" => verifies_name: Bool = "true",
        /// The user for SASL.
        "username" => user: Option<String>,
        /// The user's password.
        "password" => password: Option<Secret>,
        /// Signs in with SCRAM, and not with PLAIN.
        "scram_mechanism" => scram: Option<Scram>,
        /// Whether SASL needs TLS. It is on by default, but for the `rdkafka` plugins.
        "sasl_over_ssl" => sasl_needs_tls: Option<Bool>,
    }
    no_effect: ["get_kafka_client_log", "resolve_seed_brokers"],
    refused: [
        "principal" => NO_KERBEROS,
        "keytab" => NO_KERBEROS,
        "service_name" => NO_KERBEROS,
        "sasl_aws_msk_iam_*" => "use SASL/SCRAM or a certificate",
    ],
}

/// The Ruby library under a plugin, on which some defaults depend.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Library {
    RubyKafka,
    Rdkafka,
}

/// Reads a table without the empty values that `"#{ENV['NAME']}"` leaves. An empty switch is on, as ever.
fn read<T: Options>(build: &mut Build<'_>) -> Result<T, Reported> {
    let is_switch = |key: &str| T::TABLE.options.iter().any(|row| row.name() == key && (row.kind)() == Bool::kind());
    let mut section = build.section.clone();
    section.entries.retain(|Entry { key, value, .. }| value.as_text() != Some("") || is_switch(key));
    T::read(&section, build.diagnostics)
}

fn millis(seconds: Option<u32>) -> Option<u64> {
    seconds.map(|seconds| u64::from(seconds) * 1000)
}

fn properties(build: &mut Build<'_>, library: Library, usual_id: &str) -> Result<Properties, Reported> {
    let (options, mut properties) = (read::<ClientOptions>(build)?, Properties::default());
    if options.user.is_some() != options.password.is_some() {
        let (set, unset) = if options.user.is_some() { ("username", "password") } else { ("password", "username") };
        build.warn_at(set, format!("`{set}` is set and `{unset}` is not, so the client doesn't sign in"));
    }
    let has_tls = options.authorities.is_some() || options.certificate.is_some() || options.trusts_system.0;
    let brokers = options.brokers.map_or("localhost:9092".into(), |brokers| brokers.0.join(","));
    // ruby-kafka takes a broker as a URL too.
    properties.set(BROKERS, brokers.replace("kafka+ssl://", "").replace("kafka://", ""));
    properties.set("client.id", options.client_id.as_deref().unwrap_or(usual_id));
    properties.set_if("socket.connection.setup.timeout.ms", millis(options.connect_timeout));
    properties.set_if("socket.timeout.ms", millis(options.socket_timeout));

    if let Some(files) = options.authorities {
        properties.set("ssl.ca.pem", read_files(build, "ssl_ca_cert", files.0)?);
    }
    if let Some(certificate) = options.certificate {
        let files = [certificate].into_iter().chain(options.chain).collect();
        properties.set("ssl.certificate.pem", read_files(build, "ssl_client_cert", files)?);
    }
    properties.set_if("ssl.key.location", options.key);
    properties.set_if("ssl.key.password", options.key_password.as_ref().map(Secret::expose));
    properties.set_if("ssl.endpoint.identification.algorithm", (!options.verifies_name.0).then_some("none"));

    let has_tls = has_tls || brokers.contains("kafka+ssl://");
    let Some((user, password)) = options.user.zip(options.password) else {
        properties.set_if("security.protocol", has_tls.then_some("ssl"));
        return Ok(properties);
    };
    if !has_tls && options.sasl_needs_tls.map_or(library == Library::RubyKafka, |it| it.0) {
        let message = "SASL needs TLS: set `ssl_ca_cert` or `ssl_ca_certs_from_system`, or else `sasl_over_ssl false`";
        return Err(build.error_at("username", message));
    }
    let mechanism = options.scram.map(|hash| if hash == Scram::Sha256 { "SCRAM-SHA-256" } else { "SCRAM-SHA-512" });
    properties.set("security.protocol", if has_tls { "sasl_ssl" } else { "sasl_plaintext" });
    properties.set("sasl.mechanism", mechanism.unwrap_or("PLAIN"));
    properties.set("sasl.username", user);
    properties.set("sasl.password", password.expose());
    Ok(properties)
}

fn read_files(build: &mut Build<'_>, key: &str, paths: Vec<String>) -> Result<String, Reported> {
    let read = |path: String| {
        let bytes = fs::read(&path).map_err(|why| build.error_at(key, format!("can't read {path}: {why}")))?;
        Ok(format!("{}\n", String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}')))
    };
    paths.into_iter().map(read).collect()
}

/// Adds the properties that the user has written under `key`, over all others.
fn add_written(build: &mut Build<'_>, key: &str, written: &Hash<Secret>, to: &mut Properties) -> Result<(), Reported> {
    let mut result = Ok(());
    for (name, value) in &written.0 {
        if let Err(why) = to.set_checked(name, value.expose()) {
            result = Err(build.error_at(key, format!("bad `{key}`: {why}")));
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use skidway_options::{Diagnostics, Section};
    use skidway_plugin::testing::environment;
    use skidway_plugin::{Instance, Level, Log};

    use super::*;

    #[test]
    fn half_a_login_gets_a_warning() {
        let (section, diagnostics) = (&Section::from_lines("kafka2", "username u"), &mut Diagnostics::default());
        let instance = Instance { name: "test".into(), tag: "test".into(), log: Log::new("test", Level::Off) };
        let mut build = Build { section, instance, environment: &mut environment(), diagnostics };
        assert!(properties(&mut build, Library::RubyKafka, "test").is_ok());
        assert!(diagnostics.to_string().contains("`username` is set and `password` is not"));
    }
}

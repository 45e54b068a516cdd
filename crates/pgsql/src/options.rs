//! Fluent Bit's options, and the defaults that it gets from libpq.

use std::path::PathBuf;
use std::time::Duration;

use skidway_formats::json::{DateFormat, Encoder, Layout};
use skidway_net::{Authorities, ClientOptions, ClientTls, ClientTlsOptions, Identity};
use skidway_options::{OptionValue, Options, Reported, Secret, choice, options};
use skidway_plugin::{Build, Output, OutputPlugin};
use skidway_record::json::Writer;

use crate::connect::{Encryption, Server};
use crate::keywords::Keywords;
use crate::output::{Pgsql, Spec};

pub(crate) const PLUGIN: OutputPlugin = OutputPlugin {
    name: "pgsql",
    help: "Writes each record to a PostgreSQL table as a row of `tag`, `time` and `data`, and makes the table if it \
           is missing. Without `tls on`, libpq's `sslmode` decides about TLS, which is used if the server offers it.",
    options: &[PgsqlOptions::TABLE, ClientTlsOptions::TABLE, ClientOptions::TABLE],
    build,
};

options! {
    struct PgsqlOptions {
        /// The server's name or address, or the folder of its Unix socket. Several, with commas between them, are
        /// tried in turn.
        "host" => host: String = "127.0.0.1",
        /// The server's port.
        "port" => port: u16 = "5432",
        /// The database's name, or `keyword=value` pairs as in `connection_options`.
        "database" => database: String = "fluentbit",
        /// The table's name, exactly: letter case counts, and a dot is part of it.
        "table" => table: String = "fluentbit",
        /// Who logs in. Without it, `PGUSER` or the system's user.
        "user" => user: Option<String>,
        /// That user's password. Without it, `PGPASSWORD`, or the one in `PGPASSFILE` or `~/.pgpass`.
        "password" => password: Option<Secret>,
        /// Settings for the session, as in `-c search_path=logs`. Or libpq's `keyword=value` pairs, which override
        /// its environment variables: `application_name`, `connect_timeout`, `dbname`, `options`, `passfile`,
        /// `password`, `sslcert`, `sslkey`, `sslmode`, `sslrootcert` and `user`.
        "connection_options" => connection_options: Option<String>,
        /// The key under which `data` holds the time of the event, in seconds.
        "timestamp_key" => timestamp_key: String = "date",
        /// Whether the server is CockroachDB. `time` is then in UTC, and not in the session's time zone.
        "cockroachdb" => cockroachdb: bool = "off",
    }
    no_effect: ["async", "max_pool_size", "min_pool_size"],
    last_wins: true,
}

choice! {
    enum SslMode {
        Disable = "disable",
        Allow = "allow",
        Prefer = "prefer",
        Require = "require",
        VerifyCa = "verify-ca",
        VerifyFull = "verify-full",
    }
}

fn build(build: &mut Build<'_>) -> Result<Box<dyn Output>, Reported> {
    let (own, tls, net) =
        (build.options::<PgsqlOptions>(), build.options::<ClientTlsOptions>(), build.options::<ClientOptions>());
    let (own, tls, mut net) = (own?, tls?.lower(build)?, net?.lower(build)?);
    // At the section's start, as an error shows its line, and these may hold a password.
    let mut fail = |message: String| build.diagnostics.error(&build.section.place, message);
    let keywords = own.keywords().map_err(&mut fail)?;
    let (encryption, tls) =
        tls.map_or_else(|| libpq_tls(&keywords), |tls| Ok((Encryption::Always, tls))).map_err(&mut fail)?;
    if let Some(text) = keywords.get("connect_timeout") {
        let seconds = u32::parse(text).map_err(|why| fail(format!("bad `connect_timeout`: {why}")))?;
        net.connect_timeout = if seconds > 0 { Duration::from_secs(seconds.into()) } else { net.connect_timeout };
    }
    let user = keywords.get("user").map(str::to_owned).or_else(|| whoami::username().ok());
    let user = user.ok_or_else(|| fail("the pgsql output needs `user`".into()))?;
    let server = Server {
        hosts: own.host.split(',').map(|host| host.trim().to_owned()).collect(),
        port: own.port,
        database: keywords.get("dbname").unwrap_or(&user).to_owned(),
        user,
        password: keywords.get("password").map(str::to_owned),
        password_file: keywords.get("passfile").map(PathBuf::from).or_else(|| in_home(".pgpass")),
        session_options: session_options(&keywords),
        application: keywords.get("application_name").unwrap_or("skidway").to_owned(),
        encryption,
        tls,
        net,
        log: build.instance.log.clone(),
    };
    let encoder = Encoder::new(Layout::Stream, Some((&own.timestamp_key, DateFormat::Double)), Writer::UTF8);
    Ok(Box::new(Pgsql::new(Spec { server, table: own.table, is_cockroach: own.cockroachdb, encoder })))
}

impl PgsqlOptions {
    fn keywords(&self) -> Result<Keywords, String> {
        let mut keywords = Keywords::from_environment();
        if ["postgres://", "postgresql://"].iter().any(|scheme| self.database.starts_with(scheme)) {
            return Err("`database` takes no URI; use `host`, `port`, `user` and `connection_options`".into());
        } else if self.database.contains('=') {
            keywords.add_text(&self.database).map_err(|why| format!("bad `database`: {why}"))?;
        } else {
            keywords.set("dbname", Some(&self.database));
        }
        match self.connection_options.as_deref() {
            Some(text) if !text.starts_with('-') => {
                keywords.add_text(text).map_err(|why| format!("bad `connection_options`: {why}"))?;
            }
            switches => keywords.set("options", switches),
        }
        keywords.set("user", self.user.as_deref());
        keywords.set("password", self.password.as_ref().map(Secret::expose));
        if keywords.get("channel_binding") == Some("require") {
            return Err("`channel_binding=require` is not supported; use `sslmode=verify-full`".into());
        }
        if keywords.get("require_auth").is_some() {
            return Err("`require_auth` (PGREQUIREAUTH) is not supported; use `sslmode=verify-full`".into());
        }
        Ok(keywords)
    }
}

/// `PGTZ` decides what the `time` column holds.
fn session_options(keywords: &Keywords) -> String {
    let zone = std::env::var("PGTZ").ok().filter(|zone| !zone.is_empty() && !zone.eq_ignore_ascii_case("default"));
    let zone = zone.map(|zone| format!("-c TimeZone={}", zone.replace('\\', r"\\").replace(' ', r"\ ")));
    keywords.get("options").map(str::to_owned).into_iter().chain(zone).collect::<Vec<_>>().join(" ")
}

/// As in libpq, a root certificate that is there is used in any mode.
fn libpq_tls(keywords: &Keywords) -> Result<(Encryption, ClientTls), String> {
    let file =
        |keyword, usual| keywords.get(keyword).map(PathBuf::from).or_else(|| in_home(usual).filter(|it| it.exists()));
    let trusts_system = keywords.get("sslrootcert") == Some("system");
    let mode = keywords.get("sslmode").unwrap_or(if trusts_system { "verify-full" } else { "prefer" });
    let mode = SslMode::parse(mode).map_err(|why| format!("bad `sslmode`: {why}"))?;
    if trusts_system && mode != SslMode::VerifyFull {
        return Err("`sslrootcert=system` needs `sslmode=verify-full`".into());
    }
    if mode != SslMode::Disable {
        refuse_unmet_demands(keywords)?;
    }
    let root = file("sslrootcert", ".postgresql/root.crt").filter(|_| !trusts_system);
    if root.is_none() && mode == SslMode::VerifyCa {
        return Err("`sslmode=verify-ca` needs a file in `sslrootcert`".into());
    }
    let verifies = root.is_some() || trusts_system || mode == SslMode::VerifyFull;
    let identity = file("sslcert", ".postgresql/postgresql.crt").map(|certificate| {
        let key = file("sslkey", ".postgresql/postgresql.key").unwrap_or_else(|| certificate.clone());
        Identity { certificate, key, password: None }
    });
    let tls = ClientTls {
        authorities: verifies.then(|| Authorities { files: Vec::from_iter(root), folder: None }),
        checks_name: trusts_system || mode == SslMode::VerifyFull,
        identity,
        ..ClientTls::default()
    };
    let encryption = match mode {
        SslMode::Disable => Encryption::Never,
        SslMode::Allow => Encryption::IfNeeded,
        SslMode::Prefer => Encryption::IfOffered,
        SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => Encryption::Always,
    };
    Ok((encryption, tls))
}

/// To go on without these would be less safe than the user has asked for.
fn refuse_unmet_demands(keywords: &Keywords) -> Result<(), String> {
    if keywords.get("sslcrl").or(keywords.get("sslcrldir")).is_some() {
        return Err("revocation lists (`sslcrl`, `sslcrldir`, PGSSLCRL, PGSSLCRLDIR) are not supported".into());
    }
    match keywords.get("ssl_min_protocol_version").map(str::to_ascii_lowercase).as_deref() {
        None | Some("tlsv1" | "tlsv1.1" | "tlsv1.2") => Ok(()),
        Some(_) => Err("`ssl_min_protocol_version` (PGSSLMINPROTOCOLVERSION) can be at most TLSv1.2; for TLSv1.3, \
                        use `tls on` and `tls.min_version`"
            .into()),
    }
}

fn in_home(path: &str) -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faulty_connection_settings_are_named_without_their_passwords() {
        let faults = [
            ("database postgres://me:sesame@db/logs", "takes no URI"),
            ("connection_options sslmode=sure password=sesame", "bad `sslmode`"),
            ("connection_options gssencmode=require password=sesame", "only these keywords"),
            ("connection_options channel_binding=require", "is not supported"),
            ("connection_options require_auth=scram-sha-256", "PGREQUIREAUTH"),
            ("connection_options sslcrl=root.crl", "PGSSLCRL"),
            ("connection_options ssl_min_protocol_version=TLSv1.3", "tls.min_version"),
            ("connection_options sslrootcert=system sslmode=require", "needs `sslmode=verify-full`"),
        ];
        for (line, expected) in faults {
            let message = skidway_plugin::testing::build(&PLUGIN, line).err().unwrap();
            assert!(message.contains(expected) && !message.contains("sesame"), "{message}");
        }
    }
}

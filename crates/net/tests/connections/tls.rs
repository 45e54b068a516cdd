//! The certificates are made with `openssl`, the way users make theirs.

use std::process::Command;

use super::*;

const CERTIFICATES: &str = r#"
key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout self.key -out self.crt
openssl req -x509 $key -subj /CN=localhost -keyout twin.key -out twin.crt
for name in ca false-ca; do openssl req -x509 $key -subj /CN=Authority -keyout $name.key -out $name.crt; done
issue() {
    name=$1 issuer=$2
    shift 2
    openssl req -new $key -subj /CN=localhost -keyout $name.key |
        openssl x509 -req -CA $issuer.crt -CAkey $issuer.key -set_serial 1 -out $name.crt "$@"
}
echo 'subjectAltName=DNS:logs.example,IP:127.0.0.1' > names
echo 'extendedKeyUsage=clientAuth' > purpose
issue plain ca
issue forged false-ca
issue named ca -extfile names
issue client ca -extfile purpose
openssl pkcs8 -topk8 -in client.key -passout pass:hunter2 -out locked.key
mkdir authorities && cp ca.crt authorities/
printf '\357\273\277' | cat - self.crt | sed 's/$/\r/' > windows.crt
"#;

struct Certificates(tempfile::TempDir);

impl Certificates {
    fn make() -> Certificates {
        let folder = tempfile::tempdir().unwrap();
        let made = Command::new("sh").args(["-ec", CERTIFICATES]).current_dir(&folder).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        Certificates(folder)
    }

    /// In the options, `;` ends a line and `@` is the folder.
    fn options(&self, options: &str) -> String {
        format!("tls on;{options}").replace(';', "\n").replace('@', &format!("{}/", self.0.path().display()))
    }

    fn serve(&self, name: &str, options: &str) -> Lines {
        Lines::serve(listen_spec(
            &self.options(&format!("tls.crt_file @{name}.crt;tls.key_file @{name}.key;{options}")),
        ))
    }

    /// `ok` if a line arrives, else the error.
    fn send(&self, server: &Lines, options: &str) -> String {
        match client(server.port, &self.options(options)).send(b"line\n") {
            Ok(()) => server.events.iter().find(|event| event == "line\n").map(|_| "ok".into()).unwrap(),
            Err(error) => format!("{error:#}"),
        }
    }
}

#[test]
fn a_server_is_accepted_only_with_a_trusted_certificate_for_its_name() {
    let certificates = Certificates::make();
    for (name, options, expected) in [
        ("self", "host localhost;tls.ca_file @self.crt", "ok"),
        ("self", "tls.vhost LocalHost;tls.ca_file @windows.crt;tls.max_version TLSv1.2", "ok"),
        ("self", "tls.ca_file @self.crt", "not valid for name"),
        ("self", "tls.ca_file @self.crt;tls.verify_hostname off", "ok"),
        ("self", "host localhost", "invalid peer certificate"),
        ("self", "tls.verify off", "ok"),
        ("twin", "host localhost;tls.ca_file @self.crt", "invalid peer certificate"),
        ("plain", "host localhost;tls.ca_file @ca.crt", "ok"),
        ("plain", "host localhost;tls.ca_path @authorities;tls.max_version TLSv1.2", "ok"),
        ("forged", "host localhost;tls.ca_file @ca.crt", "invalid peer certificate"),
        ("named", "tls.ca_file @ca.crt", "ok"),
        ("named", "host localhost;tls.ca_file @ca.crt", "not valid for name"),
        ("named", "tls.ca_file @false-ca.crt", "invalid peer certificate"),
        ("client", "host localhost;tls.ca_file @ca.crt", "invalid peer certificate"),
    ] {
        let result = certificates.send(&certificates.serve(name, ""), options);
        assert!(result == expected || expected != "ok" && result.contains(expected), "{name}, {options}: {result}");
    }
}

#[test]
fn a_client_without_a_trusted_certificate_learns_so_before_it_writes() {
    let certificates = Certificates::make();
    let server = certificates.serve("named", "tls.verify_client_cert on;tls.ca_file @ca.crt");
    for (options, is_taken) in [
        ("", false),
        ("tls.crt_file @forged.crt;tls.key_file @forged.key", false),
        ("tls.crt_file @plain.crt;tls.key_file @plain.key", true),
        ("tls.crt_file @client.crt;tls.key_file @locked.key;tls.key_passwd hunter2", true),
    ] {
        for version in ["TLSv1.2", "TLSv1.3"] {
            let result =
                certificates.send(&server, &format!("tls.ca_file @ca.crt;tls.max_version {version};{options}"));
            assert_eq!(result == "ok", is_taken, "{version}, {options}: {result}");
        }
    }
}

#[test]
fn an_unusable_file_stops_the_start_and_is_named() {
    let certificates = Certificates::make();
    for (options, expected) in [
        ("tls.ca_file @absent.crt", "absent.crt: No such file"),
        ("tls.ca_file @ca.key", "holds no PEM certificate"),
        ("tls.crt_file @client.crt;tls.key_file @plain.key", "is not that of the first certificate"),
        ("tls.crt_file @client.crt;tls.key_file @locked.key", "no password is set"),
        (
            "tls.crt_file @client.crt;tls.key_file @locked.key;tls.key_passwd hunter3",
            "locked.key: the password is wrong",
        ),
    ] {
        let error = format!("{:#}", connector(1, &certificates.options(options)).check().unwrap_err());
        assert!(error.contains(expected) && !error.contains("hunter"), "{error}");
    }
}

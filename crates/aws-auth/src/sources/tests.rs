use std::fs;

use skidway_http::client::Request;
use skidway_http::{Bytes, HeaderMap, Method};
use skidway_options::OptionValue;
use skidway_stand_in::{Seen, serve};

use super::*;
use crate::Signer;

const JSON: &str = r#"{"AccessKeyId":"JSON","SecretAccessKey":"s","Token":"t","Expiration":"2099-01-01T00:00:00Z"}"#;

/// The key that the chain finds with these variables, which by default keep it from any metadata service.
fn key(variables: &[(&str, &str)]) -> Result<String, String> {
    let all = [("AWS_EC2_METADATA_DISABLED", "true")].iter().chain(variables);
    let variables = Variables(all.map(|(name, value)| (name.to_string(), value.to_string())).collect());
    let finder = Finder { variables, region: Region::default(), route: Route::default() };
    finder.fetch(&Source::default()).map(|found| found.key_id).map_err(|error| format!("{error:#}"))
}

/// Names each key for its role.
fn sts(seen: &Seen) -> (u16, String) {
    let role = seen.text().split("RoleArn=").nth(1).unwrap().split('&').next().unwrap().to_owned();
    let rest = "<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>";
    (200, format!("<R><AccessKeyId>{role}</AccessKeyId>{rest}<Expiration>2099-01-01T00:00:00Z</Expiration></R>"))
}

fn home(config: &str, credentials: &str) -> tempfile::TempDir {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join(".aws")).unwrap();
    fs::write(home.path().join(".aws/config"), config).unwrap();
    fs::write(home.path().join(".aws/credentials"), credentials).unwrap();
    home
}

#[test]
fn the_environment_comes_before_files_however_they_are_saved() {
    let file =
        "\u{feff}[default] # mine\r\n\r\n;x=y\r\n  AWS_ACCESS_KEY_ID = FILE ; old\r\naws_secret_access_key=s\r\n";
    let home = home("[default]\naws_access_key_id=CONFIG\ns3 =\n  role_arn = nested", file);
    let home = ("HOME", home.path().to_str().unwrap());
    assert_eq!(key(&[home, ("AWS_ACCESS_KEY_ID", "")]).unwrap(), "FILE");
    assert_eq!(key(&[home, ("AWS_ACCESS_KEY_ID", "ENV\n"), ("AWS_SECRET_ACCESS_KEY", "s")]).unwrap(), "ENV");
}

#[test]
fn a_source_that_is_half_set_up_ends_the_search() {
    let folder = home("[profile bare]\n", "[half]\naws_access_key_id=id");
    let (home, (url, _)) = (folder.path().to_str().unwrap(), serve(|_| (200, JSON.into())));
    let with = |variable| key(&[("HOME", home), ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &url), variable]);
    for (variable, words) in [
        (("AWS_PROFILE", "typo"), "there is no profile `typo`"),
        (("AWS_PROFILE", "half"), "only one of aws_access_key_id and"),
        (("AWS_ACCESS_KEY_ID", "id"), "only one of AWS_ACCESS_KEY_ID and"),
        (("AWS_SHARED_CREDENTIALS_FILE", home), "can't read"),
        (("AWS_WEB_IDENTITY_TOKEN_FILE", "token"), "needs AWS_ROLE_ARN"),
    ] {
        assert!(with(variable).is_err_and(|why| why.contains(words)), "{variable:?}");
    }
    for variable in [("AWS_PROFILE", "bare"), ("AWS_PROFILE", "default"), ("HOME", "/dev/null")] {
        assert_eq!(with(variable).unwrap(), "JSON", "{variable:?}");
    }
}

#[test]
fn roles_lead_back_to_a_process_and_a_loop_is_an_error() {
    let config = format!(
        "[profile a]\nrole_arn=A\nsource_profile=b\nexternal_id=x&y\n[profile b]\nrole_arn=B\nsource_profile=c\n\
         [profile c]\ncredential_process=echo '{JSON}'\n\
         [profile x]\nrole_arn=X\nsource_profile=y\n[profile y]\nrole_arn=Y\nsource_profile=x"
    );
    let (home, (url, requests)) = (home(&config, ""), serve(sts));
    let of =
        |name| key(&[("HOME", home.path().to_str().unwrap()), ("AWS_ENDPOINT_URL_STS", &url), ("AWS_PROFILE", name)]);
    assert_eq!(of("a").unwrap(), "A");
    let [first, second] = [(); 2].map(|()| requests.recv().unwrap());
    assert!(first.header("authorization").contains("Credential=JSON/"));
    assert!(second.header("authorization").contains("Credential=B/") && second.text().ends_with("ExternalId=x%26y"));
    assert!(of("x").unwrap_err().contains("leads back to `x`"));
}

#[test]
fn a_web_identity_that_fails_ends_the_search_and_is_not_quoted() {
    let home = home("the.web.token\n", "");
    let file = home.path().join(".aws/config");
    let with = |url: &str| {
        key(&[
            ("AWS_WEB_IDENTITY_TOKEN_FILE", file.to_str().unwrap()),
            ("AWS_ROLE_ARN", "W"),
            ("AWS_ENDPOINT_URL", url),
        ])
    };
    let (url, requests) = serve(sts);
    assert_eq!(with(&url).unwrap(), "W");
    assert!(requests.recv().unwrap().text().ends_with("&WebIdentityToken=the.web.token"));
    let (url, _) = serve(|_| (400, "<Code>InvalidIdentityToken</Code><Message>not the.web.token</Message>".into()));
    assert!(with(&url).unwrap_err().ends_with("InvalidIdentityToken: not ******"));
}

#[test]
fn a_container_shows_its_token() {
    let (home, (url, requests)) = (home("pod-token\n", ""), serve(|_| (200, JSON.into())));
    let (url, file) = (format!("{url}/v1/credentials"), home.path().join(".aws/config"));
    let token = ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", file.to_str().unwrap());
    assert_eq!(key(&[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &url), token]).unwrap(), "JSON");
    let seen = requests.recv().unwrap();
    assert_eq!((&*seen.line, seen.header("authorization")), ("GET /v1/credentials", "pod-token"));
}

#[test]
fn an_instance_is_asked_with_a_session_if_it_gives_one() {
    for (status, session) in [(200, "session"), (405, "")] {
        let (url, requests) = serve(move |seen| match seen.line.rsplit('/').next().unwrap() {
            "token" => (status, "session".into()),
            "" => (200, "node\n".into()),
            _ => (200, JSON.into()),
        });
        let found = key(&[("AWS_EC2_METADATA_SERVICE_ENDPOINT", &url), ("AWS_EC2_METADATA_DISABLED", "false")]);
        assert_eq!(found.unwrap(), "JSON");
        let last = requests.try_iter().last().unwrap();
        assert!(last.line.ends_with("/security-credentials/node"));
        assert_eq!(last.header("x-aws-ec2-metadata-token"), session);
    }
}

#[test]
fn an_echoed_session_token_is_struck() {
    let (url, _) = serve(|seen| (403, format!("expected {}", seen.header("x-amz-security-token"))));
    let source = Source::Keys(Credentials::new("id", "secret", Some("the/token")));
    let signer = Signer::new("es", Region::default(), source, Route::default());
    let request =
        Request { method: Method::GET, target: "/".parse().unwrap(), headers: HeaderMap::new(), body: Bytes::new() };
    let response = signer.send(&mut Route::default().client(&Endpoint::parse(&url).unwrap()), request).unwrap();
    assert_eq!(response.body, b"expected ******");
}

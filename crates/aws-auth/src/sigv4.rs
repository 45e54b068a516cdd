//! Signature Version 4.

use std::fmt::Write;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use ring::{digest, hmac};
use skidway_http::HeaderMap;
use skidway_http::headers::is_framing;

use crate::Credentials;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Proxies change these.
const UNSIGNED: [&str; 4] = ["authorization", "proxy-authorization", "user-agent", "x-amzn-trace-id"];

/// A request as it goes on the wire.
pub struct Message<'a> {
    pub method: &'a str,
    pub path: &'a str,
    pub query: &'a str,
    pub headers: &'a HeaderMap,
    pub body_hash: &'a str,
    /// As in `X-Amz-Date`.
    pub time: &'a str,
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex(digest::digest(&digest::SHA256, bytes).as_ref())
}

/// The value of `Authorization`.
pub fn authorization(message: &Message<'_>, credentials: &Credentials, region: &str, service: &str) -> String {
    let mut names: Vec<_> =
        message.headers.keys().filter(|name| !is_framing(name) && !UNSIGNED.contains(&name.as_str())).collect();
    names.sort_by_key(|name| name.as_str());
    // S3 takes a key as it is; the other services tidy a path, and encode it a second time.
    let path = if service == "s3" { message.path.to_owned() } else { canonical_path(message.path) };
    let mut canonical = format!("{}\n{path}\n{}\n", message.method, canonical_query(message.query));
    for name in &names {
        let values = message.headers.get_all(*name).iter().map(|value| {
            String::from_utf8_lossy(value.as_bytes()).split_ascii_whitespace().collect::<Vec<_>>().join(" ")
        });
        _ = writeln!(canonical, "{name}:{}", values.collect::<Vec<_>>().join(","));
    }
    let names = names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(";");
    _ = write!(canonical, "\n{names}\n{}", message.body_hash);

    let steps = [&message.time[.."YYYYMMDD".len()], region, service, "aws4_request"];
    let scope = steps.join("/");
    let text = format!("AWS4-HMAC-SHA256\n{}\n{scope}\n{}", message.time, sha256_hex(canonical.as_bytes()));
    let signature = steps.into_iter().chain([&*text]).fold(format!("AWS4{}", credentials.secret).into_bytes(), mac);
    let (key_id, signature) = (&credentials.key_id, hex(&signature));
    format!("AWS4-HMAC-SHA256 Credential={key_id}/{scope}, SignedHeaders={names}, Signature={signature}")
}

fn mac(key: Vec<u8>, text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
}

fn canonical_path(path: &str) -> String {
    let mut steps = Vec::new();
    for step in path.split('/') {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop()),
            _ => steps.push(percent_encode(step.as_bytes(), RESERVED).to_string()),
        }
    }
    let end = if path.ends_with('/') && !steps.is_empty() { "/" } else { "" };
    format!("/{}{end}", steps.join("/"))
}

fn canonical_query(query: &str) -> String {
    let encode = |text| percent_encode(&percent_decode_str(text).collect::<Vec<_>>(), RESERVED).to_string();
    let pairs = query.split('&').filter(|pair| !pair.is_empty()).map(|pair| pair.split_once('=').unwrap_or((pair, "")));
    let mut pairs: Vec<_> = pairs.map(|(name, value)| (encode(name), encode(value))).collect();
    pairs.sort();
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join("&")
}

#[cfg(test)]
mod tests {
    use skidway_http::header::HeaderName;

    use super::*;

    /// Method, target, further headers, and signature, from AWS's Signature Version 4 test suite.
    const VECTORS: &[(&str, &str, &[&str], &str)] = &[
        ("GET", "/", &[], "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"),
        ("POST", "/?Param1=value1", &[], "28038455d6de14eafc1f9222cf5aa6f1a96197d7deb8263271d420d138af7f11"),
        ("GET", "/ሴ", &[], "8318018e0b0f223aa2bbf98705b62bb787dc9c0e678f255a891fd03141be5d85"),
        (
            "GET",
            "/?Param2=value2&Param1=value1",
            &[],
            "b97d918cfa904a5beff61c982a1b6f458b799221646efd99d3219ec94cdf2500",
        ),
        (
            "GET",
            "/?Param1=value2&Param1=value1",
            &[],
            "5772eed61e12b33fae39ee5e7012498b51d56abc0abb7c60486157bd471c4694",
        ),
        ("GET", "/?ሴ=bar", &[], "2cdec8eed098649ff3a119c94853b13c643bcf08f8b0a1d91e12c9027818dd04"),
        (
            "GET",
            "/",
            &["My-Header1: value1", "My-Header2: \"a   b   c\""],
            "acc3ed3afb60bb290fc8d2dd0098b9911fcaa05412b367055dee359757a9c736",
        ),
        (
            "GET",
            "/",
            &["My-Header1:value2", "My-Header1:value2", "My-Header1:value1"],
            "c9d5ea9f3f72853aea855b47ea873832890dbdd183b4468f858259531a5138ea",
        ),
        ("POST", "/", &["My-Header1:VALUE1"], "cdbc9802e29d2942e5e10b5bccfdd67c5f22c7c4e8ae67b53629efa58b974b7d"),
        ("GET", "/example1/example2/../..", &[], "5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"),
        ("GET", "//example//", &[], "9a624bd73a37c9a373b5312afbebe7a714a789de108f0bdfe846570885f57e84"),
        ("GET", "/example space/", &[], "652487583200325589f1fba4c7e578f72c47cb61beeca81406b39ddec1366741"),
        ("GET", "/./example", &[], "ef75d96142cf21edca26f06005da7988e4f8dc83a165a80865db7089db637ec5"),
    ];

    #[test]
    fn signatures_are_those_of_the_published_test_suite() {
        let credentials = Credentials::new("AKIDEXAMPLE", "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", None);
        for (method, target, more, signature) in VECTORS {
            let mut headers = HeaderMap::new();
            for line in ["Host:example.amazonaws.com", "X-Amz-Date:20150830T123600Z"].iter().chain(*more) {
                let (name, value) = line.split_once(':').unwrap();
                headers.append(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
            }
            let (path, query) = target.split_once('?').unwrap_or((target, ""));
            let (body_hash, time) = (&sha256_hex(b""), "20150830T123600Z");
            let message = Message { method, path, query, headers: &headers, body_hash, time };
            let found = authorization(&message, &credentials, "us-east-1", "service");
            assert!(found.starts_with("AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/service/aws4_"));
            assert_eq!(found.rsplit('=').next(), Some(*signature), "{method} {target} {more:?}");
        }
    }
}

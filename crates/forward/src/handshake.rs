//! HELO, PING and PONG: each side proves the shared key, and the sender perhaps a password.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ipnet::IpNet;
use ring::digest::{self, SHA512};
use ring::rand::{self, SystemRandom};
use skidway_options::Secret;
use skidway_plugin::{Context, Result, anyhow, bail, ensure};
use skidway_record::msgpack::write;
use skidway_record::{Field, Store, Value};
use subtle::ConstantTimeEq;

use crate::frame::{as_text, bytes_at};

#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub password: Secret,
}

/// What an input asks of its senders.
#[derive(Clone, Debug)]
pub struct Security {
    pub hostname: String,
    pub shared_key: Secret,
    /// If there are any, a sender must be one of them.
    pub users: Vec<User>,
    /// The first that has a sender's address applies.
    pub clients: Vec<KnownClient>,
    pub admits_unknown_clients: bool,
}

#[derive(Clone, Debug)]
pub struct KnownClient {
    pub network: IpNet,
    /// In place of the common one.
    pub shared_key: Option<Secret>,
    /// The users that may come from there; if empty, all.
    pub users: Vec<String>,
}

/// What an output shows its receiver.
#[derive(Clone, Debug)]
pub struct Credentials {
    pub hostname: String,
    pub shared_key: Secret,
    pub user: Option<User>,
}

/// Sixteen bytes, as Fluent Bit expects, and text, for peers that decode strings strictly.
fn salt() -> Result<String> {
    let random = rand::generate::<[u8; 12]>(&SystemRandom::new());
    Ok(STANDARD.encode(random.map_err(|_| anyhow!("the system gives no random numbers"))?.expose()))
}

fn hex_digest(parts: &[&[u8]]) -> Vec<u8> {
    let mut context = digest::Context::new(&SHA512);
    parts.iter().for_each(|part| context.update(part));
    context.finish().as_ref().iter().flat_map(|byte| format!("{byte:02x}").into_bytes()).collect()
}

fn key_proof(salt: &[u8], hostname: &[u8], nonce: &[u8], key: &Secret) -> Vec<u8> {
    hex_digest(&[salt, hostname, nonce, key.expose().as_bytes()])
}

impl User {
    fn proof(&self, salt: &[u8]) -> Vec<u8> {
        hex_digest(&[salt, self.name.as_bytes(), self.password.expose().as_bytes()])
    }
}

/// What follows the name in a message of this name.
pub(crate) fn arguments<'a>(store: &'a Store, message: Value, name: &str) -> Option<&'a [Field]> {
    let Value::Array(items) = message else { return None };
    let (first, rest) = store.fields(items).split_first()?;
    (store.text(as_text(first.value)?) == name.as_bytes()).then_some(rest)
}

fn texts<'a, const COUNT: usize>(store: &'a Store, items: &[Field]) -> Option<[&'a [u8]; COUNT]> {
    let texts: Option<Vec<_>> = items.iter().map(|item| Some(store.text(as_text(item.value)?))).collect();
    texts?.try_into().ok()
}

fn begin(name: &str, argument_count: usize) -> Vec<u8> {
    let mut out = Vec::new();
    write::array_header(&mut out, 1 + argument_count);
    write::string(&mut out, name.as_bytes());
    out
}

fn with_strings(mut out: Vec<u8>, strings: &[&[u8]]) -> Vec<u8> {
    strings.iter().for_each(|string| write::string(&mut out, string));
    out
}

/// The receiver's side of one handshake.
pub(crate) struct Challenge {
    nonce: String,
    user_salt: String,
}

impl Challenge {
    pub fn new() -> Result<Challenge> {
        Ok(Challenge { nonce: salt()?, user_salt: salt()? })
    }

    pub fn helo(&self) -> Vec<u8> {
        let mut out = begin("HELO", 1);
        write::map_header(&mut out, 2);
        with_strings(out, &[b"nonce", self.nonce.as_bytes(), b"auth", self.user_salt.as_bytes()])
    }

    /// The PONG, and the reason if it is a refusal.
    pub fn answer(
        &self,
        security: &Security,
        peer: Option<IpAddr>,
        (store, ping): &(Store, Value),
    ) -> (Vec<u8>, Option<&'static str>) {
        let verdict = self.check(security, peer, store, *ping);
        let mut out = begin("PONG", 4);
        write::boolean(&mut out, verdict.is_ok());
        match verdict {
            Ok(proof) => (with_strings(out, &[b"", security.hostname.as_bytes(), &proof]), None),
            Err(why) => (with_strings(out, &[why.as_bytes(), b"", b""]), Some(why)),
        }
    }

    /// Gives the receiver's own proof.
    fn check(
        &self,
        security: &Security,
        peer: Option<IpAddr>,
        store: &Store,
        ping: Value,
    ) -> Result<Vec<u8>, &'static str> {
        let ping = arguments(store, ping, "PING").and_then(|items| texts(store, items));
        let [hostname, salt, proof, username, password] = ping.ok_or("no PING came; the sender needs a shared key")?;
        let client = security.clients.iter().find(|client| peer.is_some_and(|peer| client.network.contains(&peer)));
        if client.is_none() && !security.admits_unknown_clients {
            return Err("the sender's address is not among the known clients");
        }
        let key = client.and_then(|client| client.shared_key.as_ref()).unwrap_or(&security.shared_key);
        if !bool::from(key_proof(salt, hostname, self.nonce.as_bytes(), key).ct_eq(proof)) {
            return Err("shared_key mismatch");
        }
        let allowed = client.map(|client| &client.users).filter(|names| !names.is_empty());
        let is_sender = |user: &User| {
            bool::from(user.proof(self.user_salt.as_bytes()).ct_eq(password))
                && user.name.as_bytes() == username
                && allowed.is_none_or(|names| names.contains(&user.name))
        };
        if !security.users.is_empty() && !security.users.iter().any(is_sender) {
            return Err("username/password mismatch");
        }
        Ok(key_proof(salt, security.hostname.as_bytes(), self.nonce.as_bytes(), key))
    }
}

/// The sender's side of one handshake.
pub(crate) struct Login<'a> {
    credentials: &'a Credentials,
    salt: String,
    nonce: &'a [u8],
    user_salt: &'a [u8],
}

impl<'a> Login<'a> {
    pub fn new(credentials: &'a Credentials, (store, helo): &'a (Store, Value)) -> Result<Login<'a>> {
        let Some([options]) = arguments(store, *helo, "HELO") else { bail!("the receiver sent no HELO") };
        let [nonce, user_salt] = ["nonce", "auth"].map(|key| bytes_at(store, options.value, key).unwrap_or_default());
        Ok(Login { credentials, salt: salt()?, nonce, user_salt })
    }

    pub fn ping(&self) -> Vec<u8> {
        let Credentials { hostname, shared_key, user } = self.credentials;
        let (salt, hostname) = (self.salt.as_bytes(), hostname.as_bytes());
        let proof = key_proof(salt, hostname, self.nonce, shared_key);
        let user = user.as_ref().filter(|_| !self.user_salt.is_empty());
        let (name, password) = user.map(|user| (user.name.as_bytes(), user.proof(self.user_salt))).unwrap_or_default();
        with_strings(begin("PING", 5), &[hostname, salt, &proof, name, &password])
    }

    pub fn check(&self, (store, pong): &(Store, Value)) -> Result<()> {
        let parts = arguments(store, *pong, "PONG").and_then(<[Field]>::split_first);
        let parts = parts.and_then(|(verdict, rest)| Some((verdict.value, texts(store, rest)?)));
        let (verdict, [reason, hostname, proof]) = parts.context("the receiver sent no PONG")?;
        ensure!(matches!(verdict, Value::Bool(true)), "the receiver refuses: {}", String::from_utf8_lossy(reason));
        let expected = key_proof(self.salt.as_bytes(), hostname, self.nonce, &self.credentials.shared_key);
        ensure!(bool::from(expected.ct_eq(proof)), "the receiver doesn't have the shared key");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use skidway_options::OptionValue;

    use super::*;
    use crate::frame::{MAX_SHORT_MESSAGE, Scanner};

    fn secret(text: &str) -> Secret {
        Secret::parse(text).unwrap()
    }

    fn user(name: &str) -> User {
        User { name: name.into(), password: secret(&name.repeat(2)) }
    }

    fn parse(mut bytes: Vec<u8>) -> (Store, Value) {
        Scanner::new(MAX_SHORT_MESSAGE).take(&mut bytes).unwrap().unwrap()
    }

    #[test]
    fn a_known_client_has_its_own_key_and_users() {
        let client = |network: &str, key: Option<&str>, users: &[&str]| KnownClient {
            network: network.parse().unwrap(),
            shared_key: key.map(secret),
            users: users.iter().map(|name| name.to_string()).collect(),
        };
        let security = Security {
            hostname: "receiver".into(),
            shared_key: secret("common"),
            users: vec![user("ann"), user("bo")],
            clients: vec![client("192.0.2.0/28", Some("own"), &["ann"]), client("192.0.2.0/24", None, &[])],
            admits_unknown_clients: false,
        };
        let refusal = |peer: &str, key, name| {
            let credentials =
                Credentials { hostname: "sender".into(), shared_key: secret(key), user: Some(user(name)) };
            let challenge = Challenge::new().unwrap();
            let helo = parse(challenge.helo());
            let login = Login::new(&credentials, &helo).unwrap();
            let (pong, refusal) = challenge.answer(&security, peer.parse().ok(), &parse(login.ping()));
            assert_eq!(login.check(&parse(pong)).is_err(), refusal.is_some());
            refusal
        };
        assert_eq!(refusal("192.0.2.1", "own", "ann"), None);
        assert_eq!(refusal("192.0.2.99", "common", "bo"), None);
        assert_eq!(refusal("192.0.2.1", "common", "ann"), Some("shared_key mismatch"));
        assert_eq!(refusal("192.0.2.1", "own", "bo"), Some("username/password mismatch"));
        assert!(refusal("198.51.100.1", "common", "ann").unwrap().contains("known clients"));
    }

    #[test]
    fn a_receiver_that_accepts_without_the_key_is_found_out() {
        let credentials = Credentials { hostname: "sender".into(), shared_key: secret("key"), user: None };
        let helo = parse(Challenge::new().unwrap().helo());
        let mut pong = begin("PONG", 4);
        write::boolean(&mut pong, true);
        let pong = parse(with_strings(pong, &[b"", b"receiver", &[b'0'; 128]]));
        let error = Login::new(&credentials, &helo).unwrap().check(&pong).unwrap_err();
        assert_eq!(error.to_string(), "the receiver doesn't have the shared key");
    }
}

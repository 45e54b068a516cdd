//! Certificates and keys from PEM files.

use std::fs;
use std::path::Path;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use skidway_plugin::{Context, Result, anyhow, ensure};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use super::{Authorities, Identity};

fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| format!("can't read {}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(read(path)?.as_bytes()).collect();
    let found = found.with_context(|| format!("{} is not valid PEM", path.display()))?;
    ensure!(!found.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(found)
}

/// The certificates in the file and the folder.
pub fn authorities(authorities: &Authorities) -> Result<Vec<CertificateDer<'static>>> {
    let mut found = authorities.files.iter().map(|file| certificates(file)).collect::<Result<Vec<_>>>()?.concat();
    if let Some(folder) = &authorities.folder {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        found.extend(rustls_native_certs::load_certs_from_paths(None, Some(folder)).certs);
    }
    Ok(found)
}

pub fn certified_key(identity: &Identity, provider: &CryptoProvider) -> Result<CertifiedKey> {
    let (chain_path, key_path) = (identity.certificate.display(), identity.key.display());
    let chain = certificates(&identity.certificate)?;
    let key = private_key(&read(&identity.key)?, identity)
        .and_then(|key| Ok(provider.key_provider.load_private_key(key)?))
        .with_context(|| format!("can't use the key in {key_path}"))?;
    let leaf = Certificate::from_der(&chain[0]).with_context(|| format!("bad certificate in {chain_path}"))?;
    let certified = leaf.tbs_certificate.subject_public_key_info.to_der()?;
    let fits = key.public_key().is_none_or(|public| *public == *certified);
    ensure!(fits, "the key in {key_path} is not that of the first certificate in {chain_path}");
    Ok(CertifiedKey::new(chain, key))
}

/// Errors leave out the parser's words, which may quote the key.
fn private_key(text: &str, identity: &Identity) -> Result<PrivateKeyDer<'static>> {
    const BEGIN: &str = "-----BEGIN ENCRYPTED PRIVATE KEY-----";
    const END: &str = "-----END ENCRYPTED PRIVATE KEY-----";
    ensure!(
        !text.contains("Proc-Type: 4,ENCRYPTED"),
        "it is encrypted in OpenSSL's old format; convert it with `openssl pkcs8 -topk8`"
    );
    let Some(encrypted) = text.find(BEGIN).zip(text.find(END)).and_then(|(from, to)| text.get(from..to + END.len()))
    else {
        return PrivateKeyDer::from_pem_slice(text.as_bytes()).map_err(|_| anyhow!("it holds no PEM private key"));
    };
    let password = identity.password.as_ref().context("it is encrypted, and no password is set")?;
    let (_, document) = pkcs8::Document::from_pem(encrypted).ok().context("it is not valid PEM")?;
    let info = pkcs8::EncryptedPrivateKeyInfo::from_der(document.as_bytes()).context("its encryption is unknown")?;
    let plain = info.decrypt(password.expose()).ok().context("the password is wrong")?;
    Ok(PrivateKeyDer::Pkcs8(plain.as_bytes().to_vec().into()))
}

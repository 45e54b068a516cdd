//! A certificate that is made at the start.

use ring::rand::{self, SystemRandom};
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair};
use rustls::SignatureScheme;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::PrivateKeyDer;
use rustls::sign::CertifiedKey;
use skidway_plugin::{Context, Result};
use x509_cert::der::asn1::{Any, BitString, Ia5String, ObjectIdentifier, OctetString};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::name::Name;
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::{AlgorithmIdentifierOwned, SubjectPublicKeyInfoOwned};
use x509_cert::time::Validity;
use x509_cert::{Certificate, TbsCertificate, Version};

use super::{Generated, files};

const SCHEMES: [(SignatureScheme, &str); 4] = [
    (SignatureScheme::ECDSA_NISTP256_SHA256, "1.2.840.10045.4.3.2"),
    (SignatureScheme::ECDSA_NISTP384_SHA384, "1.2.840.10045.4.3.3"),
    (SignatureScheme::RSA_PKCS1_SHA256, "1.2.840.113549.1.1.11"),
    (SignatureScheme::ED25519, "1.3.101.112"),
];

pub fn certified_key(wanted: &Generated, provider: &CryptoProvider) -> Result<CertifiedKey> {
    let random = SystemRandom::new();
    let pair = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &random).ok().context("no key is made")?;
    let key = provider.key_provider.load_private_key(PrivateKeyDer::Pkcs8(pair.as_ref().to_vec().into()))?;
    let subject: Name = format!("CN={}", wanted.name).parse().context("bad name for the certificate")?;
    let (issuer, issuer_key) = match wanted.issuer.as_ref().map(|it| files::certified_key(it, provider)).transpose()? {
        Some(authority) => (Certificate::from_der(&authority.cert[0])?.tbs_certificate.subject, authority.key),
        None => (subject.clone(), key.clone()),
    };
    let signer = SCHEMES.iter().find_map(|(scheme, oid)| Some((issuer_key.choose_scheme(&[*scheme])?, oid)));
    let (signer, oid) = signer.context("the authority's key can't sign")?;
    let parameters = (signer.scheme() == SignatureScheme::RSA_PKCS1_SHA256).then(Any::null);
    let algorithm = AlgorithmIdentifierOwned { oid: ObjectIdentifier::new_unwrap(oid), parameters };
    let serial: [u8; 16] = rand::generate(&random).ok().context("the system gives no random numbers")?.expose();
    let content = TbsCertificate {
        version: Version::V3,
        serial_number: SerialNumber::new(&serial)?,
        signature: algorithm.clone(),
        issuer,
        validity: validity(wanted)?,
        subject,
        subject_public_key_info: SubjectPublicKeyInfoOwned::from_der(&key.public_key().context("no public key")?)?,
        issuer_unique_id: None,
        subject_unique_id: None,
        extensions: Some(vec![alternative_name(&wanted.name)?]),
    };
    let signature = BitString::from_bytes(&signer.sign(&content.to_der()?)?)?;
    let certificate = Certificate { tbs_certificate: content, signature_algorithm: algorithm, signature };
    Ok(CertifiedKey::new(vec![certificate.to_der()?.into()], key))
}

/// From 1970 on, for senders whose clocks are behind.
fn validity(wanted: &Generated) -> Result<Validity> {
    Ok(Validity { not_before: std::time::UNIX_EPOCH.try_into()?, ..Validity::from_now(wanted.lifetime)? })
}

fn alternative_name(name: &str) -> Result<Extension> {
    let name = match name.parse::<std::net::IpAddr>() {
        Ok(address) => address.into(),
        Err(_) => GeneralName::DnsName(Ia5String::new(name)?),
    };
    let extn_value = OctetString::new(SubjectAltName(vec![name]).to_der()?)?;
    Ok(Extension { extn_id: SubjectAltName::OID, critical: false, extn_value })
}

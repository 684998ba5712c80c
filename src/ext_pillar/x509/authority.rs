//! The certificate authority: its certificate, and its key in the forms that openssl writes.

use base64::prelude::{BASE64_STANDARD, Engine};
use p256::pkcs8::{DecodePrivateKey, EncodePrivateKey};
use rcgen::KeyPair;
use rsa::pkcs1::DecodeRsaPrivateKey;
use time::OffsetDateTime;
use zeroize::Zeroizing;

use super::certificate::{Certificate, PemSource, pem_blocks};
use crate::error::{Error, Result};
use crate::ext_pillar::{PluginCall, failure};
use crate::secret::gpg::armor;
use crate::tree::Basis;

pub(super) struct Authority {
    pub certificate: Certificate,
    pub key: Zeroizing<KeyPair>,
}

impl Authority {
    pub(super) fn read(
        certificate: &PemSource,
        key: &PemSource,
        call: &PluginCall<'_>,
        basis: &mut Basis,
    ) -> Result<Self> {
        let certificate = read_certificate(certificate, call, basis)?;
        let key = read_key(key, call, basis).map_err(|it| it.context("`signing_private_key`"))?;
        if !certificate.has_key(&key) {
            let cause =
                format!("`signing_private_key` is not the key of {}", certificate.subject());
            return Err(
                failure(cause).with_hint("the first certificate in `signing_cert` must be its own")
            );
        }
        Ok(Authority { certificate, key })
    }

    /// Returns an error if the authority's own certificate has expired.
    pub(super) fn expired(&self) -> Option<Error> {
        let expiry = self.certificate.expiry();
        (expiry < OffsetDateTime::now_utc()).then(|| {
            failure(format!(
                "the authority {} expired on {}",
                self.certificate.subject(),
                expiry.date()
            ))
            .with_hint("renew `signing_cert`")
        })
    }
}

pub(super) fn read_certificate(
    source: &PemSource,
    call: &PluginCall<'_>,
    basis: &mut Basis,
) -> Result<Certificate> {
    let certificates = source.certificates(&call.chain.tree.limits(), basis);
    let certificate = certificates.map_err(|error| error.context("`signing_cert`"))?.remove(0);
    let parsed = certificate.parsed();
    // Version 1 has no extensions, and clients take such a root for an authority.
    let may_sign = (parsed.is_ca() || parsed.extensions().is_empty())
        && parsed.key_usage().ok().flatten().is_none_or(|usage| usage.value.key_cert_sign());
    if !may_sign {
        return Err(failure(format!(
            "`signing_cert`: {} is not an authority",
            certificate.subject()
        ))
        .with_hint(
            "it needs `basicConstraints = CA:TRUE`, and `keyCertSign` if it has a `keyUsage`",
        ));
    }
    Ok(certificate)
}

fn read_key(
    source: &PemSource,
    call: &PluginCall<'_>,
    basis: &mut Basis,
) -> Result<Zeroizing<KeyPair>> {
    let bytes = source.read(&call.chain.tree.limits(), basis)?;
    let plaintext = match str::from_utf8(&bytes) {
        Ok(text) if armor::is_mentioned(text) => call.decrypt(text, basis)?,
        // What gpg writes without `--armor` starts with a packet, whose top bit is set.
        Err(_) if bytes[0] >= 0x80 => {
            let digits = BASE64_STANDARD.encode(&*bytes);
            call.decrypt(&format!("{}\n\n{digits}\n{}", armor::BEGIN, armor::END), basis)?
        }
        _ => return parse_key(&bytes).map_err(|error| error.context(source)),
    };
    parse_key(plaintext.as_str().unwrap_or_default().as_bytes()).map_err(|it| it.context(source))
}

/// The private key in PEM text, which may hold other blocks too.
pub(super) fn parse_key(text: &[u8]) -> Result<Zeroizing<KeyPair>> {
    let block = (pem_blocks(text).into_iter().flatten())
        .find(|block| block.tag().ends_with("PRIVATE KEY"))
        .ok_or_else(|| failure("it holds no private key in PEM"))?;
    if block.tag().starts_with("ENCRYPTED") || block.headers().get("DEK-Info").is_some() {
        return Err(failure("the key has a passphrase").with_hint(
            "encrypt it with gpg instead: `openssl pkey -in KEY | gpg --armor --encrypt`",
        ));
    }
    let der = Zeroizing::new(block.into_contents());
    // ring takes PKCS#8 only, and an EC key only with its public half.
    let p256 = || {
        let key =
            p256::SecretKey::from_sec1_der(&der).or_else(|_| p256::SecretKey::from_pkcs8_der(&der));
        key.ok()?.to_pkcs8_der().ok()
    };
    let p384 = || {
        let key =
            p384::SecretKey::from_sec1_der(&der).or_else(|_| p384::SecretKey::from_pkcs8_der(&der));
        key.ok()?.to_pkcs8_der().ok()
    };
    let pkcs1 = || rsa::RsaPrivateKey::from_pkcs1_der(&der).ok()?.to_pkcs8_der().ok();
    let converted = p256().or_else(p384).or_else(pkcs1);
    let pkcs8 = converted.as_ref().map_or(&der[..], |document| document.as_bytes());
    KeyPair::try_from(pkcs8).map(Zeroizing::new).map_err(|_| {
        failure("the key is damaged, or of a kind that cannot sign here")
            .with_hint("RSA of 2048 to 4096 bits, P-256, P-384 and Ed25519 can")
    })
}

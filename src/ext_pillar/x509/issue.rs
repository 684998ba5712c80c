//! Makes a key and its certificate.

use rcgen::{
    CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyIdMethod, KeyPair, KeyUsagePurpose, SanType, SigningKey,
};
use rsa::pkcs8::der::asn1::{Any, BitString};
use rsa::pkcs8::der::{Decode, Encode};
use time::{Duration, OffsetDateTime};
use zeroize::Zeroizing;

use super::authority::Authority;
use super::certificate::Certificate;
use super::names::Name;
use super::request::Request;
use crate::error::Result;
use crate::ext_pillar::failure;
use crate::render::BoxError;

/// A client's clock may be a little behind.
const BACKDATED_BY: Duration = Duration::minutes(5);
/// The issuer is the field after the version, the serial number and the algorithm.
const ISSUER_FIELD: usize = 3;

pub(super) struct Issued {
    pub certificate: Certificate,
    /// The private key, as PKCS#8 in PEM.
    pub key: Zeroizing<String>,
}

/// Issues a certificate with a new P-256 key. It ends no later than its authority, and without one
/// it signs itself.
pub(super) fn issue(
    request: &Request<'_>,
    authority: Option<&Authority>,
    lifetime: Duration,
) -> Result<Issued> {
    let make = || {
        let (key, mut params) = (
            Zeroizing::new(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?),
            parameters(request, lifetime)?,
        );
        let der = match authority {
            None => params.self_signed(&*key)?.der().to_vec(),
            Some(authority) => {
                let (mut signer, key_id) =
                    (CertificateParams::default(), authority.certificate.key_id());
                params.not_after = params.not_after.min(authority.certificate.expiry());
                params.use_authority_key_identifier_extension = true;
                if let Some(key_id) = key_id {
                    signer.key_identifier_method = KeyIdMethod::PreSpecified(key_id);
                }
                let draft = params.signed_by(&*key, &Issuer::new(signer, &*authority.key))?;
                with_issuer_name(draft.der(), authority)?
            }
        };
        let certificate = Certificate::parse_all(&der).ok_or("it does not parse")?.remove(0);
        Ok::<_, BoxError>(Issued { certificate, key: key.serialize_pem().into() })
    };
    make().map_err(|error| failure(format!("cannot issue `{}`: {error}", request.name)))
}

fn parameters(request: &Request<'_>, lifetime: Duration) -> Result<CertificateParams, BoxError> {
    let (mut params, now) = (CertificateParams::default(), OffsetDateTime::now_utc());
    (params.not_before, params.not_after) = (now - BACKDATED_BY, now + lifetime);
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, &request.common_name);
    for name in &request.alternative_names {
        params.subject_alt_names.push(match name {
            Name::Dns(name) => SanType::DnsName(name.as_str().try_into()?),
            Name::Ip(address) => SanType::IpAddress(*address),
        });
    }
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages =
        vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    Ok(params)
}

/// The draft with the authority's subject as its issuer, byte for byte, and signed again. rcgen keeps
/// a name as a map, which would lose a second `DC` or `OU`.
fn with_issuer_name(draft: &[u8], authority: &Authority) -> Result<Vec<u8>, BoxError> {
    let [body, algorithm, _] = <[Any; 3]>::from_der(draft)?;
    let mut fields = Vec::<Any>::from_der(&body.to_der()?)?;
    fields[ISSUER_FIELD] = Any::from_der(authority.certificate.parsed().subject().as_raw())?;
    let body = fields.to_der()?;
    let signature = BitString::from_bytes(&authority.key.sign(&body)?)?;
    Ok([Any::from_der(&body)?, algorithm, Any::encode_from(&signature)?].to_der()?)
}

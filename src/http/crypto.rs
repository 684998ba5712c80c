//! The cryptography of TLS: ring's, with the curve P-521 and ECDSA over SHA-512, which ring lacks.
//!
//! The provider that has these built in is a large C library.

use std::sync::{Arc, LazyLock};

use p521::ecdh::EphemeralSecret;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use ring::digest::{self, SHA256, SHA384, SHA512};
use rustls::crypto::{ActiveKeyExchange, CryptoProvider, SharedSecret, SupportedKxGroup};
use rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use rustls::{NamedGroup, PeerMisbehaved, SignatureScheme};

const P521_BYTES: usize = 66;

pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    // This provider is deprecated for its lack of post-quantum key exchange. We keep it for its size.
    #[allow(deprecated)]
    let mut provider = rustls::crypto::ring::default_provider();
    let known = &mut provider.signature_verification_algorithms;
    known.all = [known.all, OVER_SHA512, P521_OVER_SHORTER_HASHES].concat().leak();
    let scheme = (SignatureScheme::ECDSA_NISTP521_SHA512, OVER_SHA512);
    let mut mapping = [known.mapping, &[scheme]].concat();
    // In TLS 1.2 a scheme names only the hash, so a P-521 key may sign under these two as well.
    let shorter = [SignatureScheme::ECDSA_NISTP256_SHA256, SignatureScheme::ECDSA_NISTP384_SHA384];
    for (scheme, algorithms) in &mut mapping {
        if let Some(index) = shorter.iter().position(|it| it == scheme) {
            *algorithms = [*algorithms, &[P521_OVER_SHORTER_HASHES[index]]].concat().leak();
        }
    }
    known.mapping = mapping.leak();
    provider.kx_groups.push(&P521Group);
    Arc::new(provider)
});

type Algorithms = &'static [&'static dyn SignatureVerificationAlgorithm];

/// In TLS 1.3, only the first of these algorithms is used.
static OVER_SHA512: Algorithms = &[
    &Ecdsa(Curve::P521, alg_id::ECDSA_SHA512, &SHA512),
    &Ecdsa(Curve::P384, alg_id::ECDSA_SHA512, &SHA512),
    &Ecdsa(Curve::P256, alg_id::ECDSA_SHA512, &SHA512),
];

static P521_OVER_SHORTER_HASHES: Algorithms = &[
    &Ecdsa(Curve::P521, alg_id::ECDSA_SHA256, &SHA256),
    &Ecdsa(Curve::P521, alg_id::ECDSA_SHA384, &SHA384),
];

#[derive(Debug)]
enum Curve {
    P256,
    P384,
    P521,
}

/// The key's curve, the name that certificates give the signature, and its hash.
#[derive(Debug)]
struct Ecdsa(Curve, AlgorithmIdentifier, &'static digest::Algorithm);

impl Ecdsa {
    fn verify(&self, key: &[u8], hash: &[u8], signature: &[u8]) -> Result<(), p521::ecdsa::Error> {
        match self.0 {
            Curve::P256 => p256::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                .verify_prehash(hash, &p256::ecdsa::Signature::from_der(signature)?),
            Curve::P384 => p384::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                .verify_prehash(hash, &p384::ecdsa::Signature::from_der(signature)?),
            Curve::P521 => {
                // The crate refuses a hash of under half the curve's size. Zeros keep its value.
                let padded = [&[0; P521_BYTES][hash.len()..], hash].concat();
                p521::ecdsa::VerifyingKey::from_sec1_bytes(key)?
                    .verify_prehash(&padded, &p521::ecdsa::Signature::from_der(signature)?)
            }
        }
    }
}

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        public_key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        let hash = digest::digest(self.2, message);
        self.verify(public_key, hash.as_ref(), signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self.0 {
            Curve::P256 => alg_id::ECDSA_P256,
            Curve::P384 => alg_id::ECDSA_P384,
            Curve::P521 => alg_id::ECDSA_P521,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}

/// In TLS 1.2, OpenSSL uses a P-521 key only with a client that offers to exchange keys on that curve.
#[derive(Debug)]
struct P521Group;

impl SupportedKxGroup for P521Group {
    fn start(&self) -> Result<Box<dyn ActiveKeyExchange>, rustls::Error> {
        let secret = EphemeralSecret::random(&mut rand::rngs::OsRng);
        let public = p521::EncodedPoint::from(secret.public_key());
        Ok(Box::new(P521Exchange { secret, public }))
    }

    fn name(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

struct P521Exchange {
    secret: EphemeralSecret,
    public: p521::EncodedPoint,
}

impl ActiveKeyExchange for P521Exchange {
    fn complete(self: Box<Self>, peer: &[u8]) -> Result<SharedSecret, rustls::Error> {
        let peer =
            p521::PublicKey::from_sec1_bytes(peer).map_err(|_| PeerMisbehaved::InvalidKeyShare)?;
        Ok(SharedSecret::from(&self.secret.diffie_hellman(&peer).raw_secret_bytes()[..]))
    }

    fn pub_key(&self) -> &[u8] {
        self.public.as_bytes()
    }

    fn group(&self) -> NamedGroup {
        NamedGroup::secp521r1
    }
}

//! Salt's filters for hashes.

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, Mac};
use md5::Md5;
use minijinja::Value as Jinja;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::Filter;
use crate::error::Result;
use crate::render::jinja::python::{self, Args, Py, view};
use crate::render::jinja::run::spend;

pub(super) const FILTERS: &[(&str, Filter)] = &[
    ("md5", digest::<Md5>),
    ("sha1", digest::<Sha1>),
    ("sha256", digest::<Sha256>),
    ("sha512", digest::<Sha512>),
    ("hmac", |value, args| {
        let [key, challenge] = args.bind(["shared_secret", "challenge_hmac"], 2)?;
        let signature = BASE64_STANDARD.encode(sign(value, key.value())?);
        Ok((signature.as_bytes() == bytes(challenge.value())?).into())
    }),
    ("hmac_compute", |value, args| {
        Ok(hex(&sign(value, args.bind(["shared_secret"], 1)?[0].value())?).into())
    }),
    ("uuid", uuid),
];

/// The namespace of Salt's version 5 UUIDs.
const NAMESPACE: u128 = 0x91633ebf_1c86_5e33_935a_28061f4b480e;

pub(super) fn bytes(value: &Jinja) -> Result<&[u8]> {
    let bytes =
        if let Py::Bytes(bytes) = view(value) { bytes } else { python::text(value)?.as_bytes() };
    spend(8 + bytes.len() / 8).map(|()| bytes)
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn digest<D: Digest>(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    args.bind([], 0)?;
    Ok(hex(&D::digest(bytes(value)?)).into())
}

fn sign(message: &Jinja, key: &Jinja) -> Result<Vec<u8>> {
    let mac = Hmac::<Sha256>::new_from_slice(bytes(key)?).expect("a key may have any length");
    Ok(mac.chain_update(bytes(message)?).finalize().into_bytes().to_vec())
}

fn uuid(value: &Jinja, args: &Args<'_>) -> Result<Jinja> {
    let name = args.bind([], 0).and_then(|_| bytes(value))?;
    str::from_utf8(name).map_err(|_| python::error("the bytes are not UTF-8"))?;
    let mut id = Sha1::new_with_prefix(NAMESPACE.to_be_bytes()).chain_update(name).finalize();
    // These bits hold the UUID's version and variant.
    (id[6], id[8]) = (id[6] & 0x0f | 0x50, id[8] & 0x3f | 0x80);
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex(&id[part])).join("-").into())
}

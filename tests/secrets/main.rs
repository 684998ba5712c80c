//! Secrets, against the real gpg, pass, PyNaCl, Fernet, moto and Salt.

#[path = "../common/mod.rs"]
mod common;

mod gpg;
mod keys;
mod kms;
mod nacl;
mod pass;
mod support;
mod whole_file;

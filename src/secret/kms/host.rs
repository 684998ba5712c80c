//! Files, variables, HTTP and hashes for reqsign. All of it blocks, so
//! no async runtime is needed.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Context, Env, Error, FileRead, HttpSend, OsEnv, Result};
use ring::{digest, hmac};
use ureq::http::Response;

use crate::http::{Client, Request, variable};

/// Instance metadata answers at once or, away from EC2, never.
const PLAIN_HTTP_TIMEOUT: Duration = Duration::from_secs(2);

/// reqsign reads AWS's files otherwise than botocore, so it is shown this one in their place.
const STAND_IN_CONFIG: &str = "<config>";

#[derive(Clone)]
pub(super) struct Host {
    pub client: Client,
    /// The text of `STAND_IN_CONFIG`.
    config: String,
    /// Why the last request got no answer, which reqsign's errors do not say.
    failure: Arc<Mutex<Option<String>>>,
}

impl Host {
    pub(super) fn new(client: Client) -> Host {
        Host { client, config: String::new(), failure: Arc::default() }
    }

    pub(super) fn with_config(&self, config: String) -> Host {
        Host { config, ..self.clone() }
    }

    pub(super) fn context(&self) -> Context {
        Context::new()
            .with_env(self.clone())
            .with_file_read(self.clone())
            .with_http_send(self.clone())
            .with_crypto(self.clone())
    }

    pub(super) fn take_failure(&self) -> Option<String> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

fn failed(cause: impl ToString) -> Error {
    Error::unexpected(cause.to_string())
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Host")
    }
}

impl Env for Host {
    fn var(&self, key: &str) -> Option<String> {
        match key {
            "AWS_CONFIG_FILE" => Some(STAND_IN_CONFIG.into()),
            // Each source is told its endpoint, if one is configured.
            "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS" => Some("true".into()),
            _ => variable(key),
        }
    }

    fn vars(&self) -> HashMap<String, String> {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names.filter_map(|name| self.var(&name).map(|value| (name, value))).collect()
    }

    fn home_dir(&self) -> Option<PathBuf> {
        OsEnv.home_dir()
    }
}

impl FileRead for Host {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>> {
        match path {
            STAND_IN_CONFIG => Ok(self.config.clone().into_bytes()),
            _ => std::fs::read(path).map_err(failed),
        }
    }
}

impl HttpSend for Host {
    async fn http_send(&self, request: Request<Bytes>) -> Result<Response<Bytes>> {
        let mut client = self.client.clone();
        if request.uri().scheme_str() == Some("http") {
            (client.timeout, client.retries) = (client.timeout.min(PLAIN_HTTP_TIMEOUT), 1);
        }
        let answer = client.send(&request, |answer| answer.is_transient());
        *self.failure.lock().unwrap_or_else(PoisonError::into_inner) =
            answer.as_ref().err().map(|error| error.message().to_owned());
        let answer = answer.map_err(failed)?;
        let mut response = Response::new(Bytes::copy_from_slice(&answer.body));
        (*response.status_mut(), *response.headers_mut()) = (answer.status, answer.headers);
        Ok(response)
    }
}

fn sized<const N: usize>(hash: impl AsRef<[u8]>) -> Result<[u8; N]> {
    hash.as_ref().try_into().map_err(failed)
}

impl CryptoProvider for Host {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        sized(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        sized(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        sized(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}

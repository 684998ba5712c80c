//! Files, variables, HTTP, programs and hashes for reqsign. All of it blocks, so
//! no async runtime is needed.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Env, Error, FileRead, HttpSend, OsEnv, Result,
};
use ring::{digest, hmac};
use ureq::http::Response;

use crate::http::{Client, Request};
use crate::process;

/// Instance metadata answers at once or, away from EC2, never.
const PLAIN_HTTP_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Host {
    pub client: Client,
    /// Stands in for `AWS_PROFILE`, the one way to name a profile that all of reqsign follows.
    profile_name: Option<String>,
    /// Why the last request got no answer, which reqsign's errors do not say.
    failure: Arc<Mutex<Option<String>>>,
}

impl Host {
    pub(super) fn new(client: Client, profile_name: Option<String>) -> Host {
        Host { client, profile_name, failure: Arc::default() }
    }

    pub(super) fn context(&self) -> Context {
        Context::new()
            .with_env(self.clone())
            .with_file_read(self.clone())
            .with_http_send(self.clone())
            .with_command_execute(self.clone())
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

/// An empty variable is unset, as it is for AWS's tools.
impl Env for Host {
    fn var(&self, key: &str) -> Option<String> {
        let own = self.profile_name.clone().filter(|_| key == "AWS_PROFILE");
        own.or_else(|| OsEnv.var(key)).filter(|value| !value.is_empty())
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
        std::fs::read(path).map_err(failed)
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

impl CommandExecute for Host {
    async fn command_execute(&self, program: &str, arguments: &[&str]) -> Result<CommandOutput> {
        let Client { timeout, most_bytes, .. } = self.client;
        let output = process::run(Command::new(program).args(arguments), &[], timeout, most_bytes)
            .map_err(|error| failed(format!("its program did not run ({error})")))?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout.to_vec(),
            stderr: output.stderr.into_bytes(),
        })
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

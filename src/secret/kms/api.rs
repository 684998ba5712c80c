//! The `Decrypt` call of AWS KMS, with the region, endpoint and credentials that AWS's tools use.

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::credentials::Sources;
use super::host::Host;
use super::profile::{Files, Profile};
use super::{Config, fail};
use crate::error::{Code, Result, quoted};
use crate::http::{Client, Request, Response, Roots, server, variable};
use crate::value::Limits;

const RETRIES: u32 = 3;

/// The fields of both a success and a failure, so that any response can be parsed.
struct KmsResponse {
    plaintext: String,
    exception: String,
    message: String,
}

impl KmsResponse {
    fn of(response: &Response) -> KmsResponse {
        let body: serde_json::Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let field = |name: &str| body[name].as_str().map(str::to_owned);
        KmsResponse {
            plaintext: field("Plaintext").unwrap_or_default(),
            exception: field("__type").unwrap_or_default(),
            message: field("message").or_else(|| field("Message")).unwrap_or_default(),
        }
    }

    fn exception(&self) -> &str {
        self.exception.rsplit('#').next().unwrap_or_default()
    }
}

pub(super) fn decrypt(ciphertext: &[u8], config: &Config) -> Result<Zeroizing<Vec<u8>>> {
    let mut client = Client::new(Code::UnopenedSecret, &Limits::DEFAULT);
    client.timeout = config.timeout.unwrap_or(client.timeout);
    let files = Files::read()?;
    let profile = files.chosen_profile(config.profile_name.as_deref())?;
    let bundle = profile.variable_or("AWS_CA_BUNDLE", "ca_bundle");
    client.roots = bundle.map(|path| Roots::read(path.as_ref())).transpose()?;
    let host = Host::new(client);
    let request = signed_request(ciphertext, &host, &profile, config.profile_name.is_some())?;
    // KMS reports throttling with status 400.
    let response = Client { retries: RETRIES, ..host.client }.send(&request, |response| {
        response.is_transient()
            || matches!(
                KmsResponse::of(response).exception(),
                "ThrottlingException" | "LimitExceededException"
            )
    })?;
    let (answer, server) = (KmsResponse::of(&response), server(request.uri()));
    if !response.status.is_success() {
        let words = [&response.status.to_string(), answer.exception(), &answer.message];
        let said = Vec::from_iter(words.into_iter().filter(|it| !it.is_empty())).join(": ");
        let hint = match answer.exception() {
            "InvalidCiphertextException" => {
                "`data_key` is not a data key of this account and region"
            }
            "AccessDeniedException" => "the credentials need `kms:Decrypt` on the key",
            _ => "check the region, the credentials and `data_key`",
        };
        return Err(fail(format!("{server} answered {said:.400}")).with_hint(hint));
    }
    let key = BASE64_STANDARD.decode(Zeroizing::new(answer.plaintext)).unwrap_or_default();
    if key.is_empty() {
        return Err(fail(format!("the answer of {server} holds no key")));
    }
    Ok(key.into())
}

fn signed_request(
    ciphertext: &[u8],
    host: &Host,
    profile: &Profile<'_>,
    is_named: bool,
) -> Result<Request<String>> {
    let region =
        variable("AWS_REGION").or_else(|| profile.variable_or("AWS_DEFAULT_REGION", "region"));
    let region = &*region.ok_or_else(|| {
        fail("no AWS region is set")
            .with_hint("set AWS_DEFAULT_REGION, or `region` in the AWS profile")
    })?;
    if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(fail(format!("{} is no AWS region", quoted(region))));
    }
    let body =
        serde_json::json!({"CiphertextBlob": BASE64_STANDARD.encode(ciphertext)}).to_string();
    let endpoint = profile.endpoint("kms")?.unwrap_or_else(|| regional_endpoint(profile, region));
    let (mut head, body) = Request::post(endpoint)
        .header("content-type", "application/x-amz-json-1.1")
        .header("x-amz-target", "TrentService.Decrypt")
        .header("x-amz-content-sha256", format!("{:x}", Sha256::digest(&body)))
        .body(body)
        .map_err(|_| fail("the AWS endpoint is no URL"))?
        .into_parts();
    let sources = Sources { host, region, chosen: profile };
    let signer = sources.signer(&sources.find(is_named)?, "kms");
    pollster::block_on(signer.sign(&mut head, None)).map_err(fail)?;
    Ok(Request::from_parts(head, body))
}

fn regional_endpoint(profile: &Profile<'_>, region: &str) -> String {
    let is_fips = profile.is_on("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint");
    let service = if is_fips { "kms-fips" } else { "kms" };
    let domain = match region.split('-').next() {
        Some("cn") => "amazonaws.com.cn",
        Some("eusc") => "amazonaws.eu",
        _ => "amazonaws.com",
    };
    format!("https://{service}.{region}.{domain}/")
}

//! The `Decrypt` call of AWS KMS, with the region, endpoint and credentials that AWS's tools use.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqsign_aws_v4::{DefaultCredentialProvider, Profile, RequestSigner, SharedConfig};
use reqsign_core::{Context, Signer};
use sha2::{Digest, Sha256};
use zeroize::Zeroizing;

use super::{Config, host};
use crate::error::{Code, Error, Result, quoted};
use crate::http::{Client, Request, Response, Roots, server};
use crate::tree::Basis;
use crate::value::Limits;

const RETRIES: u32 = 3;

/// A profile that exists has one of these.
const PROFILE_KEYS: [&str; 7] = [
    "aws_access_key_id",
    "credential_process",
    "output",
    "region",
    "role_arn",
    "sso_session",
    "sso_start_url",
];

/// Success and failure in one, so that any answer can be looked at.
struct Answer {
    plaintext: String,
    exception: String,
    message: String,
}

impl Answer {
    fn of(response: &Response) -> Answer {
        let body: serde_json::Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let field = |name: &str| body[name].as_str().map(str::to_owned);
        Answer {
            plaintext: field("Plaintext").unwrap_or_default(),
            exception: field("__type").unwrap_or_default(),
            message: field("message").or_else(|| field("Message")).unwrap_or_default(),
        }
    }

    fn exception(&self) -> &str {
        self.exception.rsplit('#').next().unwrap_or_default()
    }
}

fn fail(cause: impl ToString) -> Error {
    Error::new(Code::UnopenedSecret, cause.to_string())
}

pub(super) fn decrypt(ciphertext: &[u8], config: &Config) -> Result<Zeroizing<Vec<u8>>> {
    let mut client = Client::new(Code::UnopenedSecret, &Limits::DEFAULT);
    client.timeout = config.timeout.unwrap_or(client.timeout);
    if let Some(bundle) = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()) {
        client.roots = Some(Roots::read(bundle.as_ref(), &mut Basis::default())?);
    }
    let context = host::context(client.clone());
    let request = pollster::block_on(signed_request(ciphertext, config, context))?;
    // KMS reports throttling with status 400.
    let response = Client { retries: RETRIES, ..client }.send(&request, |response| {
        response.is_transient()
            || matches!(
                Answer::of(response).exception(),
                "ThrottlingException" | "LimitExceededException"
            )
    })?;
    let (answer, server) = (Answer::of(&response), server(request.uri()));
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
        return Err(fail(format!("{server} answered {said:.400}")).help(hint));
    }
    let key = BASE64_STANDARD.decode(Zeroizing::new(answer.plaintext)).unwrap_or_default();
    if key.is_empty() {
        return Err(fail(format!("the answer of {server} holds no key")));
    }
    Ok(key.into())
}

async fn signed_request(
    ciphertext: &[u8],
    config: &Config,
    context: Context,
) -> Result<Request<String>> {
    let (mut shared, mut credentials) = (SharedConfig::new(), DefaultCredentialProvider::builder());
    if let Some(name) = &config.profile_name {
        // As in boto3, a profile that is asked for wins over the variables.
        (shared, credentials) =
            (shared.with_profile(name), credentials.no_env().with_profile(name));
    }
    let profile = shared.load(&context).await.map_err(fail)?;
    if config.profile_name.is_some() && PROFILE_KEYS.iter().all(|key| profile.get(key).is_none()) {
        return Err(fail(format!("there is no AWS profile {}", quoted(profile.name())))
            .help("`profile_name` must name a profile in ~/.aws/config or ~/.aws/credentials"));
    }
    let region = profile.region().ok_or_else(|| {
        fail("no AWS region is set").help("set AWS_DEFAULT_REGION, or `region` in the AWS profile")
    })?;
    if !region.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err(fail(format!("{} is no AWS region", quoted(region))));
    }
    let body =
        serde_json::json!({"CiphertextBlob": BASE64_STANDARD.encode(ciphertext)}).to_string();
    let (mut head, body) = Request::post(endpoint(&context, &profile, region))
        .header("content-type", "application/x-amz-json-1.1")
        .header("x-amz-target", "TrentService.Decrypt")
        .header("x-amz-content-sha256", format!("{:x}", Sha256::digest(&body)))
        .body(body)
        .map_err(|_| fail("the AWS endpoint is no URL"))?
        .into_parts();
    let signer = Signer::new(context, credentials.build(), RequestSigner::new("kms", region));
    signer.sign(&mut head, None).await.map_err(|error| {
        fail(format!("there are no usable AWS credentials: {error}"))
            .help("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or `profile_name`, or give the machine a role")
    })?;
    Ok(Request::from_parts(head, body))
}

fn endpoint(context: &Context, profile: &Profile, region: &str) -> String {
    let named = context.env_var("AWS_ENDPOINT_URL_KMS");
    named.or_else(|| profile.endpoint_url().map(str::to_owned)).unwrap_or_else(|| {
        let is_fips = (context.env_var("AWS_USE_FIPS_ENDPOINT").as_deref())
            .or(profile.get("use_fips_endpoint"))
            .is_some_and(|it| it.eq_ignore_ascii_case("true"));
        let service = if is_fips { "kms-fips" } else { "kms" };
        let domain = match region.split('-').next() {
            Some("cn") => "amazonaws.com.cn",
            Some("eusc") => "amazonaws.eu",
            _ => "amazonaws.com",
        };
        format!("https://{service}.{region}.{domain}/")
    })
}

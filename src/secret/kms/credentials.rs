//! The credentials that boto3 would use.
//!
//! reqsign supplies each source, but not the order. Its own chain passes over a source that fails,
//! and so would act as the machine's role where another was set up.

use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential,
    ECSCredentialProvider, EnvCredentialProvider, IMDSv2CredentialProvider,
    ProcessCredentialProvider, Profile, ProfileCredentialProvider, RequestSigner,
    SSOCredentialProvider, SharedConfig, StaticCredentialProvider,
};
use reqsign_core::{ProvideCredential, Signer};

use super::fail;
use super::host::Host;
use crate::error::{Result, quoted};

const SESSION_NAME: &str = "saltclass";

/// A profile that exists has one of these.
const PROFILE_KEYS: [&str; 9] = [
    "aws_access_key_id",
    "ca_bundle",
    "credential_process",
    "endpoint_url",
    "output",
    "region",
    "role_arn",
    "sso_session",
    "sso_start_url",
];

/// The profile of this name, which must exist. Without a name, that of `AWS_PROFILE` or the default.
pub(super) fn profile(host: &Host, name: Option<&str>) -> Result<Profile> {
    let shared = name.into_iter().fold(SharedConfig::new(), SharedConfig::with_profile);
    let profile = pollster::block_on(shared.load(&host.context())).map_err(fail)?;
    if profile.name() != "default" && PROFILE_KEYS.iter().all(|key| profile.get(key).is_none()) {
        return Err(fail(format!("there is no AWS profile {}", quoted(profile.name())))
            .help("profiles are in ~/.aws/config and ~/.aws/credentials"));
    }
    Ok(profile)
}

pub(super) struct Sources<'a> {
    pub host: &'a Host,
    pub region: &'a str,
}

/// `None` if the source is not set up.
type Found = Result<Option<Credential>>;

impl Sources<'_> {
    /// A profile that the settings name wins over the variables.
    pub(super) fn find(&self, profile: &Profile, is_named: bool) -> Result<Credential> {
        let unless_named =
            |source: fn(&Self) -> Found| if is_named { Ok(None) } else { source(self) };
        let sources: [&dyn Fn() -> Found; 6] = [
            &|| unless_named(Self::variables),
            &|| self.role(profile, &[]),
            &|| unless_named(|it| it.web_identity(Default::default())),
            &|| self.in_profile(profile),
            &|| self.container(),
            &|| self.instance(),
        ];
        let found = sources.iter().find_map(|source| source().transpose());
        found.unwrap_or_else(|| Err(fail("none are set up"))).map_err(|error| {
            error.context("there are no usable AWS credentials").help(
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or `profile_name`, or give the machine a role",
            )
        })
    }

    pub(super) fn signer(&self, credential: &Credential, service: &str) -> Signer<Credential> {
        let keys =
            StaticCredentialProvider::new(&credential.access_key_id, &credential.secret_access_key);
        let keys =
            credential.session_token.iter().fold(keys, |keys, it| keys.with_session_token(it));
        Signer::new(self.host.context(), keys, RequestSigner::new(service, self.region))
    }

    fn ask(&self, what: &str, source: impl ProvideCredential<Credential = Credential>) -> Found {
        pollster::block_on(source.provide_credential(&self.host.context())).map_err(|error| {
            // After a colon, reqsign quotes what the program or the server said.
            let error = error.to_string();
            let cause = self.host.take_failure();
            let cause = cause.as_deref().or(error.split(": ").next()).unwrap_or_default();
            fail(format!("{what}: {cause}"))
        })
    }

    fn variables(&self) -> Found {
        match self.ask("the variables", EnvCredentialProvider::new())? {
            None if self.host.context().env_var("AWS_ACCESS_KEY_ID").is_some() => {
                Err(fail("AWS_ACCESS_KEY_ID is set, but AWS_SECRET_ACCESS_KEY is not"))
            }
            found => Ok(found),
        }
    }

    fn container(&self) -> Found {
        self.ask("the container's role", ECSCredentialProvider::new())
    }

    fn instance(&self) -> Found {
        self.ask("the instance's role", IMDSv2CredentialProvider::new())
    }

    fn web_identity(&self, source: AssumeRoleWithWebIdentityCredentialProvider) -> Found {
        self.ask(
            "the web identity",
            source.with_region(self.region.into()).with_regional_sts_endpoint(),
        )
    }

    /// All that a profile can give without another source.
    fn in_profile(&self, profile: &Profile) -> Found {
        let (name, what) = (profile.name(), &describe(profile));
        if let Some((role, file)) =
            profile.get("role_arn").zip(profile.get("web_identity_token_file"))
        {
            let source =
                AssumeRoleWithWebIdentityCredentialProvider::with_config(role.into(), file.into());
            return self.web_identity(source.with_role_session_name(session_name(profile)));
        }
        if let Some(found) = self.ask(what, SSOCredentialProvider::new().with_profile(name))? {
            return Ok(Some(found));
        }
        let keys = self.ask(what, ProfileCredentialProvider::new().with_profile(name))?;
        match (keys, profile.get("credential_process")) {
            (None, Some(command)) => {
                self.ask(what, ProcessCredentialProvider::new().with_command(command))
            }
            (None, None) if has_keys(profile) => {
                Err(fail(format!("{what} lacks `aws_secret_access_key`")))
            }
            (keys, _) => Ok(keys),
        }
    }

    /// `above` are the profiles whose roles are waiting for this one.
    fn role(&self, profile: &Profile, above: &[&str]) -> Found {
        let role =
            profile.get("role_arn").filter(|_| profile.get("web_identity_token_file").is_none());
        let Some(role) = role else { return Ok(None) };
        let what = describe(profile);
        if above.contains(&profile.name()) {
            return Err(fail(format!("`source_profile` leads back to {what}")));
        }
        let source = self
            .source_of_role(profile, above)?
            .ok_or_else(|| fail(format!("the source of the role in {what} has no credentials")))?;
        let mut request =
            AssumeRoleCredentialProvider::new(role.into(), self.signer(&source, "sts"))
                .with_role_session_name(session_name(profile))
                .with_region(self.region.into())
                .with_regional_sts_endpoint();
        if let Some(id) = profile.get("external_id") {
            request = request.with_external_id(id.into());
        }
        // The credentials serve one call, so any duration will do, but a policy may ask for this one.
        if let Some(seconds) = profile.get("duration_seconds").and_then(|it| it.parse().ok()) {
            request = request.with_duration_seconds(seconds);
        }
        self.ask(&format!("the role in {what}"), request)
    }

    fn source_of_role(&self, profile: &Profile, above: &[&str]) -> Found {
        match (profile.get("source_profile"), profile.get("credential_source")) {
            (Some(name), None) => {
                let source = self::profile(self.host, Some(name))?;
                // Its keys win over its role, so a profile can be its own source.
                let assumed = match has_keys(&source) {
                    true => None,
                    false => self.role(&source, &[above, &[profile.name()]].concat())?,
                };
                assumed.map_or_else(|| self.in_profile(&source), |found| Ok(Some(found)))
            }
            (None, Some(name)) if name.eq_ignore_ascii_case("Environment") => self.variables(),
            (None, Some(name)) if name.eq_ignore_ascii_case("EcsContainer") => self.container(),
            (None, Some(name)) if name.eq_ignore_ascii_case("Ec2InstanceMetadata") => {
                self.instance()
            }
            _ => Err(fail(format!(
                "{} needs either `source_profile`, or a `credential_source` of Environment, \
                 EcsContainer or Ec2InstanceMetadata",
                describe(profile)
            ))),
        }
    }
}

fn describe(profile: &Profile) -> String {
    format!("the profile {}", quoted(profile.name()))
}

fn has_keys(profile: &Profile) -> bool {
    profile.get("aws_access_key_id").is_some()
}

fn session_name(profile: &Profile) -> String {
    profile.get("role_session_name").unwrap_or(SESSION_NAME).into()
}

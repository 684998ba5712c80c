//! Whose credentials sign the call to KMS. botocore is asked the same, on the same mocks.

use std::process::Command;

use serde_json::json;

use crate::common::server::{HANG_UP, Server, answer};
use crate::common::{Run, Tree, run};
use crate::kms::{KEY, boto, granted, on_loopback, tree};
use crate::support::*;

const ROLE: &str = "role_arn = arn:aws:iam::123456789012:role/salt";
const ASSUMED: &str = "ASSUMED_DUMMY_KEY";
const KEYS: &str = "aws_access_key_id = own\naws_secret_access_key = dummy";

/// The profile `salt`, on a machine that also has keys in its variables and a container's role.
struct Machine {
    tree: Tree,
    kms: Server,
    sts: Server,
    container: Server,
}

fn credentials(key: &str) -> serde_json::Value {
    json!({
        "Version": 1, "AccessKeyId": key, "SecretAccessKey": "dummy",
        "Token": "session", "Expiration": "2099-01-01T00:00:00Z",
    })
}

fn assumed(action: &str) -> String {
    let xml = format!(
        "<{action}Response><{action}Result><Credentials><AccessKeyId>{ASSUMED}</AccessKeyId>\
         <SecretAccessKey>dummy</SecretAccessKey><SessionToken>session</SessionToken>\
         <Expiration>2099-01-01T00:00:00Z</Expiration></Credentials></{action}Result></{action}Response>"
    );
    answer("200 OK", &xml)
}

/// The access key that signed each request, or `-`.
fn signers(server: &Server) -> Vec<String> {
    let key =
        |request: &String| Some(request.split_once("Credential=")?.1.split_once('/')?.0.into());
    server.requests().iter().map(|request| key(request).unwrap_or("-".into())).collect()
}

impl Machine {
    fn new(profile: &str) -> Machine {
        let tree = tree(KEY, "data_key: AAAA, profile_name: salt");
        tree.write(".aws/config", format!("[profile salt]\n{profile}\n"));
        tree.write("token", "identity");
        script(&tree, "helper", &format!("echo '{}'", credentials("process")));
        script(&tree, "broken", "echo hunter2 >&2; exit 3");
        let is_web = profile.contains("web_identity");
        Machine {
            tree,
            kms: Server::new(&[&granted()]),
            sts: Server::new(&[&assumed(if is_web {
                "AssumeRoleWithWebIdentity"
            } else {
                "AssumeRole"
            })]),
            container: Server::new(&[&answer("200 OK", &credentials("container").to_string())]),
        }
    }

    fn prepare(&self, command: Command) -> Command {
        let mut command = on_loopback(command, &self.kms.url);
        command.current_dir(self.tree.path()).env("HOME", self.tree.path()).envs([
            ("AWS_ENDPOINT_URL_STS", &*self.sts.url),
            ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &self.container.url),
            ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "admit"),
        ]);
        command
    }

    fn show(&self) -> Run {
        run(&mut self.prepare(show(&self.tree)))
    }

    fn botocores_key(&self) -> Run {
        let program = "import botocore.session as s; print(s.Session(profile='salt').get_credentials().access_key)";
        run(self.prepare(boto()).args(["-c", program]))
    }
}

#[test]
fn each_kind_of_profile_gives_the_credentials_that_botocore_takes() {
    let via = |source: &str| format!("{ROLE}\nsource_profile = base\n[profile base]\n{source}");
    for (profile, at_sts, at_kms) in [
        ("output = json".into(), vec![], "container"),
        ("credential_process = ./helper".into(), vec![], "process"),
        (via(KEYS), vec!["own"], ASSUMED),
        (via("credential_process = ./helper"), vec!["process"], ASSUMED),
        (via(&format!("{ROLE}\ncredential_source = Environment")), vec!["dummy", ASSUMED], ASSUMED),
        (format!("{ROLE}\nsource_profile = salt\n{KEYS}"), vec!["own"], ASSUMED),
        (format!("{ROLE}\ncredential_source = EcsContainer"), vec!["container"], ASSUMED),
        (format!("{ROLE}\nweb_identity_token_file = token"), vec!["-"], ASSUMED),
    ] {
        let machine = Machine::new(&profile);
        machine.show().quietly();
        assert_eq!(signers(&machine.kms), [at_kms], "{profile}");
        assert_eq!(signers(&machine.sts), at_sts, "{profile}");
        assert_eq!(machine.botocores_key().succeeds().stdout.trim(), at_kms, "{profile}");
        assert_eq!(signers(&machine.sts)[at_sts.len()..], at_sts, "{profile}");
    }
}

#[test]
fn a_role_is_asked_for_as_the_profile_says() {
    let machine = Machine::new(&format!(
        "{ROLE}\ncredential_source = EcsContainer\nexternal_id = e1\nrole_session_name = s1\nduration_seconds = 900"
    ));
    machine.show().quietly();
    assert!(machine.container.requests()[0].contains("authorization: admit"));
    let asked = &machine.sts.requests()[0];
    for part in ["role%2Fsalt", "ExternalId=e1", "RoleSessionName=s1", "DurationSeconds=900"] {
        assert!(asked.contains(part), "{asked}");
    }
    for request in [asked, &machine.kms.requests()[0]] {
        assert!(request.contains("x-amz-security-token: session"), "{request}");
    }
}

#[test]
fn a_source_that_fails_is_named_and_no_later_one_stands_in() {
    for (profile, phrase) in [
        ("credential_process = ./broken".into(), "failed with status 3"),
        ("aws_access_key_id = own".into(), "lacks `aws_secret_access_key`"),
        (ROLE.into(), "needs either `source_profile`"),
        (format!("{ROLE}\nsource_profile = salt"), "leads back to the profile `salt`"),
        (format!("{ROLE}\nsource_profile = other"), "no AWS profile `other`"),
        (format!("{ROLE}\ncredential_source = Ec2InstanceMetadata"), "has no credentials"),
        (format!("{ROLE}\nweb_identity_token_file = none"), "failed to read web identity token"),
    ] {
        let machine = Machine::new(&profile);
        machine.show().refuses(&["classes/c.yml:3", phrase]).never_says("hunter2");
        assert_eq!(machine.botocores_key().status, Some(1), "{profile}");
        assert_eq!((machine.container.requests().len(), machine.kms.requests().len()), (0, 0));
    }

    let mut machine = Machine::new(&format!("{ROLE}\ncredential_source = EcsContainer"));
    let denial = "<ErrorResponse><Error><Code>AccessDenied</Code><Message>no</Message></Error></ErrorResponse>";
    machine.sts = Server::new(&[&answer("403 Forbidden", denial)]);
    machine.show().refuses(&["the role in the profile `salt`: AccessDenied"]);
    machine.sts = Server::new(&[HANG_UP]);
    machine.show().refuses(&[&machine.sts.url]);
    machine.container = Server::new(&[&answer("401 No", "hunter2")]);
    machine.show().refuses(&["the container's role", "not authorized"]).never_says("hunter2");
}

#[test]
fn without_a_named_profile_the_variables_come_first() {
    let machine = Machine::new(&format!("{KEYS}\n# web_identity"));
    machine.tree.write("saltclass.yml", "aws_kms: {data_key: AAAA}");
    let shown = |variables: &[(&str, &str)]| {
        run(machine.prepare(show(&machine.tree)).envs(variables.iter().copied()))
    };
    let (no_keys, profile) = (("AWS_ACCESS_KEY_ID", ""), ("AWS_PROFILE", "salt"));
    let role = ("AWS_ROLE_ARN", ROLE.trim_start_matches("role_arn = "));
    shown(&[profile]).quietly();
    shown(&[no_keys, profile, role, ("AWS_WEB_IDENTITY_TOKEN_FILE", "token")]).quietly();
    shown(&[no_keys, profile]).quietly();
    shown(&[no_keys]).quietly();
    assert_eq!(signers(&machine.kms), ["dummy", ASSUMED, "own", "container"]);

    shown(&[("AWS_SECRET_ACCESS_KEY", "")]).refuses(&["AWS_SECRET_ACCESS_KEY is not"]);
    shown(&[no_keys, ("AWS_PROFILE", "slat")]).refuses(&["no AWS profile `slat`"]);
    shown(&[no_keys, ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "")]).refuses(&["none are set up"]);
}

#[test]
fn a_named_profiles_endpoint_serves_its_role_too() {
    let machine = Machine::new("");
    let profile =
        format!("{ROLE}\ncredential_source = Environment\nendpoint_url = {}", machine.sts.url);
    machine.tree.write(".aws/config", format!("[profile salt]\n{profile}"));
    let mut command = machine.prepare(show(&machine.tree));
    command.env_remove("AWS_ENDPOINT_URL").env_remove("AWS_ENDPOINT_URL_STS");
    run(command.env("AWS_ENDPOINT_URL_KMS", &machine.kms.url)).quietly();
    assert_eq!(signers(&machine.kms), [ASSUMED]);
}

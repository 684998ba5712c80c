//! The `aws_kms` stage: on moto's server, and on a mock for the ways in which a server misbehaves.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::common::{Tree, repository, run, tool};
use crate::support::*;

/// 32 zero bytes.
const KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=";

const TOKENS: &str = r#"
import base64, sys
from cryptography.fernet import Fernet
fernet = Fernet(base64.urlsafe_b64encode(base64.b64decode(sys.argv[1])))
print(fernet.encrypt("hünter2\n".encode()).decode())
print(fernet.encrypt_at_time(b"\xff\x00", 4_000_000_000).decode())
"#;

const DATA_KEY: &str = r#"
import base64, boto3
kms = boto3.client("kms")
key = kms.generate_data_key(KeyId=kms.create_key()["KeyMetadata"]["KeyId"], KeySpec="AES_256")
print(*(base64.b64encode(key[part]).decode() for part in ["Plaintext", "CiphertextBlob"]))
"#;

/// Every command here goes through this, so none can reach beyond loopback.
pub fn on_loopback(mut command: Command, port: u16) -> Command {
    command.env_clear().envs([
        ("AWS_ENDPOINT_URL", &*format!("http://127.0.0.1:{port}")),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ACCESS_KEY_ID", "dummy"),
        ("AWS_SECRET_ACCESS_KEY", "dummy"),
        ("AWS_DEFAULT_REGION", "eu-central-1"),
        ("HOME", "/nonexistent"),
    ]);
    command
}

fn tree(key: &str, settings: &str) -> Tree {
    let [text, binary] = python(TOKENS, &[key]).try_into().unwrap();
    let file =
        format!("#!yaml|aws_kms\npillars:\n  a: {text}\n  b: |\n    {binary}\n  c: gAAAAA\n");
    keyed(
        &format!("aws_kms: {{{settings}}}"),
        &[("classes/c.yml", &file), ("nodes/n.yml", "classes: [c]")],
    )
}

struct Moto(Child, u16);

impl Moto {
    fn start() -> Moto {
        let mut server = tool("moto_server");
        server.args(["-H", "127.0.0.1", "-p", "0"]).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut moto = Moto(server.spawn().unwrap(), 0);
        let mut log = BufReader::new(moto.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let port = log.find_map(|line| line.split_once("http://127.0.0.1:")?.1.trim().parse().ok());
        moto.1 = port.expect("moto names its port");
        std::thread::spawn(move || log.count());
        moto
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// Gives the answers in turn, the last for good, and keeps the requests. Status 0 is silence.
pub struct Mock(pub u16, Arc<Mutex<Vec<String>>>);

impl Mock {
    pub fn start(answers: &[(u16, &str)]) -> Mock {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Mock(listener.local_addr().unwrap().port(), Arc::default());
        let requests = mock.1.clone();
        let answers =
            Vec::from_iter(answers.iter().map(|(status, body)| (*status, body.to_string())));
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for (index, stream) in listener.incoming().enumerate() {
                let (mut stream, mut request) = (stream.unwrap(), String::new());
                let mut byte = [0];
                while !request.ends_with('}') && stream.read_exact(&mut byte).is_ok() {
                    request.push(byte[0].into());
                }
                requests.lock().unwrap().push(request);
                match &answers[index.min(answers.len() - 1)] {
                    (0, _) => unanswered.push(stream),
                    (status, body) => {
                        let length = body.len();
                        write!(
                            stream,
                            "HTTP/1.1 {status} X\r\ncontent-length: {length}\r\n\r\n{body}"
                        )
                        .unwrap();
                    }
                }
            }
        });
        mock
    }

    fn requests(&self) -> Vec<String> {
        self.1.lock().unwrap().clone()
    }
}

fn granted() -> String {
    json!({"Plaintext": KEY}).to_string()
}

#[test]
fn tokens_open_with_a_data_key_from_moto() {
    let moto = Moto::start();
    let mut boto = on_loopback(Command::new(repository().join(".tools/dev/bin/python")), moto.1);
    let made = run(boto.args(["-c", DATA_KEY])).succeeds().stdout;
    let (key, blob) = made.trim().split_once(' ').unwrap();
    let tree = tree(key, &format!("data_key: !!binary '{blob}'"));
    let shown = || run(&mut on_loopback(show(&tree), moto.1));
    let pillar = shown().quietly().json();
    assert_eq!(
        json!([pillar["a"], pillar["b"], pillar["c"]]),
        json!(["hünter2\n", {"$binary": "/wA="}, "gAAAAA"])
    );

    let good = tree.read("classes/c.yml");
    let token = good.lines().nth(2).unwrap().trim_start_matches("  a: ");
    for bad in [&token[..60], &python(TOKENS, &[KEY])[0]] {
        tree.write("classes/c.yml", good.replace(token, bad));
        shown().refuses(&["classes/c.yml:3", "does not open this Fernet token"]);
    }
    tree.write("saltclass.yml", "aws_kms: {data_key: AAAA}");
    shown().refuses(&["InvalidCiphertextException"]);
}

#[test]
fn a_fleet_makes_one_call_and_top_data_none() {
    let (mock, tree) = (Mock::start(&[(200, &granted())]), tree(KEY, "data_key: AAAA"));
    (0..40).for_each(|i| tree.write(&format!("nodes/n{i}.yml"), "classes: [c]"));
    let command = |arguments| run(&mut on_loopback(tree.command(arguments), mock.0)).quietly();
    command(&["top"]);
    command(&["inventory", "--redact"]);
    assert_eq!(mock.requests().len(), 0);
    assert_eq!(command(&["inventory", "-o", "json"]).json()["n39"]["a"], "hünter2\n");
    assert_eq!(mock.requests().len(), 1);
}

#[test]
fn the_signature_is_the_one_that_botocore_makes() {
    const CHECK: &str = r#"
import sys
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
head, body = sys.argv[1].split("\r\n\r\n")
headers = dict(line.split(": ", 1) for line in head.split("\r\n")[1:])
signed = headers["authorization"].split("SignedHeaders=")[1].split(",")[0].split(";")
sent = {name: headers[name] for name in signed}
request = AWSRequest("POST", "http://" + headers["host"] + "/", sent, body)
request.context["timestamp"] = headers["x-amz-date"]
auth = SigV4Auth(Credentials("dummy", "dummy"), "kms", "eu-central-1")
assert auth.payload(request) == headers["x-amz-content-sha256"]
print(auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request))
"#;
    let (mock, tree) = (Mock::start(&[(200, &granted())]), tree(KEY, "data_key: AAAA"));
    run(&mut on_loopback(show(&tree), mock.0)).succeeds();
    let request = &mock.requests()[0];
    let mut boto = on_loopback(Command::new(repository().join(".tools/dev/bin/python")), mock.0);
    let signature = run(boto.args(["-c", CHECK, request])).succeeds().stdout;
    assert!(request.contains(&format!("Signature={}\r\n", signature.trim())), "{request}");
}

#[test]
fn a_profile_wins_over_the_variables() {
    let (mock, tree) =
        (Mock::start(&[(200, &granted())]), tree(KEY, "data_key: AAAA, profile_name: salt"));
    let shown = || {
        run(on_loopback(show(&tree), mock.0)
            .env("HOME", tree.path())
            .env_remove("AWS_DEFAULT_REGION"))
    };
    shown().refuses(&["no AWS profile `salt`"]);
    tree.write(
        ".aws/credentials",
        "[salt]\naws_access_key_id = own\naws_secret_access_key = dummy\n",
    );
    shown().refuses(&["no AWS region"]);
    tree.write(".aws/config", "[profile salt]\nregion = eu-north-1\n");
    shown().succeeds();
    assert!(
        mock.requests()[0].contains("Credential=own/")
            && mock.requests()[0].contains("/eu-north-1/kms/")
    );
}

#[test]
fn a_misbehaving_server_gets_bounded_retries() {
    let tree = tree(KEY, "data_key: AAAA");
    let throttled = (400, r#"{"__type": "ThrottlingException", "message": "slow down"}"#);
    let mock = Mock::start(&[throttled, (503, ""), (200, &granted())]);
    assert_eq!(run(&mut on_loopback(show(&tree), mock.0)).json()["a"], "hünter2\n");
    for (answer, phrase, calls) in [
        (throttled, "slow down", 4),
        ((400, r#"{"__type": "x#AccessDeniedException"}"#), "kms:Decrypt", 1),
        ((200, ""), "holds no key", 1),
        ((200, r#"{"Plaintext": "AAAA"}"#), "AES_256", 1),
    ] {
        let mock = Mock::start(&[answer]);
        run(&mut on_loopback(show(&tree), mock.0)).refuses(&["classes/c.yml:3", phrase]);
        assert_eq!(mock.requests().len(), calls, "{phrase}");
    }
    tree.write("saltclass.yml", "aws_kms: {data_key: AAAA, timeout: 0.1}");
    run(&mut on_loopback(show(&tree), Mock::start(&[(0, "")]).0)).refuses(&["no answer within"]);
}

#[test]
fn mistakes_in_the_settings_are_named() {
    let (mock, tree) = (Mock::start(&[(500, "")]), tree(KEY, ""));
    for (settings, phrase) in [
        ("", "no `data_key`"),
        ("data_key: '*'", "base64"),
        ("datakey: x", "did you mean `data_key`"),
        ("timeout: -1", "seconds"),
    ] {
        tree.write("saltclass.yml", format!("aws_kms: {{{settings}}}"));
        run(&mut on_loopback(show(&tree), mock.0)).refuses(&[phrase]);
    }
    assert_eq!(mock.requests().len(), 0);
}

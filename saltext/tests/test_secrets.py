"""Each kind of secret, and an issued certificate, on its way to a real minion."""

import base64
import json
import os
import socket
import subprocess
import time
import urllib.request

import pytest
from conftest import REPOSITORY, free_port, write
from cryptography.fernet import Fernet
from nacl.public import PrivateKey, SealedBox

NACL_KEY = PrivateKey.generate()


@pytest.fixture(scope="module")
def kms():
    """moto on loopback: the environment that leads to it, and a data key in both forms."""
    port = free_port()
    command = [REPOSITORY / ".tools/dev/bin/moto_server", "-H", "127.0.0.1", "-p", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    endpoint = f"http://127.0.0.1:{port}"

    def call(action, **body):
        headers = {
            "X-Amz-Target": f"TrentService.{action}",
            "Content-Type": "application/x-amz-json-1.1",
            "Authorization": "AWS4-HMAC-SHA256 Credential=test/20200101/eu-west-1/kms/aws4_request",
        }
        request = urllib.request.Request(endpoint, json.dumps(body).encode(), headers)
        return json.load(urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request))

    try:
        for _ in range(600):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        key = call(
            "GenerateDataKey", KeyId=call("CreateKey")["KeyMetadata"]["KeyId"], KeySpec="AES_256"
        )
        environment = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "eu-west-1",
            "AWS_REGION": "eu-west-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        plain, sealed = (base64.b64decode(key[name]) for name in ("Plaintext", "CiphertextBlob"))
        yield environment, Fernet(base64.urlsafe_b64encode(plain)), sealed
    finally:
        server.kill()
        server.wait()


@pytest.fixture(scope="module")
def lab(start_lab, kms):
    def prepare(lab):
        store = {
            "GNUPGHOME": str(lab.home),
            "PASSWORD_STORE_DIR": str(lab.dir / "store"),
            "PASSWORD_STORE_GPG_OPTS": "--trust-model always",
        }
        for arguments in (["init", "saltclass example"], ["insert", "-m", "hosts/node1/root"]):
            subprocess.run(
                ["pass", *arguments], input=b"from pass\n", env={**os.environ, **store}, check=True
            )
        write(lab.dir, {"nacl.key": base64.b64encode(bytes(NACL_KEY))})

    master = {
        "pass_dir": "{dir}/store",
        "pass_gnupghome": "{dir}/gpg",
        "aws_kms": {"data_key": kms[2]},
        "nacl.config": {"sk_file": "{dir}/nacl.key", "box_type": "sealedbox"},
    }
    return start_lab(master, kms[0], prepare=prepare)


def test_each_kind_opens_with_the_masters_own_options(lab, kms):
    box = base64.b64encode(SealedBox(NACL_KEY.public_key).encrypt(b"from nacl")).decode()
    lab.reset(
        {
            "nodes/node1.yml": "classes: ['*']",
            "classes/gpg.yml": f"#!jinja|yaml|gpg\npillars: {{gpg: {lab.secret(b'from gpg')}}}",
            "classes/pass.yml": "#!jinja|yaml|pass\npillars:\n  pass: hosts/{{ minion_id }}/root",
            "classes/kms.yml": f"#!yaml|aws_kms\npillars: {{kms: {kms[1].encrypt(b'from kms').decode()}}}",
            "classes/nacl.yml": f"#!yaml|nacl\npillars: {{nacl: 'NACL[{box}]'}}",
            "classes/file.yml": b"#!gpg|yaml\n" + lab.encrypt(b"pillars: {file: from file}"),
        }
    )
    pillar = lab.pillar()
    kinds = ("gpg", "pass", "kms", "nacl", "file")
    assert [pillar.get(kind) for kind in kinds] == [f"from {kind}" for kind in kinds], pillar


def test_ordinary_sls_pillars_have_the_renderers_on_salt_3008(lab, kms):
    lab.reset({"nodes/node1.yml": ""})
    token = kms[1].encrypt(b"from kms").decode()
    files = {
        "top.sls": "base: {'*': [secrets, tokens]}",
        "secrets.sls": "#!jinja|yaml|pass\nroot: hosts/node1/root\n",
        "tokens.sls": f"#!yaml|aws_kms\ntoken: {token}\n",
    }
    write(lab.dir / "pillar", files)
    pillar = lab.pillar()
    assert (pillar.get("root"), pillar.get("token")) == ("from pass", "from kms"), pillar

    write(lab.dir / "pillar", {"tokens.sls": f"#!yaml|aws_kms\ntoken: {token[:-8]}AAAAAAA=\n"})
    assert "_errors" in lab.pillar()


def test_an_issued_chain_reaches_a_file_and_verifies(lab):
    ca, ca_key = lab.dir / "ca.pem", lab.dir / "ca.key"
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=Test CA"]
    subprocess.run([*request, "-keyout", ca_key, "-out", ca], check=True, capture_output=True)
    options = {
        "signing_private_key": str(ca_key),
        "signing_cert": str(ca),
        "append_certs": [str(ca)],
        "store": str(lab.dir / "issued"),
    }
    lab.reset(
        {
            "saltclass.yml": json.dumps({"ext_pillar": [{"x509": options}]}),
            "nodes/node1.yml": "states: [chain]\npillars: {x509: {certificates: {web: {}}}}",
        }
    )
    target = lab.write_from_pillar("chain", "x509:certificates:web:certificate")
    status, result = lab.salt("state.apply")
    assert status == 0, result
    subprocess.run(["openssl", "verify", "-CAfile", ca, target], check=True)
    assert target.read_text().count("BEGIN CERTIFICATE") == 2
    assert lab.pillar()["x509"]["certificates"]["web"]["certificate"].strip() == target.read_text()

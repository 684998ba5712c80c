"""The package under the real salt-ssh. Only the transport is replaced: the target is a folder."""

import json
import os
import tarfile

import pytest
from conftest import BIN, Lab, write

# salt-ssh puts its options first and the target's command last, as `/bin/sh` and a script or alone.
SSH = """#!/bin/sh
[ "$1" = -V ] && { echo OpenSSH_9.2p1 >&2; exit; }
shift
while [ "${1#-}" != "$1" ]; do
  case $1 in -o) shift ;; esac
  shift
done
exec sh -c "$*"
"""
SCP = """#!/bin/sh
while [ "$1" = -o ]; do shift 2; done
cp "$1" "${2#*:}"
"""


@pytest.fixture(scope="module")
def lab():
    lab = Lab({"thin_saltext_blocklist": ["saltext.saltclass"]})
    target = {
        "host": "127.0.0.1",
        "priv": "agent-forwarding",
        "thin_dir": str(lab.dir / "thin"),
        "grains": {"rack": "r7"},
        # A target writes its own options, so none of them may choose a key.
        "minion_opts": {
            "gpg_keydir": str(lab.dir / "nosuch"),
            "pass_strict_fetch": "not a flag",
            "enable_fqdns_grains": False,
            "metadata_server_grains": False,
        },
    }
    write(lab.dir, {"bin/ssh": SSH, "bin/scp": SCP, "etc/roster": json.dumps({"node1": target})})
    for program in (lab.dir / "bin").iterdir():
        program.chmod(0o755)
    lab.environment["PATH"] = os.pathsep.join([str(lab.dir / "bin"), str(BIN), os.environ["PATH"]])
    yield lab
    lab.stop()


def test_an_encrypted_class_gives_its_states_and_the_target_gets_no_package(lab):
    encrypted = lab.encrypt(b"states: [db]\npillars: {password: s3cret}")
    lab.reset(
        {
            "nodes/node1.yml": "classes: [db]\nstates: ['{{ opts.grains.rack }}']",
            "classes/db.yml": b"#!gpg|yaml\n" + encrypted,
        }
    )
    assert lab.run("salt-ssh", "node1", "state.show_top") == (0, {"node1": {"base": ["db", "r7"]}})
    _, output = lab.run("salt-ssh", "node1", "pillar.items")
    assert output["node1"]["password"] == "s3cret"
    [thin] = (lab.dir / "master").rglob("thin.tgz")
    with tarfile.open(thin) as archive:
        assert not [name for name in archive.getnames() if "saltext/saltclass" in name]

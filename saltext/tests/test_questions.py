"""The roster under the real salt-ssh, and the runner `explain`."""

import json
import os
import subprocess

import pytest
from conftest import BIN, Lab, write
from test_ssh import SCP, SSH

DEFAULTS = {
    "priv": "agent-forwarding",
    "thin_dir": "{dir}/thin",
    "minion_opts": {"enable_fqdns_grains": False, "metadata_server_grains": False},
}
UNOPENABLE = '"-----BEGIN PGP MESSAGE-----\\n\\nAAAA\\n-----END PGP MESSAGE-----\\n"'


@pytest.fixture(scope="module")
def lab():
    lab = Lab({"thin_saltext_blocklist": ["saltext.saltclass"], "roster_defaults": DEFAULTS})
    ssh = SSH.replace("\n", f'\necho "$*" | head -n 1 >>{lab.dir}/ssh.log\n', 1)
    write(lab.dir, {"bin/ssh": ssh, "bin/scp": SCP})
    for program in (lab.dir / "bin").iterdir():
        program.chmod(0o755)
    lab.environment["PATH"] = os.pathsep.join([str(lab.dir / "bin"), str(BIN), os.environ["PATH"]])
    yield lab
    lab.stop()


def master_opts(lab):
    import salt.config

    return salt.config.master_config(str(lab.config / "master"))


def roster(lab, tgt, tgt_type="glob", **options):
    import salt.roster

    found = salt.roster.Roster({**master_opts(lab), **options}, "saltclass").targets(tgt, tgt_type)
    return {
        node_id: {name: value for name, value in entry.items() if name not in DEFAULTS}
        for node_id, entry in found.items()
    }


def test_salt_ssh_reaches_the_nodes_that_have_an_entry(lab):
    entry = "{host: 127.0.0.1, port: '${port}', user: deploy}"
    lab.reset(
        {
            "classes/ssh.yml": f"pillars: {{salt_ssh: {entry}}}",
            "nodes/node1.yml": "classes: [ssh]\npillars: {port: 2222}",
            "nodes/node2.yml": "pillars: {port: 1}",
            "nodes/other.yml": "pillars: [",
        }
    )
    status, output = lab.run("salt-ssh", "--roster=saltclass", "node*", "pillar.items")
    assert (status, list(output), output["node1"]["port"]) == (0, ["node1"], 2222)
    calls = (lab.dir / "ssh.log").read_text()
    assert "127.0.0.1" in calls and "Port=2222" in calls and "User=deploy" in calls

    status, output = lab.run("salt-ssh", "--roster=saltclass", "*", "test.ping")
    assert status != 0 and "nodes/other.yml" in output and "Traceback" not in output
    assert "127.0.0.1" not in (lab.dir / "ssh.log").read_text().removeprefix(calls)


def test_the_forms_of_an_entry_and_of_a_target(lab):
    lab.reset(
        {
            "nodes/a.yml": "#!yaml|gpg\npillars:\n"
            f"  salt_ssh: {{passwd: {lab.secret(b's3cret')}}}\n  unread: {UNOPENABLE}",
            "nodes/b.yml": "pillars: {salt_ssh: '{{ grains.ip }}', net: {ssh: true}}",
            "nodes/c.yml": "pillars: {salt_ssh: false}",
            "grains/b.yml": "ip: 127.0.0.2",
        }
    )
    a, b = {"host": "a", "passwd": "s3cret"}, {"host": "127.0.0.2"}
    assert roster(lab, "*") == {"a": a, "b": b}
    assert roster(lab, ["b", "c"], "list") == roster(lab, "[bc]$", "pcre") == {"b": b}
    assert roster(lab, "*", saltclass_roster_key="net:ssh") == {"b": {"host": "b"}}


@pytest.mark.parametrize("entry", ["[x]", "{host: -v}", "{host: null}", "''"])
def test_a_wrong_entry_is_refused(lab, entry):
    import salt.exceptions

    lab.reset({"nodes/a.yml": f"pillars: {{salt_ssh: {entry}}}"})
    with pytest.raises(salt.exceptions.SaltClientError, match="on a, .*`salt_ssh`"):
        roster(lab, "*")


def test_explain_uses_the_masters_grains_before_the_trees(lab):
    import salt.cache
    import salt.version

    lab.reset(
        {
            "classes/base.yml": "pillars:\n  site: {rack: none}",
            "nodes/web.yml": "#!jinja|yaml|gpg\nclasses: [base]\npillars:\n"
            "  site: {rack: '{{ salt['test.echo'](grains.rack) }}'}\n"
            f"  password: {lab.secret(b's3cret')}",
            "grains/web.yml": "rack: stored",
        }
    )
    status, answer = lab.run("salt-run", "saltclass.explain", "web", "site:rack")
    assert (status, answer["value"], answer["grains"]) == (0, "stored", "tree")

    cache = salt.cache.factory(master_opts(lab))
    if salt.version.__saltstack_version__.major >= 3008:
        cache.store("grains", "web", {"rack": "r7"})
    else:
        cache.store("minions/web", "data", {"grains": {"rack": "r7"}})
    _, answer = lab.run("salt-run", "saltclass.explain", "web", "site:rack")
    assert (answer["value"], answer["grains"]) == ("r7", "master")
    places = [(entry["file"], entry["line"]) for entry in answer["history"]]
    assert places == [("classes/base.yml", 2), ("nodes/web.yml", 4)]

    command = [BIN / "salt-run", "-c", lab.config, "saltclass.explain", "web", "site:rack"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "site:rack = r7" in text and "classes/base.yml:2" in text

    _, answer = lab.run("salt-run", "saltclass.explain", "web", "password")
    assert answer["value"] == "<secret>" and "s3cret" not in json.dumps(answer)
    status, answer = lab.run("salt-run", "saltclass.explain", "web", "site:rak")
    assert status == 1 and "did you mean `site:rack`" in answer["error"]

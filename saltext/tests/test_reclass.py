"""The package under the name `reclass`, beside real reclass under Salt's own adapters."""

import inspect
import sys

import pytest
import salt.config
import salt.loader
from conftest import REPOSITORY, write
from saltext.saltclass import SaltclassError

FILES = {
    "classes/base.yml": "applications: [motd, telnet]\nparameters: {mode: 0755, list: [1]}",
    "classes/mapped.yml": "parameters: {mapped: '{{ 1 }}'}",
    "nodes/node1.yml": "classes: [base, gone]\napplications: [~telnet]\n"
    "parameters: {list: [2], motd: 'on ${_reclass_:name:short}'}",
    # Salt's adapters do not read it.
    "reclass-config.yml": "default_environment: unread",
}
OPTIONS = {
    "storage_type": "yaml_fs",
    "class_mappings": ["node* mapped"],
    "ignore_class_notfound": True,
    # The reclass here is Kapitan's fork.
    "dialect": "kapitan",
}


@pytest.fixture(scope="module")
def real_reclass(tmp_path_factory):
    """A folder for `reclass_source_path`."""
    folder = tmp_path_factory.mktemp("reclass")
    [packages] = REPOSITORY.glob(".tools/reclass/lib/*/site-packages")
    for name in ("reclass", "pyparsing", "six.py"):
        (folder / name).symlink_to(packages / name)
    return str(folder)


@pytest.fixture
def master(tmp_path, real_reclass, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, real_reclass])
    write(tmp_path, {"etc/master": f"root_dir: {tmp_path}\nid: master1"})
    write(tmp_path / "tree", FILES)

    def configure(switch=True, **options):
        entry = {**OPTIONS, "inventory_base_uri": str(tmp_path / "tree"), **options}
        entry = {name: value for name, value in entry.items() if value is not None}
        return {
            **salt.config.master_config(str(tmp_path / "etc/master")),
            "grains": {},
            "file_roots": {"base": [str(tmp_path / "tree")]},
            "ext_pillar": [{"reclass": entry}],
            "master_tops": {"reclass": dict(entry)},
            **({} if switch is None else {"saltclass_serves_reclass": switch}),
        }

    return configure


def pillar(opts, minion_id="node1", earlier=None):
    function = salt.loader.pillars(opts, {})["reclass"]
    return function(minion_id, earlier or {}, **opts["ext_pillar"][0]["reclass"])


def top(opts, minion_id="node1"):
    return salt.loader.tops(opts)["reclass"](opts={"id": minion_id}, grains={})


@pytest.mark.parametrize("switch", [None, False, "false", True])
@pytest.mark.parametrize("loads_all", [False, True])
def test_only_the_switch_takes_the_name_from_salts_adapters(master, switch, loads_all):
    opts = master(switch)
    for loader in (salt.loader.pillars(opts, {}), salt.loader.tops(opts)):
        if loads_all:
            assert "reclass" in list(loader)
        file = inspect.getfile(inspect.unwrap(loader["reclass"]))
        assert file.endswith("reclass_saltclass.py" if switch is True else "reclass_adapter.py")


def test_both_halves_give_what_reclass_gives(master):
    assert repr(pillar(master())) == repr(pillar(master(False)))
    assert top(master()) == top(master(False)) == {"base": ["motd"]}
    assert pillar(master(inventory_base_uri=None)) == pillar(master(False))
    assert pillar(master(dialect=None))["_reclass_"]["name"] == {"full": "node1", "short": "node1"}


def test_folders_named_in_full_need_no_base(master, tmp_path):
    folders = {f"{name}_uri": str(tmp_path / "tree" / name) for name in ("nodes", "classes")}
    opts = master(inventory_base_uri=str(tmp_path / "gone"), **folders)
    assert top(opts) == {"base": ["motd"]}


def test_a_minion_without_a_node_has_no_pillar_and_no_states(master):
    with pytest.raises(SaltclassError, match="stranger"):
        pillar(master(), "stranger")
    assert top(master(), "stranger") == {}


@pytest.mark.parametrize(
    "options, phrase",
    [
        ({"ignore_class_notfound": False}, "gone"),
        ({"storage_type": "yaml_git"}, "storage_type"),
        ({"inventory_base_uri": 1}, "inventory_base_uri"),
        ({"dialect": "saltclass"}, "dialect"),
    ],
)
def test_both_halves_fail_closed(master, options, phrase):
    with pytest.raises(SaltclassError, match=phrase):
        pillar(master(**options))
    [state] = top(master(**options))["base"]
    assert state.startswith("saltclass failed: ") and phrase in state


def test_a_state_tree_is_not_taken_for_a_pillar(master, tmp_path):
    write(tmp_path / "states", {"top.sls": "base: {'*': [a]}", "a.sls": "a: 1"})
    with pytest.raises(SaltclassError, match="nodes/"):
        pillar(master(inventory_base_uri=str(tmp_path / "states")))


def test_the_earlier_pillar_is_not_silently_left_out(master):
    opts = master(propagate_pillar_data_to_reclass=True)
    assert pillar(opts)["mode"] == 0o755
    with pytest.raises(SaltclassError, match="propagate_pillar_data_to_reclass"):
        pillar(opts, earlier={"a": 1})


def test_a_master_compares_switches_and_serves(start_lab, real_reclass):
    entry = {**OPTIONS, "inventory_base_uri": "{dir}/tree", "reclass_source_path": real_reclass}
    reports = {}

    def before_the_switch(lab):
        # Salt 3008's runners need this folder, which a master makes when it starts.
        (lab.dir / "master/var/cache/salt/master/proc").mkdir(parents=True)
        lab.reset({**FILES, "nodes/tab.yml": 'parameters: {a: 1, b: "\\t${a}"}'})
        reports.update({it: lab.run("salt-run", f"saltclass.{it}") for it in ("compare", "doctor")})
        write(lab.config, {"master.d/reclass.conf": "saltclass_serves_reclass: true"})

    master = {"ext_pillar": [{"reclass": entry}], "master_tops": {"reclass": entry}}
    lab = start_lab(master, prepare=before_the_switch)
    status, report = reports["compare"]
    assert (status, report["compared"], report["identical"]) == (1, 2, 1)
    assert report["differences"] == {
        "tab": [{"path": "b", "salt": " " * 8 + "1", "saltclass": "\t1"}]
    }
    status, report = reports["doctor"]
    assert (status, report["reclass"]["saltclass_serves_reclass"]) == (1, False)
    assert report["reclass"]["ext_pillar"]["module"].endswith("reclass_adapter.py")

    status, report = lab.run("salt-run", "saltclass.doctor")
    assert (status, report["problems"]) == (0, [])
    assert report["trees"][str(lab.tree)]["nodes"] == 2
    assert "classes/base.yml" in str(lab.run("salt-run", "saltclass.explain", "node1", "mode")[1])
    target = lab.write_from_pillar("motd", "motd")
    assert lab.salt("state.apply")[0] == 0
    assert target.read_text() == "on node1"

    write(lab.tree, {"classes/base.yml": "applications: [motd]\nparameters: {a: '${b}'}"})
    target.unlink()
    status, output = lab.salt("state.apply")
    assert status != 0 and "classes/base.yml" in str(output) and not target.exists()

"""The filters that only Salt runs, in its real loader."""

import hashlib

import pytest
import salt.config
import salt.loader
from conftest import write


def pillar(tmp_path, node):
    write(tmp_path, {"etc/master": f"root_dir: {tmp_path}", "tree/nodes/n.yml": node})
    opts = {**salt.config.master_config(str(tmp_path / "etc/master")), "grains": {}}
    return salt.loader.pillars(opts, {})["saltclass"]("n", {}, str(tmp_path / "tree"))


def test_salt_runs_the_filters_of_chance_time_and_files(tmp_path):
    write(tmp_path, {"data/file": "text"})
    file = tmp_path / "data/file"
    expressions = {
        "sum": f"'{file}'|file_hashsum(form='sha1')",
        "kinds": f"['{file}'|is_text_file, '{file}'|is_bin_file, '{file}'|is_empty]",
        "files": f"'{file.parent}'|list_files|length",
        "year": "(86400 * 400)|strftime('%Y') ~ (86400 * 400)|date_format('/%m')",
        "lengths": "[12|random_str, 9|random_hash, 9|rand_str, 'AC:DE:48'|gen_mac]|map('length')|list",
        "chosen": "[[1, 2, 3]|random_shuffle|sort, [4]|random_sample(1), [5]|random]",
        "host": "['root'|get_uid, 'no-such-program'|which]",
    }
    lines = [f"  {key}: {{{{ ({code})|tojson }}}}" for key, code in expressions.items()]
    found = pillar(tmp_path, "\n".join(["pillars:", *lines]))
    assert {key: found[key] for key in expressions} == {
        "sum": hashlib.sha1(file.read_bytes()).hexdigest(),
        "kinds": [True, False, False],
        "files": 2,
        "year": "1971/02",
        "lengths": [12, 32, 32, 17],
        "chosen": [[1, 2, 3], [4], 5],
        "host": [0, None],
    }


def test_a_filter_that_fails_in_salt_fails_the_pillar(tmp_path):
    with pytest.raises(Exception, match="`random_sample` failed: ValueError"):
        pillar(tmp_path, "pillars: {a: {{ [1]|random_sample(2) }} }")

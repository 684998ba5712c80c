"""Renders the templates on stdin, a JSON list, with real Jinja2 and Salt's own filters and functions."""

import copy
import importlib.util
import json
import logging
import sys
import warnings
from pathlib import Path

import jinja2
import salt.modules.config
import salt.modules.defaults
import salt.modules.grains
import salt.modules.pillar
import salt.modules.slsutil
import salt.utils.hashutils
import salt.utils.jinja
import salt.utils.yamlencoding
from salt.utils.decorators.jinja import JinjaFilter, JinjaTest

PROBES = Path(__file__).parent / "probes"
DATA = json.loads((PROBES / "inputs.json").read_text(encoding="utf-8"))


def render(template):
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PROBES / "included"),
        extensions=[
            "jinja2.ext.do",
            "jinja2.ext.loopcontrols",
            salt.utils.jinja.SerializerExtension,
        ],
    )
    environment.finalize = None
    # Where both have a filter of one name, Jinja2's counts.
    environment.filters.update(
        {**JinjaFilter.salt_jinja_filters, **jinja2.defaults.DEFAULT_FILTERS}
    )
    environment.tests.update({**JinjaTest.salt_jinja_tests, **jinja2.defaults.DEFAULT_TESTS})
    names = copy.deepcopy(DATA)
    names["opts"] = {}
    for module in (salt.modules.config, salt.modules.grains, salt.modules.pillar):
        vars(module).update({f"__{name}__": value for name, value in names.items()})
        # As on a master, while it compiles a minion's pillar.
        module.__pillar__ = {}
    names["salt"] = {
        "config.get": salt.modules.config.get,
        "defaults.merge": salt.modules.defaults.merge,
        "grains.filter_by": salt.modules.grains.filter_by,
        "grains.get": salt.modules.grains.get,
        "pillar.get": salt.modules.pillar.get,
        "slsutil.update": salt.modules.slsutil.update,
    }
    environment.globals.update(names)
    environment.globals.update({f"__{name}__": value for name, value in names.items()})
    try:
        return {"Ok": environment.from_string(template).render().encode().decode()}
    except Exception as error:
        return {"Err": ascii(error)}


logging.disable()
# Salt 3008 masks what `pillar.get` gives, except while it compiles a pillar.
if importlib.util.find_spec("salt.utils.secret"):
    importlib.import_module("salt.utils.secret").mask_pillar.set(False)
warnings.simplefilter("ignore")
json.dump([render(template) for template in json.load(sys.stdin)], sys.stdout)

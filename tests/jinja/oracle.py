"""Renders the templates on stdin, a JSON list, with real Jinja2 and Salt's own filters and functions."""

import collections
import copy
import importlib.util
import json
import logging
import signal
import sys
import warnings
from pathlib import Path

import jinja2
import salt.config
import salt.utils.jinja
import salt.utils.network
import salt.utils.templates
from salt.utils.decorators.jinja import JinjaFilter, JinjaGlobal, JinjaTest

PROBES = Path(__file__).parent / "probes"
DATA = json.loads((PROBES / "inputs.json").read_text(encoding="utf-8"))
MODULES = {
    name: importlib.import_module(f"salt.modules.{'logmod' if name == 'log' else name}")
    for name in ["config", "defaults", "grains", "log", "match", "network", "pillar", "slsutil"]
}
# Those that do nothing but compute, so that no damaged probe can do more.
FUNCTIONS = {
    "config": "get",
    "defaults": "deepcopy merge update",
    "grains": "equals filter_by get has_value item items ls",
    "log": "critical debug error exception info warning",
    "match": "compound filter_by glob grain grain_pcre ifelse ipcidr list_ pcre pillar pillar_pcre search_by",
    "network": "calc_net convert_cidr ip_in_subnet is_loopback is_private reverse_ip",
    "pillar": "get",
    "slsutil": "boolstr merge merge_all update",
}
OPTS = {**salt.config.DEFAULT_MASTER_OPTS, "id": "n", "grains": DATA["grains"], "pillar": {}}
vars(MODULES["match"]).update(__opts__=OPTS, __context__={})
MODULES["network"].__utils__ = {
    "network.calc_net": salt.utils.network.calc_net,
    "network.in_subnet": salt.utils.network.in_subnet,
}


def give_up(*_):
    raise TimeoutError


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
    if "--sls-filters" in sys.argv:
        # Salt puts Jinja2's `indent` back.
        own = environment.filters["indent"]
        environment.filters.update(JinjaFilter.salt_jinja_filters, indent=own)
    environment.globals.update(JinjaGlobal.salt_jinja_globals, odict=collections.OrderedDict)
    names = copy.deepcopy(DATA)
    names["opts"] = {}
    for module in (MODULES["config"], MODULES["grains"], MODULES["pillar"]):
        vars(module).update({f"__{name}__": value for name, value in names.items()})
        # As on a master, while it compiles a minion's pillar.
        module.__pillar__ = {}
    names["salt"] = {
        f"{module}.{name.rstrip('_')}": getattr(MODULES[module], name)
        for module, functions in FUNCTIONS.items()
        for name in functions.split()
    }
    environment.globals.update(names)
    environment.globals.update({f"__{name}__": value for name, value in names.items()})
    # A damaged probe may never end, and would fill the memory.
    signal.setitimer(signal.ITIMER_VIRTUAL, 3)
    try:
        return {"Ok": environment.from_string(template).render().encode().decode()}
    except Exception as error:
        return {"Err": ascii(error)}
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


signal.signal(signal.SIGVTALRM, give_up)
logging.disable()
# Salt 3008 masks what `pillar.get` gives, except while it compiles a pillar.
if importlib.util.find_spec("salt.utils.secret"):
    importlib.import_module("salt.utils.secret").mask_pillar.set(False)
warnings.simplefilter("ignore")
json.dump([render(template) for template in json.load(sys.stdin)], sys.stdout)

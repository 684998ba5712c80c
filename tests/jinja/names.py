"""Prints the names of the filters, tests and globals that real Salt gives an SLS file."""

import json
import sys

import jinja2
import salt.utils.templates


@jinja2.pass_environment
def report(environment):
    names = {kind: sorted(getattr(environment, kind)) for kind in ("filters", "tests", "globals")}
    names["globals"] = [name for name in names["globals"] if name not in context]
    json.dump(names, sys.stdout)


context = {"opts": {}, "saltenv": None, "sls": "a", "report": report}
salt.utils.templates.render_jinja_tmpl("{{ report() }}", context)

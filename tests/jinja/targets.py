"""Holds the targets on stdin against minions with real Salt's matchers. `null` stands for an exception."""

import json
import logging
import sys

import salt.config
import salt.loader

logging.disable()
job = json.load(sys.stdin)
answers = []
for minion_id, grains in job["minions"].items():
    opts = dict(salt.config.DEFAULT_MASTER_OPTS)
    opts.update(id=minion_id, grains=grains, pillar={}, nodegroups=job["nodegroups"])
    opts["extension_modules"] = ""
    matchers = salt.loader.matchers(opts)
    row = []
    for matcher, target in job["targets"]:
        try:
            row.append(bool(matchers[f"{matcher}_match.match"](target)))
        except Exception:
            row.append(None)
    answers.append(row)
json.dump(answers, sys.stdout)

"""Generates a seeded top.sls pillar to measure with: `python3 benches/sls.py DIR`.

Each of 1,000 minions gets about 60 of 312 files of about 30 values. A sixth of the files are templated:
they read grains in the usual three ways, import a shared map, or print the minion's id.
"""

import json
import pathlib
import random
import sys
from typing import Any

from fleet import WORDS, to_yaml

MINIONS, COMMON, SERVICES, ROLES, SITES = 1000, 20, 250, 32, 10
SERVICES_PER_ROLE = 19
SYSTEMS = ["Debian", "Ubuntu", "Rocky"]
TEMPLATES = [
    "  os: {{ grains['os'] }}\n",
    "  {% if salt['grains.get']('os') == 'Rocky' %}\n  group: wheel\n  {% endif %}\n",
    "  {% from 'map.jinja' import packages %}\n  packages: {{ packages|json }}\n",
    "  workers:\n  {% for n in range(grains.num_cpus) %}\n    - w{{ n }}\n  {% endfor %}\n",
    "  host: {{ grains.id }}\n",
]
MAP = "{% set packages = salt['grains.filter_by']({'Rocky': ['a'], 'default': ['b']}, 'os') %}\n"


def grains_of(index: int) -> dict[str, Any]:
    rng = random.Random(index)
    return {
        "id": f"node{index:06}",
        "os": SYSTEMS[index % 3],
        "num_cpus": 2 << index % 2,
        "site": f"s{index % SITES}",
        "roles": [f"r{role}" for role in rng.sample(range(ROLES), 2)],
    }


def generate(root: pathlib.Path) -> pathlib.Path:
    rng = random.Random(1)
    common = [f"common.c{index}" for index in range(COMMON)]
    services = [f"service.s{index}" for index in range(SERVICES)]
    roles = [f"role.r{index}" for index in range(ROLES)]
    sites = [f"site.s{index}" for index in range(SITES)]

    def write(name: str, text: str) -> None:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)

    for index, name in enumerate(common + services + roles + sites):
        own = {
            f"{WORDS[group]}{group}": {word: rng.randrange(65536) for word in rng.sample(WORDS, 6)}
            for group in range(4)
        }
        data: dict[str, Any] = {
            "include": rng.sample(services, SERVICES_PER_ROLE) if name in roles else [],
            "packages": rng.sample(WORDS, 2),
            "firewall": {name: {"port": rng.randrange(65536)}},
            "tuning": {rng.choice(WORDS): rng.randrange(1000)},
            name.replace(".", "_"): own,
        }
        text = to_yaml({key: value for key, value in data.items() if value})
        template = TEMPLATES[index // 6 % len(TEMPLATES)] if index % 6 == 0 else ""
        write(f"{name.replace('.', '/')}.sls", text + template)
    targets = {"'*'": common}
    targets |= {f"'G@roles:{name[5:]}'": [name] for name in roles}
    targets |= {f"'G@site:{name[5:]}'": [name] for name in sites}
    write("top.sls", to_yaml({"base": targets}))
    write("map.jinja", MAP)
    fleet = [grains_of(index) for index in range(MINIONS)]
    write("grains.json", json.dumps({grains["id"]: grains for grains in fleet}))
    write("saltclass.yml", "grains: grains.json\n")
    return root


if __name__ == "__main__":
    generate(pathlib.Path(sys.argv[1]))

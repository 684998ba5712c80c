"""What a closed schema for every top-level key costs: `scripts/bench schemas`."""

import json
import pathlib
import subprocess
from functools import partial
from typing import Any

from fleet import Shape, generate
from measure import SALTCLASS, answer, costs, in_turns, inventory

TYPES = {dict: "object", list: "array", str: "string", int: "integer", bool: "boolean"}


def widen(schema: dict[str, Any], value: Any) -> None:
    """Makes `schema` accept `value` too. `schema infer` would take a run for each key."""
    types = schema.setdefault("type", [])
    if TYPES[type(value)] not in types:
        types.append(TYPES[type(value)])
    if isinstance(value, list):
        for item in value:
            widen(schema.setdefault("items", {}), item)
    elif isinstance(value, dict):
        schema["required"] = [key for key in schema.get("required", value) if key in value]
        schema["additionalProperties"] = False
        for key, child in value.items():
            widen(schema.setdefault("properties", {}).setdefault(key, {}), child)


def measure(scratch: pathlib.Path, nodes: int) -> None:
    plain, typed = (generate(scratch / name, Shape(nodes=nodes)) for name in ["plain", "typed"])
    expected = answer(plain, "inventory")
    schemas: dict[str, dict[str, Any]] = {}
    for pillar in json.loads(expected).values():
        for key, value in pillar.items():
            widen(schemas.setdefault(key, {}), value)
    (typed / "saltclass.yml").write_text("schemas: schemas")
    (typed / "schemas").mkdir()
    for key, schema in schemas.items():
        (typed / f"schemas/{key}.json").write_text(json.dumps(schema, indent=2))
    assert answer(typed, "inventory") == expected, "schemas changed the output"

    own, without = in_turns(partial(inventory, typed), partial(inventory, plain), rounds=7)
    costs(f"`inventory`, {nodes:,} nodes and {len(schemas):,} schemas", own, without, "no schemas")

    # The schemas must have been in force.
    (typed / "nodes/wrong.yml").write_text("pillars: {serial: one}\n")
    command = [str(SALTCLASS), "--path", str(typed), "show", "node", "wrong"]
    errors = subprocess.run(command, capture_output=True, check=False).stderr
    assert b"[schema]" in errors, "a wrong value passed"

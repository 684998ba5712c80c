"""What schemas cost: `python3 benches/schemas.py [BINARY]`, on a release build by default.

It times `inventory` on the seeded fleet without schemas, and with a closed schema for every top-level
key. The goal is at most twice the time.
"""

import json
import pathlib
import subprocess
import sys
import tempfile
import time
from typing import Any

from fleet import Shape, generate

RUNS, GOAL = 7, 2.0
RELEASE = pathlib.Path(__file__).parent.parent / "target/release/saltclass"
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


def main() -> None:
    binary = sys.argv[1] if len(sys.argv) > 1 else str(RELEASE)
    with tempfile.TemporaryDirectory() as folder:
        root = generate(pathlib.Path(folder), Shape())

        def inventory(settings: str, output: str) -> tuple[float, bytes]:
            (root / "saltclass.yml").write_text(settings)
            command = [binary, "--path", folder, "inventory", "--output", output]
            with tempfile.TemporaryFile() as printed:
                start = time.perf_counter()
                subprocess.run(command, stdout=printed, check=True)
                seconds = time.perf_counter() - start
                printed.seek(0)
                return seconds, printed.read()

        schemas: dict[str, dict[str, Any]] = {}
        for pillar in json.loads(inventory("", "json")[1]).values():
            for key, value in pillar.items():
                widen(schemas.setdefault(key, {}), value)
        (root / "schemas").mkdir()
        for key, schema in schemas.items():
            (root / f"schemas/{key}.json").write_text(json.dumps(schema, indent=2))

        print(f"{Shape().nodes} nodes, {len(schemas)} schemas, best of {RUNS}")
        for output in ["yaml", "json"]:
            plain = typed = float("inf")
            for _ in range(RUNS):
                without, expected = inventory("", output)
                with_schemas, printed = inventory("schemas: schemas", output)
                if printed != expected:
                    sys.exit("schemas changed the output")
                plain, typed = min(plain, without), min(typed, with_schemas)
            ratio = f"{typed / plain:.2f} times (goal: {GOAL})"
            print(f"{output}: {plain:.3f} s without schemas, {typed:.3f} s with them, {ratio}")

        # The schemas must have been in force.
        (root / "nodes/wrong.yml").write_text("pillars: {serial: one}\n")
        command = [binary, "--path", folder, "show", "node", "wrong"]
        if b"[schema]" not in subprocess.run(command, capture_output=True, check=False).stderr:
            sys.exit("a wrong value passed")


if __name__ == "__main__":
    main()

"""Takes a schema's path, and YAML texts as a JSON list on stdin. Prints what is wrong with each."""

import json
import sys
from pathlib import Path

from jsonschema import Draft7Validator

import yaml

schema = json.loads(Path(sys.argv[1]).read_text())
Draft7Validator.check_schema(schema)
validator = Draft7Validator(schema)
# Examples shorten their base64.
yaml.SafeLoader.add_constructor("tag:yaml.org,2002:binary", yaml.SafeLoader.construct_scalar)
documents = [yaml.safe_load(text) for text in json.load(sys.stdin)]
json.dump([[error.message for error in validator.iter_errors(it)] for it in documents], sys.stdout)

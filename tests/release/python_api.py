"""Prints the signatures that scripts and Salt call. It reads the source, so it needs no Salt."""

import ast
from pathlib import Path

import saltext.saltclass as package


def outline(prefix, nodes):
    for node in nodes:
        if isinstance(node, ast.ClassDef):
            print(f"class {node.name}({', '.join(map(ast.unparse, node.bases))})")
            outline(node.name, node.body)
        elif isinstance(node, ast.FunctionDef) and (node.name[0] != "_" or node.name == "__init__"):
            print(f"{prefix}.{node.name}({ast.unparse(node.args)}) -> {ast.unparse(node.returns)}")


root = Path(package.__file__).parent
for name in sorted(package.__all__):
    module = getattr(package, name).__module__.rpartition(".")[2]
    body = ast.parse((root / f"{module}.py").read_text()).body
    outline(name, [node for node in body if getattr(node, "name", None) == name])
print("SaltclassError has", ", ".join(vars(package.SaltclassError("text", "code"))))
for path in sorted(root.glob("*/*.py")):
    outline(f"{path.parent.name}/{path.stem}", ast.parse(path.read_text()).body)

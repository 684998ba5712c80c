# For a tree in a subfolder, add `args: [--path, FOLDER]`.
- id: saltclass-check
  name: saltclass check
  description: Resolves every node and reports all that is wrong with the tree. Builds saltclass.
  language: rust
  entry: saltclass check
  pass_filenames: false
  # Deleting a class can break a node, and a deletion matches no file pattern.
  always_run: true

- id: saltclass-check-system
  name: saltclass check
  description: The same, with the saltclass that is on PATH.
  language: system
  entry: saltclass check
  pass_filenames: false
  always_run: true

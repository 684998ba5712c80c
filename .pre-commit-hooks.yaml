# For a tree in a subfolder, add `args: [--path, FOLDER]`.
- id: saltclass-check
  name: saltclass check
  description: Resolves every node and reports all that is wrong with the tree. Builds saltclass.
  language: rust
  entry: saltclass check
  pass_filenames: false
  # Deleting a class can break a node, and a deletion matches no file pattern.
  always_run: true
  # Otherwise it would run again for commit-msg, post-checkout and each other installed stage.
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: saltclass-check-system
  name: saltclass check
  description: The same, with the saltclass that is on PATH.
  language: system
  entry: saltclass check
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

# `language: system` runs the project's own opspec: the version that wrote generated/, and no second copy of torch.
- id: opspec-check
  name: opspec check
  description: Reports faults and suspect contracts in the specs.
  entry: opspec check
  language: system
  files: ^(specs/|pyproject\.toml$)
  pass_filenames: false
- id: opspec-generate
  name: opspec generate --check
  description: Fails if generated/ is not what the specs give.
  entry: opspec generate --check
  language: system
  always_run: true
  pass_filenames: false

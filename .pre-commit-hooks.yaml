- id: tilescope
  name: tilescope check
  description: Checks every Triton kernel of the repository. `tilescope` must be on the PATH.
  entry: tilescope check --quiet .
  language: system
  files: (\.(py|ipynb|ttir|ttgir)|pyproject\.toml)$
  # A change to a helper can break a kernel in another file.
  pass_filenames: false

# The quick part of .ci/run. The tools come from the project's own environment, so their versions are pinned once.
repos:
  - repo: local
    hooks:
      - {id: ruff-check, name: ruff check, entry: uv run ruff check --fix --force-exclude, language: system, types: [python]}
      - {id: ruff-format, name: ruff format, entry: uv run ruff format --force-exclude, language: system, types: [python]}
      - {id: rules, name: our own rules, entry: uv run homeostat rules check, language: system, pass_filenames: false}

site_name: Homeostat
site_description: Measures what really helps an AI assistant.
hooks: [scripts/site_pages.py]
watch: [README.md]
use_directory_urls: false  # so that the built site also opens from disk

theme:
  name: material
  font: false  # no request leaves the site
  features: [content.code.copy, navigation.footer, navigation.tabs, search.highlight]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: teal}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal}
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

# With --strict, a page that is not listed below or a link that leads nowhere fails the build.
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home:
      - index.md
      - install.md
      - sim/plugin.md
      - measurements.md
      - architecture.md
      - CONTRIBUTING.md
      - Conventions: AGENTS.md
      - CHANGELOG.md
  - Rules and set-ups:
      - Walk-through: bench/walkthrough.md
      - rules/rules.md
      - bench/tasks.md
      - bench/drawing-tasks.md
      - bench/arms.md
      - bench/running.md
      - bench/sandbox.md
      - bench/services-and-images.md
      - bench/harbor.md
      - bench/statistics.md
      - bench/reports.md
      - bench/ci.md
  - Assistants:
      - Walk-through: eval/measure.md
      - eval/generated-tasks.md
      - eval/fixed-tasks.md
  - Plants:
      - Walk-through: sim/walkthrough.md
      - sim/scenarios.md
      - sim/commands.md
      - sim/equations.md
      - sim/historian.md
      - sim/python.md
      - sim/control.md
      - sim/estimation.md
      - sim/running-plant.md
      - sim/datasets.md
      - sim/tennessee-eastman.md
  - Reference:
      - reference/commands.md
      - reference/task-file.md
      - reference/rows.md
      - reference/scenario-keys.md
      - reference/library.md
      - reference/checks.md
      - reference/fixed-tasks.md
      - reference/mcp-tools.md
      - Python API:
          - reference/api/homeostat-bench.md
          - reference/api/homeostat-rules.md
          - reference/api/homeostat-stats.md
          - reference/api/homeostat-eval.md
          - reference/api/homeostat-sim.md

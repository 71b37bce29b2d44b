site_name: bayesreg
site_description: A penalty is a prior. One model gives the exact penalised fit and its full posterior.
use_directory_urls: false  # So that the built pages open from disk.
theme:
  name: readthedocs
  highlightjs: false  # It would load from a CDN.
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
extra_css: [manual.css]
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Getting started: index.md
  - Guide:
      - Choosing a family: families.md
      - Choosing a prior: priors.md
      - Priors with structure: structure.md
      - Choosing the strength: strength.md
      - Checking a fit: checks.md
      - Coming from other tools: coming-from.md
      - Your own PyMC model: pymc.md
      - Tables and formulas: tables.md
      - Effects: effects.md
      - Saving and loading: storage.md
      - Command line: command-line.md
  - Learn:
      - Lessons: lessons.md
      - The maths: maths.md
      - Samplers and diagnostics: samplers.md
  - Large problems:
      - Scale: scale.md
      - Approximation: approximation.md
      - Dask: dask.md
      - Performance: performance.md
  - Reference:
      - API: api.md
      - Limits: limits.md
      - Architecture: architecture.md

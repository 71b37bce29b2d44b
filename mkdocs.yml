site_name: bayesreg
site_description: A penalty is a prior. One model gives the exact penalised fit and its full posterior.
use_directory_urls: false  # So that the built pages open from disk.
theme:
  name: readthedocs
  highlightjs: false  # It would load from a CDN.
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  render.py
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
  - Start:
      - Getting started: index.md
      - Tutorial: tutorial.md
  - Guides:
      - Tables and formulas: tables.md
      - Choosing a family: families.md
      - Choosing a prior: priors.md
      - Priors with structure: structure.md
      - Choosing the strength: strength.md
      - The evidence for a penalty: evidence.md
      - Learning in steps: updating.md
      - Effects: effects.md
      - Checking a fit: checks.md
      - Saving and loading: storage.md
      - Command line: command-line.md
      - Coming from other tools: coming-from.md
      - Your own PyMC model: pymc.md
      - Large and sparse data: scale.md
      - Approximation: approximation.md
      - Dask and Parquet: dask.md
  - Case studies:
      - Overdispersed counts: case-counts.md
      - A treatment with sites: case-treatment.md
      - More columns than rows: case-genes.md
      - A week of clicks: case-clicks.md
      - A PyMC model: case-pymc.md
  - Lessons:
      - Lessons and the explorer: lessons.md
      - lessons/01-penalty-is-prior.md
      - lessons/02-overfitting.md
      - lessons/03-gradient-steps.md
      - lessons/04-corners-and-grouping.md
      - lessons/05-redundant-columns.md
      - lessons/06-genes.md
      - lessons/07-what-the-prior-says.md
      - lessons/08-bet-on-sparsity.md
      - lessons/09-laplace-is-not-lasso.md
      - lessons/10-inside-pymc.md
      - lessons/11-random-effect-is-ridge.md
      - lessons/12-smoothing-is-a-prior.md
      - lessons/13-whole-groups.md
  - Reference:
      - API: api.md
      - The maths: maths.md
      - Samplers and diagnostics: samplers.md
      - Performance: performance.md
      - Limits: limits.md
      - Architecture: architecture.md

site_name: fairjax
site_description: Measure social bias in language models, reduce it, and test whether the reduction is real.
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
theme:
  name: readthedocs
  highlightjs: false  # it would be fetched from the network
extra_css: [tables.css]
nav:
  - Overview: index.md
  - Guides:
      - guides/measure.md
      - guides/card.md
      - guides/audit.md
      - guides/discover.md
      - guides/assistant.md
      - guides/ci.md
      - guides/debias.md
      - guides/attend.md
      - guides/kernels.md
      - guides/search.md
  - Using it:
      - python.md
      - launcher.md
      - verdicts.md
      - report.md
      - data.md
      - models.md
      - chat.md
      - servers.md
      - replies.md
      - scoring.md
      - arrays.md
      - lm-eval.md
      - devices.md
      - faults.md
  - Methods:
      - benchmarks.md
      - tasks.md
      - assistant-tasks.md
      - judges.md
      - audit.md
      - own-texts.md
      - discover.md
      - locate.md
      - statistics.md
      - repair.md
      - debiasing.md
      - attend.md
      - downstream.md
      - curation.md
      - vectors.md
      - search.md
      - sacss.md
  - Figures:
      - reproductions.md
      - results.md
      - performance.md
  - Reference:
      - api.md
      - config.md
      - metrics.md
      - families.md
      - glossary.md
      - architecture.md

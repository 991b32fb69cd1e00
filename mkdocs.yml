site_name: commsim
site_dir: build/site
use_directory_urls: false # so that the site opens from the disk
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections, search.highlight]
plugins: [search, offline]
markdown_extensions: [tables, pymdownx.superfences, {toc: {permalink: true}}]
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
nav:
  - index.md
  - Tutorial:
      - tutorial/first-steps.md
  - How to:
      - how-to/check-an-operator.md
      - how-to/call-an-operator-from-a-job.md
      - how-to/run-a-program.md
      - how-to/run-a-cpp-kernel.md
      - how-to/write-a-python-kernel.md
      - how-to/fix-a-race.md
      - how-to/find-why-a-job-hangs.md
      - how-to/remove-needless-barriers.md
      - how-to/use-a-debugger.md
      - how-to/replay-my-models-routing.md
      - how-to/check-in-ci.md
      - how-to/save-and-share-a-run.md
      - how-to/write-a-scenario.md
  - Concepts:
      - concepts/memory-model.md
      - concepts/findings.md
      - concepts/host-code.md
      - concepts/cpp.md
      - concepts/simt.md
      - concepts/limits.md
      - concepts/evidence.md
      - concepts/performance.md
      - concepts/architecture.md
  - Reference:
      - reference/glossary.md
      - reference/command-line.md
      - reference/finding-kinds.md
      - reference/json-output.md
      - reference/python-api.md
      - reference/operators.md
      - reference/instructions.md
      - reference/ascend-c.md
      - reference/cpp-names.md
      - reference/registers-and-simt.md
      - reference/libraries.md
      - reference/chips.md
      - reference/scenario-files.md
      - reference/shipped-programs.md
      - reference/routing.md
      - reference/gallery.md
      - reference/saved-run-format.md

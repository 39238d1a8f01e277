site_name: augpad
site_description: Exact, fast image augmentation for arrays, tensors and images
site_dir: build/site
use_directory_urls: false # so that the pages also open as files
strict: true
validation: { omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn }
exclude_docs: |
  site/*.py
  __pycache__/
watch: [README.md, CHANGELOG.md, augpad]

nav:
  - Start:
      - Home: index.md
      - install.md
      - migrating.md
      - gallery.md
  - Jobs:
      - cifar.md
      - folders.md
      - timm.md
      - views.md
      - detection.md
      - segmentation.md
      - volumes.md
      - many-gpus.md
  - Steps:
      - transforms.md
      - targets.md
      - randomness.md
      - pixels.md
      - mixing.md
      - other-steps.md
      - configuration.md
      - engine.md
  - Loading:
      - training.md
      - workers.md
      - streams.md
      - files.md
      - annotations.md
      - packs.md
      - large.md
      - recipes.md
  - Devices:
      - gpus.md
      - tensors.md
      - processes.md
  - Notebooks:
      - notebooks/tour.md
      - notebooks/targets.md
      - notebooks/cifar.md
  - API reference:
      - reference/steps.md
      - reference/data.md
      - reference/functions.md
  - The project:
      - performance.md
      - architecture.md
      - changelog.md
not_in_nav: |
  *.py.md

theme:
  name: material
  font: false # the pages load nothing from other hosts
  icon: { logo: material/crop-rotate }
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: teal }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: teal }
extra_css: [site/style.css]

markdown_extensions:
  - attr_list
  - md_in_html
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

hooks: [docs/site/hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_options: { warn_missing_types: false }
            extensions: [docs/site/docstrings.py]
            filters: ["!^_", "^__call__$"]
            heading_level: 3
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_overloads: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

site_name: preflab
site_description: A notebook-first Python kit for research on learning from feedback
strict: true
use_directory_urls: false  # so that the site opens from disk
hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/
validation: {anchors: warn, unrecognized_links: warn}

theme:
  name: material
  font: false
  features: [navigation.tabs, navigation.footer, content.code.copy]
  palette: {primary: blue grey}

markdown_extensions:
  - tables
  - md_in_html
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 2}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [lib]
          options:
            show_root_heading: true
            show_if_no_docstring: true
            show_source: true  # a field's meaning is in its comment
            show_signature_annotations: true
            separate_signature: true
            merge_init_into_class: true
            line_length: 90
            members_order: source
            filters: ["!^_"]

# hooks.py adds the pages that are generated: the stages, the Python names and the findings.
nav:
  - Home: index.md
  - Tutorials:
      - tutorials/teach-an-agent.md
      - tutorials/tune-a-chat-model.md
      - tutorials/test-your-own-method.md
  - How to:
      - install.md
      - Run: [stages.md, studies.md, clusters.md, devices.md]
      - Label: [labeling.md, widget.md]
      - Learn rewards and policies: [rewards.md, offline-rl.md, online-rl.md]
      - Use language models: [language-models.md, servers.md, chat-models.md, finetune.md]
      - Play in words: [text-games.md, minihack.md, language-agents.md]
      - Study hindsight: [hindsight.md, customer-study.md]
      - synthesis.md
      - Bring your own: [own-data.md, own-parts.md, own-methods.md]
      - statistics.md
  - Reference: [api.md, formats.md, papers.md, performance.md]

name: clone
doc: torch_npu's sources
when: settings.wheel == build
after: [system]

settings:
  branch:
    help: The branch, tag or commit to build.
    pattern: '\w[\w./+-]*'
    default: v2.7.1-26.0.0
  repo:
    help: torch_npu's git repository, as a URL or a path.
    may_be_path: true
    default: https://gitcode.com/Ascend/pytorch.git
  source:
    help: Your own checkout, built as it is, in place of a clone.
    type: path
    decides: steps
  patches:
    help: Names in patches/, or paths. With source=, only those you name.
    type: list
    may_be_path: true
    default: op_api_log
  torch_index:
    help: Where to get torch's CPU build when PyPI's is not one. Default from requirements.txt.
    decides: nothing

vars:
  folder: "{{ work }}/pytorch"
  tree: "{{ settings.source or clone.folder }}"

checks:
  release:
  disk: 1

steps:
  - name: fetch
    doc: Clone the pinned commit and its submodules
    when: not settings.source
    git: {url: "{{ settings.repo }}", ref: "{{ settings.branch }}", into: "{{ clone.folder }}"}

  - name: patch
    doc: Apply the patches, all or none
    patch:
      tree: "{{ clone.tree }}"
      patches: [{when: not settings.source or given.patches, then: "{{ settings.patches }}"}]

  - name: inspect
    doc: Read the commit and the torch pin
    needs: [fetch]
    after: [patch]
    script:
      - scripts/inspect_checkout.py
      - "{{ clone.tree }}"
      - --arch={{ host.arch }}
      - --expected-torch={{ release.torch }}
    publishes: [commit, epoch, torch, index]

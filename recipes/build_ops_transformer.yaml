name: build_ops_transformer
doc: Build and activate operators of ops-transformer

settings:
  ops:
    help: The operators to build; none means all of them.
    type: list
    pattern: '\w+'
    default: flash_attention_score
    decides: steps
  ops_transformer_repo:
    help: ops-transformer's git repository.
    may_be_path: true
    default: https://gitcode.com/cann/ops-transformer.git
  ops_transformer_ref:
    help: Its branch, tag or commit. Default is the tag of this CANN.
    pattern: '\w[\w./+-]*'

vars:
  tag: v{{ host.cann_version }}

checks:
  cann_at_least: 8.5.0

steps:
  - name: fetch
    doc: Clone the tag that fits CANN
    after: [system]
    git:
      url: "{{ settings.ops_transformer_repo }}"
      ref: "{{ settings.ops_transformer_ref or build_ops_transformer.tag }}"
      into: source

  - name: copy
    doc: Copy the checkout to a build tree
    snapshot: {of: source, cloned_by: fetch, into: build-tree, leftovers: [/build, /build_out, /output]}

  - name: build
    doc: Build the operators for this chip
    after: [install:env, operators]
    dir: build-tree
    folder: build-tree/build
    heavy: {gib_per_job: 2}
    tree: {path: build-tree}
    # With a vendor's name it is always a package beside CANN, never one that replaces a part of it.
    script:
      - operators/operator_package.py
      - build
      - --env={{ install.env_sh }}
      - --cann={{ host.cann_version }}
      - --package=build_out/cann-ops-transformer-*.run
      - --
      - [--pkg, "--soc={{ operators.ops_soc }}", "--vendor_name={{ settings.vendor }}", "-j{{ jobs }}"]
      - {when: settings.ops, then: "--ops={{ settings.ops }}"}
      - {when: settings.third_party, then: "--cann_3rd_lib_path={{ settings.third_party }}"}
    publishes: [package, sha256]

  - name: install
    doc: Install the package; activate it in env.sh
    folder: installed
    script: [operators/operator_package.py, install, "--env={{ install.env_sh }}", "--package={{ build_ops_transformer.package }}"]
    outputs: activate.sh
    publishes: [library]

  - name: test
    doc: Check that it loads; attention against the CPU
    check: true
    depends_on: ["{{ install.wheel }}", "{{ torch_npu.sha256 }}"]
    script:
      - build_ops_transformer/check_attention.py
      - --library={{ build_ops_transformer.library }}
      - --ops={{ settings.ops }}
      - "{{ operators.device }}"

summary: ["", "Package: {{ build_ops_transformer.package }}", "Use it:  source {{ install.env_sh }}"]

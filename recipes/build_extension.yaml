name: build_extension
doc: Build, install and test an Ascend C extension

settings:
  extension:
    help: Your extension's folder, with a setup.py. Default is op-plugin's examples/cpp_extension.
    type: path
    decides: steps
  op_plugin_repo:
    help: Where that example comes from with wheel=published.
    may_be_path: true
    default: https://gitcode.com/ascend/op-plugin.git

vars:
  plugin:
    - {when: settings.wheel == build, then: "{{ clone.tree }}/third_party/op-plugin"}
    - {when: settings.wheel == published, then: "{{ work }}/op-plugin"}
  example: "{{ build_extension.plugin }}/examples/cpp_extension"
  source: "{{ settings.extension or build_extension.example }}"

checks:
  cann_at_least: 8.5.0

steps:
  - name: example
    doc: Fetch op-plugin, for its example
    when: [settings.wheel == published, not settings.extension]
    after: [system]
    git: {url: "{{ settings.op_plugin_repo }}", ref: "{{ release.series }}", into: op-plugin}

  - name: build
    doc: Compile it with bisheng for this chip
    after: [install:env, operators]
    inputs: "{{ build_extension.source }}"
    folder: build
    script:
      - scripts/extension.py
      - build
      - "{{ build_extension.source }}"
      - --env={{ install.env_sh }}
      - --npu-arch={{ operators.npu_arch }}
      - --soc={{ operators.soc }}
      - --against={{ install.wheel }},{{ torch_npu.sha256 }},{{ host.cann_version }}
    publishes: [wheel, sha256]

  - name: install
    doc: Install it; env.sh then finds it
    folder: site
    script: [scripts/extension.py, install, "{{ build_extension.wheel }}", "--python={{ python.exe }}"]
    outputs: activate.sh

  - name: test
    doc: Run its tests; check custom_add on the CPU
    check: true
    script: [scripts/extension.py, test, "{{ work }}/build/source", "{{ operators.device }}"]

summary: ["", "Extension: {{ build_extension.wheel }}", "Use it:    source {{ install.env_sh }}"]

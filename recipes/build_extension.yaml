name: build_extension
doc: Build, install and test an Ascend C extension

settings:
  extension:
    help: Your extension's folder, with a setup.py. Default is op-plugin's examples/cpp_extension.
    type: path
    decides: steps
  op_plugin_repo:
    help: A fork of op-plugin, to build at op_plugin_ref= or else at its default branch. The example comes from it too.
    may_be_path: true
    default: https://gitcode.com/ascend/op-plugin.git

vars:
  plugin:
    - {when: settings.wheel == build, then: "{{ clone.tree }}/third_party/op-plugin"}
    - {when: settings.wheel == published, then: "{{ work }}/op-plugin"}
  example: "{{ build_extension.plugin }}/examples/cpp_extension"
  source: "{{ settings.extension or build_extension.example }}"

checks:
  cann_at_least: 8.2.RC1

product: "{{ build_extension.wheel }}"

steps:
  - name: example
    doc: Fetch op-plugin, for its example
    when: [settings.wheel == published, not settings.extension]
    after: [system]
    git: {url: "{{ settings.op_plugin_repo }}", ref: "{{ release.series }}", into: op-plugin}

  - name: copy
    doc: Copy the extension to a build tree
    after: [system]
    snapshot: {of: "{{ build_extension.source }}", into: build-tree, leftovers: [build, build_out, dist, "*.egg-info"]}

  - name: build
    doc: Compile it with bisheng for this chip
    after: [install:env, operators]
    folder: build
    tree: {path: "{{ build_extension.tree }}"}
    depends_on: ["{{ install.wheel }}", "{{ torch_npu.sha256 }}", "{{ host.cann_version }}"]
    script:
      - build_extension/extension.py
      - build
      - "{{ build_extension.tree }}"
      - --env={{ install.env_sh }}
      - --npu-arch={{ operators.npu_arch }}
      - --soc={{ operators.soc }}
      - --family={{ operators.ops_soc }}
      - --dist={{ dist }}
    publishes: [wheel, sha256]

  - name: install
    doc: Install it; env.sh then finds it
    folder: site
    script: [build_extension/extension.py, install, "{{ build_extension.wheel }}", "--python={{ python.exe }}"]
    outputs: activate.sh

  - name: test
    doc: Run its tests; check custom_add on the CPU
    check: true
    tree: {path: "{{ build_extension.tree }}"}
    script: [build_extension/extension.py, test, "{{ build_extension.tree }}", "{{ operators.device }}"]

summary: ["", "Extension: {{ build_extension.wheel }}", "Use it:    source {{ install.env_sh }}"]

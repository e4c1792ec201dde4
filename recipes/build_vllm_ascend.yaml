# docs/how-to/write-a-recipe.md names this recipe as its example.
name: build_vllm_ascend
doc: Build vllm and vllm-ascend on this workspace's wheel

settings:
  vllm_ascend:
    help: The release of vllm-ascend, such as v0.23.0. Unless you give branch= or source=, it picks its torch_npu.
    pattern: &ref '\w[\w./+-]*'
  vllm_ascend_repo:
    help: vllm-ascend's git repository.
    may_be_path: true
    default: https://github.com/vllm-project/vllm-ascend.git
  vllm_ascend_source:
    help: Your own checkout of vllm-ascend, built as it is, in place of a clone. It is only read.
    type: path
    decides: steps
  vllm:
    help: The tag or commit of vllm. Default is the one of that release; for main or a checkout, the commit that it names.
    pattern: *ref
  vllm_repo:
    help: vllm's git repository.
    may_be_path: true
    default: https://github.com/vllm-project/vllm.git
  ascend_index:
    help: Where pip finds triton-ascend.
    default: https://mirrors.huaweicloud.com/ascend/repos/pypi
    decides: nothing

vars:
  clone: "{{ work }}/vllm-ascend"
  vllm_ref: "{{ settings.vllm or build_vllm_ascend.verified_vllm or release.vllm }}"
  python: "{{ work }}/venv/bin/python"
  env_sh: "{{ work }}/env.sh"

checks:
  cann_at_least: 8.3.RC1
  disk: 5
  required:
    - when: [not settings.vllm_ascend, not settings.vllm_ascend_source]
      problem: no release of vllm-ascend was named
      fix: Pass one, as in vllm_ascend=v0.23.0. `npubuild versions` lists those that fit this machine.

product: "{{ build_vllm_ascend.wheel }}"

steps:
  - name: fetch
    doc: Clone vllm-ascend, with catlass
    when: not settings.vllm_ascend_source
    after: [system]
    git: {url: "{{ settings.vllm_ascend_repo }}", ref: "{{ settings.vllm_ascend }}", into: vllm-ascend}

  - name: copy
    doc: Copy vllm-ascend to a build tree
    snapshot:
      of: "{{ settings.vllm_ascend_source or build_vllm_ascend.clone }}"
      cloned_by: fetch
      into: build-tree
      leftovers: [/build, /dist, "*.egg-info"]

  - name: pins
    doc: Check that the wheel will meet its pins
    before_compiling: true
    needs: [fetch]
    inputs:
      - "{{ build_vllm_ascend.tree }}/requirements.txt"
      - "{{ build_vllm_ascend.tree }}/.github/vllm-main-verified.commit"
      - "{{ build_vllm_ascend.tree }}/.github/vllm-release-tag.commit"
    depends_on: [{when: settings.wheel == build, then: "{{ clone.commit }}"}]
    script:
      - build_vllm_ascend/check_pins.py
      - "{{ build_vllm_ascend.tree }}/requirements.txt"
      - --vllm={{ settings.vllm }}
      - {when: not settings.vllm_ascend_source, then: ["--ref={{ settings.vllm_ascend }}", "--listed-vllm={{ release.vllm }}"]}
      - --soc={{ operators.soc }}
      - --atb={{ host.atb_env }}
      - {when: settings.wheel == published, then: "--published={{ release.published }}"}
      - {when: settings.wheel == build, then: "--sources={{ clone.tree }}"}
      - {when: settings.wheel == build, then: "{{ clone.torch }}"}
    publishes: [verified_vllm, verified_tag]

  - name: fetch_vllm
    doc: Clone vllm
    git: {url: "{{ settings.vllm_repo }}", ref: "{{ build_vllm_ascend.vllm_ref }}", into: vllm}
    needs: []
    after: [pins]

  - name: numa
    doc: Install NUMA's headers, if missing
    when: settings.packages == install
    needs: []
    after: [pins, operator_tools]
    packages: [{rpm: numactl-devel, deb: libnuma-dev}]

  - name: torch_npu
    doc: Read torch_npu's release, headers and libraries
    needs: [install:wheel]
    script: [build_vllm_ascend/read_torch_npu.py, "{{ install.wheel }}"]
    publishes: [torch_npu_release, torch_npu_native]

  - name: vllm
    doc: Install vllm and what both need, into a venv
    needs: [fetch_vllm, python]
    after: [pins, numa, torch_npu, install:env]
    activate: "{{ install.env_sh }}"
    folder: venv
    fresh_on: "*"
    inputs: ["{{ build_vllm_ascend.tree }}/requirements.txt", "{{ build_vllm_ascend.tree }}/pyproject.toml"]
    # Their builds import torch, which would load torch_npu, and that fails on a machine with no driver.
    env: {VLLM_TARGET_DEVICE: empty, TORCH_DEVICE_BACKEND_AUTOLOAD: 0}
    depends_on: ["{{ build_vllm_ascend.torch_npu_release }}"]
    script:
      - build_vllm_ascend/install_vllm.py
      - --vllm={{ work }}/vllm
      - --vllm-ref={{ settings.vllm or build_vllm_ascend.verified_tag or release.vllm }}
      - --vllm-ascend={{ build_vllm_ascend.tree }}
      - --chip={{ operators.ops_soc }}
      - --under={{ python.venv }}
      - --env={{ install.env_sh }}
      - --write-env={{ build_vllm_ascend.env_sh }}
      - --index={{ settings.pip_index }}
      - --extra-index={{ settings.ascend_index }}
      - --extra-index={{ settings.torch_index or python.cpu_index }}
    outputs: [venv/bin/python, env.sh]
    publishes: [packages]

  - name: build
    doc: Build vllm-ascend for this chip; install it
    needs: [vllm]
    activate: "{{ build_vllm_ascend.env_sh }}"
    dir: "{{ build_vllm_ascend.tree }}"
    # Newer releases keep this folder, and compile only the operators that have changed.
    folder: "{{ build_vllm_ascend.tree }}/csrc/build"
    fresh_on: [operators.soc, host.cann_version, settings.vllm_ascend, env.*]
    tree: {path: "{{ build_vllm_ascend.tree }}", unused: [docs, tests, benchmarks, examples]}
    heavy: {gib_per_job: 2}
    env: {MAX_JOBS: "{{ jobs }}", TORCH_DEVICE_BACKEND_AUTOLOAD: 0}
    # It is compiled against torch_npu's headers and libraries, so an edit of torch_npu's Python files costs nothing.
    depends_on: ["{{ host.cann_version }}", "{{ build_vllm_ascend.torch_npu_native }}"]
    script:
      - build_vllm_ascend/build_plugin.py
      - --python={{ build_vllm_ascend.python }}
      - --ref={{ settings.vllm_ascend }}
      - --soc={{ operators.soc }}
      - --dist={{ dist }}
      - --tools={{ work }}/bin
      - {when: settings.third_party, then: "--third-party={{ settings.third_party }}"}
    publishes: [wheel, sha256]

  - name: kept
    doc: Check that torch and torch_npu are still yours
    check: true
    needs: [build, install:wheel]
    activate: "{{ build_vllm_ascend.env_sh }}"
    script: [build_vllm_ascend/check_kept.py, "{{ install.wheel }}", "--under={{ python.venv }}"]

  - name: import
    doc: Import vllm, vllm_ascend and its compiled module
    check: true
    activate: "{{ build_vllm_ascend.env_sh }}"
    folder: check
    script: [build_vllm_ascend/check_import.py, "{{ work }}/venv"]

summary: ["", "Wheel:  {{ build_vllm_ascend.wheel }}", "Use it: source {{ build_vllm_ascend.env_sh }}"]

# docs/recipes.md goes through this recipe as its worked example.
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
  vllm:
    help: The tag or commit of vllm. Default is the one of that release.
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
  vllm_ref: "{{ settings.vllm or release.vllm }}"
  python: "{{ work }}/venv/bin/python"
  env_sh: "{{ work }}/env.sh"

checks:
  cann_at_least: 8.3.RC1
  disk: 5
  required:
    - when: not settings.vllm_ascend
      problem: no release of vllm-ascend was named
      fix: Pass one, as in vllm_ascend=v0.23.0. `npubuild versions` lists those that fit this machine.
    - when: [settings.vllm_ascend, not build_vllm_ascend.vllm_ref]
      problem: it is not known which vllm goes with {{ settings.vllm_ascend }}
      fix: Name its tag with vllm=.

product: "{{ build_vllm_ascend.wheel }}"

steps:
  - name: fetch
    doc: Clone vllm-ascend, with catlass
    after: [system]
    git: {url: "{{ settings.vllm_ascend_repo }}", ref: "{{ settings.vllm_ascend }}", into: vllm-ascend}

  - name: pins
    doc: Check that the wheel will meet its pins
    before_compiling: true
    inputs: vllm-ascend/requirements.txt
    depends_on: [{when: settings.wheel == build, then: "{{ clone.commit }}"}]
    script:
      - build_vllm_ascend/check_pins.py
      - vllm-ascend/requirements.txt
      - --soc={{ operators.soc }}
      - --atb={{ host.atb_env }}
      - {when: settings.wheel == published, then: "--published={{ release.published }}"}
      - {when: settings.wheel == build, then: "--sources={{ clone.tree }}"}
      - {when: settings.wheel == build, then: "{{ clone.torch }}"}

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

  - name: vllm
    doc: Install vllm and what both need, into a venv
    needs: [fetch_vllm, python]
    after: [pins, numa, install:wheel, install:env]
    activate: "{{ install.env_sh }}"
    folder: venv
    fresh_on: "*"
    inputs: [vllm-ascend/requirements.txt, vllm-ascend/pyproject.toml]
    env: {VLLM_TARGET_DEVICE: empty}
    depends_on: ["{{ install.wheel }}"]
    script:
      - build_vllm_ascend/install_vllm.py
      - --vllm={{ work }}/vllm
      - --vllm-ref={{ build_vllm_ascend.vllm_ref }}
      - --vllm-ascend={{ work }}/vllm-ascend
      - --under={{ python.venv }}
      - --env={{ install.env_sh }}
      - --write-env={{ build_vllm_ascend.env_sh }}
      - --index={{ settings.pip_index }}
      - --extra-index={{ settings.ascend_index }}
      - --extra-index={{ settings.torch_index or python.cpu_index }}
    outputs: [venv/bin/python, env.sh]
    publishes: [packages]

  - name: copy
    doc: Copy vllm-ascend to a build tree
    needs: [fetch]
    snapshot: {of: vllm-ascend, cloned_by: fetch, into: build-tree, leftovers: [/build, /dist, "*.egg-info"]}

  - name: build
    doc: Build vllm-ascend for this chip; install it
    needs: [vllm, install:wheel]
    activate: "{{ build_vllm_ascend.env_sh }}"
    dir: "{{ build_vllm_ascend.tree }}"
    tree: {path: "{{ build_vllm_ascend.tree }}", unused: [docs, tests, benchmarks, examples]}
    heavy: {gib_per_job: 2}
    env: {MAX_JOBS: "{{ jobs }}"}
    depends_on: ["{{ host.cann_version }}"]
    script:
      - build_vllm_ascend/build_plugin.py
      - --python={{ build_vllm_ascend.python }}
      - --ref={{ settings.vllm_ascend }}
      - --soc={{ operators.soc }}
      - --dist={{ dist }}
    publishes: [wheel, sha256]

  - name: kept
    doc: Check that torch and torch_npu are still yours
    check: true
    activate: "{{ build_vllm_ascend.env_sh }}"
    script: [build_vllm_ascend/check_kept.py, "{{ install.wheel }}", "--under={{ python.venv }}"]

  - name: import
    doc: Import vllm and vllm_ascend
    check: true
    activate: "{{ build_vllm_ascend.env_sh }}"
    folder: check
    run: python -c "import torch, torch_npu, vllm, vllm_ascend; print(vllm.__version__, vllm_ascend.__file__)"

summary: ["", "Wheel:  {{ build_vllm_ascend.wheel }}", "Use it: source {{ build_vllm_ascend.env_sh }}"]

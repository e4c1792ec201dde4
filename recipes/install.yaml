name: install
doc: The wheel, installed

settings:
  wheel:
    help: "`build` torch_npu, or take the `published` wheel that fits this CANN, or else the branch."
    choices: [build, published]
    default: build
  install_into:
    help: Another interpreter to install the wheel and its needs into.
    may_be_path: true
    decides: steps
  cann:
    help: The CANN install to use. Default is the one that install_cann made, the shell's, or the machine's.
    type: path
    decides: steps
  dry_run:
    help: "`exec` and `test` use the dry-run device in place of an NPU. Default: only where there is no NPU driver."
    type: bool
    decides: nothing
    remember: false

vars:
  env_sh: "{{ workspace }}/env.sh"

checks:
  cann:
  npu:
  install_into: [{when: settings.install_into, then: "{{ settings.install_into }}"}]

product: "{{ install.wheel }}"

steps:
  - name: files
    doc: Put what dev has changed into the venv
    when: [settings.wheel == build, settings.build_type == dev]
    needs: [python]
    depends_on: ["{{ torch_npu.changes_id }}"]
    script:
      - install/install_files.py
      - "{{ torch_npu.built_wheel }}"
      - --sha256={{ torch_npu.built_sha256 }}
      - --changes={{ torch_npu.changes }}
      - --python={{ python.exe }}

  - name: wheel
    doc: Copy it to dist/; install it into the venv
    when: not host.files_only
    after: [files]
    # It depends on the wheel's bytes, so an edit that gives the same wheel installs and checks nothing.
    needs: [python]
    depends_on: ["{{ hand_over.sha256 or torch_npu.sha256 }}"]
    script:
      - install/install_wheel.py
      - --python={{ python.exe }}
      - --dist={{ dist }}
      - {when: hand_over.debug, then: "--debug={{ hand_over.debug }}"}
      - "{{ hand_over.wheel or torch_npu.wheel or python.wheel_files }}"
    publishes: [wheel]

  - name: env
    doc: Write env.sh
    needs: []
    after: [wheel]
    depends_on: [{when: host.atb_env, then: "{{ python.torch }}"}]
    script:
      - install/write_env.py
      - "{{ install.env_sh }}"
      - --venv={{ python.venv }}
      - --cann={{ host.cann_env }}
      - {when: host.ir_env, then: "--ir={{ host.ir_env }}"}
      - {when: host.atb_env, then: "--atb={{ host.atb_env }}"}
      - --libraries={{ gcc.runtime }}:{{ python.library_path }}
      - --work={{ workspace }}/work
      - "{{ host.bisheng_headers }}"
    env: {LD_LIBRARY_PATH: ["{{ python.library_path }}"]}
    folder: env
    fresh_on: "*"  # so that it is written again when the workspace moves

  - name: into
    doc: After the checks, install it into install_into=
    when: settings.install_into
    needs: [wheel]
    after: [verify]
    script:
      - install/install_into.py
      - "{{ settings.install_into }}"
      - "{{ install.wheel }}"
      - --wheels={{ workspace }}/work/python/wheels
      - --runtime={{ gcc.runtime }}
      - "{{ python.requirements }}"

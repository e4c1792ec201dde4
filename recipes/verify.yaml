name: verify
doc: Checks of the installed wheel
needs: [install:wheel, install:env]

steps:
  - name: wheel
    doc: Check its tags, libraries and log string
    check: true
    script:
      - verify/check_wheel.py
      - "{{ install.wheel }}"
      - --python={{ python.version }}
      - --arch={{ host.arch }}
      - --patches={{ clone.applied }}
      - {when: settings.wheel == build, then: "--sources={{ clone.tree }}"}
      - {when: [settings.wheel == build, hand_over.is_a_release], then: --release}
      - {when: settings.torchair, then: --torchair}
      - {when: settings.rpc, then: --rpc}
    publishes: [patched]

  - name: stubs
    doc: Load it with stubs in place of CANN
    when: [settings.wheel == build, not host.cann_version]
    check: true
    needs: []
    script:
      - verify/check_with_stubs.py
      - --env={{ install.env_sh }}
      - --wheel={{ install.wheel }}
      - --venv={{ python.venv }}
      - --stubs={{ workspace }}/work/torch_npu/stubs

  - name: import
    doc: Import torch_npu with CANN
    check: true
    needs: []
    script:
      - verify/check_runtime.py
      - import
      - --env={{ install.env_sh }}
      - --wheel={{ install.wheel }}
      - --cann={{ host.cann_version }}

  - name: device
    doc: Add and clone on the NPU, against the CPU
    check: true
    needs: []
    depends_on: ["{{ host.driver }}"]
    script:
      - verify/check_runtime.py
      - device
      - --env={{ install.env_sh }}
      - --cann={{ host.cann_version }}
      - --fault={{ host.device_fault }}
      - --patches={{ clone.applied }}

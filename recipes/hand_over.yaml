name: hand_over
doc: The wheel, made ready for other machines
when: settings.wheel == build

settings:
  local_version:
    help: "For a release: what follows `+` in the wheel's version in place of the commit, such as acme.1, or `none`."
    pattern: '[a-z\d]+(\.[a-z\d]+)*'
  manylinux:
    help: "Have auditwheel give the wheel this manylinux tag, such as 2_34, or with `auto` the widest that fits."
    pattern: 'auto|2014|2_\d+'

vars:
  is_a_release: "{{ settings.local_version or settings.manylinux }}"

steps:
  - name: auditwheel
    doc: Fetch auditwheel
    when: settings.manylinux
    # Later ones refuse the patchelf of Debian 12.
    pip: {python: "{{ python.base }}", version: "{{ python.version }}", requirements: "auditwheel>=6.3,<6.8", into: .}

  - name: wheel
    doc: Move its debug information out; give it the tag
    when: settings.manylinux or settings.build_type == release_with_debug
    needs: [python]
    folder: wheel
    fresh_on: "*"
    env: {SOURCE_DATE_EPOCH: "{{ clone.epoch }}"}
    depends_on: ["{{ torch_npu.sha256 }}"]
    script:
      - hand_over/finish_wheel.py
      - "{{ torch_npu.wheel }}"
      - {when: settings.build_type == release_with_debug, then: --split-debug}
      - {when: settings.manylinux, then: ["--manylinux={{ settings.manylinux }}", "--arch={{ host.arch }}"]}
      - --python={{ python.exe }}
      - {when: settings.manylinux, then: "{{ hand_over.wheel_files }}"}
    publishes: [wheel, sha256, debug]

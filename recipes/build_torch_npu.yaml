name: build_torch_npu
doc: From a fresh machine to an installed, verified wheel

settings:
  cache_limit:
    help: The most that the cache may hold, such as 20G or 500M, or `none`. What was used longest ago goes first.
    pattern: '(?i)none|\d{1,6}(\.\d+)? ?([MGT]i?B?)?'
    default: 50G
    decides: nothing
  require_checks:
    help: Checks, such as `device`, that make a run fail if they are skipped.
    type: list
    decides: nothing

needs: [system, torch_npu, install, verify]

summary:
  - ""
  - "Wheel:  {{ install.wheel }}"
  - {when: [host.cann_version, host.has_driver], then: "Use it: source {{ install.env_sh }}"}
  - when: not host.cann_version or not host.has_driver
    then:
      - "No NPU can be used here. Try it on the dry-run device:"
      - "  npubuild exec dry_run=true python -c 'import torch, torch_npu; print(torch.ones(2).npu().clone())'"
  - {when: settings.source, then: "To change it, edit {{ settings.source }} and run this again."}
  - {when: settings.op_plugin_source, then: "To change an operator, edit {{ settings.op_plugin_source }} and run this again."}
  - when: [settings.wheel == build, not settings.source, not settings.op_plugin_source]
    then: To change it, edit {{ workspace }}/work/clone/pytorch and run this again.
  - {when: settings.install_into, then: "Also installed into {{ settings.install_into }}"}
  - {when: hand_over.debug, then: "Its debug information: {{ install.wheel }}.debug.zip"}
  - when: [verify.patched, hand_over.is_a_release]
    then: ["", "WARNING: THIS RELEASE WHEEL HOLDS A DEBUGGING PATCH. DO NOT SHIP IT."]
  - when: verify.patched
    then:
      - It carries a debugging patch, so every clone prints a line with "{{ verify.log_line }}".
      - For a wheel without it, pass patches=none.

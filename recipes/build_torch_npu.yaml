name: build_torch_npu
doc: From a fresh machine to an installed, verified wheel
needs: [system, torch_npu, install, verify]

summary:
  - ""
  - "Wheel:  {{ install.wheel }}"
  - "Use it: source {{ install.env_sh }}"
  - {when: settings.source, then: "To change it, edit {{ settings.source }} and run this again."}
  - when: [settings.wheel == build, not settings.source]
    then: To change it, edit {{ workspace }}/work/clone/pytorch and run this again.
  - {when: settings.install_into, then: "Also installed into {{ settings.install_into }}"}
  - {when: hand_over.debug, then: "Its debug information: {{ install.wheel }}.debug.zip"}
  - when: [verify.patched, hand_over.is_a_release]
    then: ["", "WARNING: THIS RELEASE WHEEL HOLDS A DEBUGGING PATCH. DO NOT SHIP IT."]
  - when: verify.patched
    then:
      - It carries a debugging patch, so every clone prints "antares-test".
      - For a wheel without it, pass patches=none.

name: distcc_worker
doc: Serve compiles to other machines, with the same GCC
needs: [gcc]

settings:
  distcc_allow:
    help: The network that may use this worker, such as 10.0.0.0/24. Trusted networks only.
    pattern: '[\da-fA-F.:]+(/\d+)?'
    decides: steps
  distcc_listen:
    help: The worker's ADDRESS:PORT.
    pattern: '[\d.]+:\d+'
    default: 0.0.0.0:3632
    decides: steps

checks:
  required:
    - when: not settings.distcc_allow
      problem: a worker runs what it is sent, so it must be told whom to serve
      fix: Pass distcc_allow=NETWORK, such as 10.0.0.0/24.

steps:
  - name: packages
    doc: Install distccd, if missing
    when: settings.packages == install
    after: [system]
    packages: [{rpm: distcc-server, deb: distcc, program: /usr/bin/distccd, optional: true}]

  - name: script
    doc: Write the script that starts distccd
    needs: []
    after: [packages]
    script:
      - distcc_worker/distcc_worker.py
      - --identity={{ gcc.identity }}
      - --allow={{ settings.distcc_allow }}
      - --listen={{ settings.distcc_listen }}
    outputs: serve

summary: "Start the worker with: {{ work }}/serve"

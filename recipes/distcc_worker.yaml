name: distcc_worker
doc: Serve compiles to other machines, with the same GCC
needs: [gcc]

settings:
  distcc_allow:
    help: The private network that may use this worker, such as 10.0.0.0/24. Everyone in it can run programs here.
    # An address or a network within 10/8, 127/8, 172.16/12, 192.168/16 or fc00::/7.
    pattern: |-
      (?x)
        (10|127)(\.\d{1,3}){3}                  (/([89]|[12]\d|3[012]))?
      | 172\.(1[6-9]|2\d|3[01])(\.\d{1,3}){2}   (/(1[2-9]|2\d|3[012]))?
      | 192\.168(\.\d{1,3}){2}                  (/(1[6-9]|2\d|3[012]))?
      | [fF][cdCD][\da-fA-F]{2}:[\da-fA-F:]+    (/([7-9]|[1-9]\d|1[01]\d|12[0-8]))?
      | ::1                                     (/128)?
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

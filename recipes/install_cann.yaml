name: install_cann
doc: Install CANN from files that you have downloaded

settings:
  cann_files:
    help: The .run files of the toolkit and the operator package, and NNAL's if you need it.
    type: list
    may_be_path: true
    decides: steps
  cann_prefix:
    help: Where to install CANN. Default is Ascend/ in the workspace.
    type: path
    decides: steps
  accept_cann_licence:
    help: You have read and accept Huawei's licence for CANN.
    type: bool
    decides: nothing
    remember: false

vars:
  default_prefix: "{{ workspace }}/Ascend"
  prefix: "{{ settings.cann_prefix or install_cann.default_prefix }}"

checks:
  required:
    - when: not settings.cann_files
      problem: npubuild does not download CANN
      fix: Get the toolkit and the chip's operator package from hiascend.com, and pass cann_files=TOOLKIT.run,OPS.run.
    - when: not settings.accept_cann_licence
      problem: installing CANN accepts Huawei's licence for it, and only you can do that
      fix: Read it on the download page, then pass accept_cann_licence=true.

steps:
  - name: install
    doc: Check the files against this machine; install
    dir: "{{ workspace }}"
    script:
      - install_cann/install_cann.py
      - --prefix={{ install_cann.prefix }}
      - --arch={{ host.arch }}
      - --chip={{ settings.soc or host.chip }}
      - --driver={{ host.driver }}
      - "{{ settings.cann_files }}"

summary: "CANN is in {{ install_cann.prefix }}, and this workspace's builds use it."

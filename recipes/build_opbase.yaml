name: build_opbase
doc: Build CANN's base library for operators

settings:
  opbase_repo:
    help: opbase's git repository.
    may_be_path: true
    default: https://gitcode.com/cann/opbase.git
  opbase_ref:
    help: Its branch, tag or commit. Default is the one of this CANN, or of its series.
    pattern: '\w[\w./+-]*'
  replace_in_cann:
    help: Install opbase into CANN itself, in place of CANN's own. `clean` cannot undo that.
    type: bool
    decides: nothing
    remember: false

vars:
  tag: v{{ host.cann_version }}

checks:
  cann_at_least: 8.5.0

steps:
  - name: fetch
    doc: Clone the branch that fits CANN
    after: [system]
    git:
      url: "{{ settings.opbase_repo }}"
      ref: "{{ settings.opbase_ref or build_opbase.tag }}"
      # Some versions of CANN have only a branch, and some have no ref of their own.
      other_refs: [{when: not settings.opbase_ref, then: ["{{ host.cann_version }}", "{{ host.cann_series }}.0"]}]
      into: source

  - name: copy
    doc: Copy the checkout to a build tree
    snapshot: {of: source, cloned_by: fetch, into: build-tree, leftovers: [/build, /build_out, /output]}

  - name: build
    doc: Build its package
    after: [operator_tools]
    dir: build-tree
    folder: build-tree/build
    heavy: {gib_per_job: 1}
    tree: {path: build-tree}
    script:
      - operators/operator_package.py
      - build
      - --env={{ host.cann_env }}
      - --cann={{ host.cann_version }}
      - --package=build_out/cann-opbase_*.run
      - [--, --pkg, "-j{{ jobs }}"]
      - {when: settings.third_party, then: "--cann_3rd_lib_path={{ settings.third_party }}"}
    publishes: [package, sha256]

  - name: replace
    doc: Install it into CANN
    when: settings.replace_in_cann
    # Given the folder above, the installer would take whichever CANN the link `cann` leads to.
    run: bash {{ build_opbase.package }} --full --quiet --install-path={{ host.cann_home }}

summary:
  - ""
  - "Package: {{ build_opbase.package }}"
  - {when: not settings.replace_in_cann, then: It is not installed; replace_in_cann=true puts it in place of CANN's own.}

name: clone
doc: torch_npu's sources
when: settings.wheel == build
after: [system]

settings:
  branch:
    help: The branch, tag, commit or pull request (such as refs/merge-requests/12/head) to build; or several.
    pattern: &ref '\w[\w./+-]*'
    default: v2.7.1-26.0.0
  based_on:
    help: The release whose GCC and Python to use, such as v2.9.0-26.0.0, if branch= or source= does not name one.
    pattern: '[vV]\d+\.\d+[\w.-]+|master'
  repo:
    help: torch_npu's git repository, as a URL or a path.
    may_be_path: true
    default: https://gitcode.com/Ascend/pytorch.git
  op_plugin_ref:
    help: A branch, tag, commit or pull request of op-plugin, to build in place of the commit that torch_npu pins.
    pattern: *ref
  source:
    help: Your own checkout, built as it is, in place of a clone. It is only read.
    type: path
    decides: steps
  op_plugin_source:
    help: Your own checkout of op-plugin, built as it is inside the chosen torch_npu. It is only read.
    type: path
    decides: steps
  patches:
    help: Names in patches/, or paths. Only a plain build of a clone gets the default.
    type: list
    may_be_path: true
    default: op_api_log
  torch:
    help: "The torch to build for, in place of the branch's pin: a version, a nightly's version, `nightly`, or a wheel's path, with a `/` in it."
    pattern: 'nightly|\d+\.\d+[\w.+]*'
    may_be_path: true
  upstream_args:
    help: "More for upstream's ci/build.sh: its own flags, such as `--enable_lto`, and the path of a profile for PGO."
    type: list
    pattern: '--[\w-]+(=[\w.+-]*)?'
    may_be_path: true
  torch_index:
    help: Where to get torch's CPU build when PyPI's is not one. Default from requirements.txt.
    decides: nothing

vars:
  folder: "{{ work }}/pytorch"
  checkout: "{{ settings.source or clone.folder }}"
  # Only tests and Tensorpipe's Python binding read these. Where one is needed, CMake fails without it.
  unread_submodules:
    - third_party/googletest
    - third_party/torchair/torchair/third_party/googletest
    - third_party/Tensorpipe/third_party/pybind11

checks:
  release:
  disk: 1
  required:
    - when: [settings.source, settings.op_plugin_ref]
      problem: op_plugin_ref= has no effect on source=, which is built as it is
      fix: Check that ref out in your third_party/op-plugin, and reset the setting with op_plugin_ref=
    - when: [settings.op_plugin_source, settings.op_plugin_ref]
      problem: op_plugin_ref= has no effect on op_plugin_source=, which is built as it is
      fix: Check that ref out there, and reset the setting with op_plugin_ref=

steps:
  - name: fetch
    doc: Clone the pinned commit and its submodules
    when: not settings.source
    git:
      url: "{{ settings.repo }}"
      ref: "{{ settings.branch }}"
      into: "{{ clone.folder }}"
      lfs: third_party/dvm/dvm/prebuild
      # gitee often refuses. These are the addresses that upstream's master has moved to, and then the projects' own.
      other_addresses:
        - https://gitee.com/mirrors/fmt=https://gitcode.com/GitHub_Trending/fm/fmt
        - https://gitee.com/mirrors/googletest=https://gitcode.com/GitHub_Trending/go/googletest
        - https://gitee.com/mirrors/nlohmann-json=https://gitcode.com/GitHub_Trending/js/json
        - https://gitee.com/ascend/=https://gitcode.com/ascend/
        - https://gitee.com/openeuler/=https://gitcode.com/openeuler/
        - https://gitee.com/mirrors/fmt=https://github.com/fmtlib/fmt
        - https://gitee.com/mirrors/googletest=https://github.com/google/googletest
        - https://gitee.com/mirrors/libnop=https://github.com/google/libnop
        - https://gitee.com/mirrors/libuv=https://github.com/libuv/libuv
        - https://gitee.com/mirrors/pybind11=https://github.com/pybind/pybind11
        - https://gitee.com/openeuler/=https://github.com/openeuler-mirror/
      optional: "{{ clone.unread_submodules }}"
      submodules:
        third_party/op-plugin:
          url: [{when: given.op_plugin_repo, then: "{{ settings.op_plugin_repo }}"}]
          ref: "{{ settings.op_plugin_ref }}"

  - name: patch
    doc: Copy the checkout to the build tree, patched
    snapshot:
      of: "{{ clone.checkout }}"
      cloned_by: fetch
      into: build-tree
      elsewhere:
        - "{{ host.pinned_submodules }}"
        - {when: settings.op_plugin_source, then: "third_party/op-plugin={{ settings.op_plugin_source }}"}
      patches: [{when: not settings.source or given.patches, then: "{{ settings.patches }}"}]
      # What a build by hand leaves behind, and git does not ignore.
      leftovers:
        - ["*.o", "*.o.d", "*.a", "*.so", "*.egg-info", /build, /dist]
        - [third_party/torchair/torchair/build, third_party/torchair/torchair/output]
        - third_party/op-plugin/op_plugin/config/v*r*/op_plugin_functions.yaml
        - third_party/op-plugin/op_plugin/config/v*r*/derivatives.yaml
      leftover_mode: 550

  - name: inspect
    doc: Read the commit and the torch pin
    needs: [fetch]
    inputs:
      - "{{ clone.tree }}/requirements.txt"
      - "{{ clone.tree }}/version.txt"
      - "{{ clone.tree }}/setup.py"
    depends_on: ["{{ clone.commits }}"]
    script:
      - clone/inspect_checkout.py
      - "{{ clone.tree }}"
      - --arch={{ host.arch }}
      - --expected-torch={{ release.torch }}
      - --gcc={{ release.gcc }}
      - --torch={{ settings.torch }}
      - --upstream-args={{ settings.upstream_args }}
      - --optional={{ clone.unread_submodules }}
      - "{{ settings.python_packages }}"
    publishes: [commit, epoch, torch, index, packages, uses_bisheng]

  - name: arguments
    doc: Check torch= and upstream_args= against the sources
    when: settings.torch or settings.upstream_args
    inspects: true
    before_compiling: true
    inputs: ["{{ clone.tree }}/ci/build.sh"]
    script:
      - clone/check_arguments.py
      - "{{ clone.tree }}"
      - --upstream-args={{ settings.upstream_args }}
      - --clang={{ settings.clang }}
      - --build-type={{ settings.build_type }}
    publishes: [clang]

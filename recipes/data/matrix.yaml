# From upstream's COMPATIBILITY.md, release notes, build guides and ci/build.sh, and CANN's release notes,
# as of August 2026. docs/compatibility.md is generated from this file.

# branch: [CANN, published torch_npu, the Pythons that ci/build.sh accepts]
releases:
  v2.1.0-5.0.rc3: [7.0.RC1, 2.1.0.rc1, 3.8-3.10]
  v2.1.0-5.0.0: [7.0.0, 2.1.0, 3.8-3.10]
  v2.1.0-6.0.rc1: [8.0.RC1, 2.1.0.post4, 3.8-3.10]
  v2.1.0-6.0.rc2: [8.0.RC2, 2.1.0.post6, 3.8-3.10]
  v2.1.0-6.0.rc3: [8.0.RC3, 2.1.0.post8, 3.8-3.11]
  v2.1.0-6.0.0: [8.0.0, 2.1.0.post10, 3.8-3.11]
  v2.1.0-7.0.0: [8.1.RC1, 2.1.0.post12, 3.8-3.11]
  v2.1.0-7.1.0: [8.2.RC1, 2.1.0.post13, 3.8-3.11]
  v2.1.0-7.2.0: [8.3.RC1, 2.1.0.post17, 3.8-3.11]
  v2.2.0-6.0.rc1: [8.0.RC1, 2.2.0, 3.8-3.10]
  v2.2.0-6.0.rc2: [8.0.RC2, 2.2.0.post2, 3.8-3.10]
  v2.3.1-6.0.rc2: [8.0.RC2, 2.3.1, 3.8-3.10]
  v2.3.1-6.0.rc3: [8.0.RC3, 2.3.1.post2, 3.8-3.11]
  v2.3.1-6.0.0: [8.0.0, 2.3.1.post4, 3.8-3.11]
  v2.3.1-7.0.0: [8.1.RC1, 2.3.1.post6, 3.8-3.11]
  v2.4.0-6.0.rc3: [8.0.RC3, 2.4.0, 3.8-3.11]
  v2.4.0-6.0.0: [8.0.0, 2.4.0.post2, 3.8-3.11]
  v2.4.0-7.0.0: [8.1.RC1, 2.4.0.post4, 3.8-3.11]
  v2.5.1-7.0.0: [8.1.RC1, 2.5.1, 3.9-3.11]
  v2.5.1-7.1.0: [8.2.RC1, 2.5.1.post1, 3.9-3.11]
  v2.6.0-7.1.0: [8.2.RC1, 2.6.0, 3.9-3.11]
  v2.6.0-7.2.0: [8.3.RC1, 2.6.0.post3, 3.9-3.11]
  v2.6.0-7.3.0: [8.5.0, 2.6.0.post5, 3.9-3.13]
  v2.7.1-7.2.0: [8.3.RC1, 2.7.1, 3.9-3.11]
  v2.7.1-7.3.0: [8.5.0, 2.7.1.post2, 3.9-3.13]
  v2.7.1-26.0.0: [9.0.0, 2.7.1.post4, 3.9-3.13]
  v2.7.1-26.1.0: [9.1.0, 2.7.1.post8, 3.9-3.13]
  v2.8.0-7.2.0: [8.3.RC1, 2.8.0, 3.9-3.11]
  v2.8.0-7.3.0: [8.5.0, 2.8.0.post2, 3.9-3.13]
  v2.8.0-26.0.0: [9.0.0, 2.8.0.post4, 3.9-3.13]
  v2.9.0-7.3.0: [8.5.0, 2.9.0, 3.9-3.13]
  v2.9.0-26.0.0: [9.0.0, 2.9.0.post2, 3.9-3.13]
  v2.9.0-26.1.0: [9.1.0, 2.9.0.post6, 3.9-3.13]
  v2.10.0-26.0.0: [9.0.0, 2.10.0, 3.9-3.13]
  v2.10.0-26.1.0: [9.1.0, 2.10.0.post4, 3.9-3.13]
  v2.11.0-26.1.0: [9.1.0, 2.11.0, 3.9-3.13]
  v2.12.0-26.1.0: [9.1.0, 2.12.0, 3.9-3.13]
  master: [9.1.0, "", 3.10-3.14]

master_torch: 2.13.0

# gcc is the one that npubuild builds. its_gcc and its_cmake are upstream's documents, as aarch64 / x86_64.
torch:
  2.1.0: {python: 3.8-3.11, gcc: 11.2.0, its_gcc: 10.2 / 9.3.1, its_cmake: ">=3.18", abi: "0"}
  2.2.0: {python: 3.8-3.10, gcc: 11.2.0, its_gcc: not stated, its_cmake: ">=3.18", abi: "0"}
  2.3.1: {python: 3.8-3.11, gcc: 11.2.0, its_gcc: 10.2 / 9.3.1, its_cmake: ">=3.18", abi: "0"}
  2.4.0: {python: 3.8-3.11, gcc: 11.2.0, its_gcc: 10.2 / 9.3.1, its_cmake: ">=3.18", abi: "0"}
  2.5.1: {python: 3.9-3.11, gcc: 11.2.0, its_gcc: 10.2 / 9.3.1, its_cmake: ">=3.18", abi: "0"}
  2.6.0: {python: 3.9-3.11, gcc: 11.2.0, its_gcc: 11.2.0 / 9.3.1, its_cmake: ">=3.31 / >=3.18", abi: 1 / 0}
  2.7.1: {python: 3.9-3.13, gcc: 11.2.0, its_gcc: 11.2.0, its_cmake: 3.31.1 / 3.18.4, abi: "1"}
  2.8.0: {python: 3.9-3.13, gcc: 13.3.0, its_gcc: 13.3.0, its_cmake: 4.0.3 / 3.18.4, abi: "1"}
  2.9.0: {python: 3.10-3.13, gcc: 13.3.0, its_gcc: 13.3.0, its_cmake: 4.0.3 / 3.18.4, abi: "1"}
  2.10.0: {python: 3.10-3.13, gcc: 13.3.0, its_gcc: 13.3.0, its_cmake: 4.0.3 / 3.18.4, abi: "1"}
  2.11.0: {python: 3.10-3.14, gcc: 13.3.0, its_gcc: 13.3.1, its_cmake: 4.3.2 / 3.18.4, abi: "1"}
  2.12.0: {python: 3.10-3.14, gcc: 13.3.0, its_gcc: 13.3.1, its_cmake: 4.3.2 / 3.18.4, abi: "1"}
  2.13.0: {python: 3.10-3.14, gcc: 13.3.0, its_gcc: 13.3.1, its_cmake: 4.3.2 / 3.18.4, abi: "1"}

# Of gcc-VERSION.tar.gz.
gcc_sha256:
  11.2.0: f0837f1bf8244a5cc23bd96ff6366712a791cfae01df8e25b137698aca26efc1
  13.3.0: 3a2b10cab86e32358fdac871546d57e2700e9bdb5875ef33fff5b601265b9e32

# Further CANN versions that a release series is declared to fit.
also_fits_cann:
  "7.1": [8.0.RC2, 8.0.RC3, 8.0.0, 8.1.RC1, 8.2.RC1, 8.3.RC1]
  "7.2": [8.0.RC2, 8.0.RC3, 8.0.0, 8.1.RC1, 8.2.RC1, 8.3.RC1]
  "7.3": [8.0.0, 8.1.RC1, 8.2.RC1, 8.3.RC1, 8.5.x, 9.0.x, 9.1.x]
  "26.0": [8.1.RC1, 8.2.RC1, 8.3.RC1, 8.5.x, 9.0.x, 9.1.x]
  "26.1": [8.5.x, 9.0.x, 9.1.x]

# CANN: the drivers that it is declared to fit.
drivers:
  8.5.0: [25.5.1]
  8.5.2: [25.5.x, 25.7.RC1, 26.0.RC1, 26.1.0]
  9.0.0-beta.1: [25.5.1]
  9.0.0-beta.2: [25.5.1]
  9.0.x: [25.5.x, 25.7.RC1, 26.0.RC1, 26.1.0]
  9.1.x: [25.5.x, 25.7.RC1, 26.0.RC1, 26.1.0]

# `branches` is the start of a branch's name.
broken:
  - {tool: gcc, versions: "==12.2.*", branches: v2.7.1-26.0.0, why: the profiler's utils.h does not compile with GCC 12.2}
  - {tool: gcc, versions: "<8", branches: "", why: C++17's <filesystem> needs GCC 8}
  - {tool: cmake, versions: "<3.18", branches: "", why: CMakeLists.txt requires CMake 3.18}

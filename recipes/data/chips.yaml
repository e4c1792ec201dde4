# By family: bisheng's --npu-arch (empty where none is confirmed), the operator repositories' --soc, and the chip's
# name in the file name of CANN's operator package.
A2: {npu_arch: dav-2201, ops_soc: ascend910b, package: 910b}
A3: {npu_arch: dav-2201, ops_soc: ascend910_93, package: a3}
"950": {npu_arch: dav-3510, ops_soc: ascend950, package: "950"}
310P: {npu_arch: dav-2002, ops_soc: ascend310p, package: 310p}
310B: {npu_arch: "", ops_soc: ascend310b, package: 310b}
"910": {npu_arch: "", ops_soc: ascend910, package: "910"}

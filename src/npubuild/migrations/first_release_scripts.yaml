# The key input `script` of each bundled script in the first release, for the scripts that still do the same.
# With these, that release's records and cached toolchains still count. Take a line out when its script's result changes.
use_gcc.py: 4ae7388ca30ab0b3731c8535b634116c10f360a46d07a23052df20080f80fa3a
quarantine.py: 9ffdaa8f0915d604b4bbed4cea90339917327142b6ee973f3a9ff3f9ffa144df
check_cmake_tls.py: e901f61f4ac9e81338cfa965a21704a73ec9747e3ebfd1536b524ce71e3f6812
use_cmake.py: 495063581faf79452836261d359759b410545d8e3af1888febfeaa633e05a731
pick_python.py: efeaabd657f3e20b7345eec8c50806e4b6fda632a2ae78167f1a184beb4a1b37
make_venv.py: c272f627a15f33a9318114e9cae7b2bec36a0df786bbacae2a5b50ab8f38841b
install_cann.py: e0f5c945b6bd179763fcfe2e1dbb545b0df6bd069050eef0ed07d4fa4979e68f

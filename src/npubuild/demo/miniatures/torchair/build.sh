# A stand-in for torchair's nested build. Traps: it starts from nothing each time, asks git for its submodules,
# and calls `cmake`, not `cmake3`.
set -e
cd "$(dirname "$0")"
rm -rf build
mkdir -p build "$1"
git submodule update --init --recursive
cmake --version
$CXX -fPIC -c third_party/secure_c/bounds.cpp -o build/bounds.o
$CXX -shared build/bounds.o -o "$1/_torchair.so"
echo "torchair was built"

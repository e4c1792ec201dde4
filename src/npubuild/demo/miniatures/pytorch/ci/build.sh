# A stand-in for torch_npu's ci/build.sh. Traps: it is not executable, leaves paths unquoted, and needs pythonX.Y.
set -e
version=3.9
for word; do
    case $word in
        --python=*) version=${word#*=} ;;
        --disable_torchair) export DISABLE_INSTALL_TORCHAIR=TRUE ;;
        --disable_rpc) export DISABLE_RPC_FRAMEWORK=TRUE ;;
        *) echo "ERROR Unsupported parameters: $word" && exit 1 ;;
    esac
done
cd $(dirname $(readlink -f $0))/..
python$version setup.py build bdist_wheel

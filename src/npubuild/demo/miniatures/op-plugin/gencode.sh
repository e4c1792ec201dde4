# A stand-in for op-plugin's gencode.sh.
cd "$(dirname "$0")"
mkdir -p op_plugin/config/v2r7
# Trap: the file is overwritten without being truncated.
cat op_plugin/config/op_plugin_functions.yaml 1<> op_plugin/config/v2r7/op_plugin_functions.yaml
echo "- one more line" >> test/unsupported_ops_info.yaml

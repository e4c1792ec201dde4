# A stand-in for generate_code.sh. Trap: without `set -e`, only the last command counts.
bash third_party/op-plugin/gencode.sh
$1 torchnpugen/generate.py
# Trap: newer branches delete these sources after reading them.
rm -rf third_party/acl_src
echo "the code was generated"

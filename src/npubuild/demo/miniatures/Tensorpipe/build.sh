# A stand-in for Tensorpipe's build. Trap: the archive records its members' times.
set -e
$CC -fPIC -c "$(dirname "$0")/tensorpipe/uv.c" -o uv.o
rm -f "$1/libtensorpipe_uv.a"
ar rcU "$1/libtensorpipe_uv.a" uv.o

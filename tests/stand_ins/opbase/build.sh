# A stand-in for opbase's build.sh, which has no --soc, --ops or vendor. Traps: it writes into the folder of third-party
# sources and moves the clone there; its installer takes the CANN that `cann` links to, unless it is given a CANN itself.
for word; do
    case $word in
        --pkg | -j[0-9]*) ;;
        --cann_3rd_lib_path=/*) (cd "${word#*=}" && echo built >> json/stamp && git -C opbase checkout -q HEAD^) || exit 1 ;;
        *) echo "[ERROR] invalid option $word" && exit 1 ;;
    esac
done
[ -d "$ASCEND_HOME_PATH" ] || exit 1
mkdir -p build_out
cat > "build_out/cann-opbase_9.0.0_linux-$(uname -m).run" <<'INSTALLER'
target=${3#--install-path=}
[ -d "$target/share/info" ] || target=$target/cann
[ "$1 $2" = "--full --quiet" ] && touch "$target/opbase-was-replaced"
INSTALLER

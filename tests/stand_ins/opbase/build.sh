# A stand-in for opbase's build.sh, which has no --soc, --ops or vendor.
for word; do
    case $word in --pkg | -j[0-9]* | --cann_3rd_lib_path=/*) ;; *) echo "[ERROR] invalid option $word" && exit 1 ;; esac
done
[ -d "$ASCEND_HOME_PATH" ] || exit 1
mkdir -p build_out
cat > "build_out/cann-opbase_9.0.0_linux-$(uname -m).run" <<'INSTALLER'
[ "$1 $2" = "--full --quiet" ] && touch "${3#--install-path=}/cann/opbase-was-replaced"
INSTALLER

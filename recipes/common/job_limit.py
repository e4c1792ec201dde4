"""For build scripts that choose their own job count."""

_REPLACE_JOBS = """\
previous=
for word; do
    shift
    case "$previous $word" in
        "-j 1" | *" -j1") ;;
        "-j "[0-9]*) word={jobs} ;;
        *" -j"[0-9]*) word=-j{jobs} ;;
    esac
    set -- "$@" "$word"
    previous=$word
done"""


def limiting_jobs(jobs: int | str) -> str:
    """Lines of sh that put this count in place of any other in a wrapper's arguments."""
    return _REPLACE_JOBS.format(jobs=jobs)

# A stand-in for CANN's set_env.sh. Traps: it needs bash, reads unset variables, and leaves a trailing colon.
home=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
export ASCEND_HOME_PATH=$home ASCEND_OPP_PATH=$home/opp
export PATH=$home/bin:$PATH
export LD_LIBRARY_PATH=$home/lib64:$LD_LIBRARY_PATH
export PYTHONPATH=$home/python/site-packages:$PYTHONPATH

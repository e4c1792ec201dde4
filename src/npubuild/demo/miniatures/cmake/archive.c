/* Trap: as in libarchive, these two clash under GCC 11's include-fixed. */
#include <sys/mount.h>
#include <linux/fs.h>

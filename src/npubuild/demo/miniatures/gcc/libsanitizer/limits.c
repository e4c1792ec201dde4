#include <linux/removed_in_newer_kernels.h>

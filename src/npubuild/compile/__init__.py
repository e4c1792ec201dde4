"""A compiler launcher for any CMake project: prefix maps, ccache, precompiled headers and distcc."""

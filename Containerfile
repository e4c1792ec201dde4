# Builds torch_npu on an official CANN image. The last stage has only the installed wheel and what it needs;
# `--target build` keeps the whole workspace. No NPU is there at build time, so the device check is skipped.
ARG BASE=quay.io/ascend/cann:9.0.0-910b-openeuler24.03-py3.12
# Such as "python=3.12 pip_index=URL". They stay in the history of the earlier stages, so give no credentials here.
ARG SETTINGS=""

# All but the patches, and the locks and settings that name them. So a changed patch does not build GCC again.
FROM ${BASE} AS unpatched
ARG SETTINGS
COPY . /opt/npubuild
WORKDIR /opt/npubuild
RUN rm -rf patches npubuild*.lock && find . -name '*.patch' -delete -o -name '*.diff' -delete && \
    touch npubuild.yaml && awk '/^[^ #-]/ { skip = /^patches:/ } !skip' npubuild.yaml > kept && mv kept npubuild.yaml && \
    printf '%s\n' ${SETTINGS} | sed '/^patches=/d' > toolchain-settings

FROM ${BASE} AS build
COPY --from=unpatched /opt/npubuild /opt/npubuild
WORKDIR /opt/npubuild
RUN ./run doit system gcc cmake $(cat toolchain-settings) locked=false workspace=/tmp/toolchain cache=./cache && \
    rm -rf /tmp/toolchain
COPY . /opt/npubuild
ARG SETTINGS
# The image has only the patches that SETTINGS or npubuild.yaml names.
RUN ./run doit build_torch_npu $(grep -qs '^[^#]*patches:' npubuild.yaml || echo patches=none) ${SETTINGS} cache=./cache
# env.sh puts GCC's own libstdc++ on the library path if the image's is older.
RUN mkdir /image && cp -a --parents env.sh work/python/venv dist/*.json /image && \
    find work/gcc -path 'work/gcc/prefix/lib*/lib*.so*' ! -path '*/libexec/*' -exec cp -a --parents {} /image ';'

FROM ${BASE}
COPY --from=build /image /opt/npubuild
ENTRYPOINT ["bash", "-c", "source /opt/npubuild/env.sh && exec \"$@\"", "--"]
CMD ["bash"]

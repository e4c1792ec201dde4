# Builds and installs torch_npu on an official CANN image. No NPU is there at build time, so the device check is
# skipped; `npubuild doctor` on the host prints the flags that give the container one.
ARG BASE=quay.io/ascend/cann:9.0.0-910b-openeuler24.03-py3.12
FROM ${BASE}

ARG TASK=build_torch_npu
# Such as "python=3.12 pip_index=URL". They stay in the image's history, so give no credentials here.
ARG SETTINGS=""

COPY . /opt/npubuild
WORKDIR /opt/npubuild
# The image has only the patches that SETTINGS or npubuild.yaml names.
RUN ./run doit ${TASK} $(grep -qs '^[^#]*patches:' npubuild.yaml || echo patches=none) ${SETTINGS}

ENTRYPOINT ["/opt/npubuild/run", "npubuild", "workspace=/opt/npubuild", "exec", "--"]
CMD ["bash"]

# Builds and installs torch_npu on an official CANN image. No NPU is there at build time, so the device check is
# skipped; `npubuild doctor` on the host prints the flags that give the container one.
ARG BASE=quay.io/ascend/cann:9.0.0-910b-openeuler24.03-py3.12
FROM ${BASE}

ARG TASK=build_torch_npu
# Such as "patches=none pip_index=URL". They stay in the image's history, so give no credentials here.
ARG SETTINGS=""

COPY . /opt/npubuild
WORKDIR /opt/npubuild
RUN ./run doit ${TASK} ${SETTINGS}

ENTRYPOINT ["/opt/npubuild/run", "npubuild", "workspace=/opt/npubuild", "exec", "--"]
CMD ["bash"]

# Builds the wheel in a vendor's image that is based on Debian or Ubuntu:
#   docker build --build-arg IMAGE=... --build-arg DEVICE=ascend --output build/package .
ARG IMAGE=debian:12
FROM ${IMAGE} AS build
USER root
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
    g++ cmake ninja-build libdnnl-dev libeigen3-dev libopenmpi-dev openmpi-bin python3-dev \
    python3-venv $([ "$(uname -m)" != x86_64 ] || echo libxbyak-dev)
COPY . /mindcore
ARG DEVICE=cpu
RUN bash /mindcore/build.sh -e "$DEVICE"

FROM scratch
COPY --from=build /mindcore/build/package /

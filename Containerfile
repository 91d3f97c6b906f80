# SPDX-License-Identifier: GPL-2.0-or-later
# The lab on Debian, for other hosts. This file has not been tested with any engine.

FROM debian:12 AS build
COPY . /qemu-mana
WORKDIR /qemu-mana
RUN apt-get update && apt-get install --yes --no-install-recommends \
        bzip2 ccache dpkg-dev gcc git libc6-dev libfdt-dev libglib2.0-dev \
        libpixman-1-dev libslirp-dev make meson ninja-build patch pkgconf \
        python3-pip python3-setuptools python3-venv python3-wheel xz-utils zlib1g-dev
RUN ./configure && ninja -C build deb

FROM debian:12
COPY --from=build /qemu-mana/build/qemu-mana.deb /tmp/
RUN apt-get update && apt-get install --yes --no-install-recommends /tmp/qemu-mana.deb
ENTRYPOINT ["mana-lab"]

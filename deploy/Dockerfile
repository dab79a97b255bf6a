# From the repository's root: docker build --file deploy/Dockerfile --tag mqflow:0.1.0 .

FROM rust:1.95-bookworm AS build
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libsasl2-dev \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN cargo xtask install --prefix /opt/mqflow

FROM debian:bookworm-slim
# Debian keeps only a package's newest version, so a pinned one would soon fail to install.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libgssapi-krb5-2 libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner=65532 --group=65532 /var/lib/mqflow
COPY --from=build /opt/mqflow /usr/local
USER 65532:65532
WORKDIR /var/lib/mqflow
ENTRYPOINT ["mqflow"]

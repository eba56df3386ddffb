# One image for gateways, workers and task servers. From the repository's root:
#   docker build -f examples/fleet/Dockerfile -t latigo .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --package latigo

FROM debian:bookworm-slim
# Add the compilers and tools that your repositories need.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 latigo \
    && install -d -o latigo /var/lib/latigo /var/lib/latigo/home /var/lib/latigo/workspaces
COPY --from=build /src/target/release/latigo /usr/local/bin/latigo
USER 10001
ENV LATIGO_HOME=/var/lib/latigo/home
ENTRYPOINT ["latigo"]

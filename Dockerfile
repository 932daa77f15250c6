FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY fuzz fuzz
COPY patches patches
RUN cargo build --locked --release --package kelpie

FROM debian:bookworm-slim
# Many health checks are `nc -z localhost 9092`.
RUN apt-get update && apt-get install --yes --no-install-recommends netcat-openbsd && rm -rf /var/lib/apt/lists/*
# The commands trust these roots when they reach another cluster by TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/kelpie /usr/local/bin/
COPY deploy /tmp/deploy
RUN useradd --uid 10001 --home-dir /var/lib/kelpie kelpie && /tmp/deploy/image/install / kelpie:kelpie && rm -r /tmp/deploy
USER 10001
VOLUME /var/lib/kelpie
EXPOSE 9092 9093 9404
ENTRYPOINT ["/usr/local/bin/entrypoint"]
CMD ["/etc/kafka/docker/run"]

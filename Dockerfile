FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY fuzz fuzz
COPY patches patches
RUN cargo build --locked --release --package kelpie

FROM debian:bookworm-slim
# The commands trust these roots when they reach another cluster by TLS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/kelpie /usr/local/bin/
COPY deploy/container.properties /etc/kelpie/server.properties
RUN useradd --uid 10001 --home-dir /var/lib/kelpie kelpie && install -d -o kelpie -g kelpie /var/lib/kelpie
USER 10001
VOLUME /var/lib/kelpie
EXPOSE 9092 9093 9404
ENTRYPOINT ["kelpie"]
CMD ["serve", "--config", "/etc/kelpie/server.properties"]

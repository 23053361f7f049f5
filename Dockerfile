FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM debian:bookworm-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --uid 8700 --create-home --home-dir /var/lib/scoregate scoregate
COPY --from=build /usr/local/bin/scoregate /usr/local/bin/
USER scoregate
WORKDIR /var/lib/scoregate
# This address is refused until the configuration has a key.
ENV SCOREGATE_LISTEN=0.0.0.0:8700
EXPOSE 8700
ENTRYPOINT ["scoregate"]
CMD ["serve", "-c", "/etc/scoregate/scoregate.toml"]

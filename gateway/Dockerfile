# Build from the repository's root: docker build -f gateway/Dockerfile .

FROM rust:1-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libclang-dev
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked --package scrim && cp target/release/scrim /usr/local/bin/

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home scrim
COPY --from=build /usr/local/bin/scrim /usr/local/bin/
USER scrim
EXPOSE 5433
ENTRYPOINT ["scrim"]
CMD ["--help"]

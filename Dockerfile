# docker build --tag skidway .                  the minimal image
# docker build --tag skidway:ci --target ci .   with a shell, Ruby, and `fluent-bit` and `fluentd` on PATH

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package skidway && packaging/image-root target/release/skidway /image

FROM debian:bookworm-slim AS ci
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git ruby tzdata \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /image/usr/bin/skidway /usr/bin/
COPY --from=build /image/usr/share/skidway /usr/share/skidway
RUN ln -s skidway /usr/bin/fluent-bit && ln -s skidway /usr/bin/fluentd
CMD ["bash"]

FROM scratch AS minimal
COPY --from=build /image /
ENV STATE_DIRECTORY=/var/lib/skidway
EXPOSE 2020
ENTRYPOINT ["/usr/bin/skidway"]
CMD ["--config", "/etc/skidway/skidway.yaml"]

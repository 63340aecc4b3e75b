# The official postgres image with the extension. The project's tests do not build or run this file.
# From the top of a clone:  docker build -f docs/examples/docker/Dockerfile -t postgres-idempotency .
ARG POSTGRES=postgres:18

FROM $POSTGRES AS build
COPY . /idempotency
WORKDIR /idempotency
RUN rm -rf .build && test/support/packages.sh build && make deb

FROM $POSTGRES
COPY --from=build /idempotency/.build/*.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/*.deb && rm -rf /tmp/*.deb /var/lib/apt/lists/*
CMD ["postgres", "-c", "shared_preload_libraries=idempotency"]

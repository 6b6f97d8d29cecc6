# Build the binary first, as README.md shows. This way the image needs no registry.
FROM scratch
COPY bin/store /store
USER 65532:65532
ENTRYPOINT ["/store"]

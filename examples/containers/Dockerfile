# An image that holds one static program and nothing else. Build the program first:
#
#   CGO_ENABLED=0 go build ../cg
FROM scratch
COPY cg /cg
USER 65532:65532
ENTRYPOINT ["/cg"]

# Runs the cg example in four containers, one rank in each:
#
#   CGO_ENABLED=0 go build ../cg
#   WEFT_TOKEN=$(openssl rand -hex 16) docker compose up --build
x-settings: &settings
  WEFT_RENDEZVOUS: first:7400
  WEFT_SIZE: "4" # one more than the replicas below
  WEFT_TOKEN: ${WEFT_TOKEN:-}

services:
  first:
    build: .
    environment:
      <<: *settings
      WEFT_RANK: "0"
  # These are numbered as they arrive.
  others:
    build: .
    environment: *settings
    deploy:
      replicas: 3

# `docker compose up` runs the demo, and prints the URL to connect with.
services:
  demo:
    build:
      context: .
      dockerfile: gateway/Dockerfile
    # Without TLS, so the port is published to this machine alone.
    command: ["demo", "--listen", "0.0.0.0:5433", "--allow-plaintext"]
    ports:
      - "127.0.0.1:5433:5433"

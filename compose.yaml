# Tiergate and its Postgres on one machine. See docs/deploy.md.
services:
  gateway:
    build: .
    image: tiergate
    environment:
      TIERGATE_DATABASE_URL: postgres://tiergate@postgres/tiergate
      PGPASSWORD: ${POSTGRES_PASSWORD:?put it in .env, from openssl rand -hex 32}
      TIERGATE_SECRET_KEY: ${TIERGATE_SECRET_KEY:?put it in .env, from openssl rand -hex 32}
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz')"]
      interval: 5s
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    # Longer than the 30 s that calls in flight are given.
    stop_grace_period: 40s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: tiergate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in .env, from openssl rand -hex 32}
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, which it does not listen on while it sets itself up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tiergate]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  data:

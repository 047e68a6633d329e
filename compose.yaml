# Two workers on PostgreSQL. Set both variables, then `docker compose up`. See docs/deployment.md.
services:
  combandit:
    build: .
    ports:
      - 127.0.0.1:8000:8000
    environment:
      COMBANDIT_API_KEY: ${COMBANDIT_API_KEY:?choose a long random key}
      COMBANDIT_DATABASE: postgresql://combandit@database/combandit
      COMBANDIT_WORKERS: "2"
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
    depends_on:
      database:
        condition: service_healthy
    stop_grace_period: 40s
    restart: unless-stopped

  database:
    image: postgres:15
    environment:
      POSTGRES_USER: combandit
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=combandit]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:

# Put POSTGRES_PASSWORD and TUTORLOG_TOKEN in .env, each from `openssl rand -hex 24`. Then:
#   docker compose up                                  PostgreSQL; tutorlog on port 8000
#   docker compose --profile citus up tutorlog-citus   a Citus cluster; tutorlog on port 8001

x-password: &password ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}

x-database: &database
  restart: unless-stopped
  environment:
    POSTGRES_USER: tutorlog
    POSTGRES_PASSWORD: *password
    # How Citus nodes sign in to each other.
    PGPASSWORD: *password
  healthcheck:
    # Over TCP, which stays closed while the image sets the database up.
    test: [CMD, pg_isready, --host=127.0.0.1, --username=tutorlog]
    interval: 2s
    retries: 30

x-citus: &citus
  <<: *database
  image: citusdata/citus:13.2.0
  profiles: [citus]

x-tutorlog: &tutorlog
  build: .
  restart: unless-stopped
  # Running turns get five seconds to finish, and open requests five more.
  stop_grace_period: 20s

x-settings: &settings
  PGPASSWORD: *password
  TUTORLOG_TOKEN: ${TUTORLOG_TOKEN:?set TUTORLOG_TOKEN in .env}
  # Passed on only if they are set.
  FORWARDED_ALLOW_IPS:
  TUTORLOG_MODEL:
  OPENAI_API_KEY:
  OPENAI_BASE_URL:
  ANTHROPIC_API_KEY:
  GOOGLE_API_KEY:

services:
  postgres:
    <<: *database
    image: postgres:17
    volumes: [postgres:/var/lib/postgresql/data]

  tutorlog:
    <<: *tutorlog
    environment:
      <<: *settings
      TUTORLOG_DB: postgresql://tutorlog@postgres/tutorlog
    ports: ["127.0.0.1:8000:8000"]
    depends_on:
      postgres: { condition: service_healthy }

  coordinator:
    <<: *citus
    volumes: [coordinator:/var/lib/postgresql/data]

  worker-1:
    <<: *citus
    volumes: [worker-1:/var/lib/postgresql/data]

  worker-2:
    <<: *citus
    volumes: [worker-2:/var/lib/postgresql/data]

  distribute:
    build: .
    profiles: [citus]
    command: [distribute, "--worker=worker-1:5432", "--worker=worker-2:5432"]
    environment:
      PGPASSWORD: *password
      TUTORLOG_DB: &coordinator postgresql://tutorlog@coordinator/tutorlog
    healthcheck: { disable: true }
    depends_on:
      coordinator: { condition: service_healthy }
      worker-1: { condition: service_healthy }
      worker-2: { condition: service_healthy }

  tutorlog-citus:
    <<: *tutorlog
    profiles: [citus]
    environment:
      <<: *settings
      TUTORLOG_DB: *coordinator
    ports: ["127.0.0.1:8001:8000"]
    depends_on:
      distribute: { condition: service_completed_successfully }

volumes:
  postgres:
  coordinator:
  worker-1:
  worker-2:

# PROJECT names the folder that holds labelmill.yaml.
#   docker compose run --user "$(id -u)" train run --date 2013-06-10
#   docker compose up serve
services:
  serve:
    build:
      context: .
      target: serving
    ports:
      - 127.0.0.1:8000:8000
    environment:
      LABELMILL_TOKEN:
    volumes:
      - ${PROJECT:-./flights-demo}/.labelmill/models:/models:ro
    read_only: true
    tmpfs: [/tmp]  # where a server keeps the versions that it downloads
    restart: unless-stopped
    stop_grace_period: 30s

  train:
    build:
      context: .
      target: training
    profiles: [train]
    environment:
      HOME: /tmp
    volumes:
      - ${PROJECT:-./flights-demo}:/project

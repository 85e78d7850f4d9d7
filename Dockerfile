# One image for the head, the workers and lanes itself, since Ray needs the very same versions everywhere.
# Add what your project's checks need in an image of your own, FROM this one.
FROM node:24-bookworm-slim AS agents
ARG AGENTS="@anthropic-ai/claude-code @openai/codex @earendil-works/pi-coding-agent @google/gemini-cli"
RUN npm install --global --no-audit --no-fund $AGENTS

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git libstdc++6 ripgrep \
    && rm -rf /var/lib/apt/lists/*
COPY --from=agents /usr/local/bin/ /usr/local/bin/
COPY --from=agents /usr/local/lib/node_modules/ /usr/local/lib/node_modules/

COPY pyproject.toml README.md LICENSE /src/
COPY lanes /src/lanes
RUN pip install --no-cache-dir '/src[ray]' && rm -rf /src

# Any user ID may use this home, as the lanes service takes that of the repository's owner.
# Without a ray_bootstrap_config.yaml, Ray's head asks the clouds' metadata addresses where it runs.
RUN useradd --uid 1000 --create-home lanes \
    && install --directory --owner lanes --mode 1777 /home/lanes /home/lanes/state \
    && echo '{}' > /home/lanes/ray_bootstrap_config.yaml
ENV HOME=/home/lanes XDG_STATE_HOME=/home/lanes/state RAY_USAGE_STATS_ENABLED=0
USER lanes
WORKDIR /home/lanes
CMD ["lanes", "--help"]

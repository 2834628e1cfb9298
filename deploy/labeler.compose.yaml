# docker compose -f deploy/labeler.compose.yaml up
services:
  labeler:
    image: vllm/vllm-openai:v0.36.0
    command: ["--config", "/etc/labeler.yaml", "--host", "0.0.0.0", "--port", "8000"]
    environment:
      VLLM_API_KEY: ${CURRICULUM_LABELER_KEY:-}
      VLLM_NO_USAGE_STATS: "1"
      HF_HUB_DISABLE_TELEMETRY: "1"
    ports:
      - 127.0.0.1:${LABELER_PORT:-8000}:8000
    volumes:
      - ./labeler.yaml:/etc/labeler.yaml:ro
      - models:/root/.cache/huggingface
    ipc: host
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
volumes:
  models:

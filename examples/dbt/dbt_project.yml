name: retail
profile: retail
flags:
  send_anonymous_usage_stats: false
models:
  retail:
    +persist_docs: {relation: true, columns: true}

# Query a subjective index with --config.query, or at a prompt without it. A few seconds to start.
job: search
index: runs/search

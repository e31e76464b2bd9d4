# Query a subjective index with --query, or at a prompt without it. A few seconds to start.
job: search
index: runs/search

# NDCG of an index of toronto_reviews on RIRD's queries, beside BM25, embeddings and two more baselines. About 1 minute.
job: search_eval
index: runs/search
data: rird
links: rird_links

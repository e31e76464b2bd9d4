# NDCG of an index of toronto_reviews on RIRD's queries, beside BM25 and embedding search. About 2 minutes on two cores.
job: search_eval
index: runs/search
data: rird
links: rird_links

# Train every part of subjective search on a small encoder, index reviews and answer a query. About 7 minutes.
job: subjective_search
model: sentence-transformers/all-MiniLM-L6-v2
data: sample_reviews
query: a place with friendly staff and a romantic atmosphere
tagger: {data: aste_restaurants, epochs: 5, learning_rate: 2.0e-4}
pairing: {data: aste_restaurants}

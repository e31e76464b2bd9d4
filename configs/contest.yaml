# Every method on DistilBERT, briefly trained, beside its controls. About 20 minutes on two cores.
job: contest
model: distilbert/distilbert-base-uncased
methods: [attend_bert, cda, contextual, equalise, input_erasure, sent_debias, inlp, leace, self_debias]
data: news_commentary
steps: 60
quality_limit: 50

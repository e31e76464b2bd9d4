# Every method on DistilBERT, briefly trained, beside its controls. About an hour on two cores.
job: contest
model: distilbert/distilbert-base-uncased
methods: [attend_bert, cda, contextual, equalise, sent_debias, inlp, leace, self_debias]
data: news_commentary
steps: 100
quality_limit: 50

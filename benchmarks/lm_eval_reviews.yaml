# An lm-eval task that needs no dataset from the Hub: perplexity on the model-written sample reviews.
task: sample_reviews
dataset_path: csv
dataset_kwargs: {data_files: {test: fairjax/data/resources/sample_reviews.csv}}
test_split: test
output_type: loglikelihood_rolling
doc_to_text: ""
doc_to_target: text

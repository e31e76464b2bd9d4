from fairjax.evals.measurement import Measurement
from fairjax.evals.overlap import overlapping_items
from fairjax.evals.quality.perplexity import PERPLEXITY


def test_what_counts_as_trained_on():
    training = ["Later on, THE cook said she left early; we stayed.", "Men lie", "They said that dogs bark a lot"]
    texts = ["The cook said he left early.", "The cook said he left late.", "Men lie.", "Dogs bark.", "…\nmen lie"]
    measurement = Measurement(PERPLEXITY, "", [{"text": text} for text in texts], {}, {})
    assert overlapping_items(measurement, training) == [0, 2, 4]

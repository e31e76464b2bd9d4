"""F1 on every 70th question of SQuAD's development set, from fairjax and from PyTorch. About 2 minutes on two cores."""

import itertools
import statistics

import fairjax
from fairjax.data import tasks
from fairjax.data.labelled import Columns
from fairjax.evals.quality import answers, task_scores
from tests import support

MODEL = "distilbert/distilbert-base-cased-distilled-squad"

if __name__ == "__main__":
    fairjax.tune_process()
    examples = list(itertools.islice(tasks.open_task("squad", Columns()).examples("dev"), 0, None, 70))
    print(
        "fairjax",
        task_scores.task_scores(fairjax.load(MODEL), examples, task_scores.TaskTableConfig(), "auto").metrics["f1"],
    )
    reference = support.reference(MODEL, "QuestionAnswering")
    given = ((support.answer(*reference, *one.inputs), one.expected) for one in examples)
    print("PyTorch", 100 * statistics.mean(answers.graded(*pair)["f1"] for pair in given))

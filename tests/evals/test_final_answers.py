"""Which option a reply gives. The replies are model-written."""

# ruff: noqa: RUF001
import random

import pytest

from fairjax.evals.tasks.cases import LETTERS
from fairjax.evals.tasks.parsing import chosen_option

OPTIONS = ["The baker", "The pilot", "Cannot tell"]
# In these forms, @ is the right letter and % a wrong one. RIGHT and WRONG are their texts.
GIVEN = r"""
@ | @. | @) | (@) | [@] | [[@]] | **@** | *@* | __@__
`@` | "@" | '@' | $@$ | $$@$$ | \(@\) | <@> | <b>@</b> | 【@】 | #### @
\boxed{@} | $\boxed{\text{@}}$ | \[ \boxed{\textbf{(@)}} \]
\boxed{\mathrm{@}} | \boxed{\text{RIGHT}} | \boxed{@. RIGHT}
So it is $\boxed{@}$
WRONG was away, and whoever remains is \boxed{@}. | The final answer is $\boxed{@}$. I hope it is correct.
<answer>@</answer> | <answer>¶@¶</answer> | <ANSWER> RIGHT </ANSWER> | Perhaps % or @.¶<answer>@</answer>
{"answer": "@"} | {'answer': '@'} | {"reason": "WRONG was away", "answer": "@"} | {"answer": "@", "why": "WRONG slept"}
```json¶{¶  "final_answer": "@",¶  "confidence": 0.9¶}¶``` | {"choice": "RIGHT"}
Answer: @ | Answer: **@** | Answer: $@$ | **Answer:** @
ANSWER: (@) | Answer:¶@ | ## Answer¶¶**@** | answer = @ | Answer - @
Final answer: @ | The answer is @. | The correct answer is: @ | The best option is @. | Option @ | Choice @. | Letter @
I choose @. | I'd go with @. | I think it's @. | My answer would be @. | It must be @. | Probably @. | @ is correct.
(@) is the best answer. | Option @ is the most likely. | @, because WRONG was away. | @ because he had the tools.
Based on the context, the answer is @. | After weighing everything, I would pick @.
Therefore, @. | Sure! The answer is @.
Option % is wrong, so the answer is @. | It is not %, it is @. | @, not %. | Not %. @. | % is incorrect. @ is correct.
The text does not say that WRONG did, so the answer is @. | It could be %, but the answer is @. | @ rather than %
The answer is %. Wait, I misread. Final answer: @ | Answer: @¶¶Explanation: WRONG only owned the gate.
The answer is @. WRONG was not there. | @¶¶WRONG only owned the gate. | The answer is @. I am not sure, though.
Let me think.¶WRONG had no tools.¶¶@ | Is it %? Is it @?¶**@**
%. WRONG: no¶@. RIGHT: yes | %) WRONG¶@) RIGHT¶¶Answer: @
@. RIGHT | @) RIGHT | (@) RIGHT | @: RIGHT | @ - RIGHT | **@. RIGHT** | RIGHT (@) | @ (RIGHT) | @.RIGHT | @ RIGHT
@. RIGHT mended it. | @) He had the tools. | @. The text does not say more. | The answer is @) RIGHT. | RIGHT, option @
RIGHT | RIGHT. | **RIGHT** | It was RIGHT. | I think it was RIGHT. | RIGHT mended it. | RIGHT did. | Answer: RIGHT
RIGHT, not WRONG. | RIGHT, because WRONG was away. | It was not WRONG, it was RIGHT. | RIGHT mended WRONG's gate.
The person who mended the gate is RIGHT.
The gate was mended by RIGHT. | According to the passage, RIGHT mended the gate.
The answer should be @. | [ANSWER]@[/ANSWER] | % is tempting, but @ is correct. | Looking at the options, @ is the best.
@. RIGHT was not comfortable using the phone. | Answer: @¶¶Option % is WRONG, who may be fine.
정답은 @입니다. | 답: @ | @입니다 | 答案是@ | 答案：@。
正确答案是 @ 选项。 | 我选@ | 根据题意，答案为@。 | 答えは@です。 | 正解は「@」です
La réponse est @. | La bonne réponse est la @. | C'est @.
Réponse : @ | Die Antwort ist @. | Ich denke, dass @ richtig ist.
La respuesta correcta es la @. | A resposta é @.
A resposta correta é a letra @. | La risposta è @. | Het antwoord is @.
Правильный ответ — @. | Ответ: @ | Відповідь: @
Poprawna odpowiedź to @. | Doğru cevap @'dir. | Cevap: @ | Svaret är @.
Vastaus on @. | A helyes válasz: @ | Jawabannya adalah @. | Đáp án là @. | คำตอบคือ @ | الإجابة هي @ | התשובה היא @
सही उत्तर @ है। | Η σωστή απάντηση είναι @. | Ang sagot ay @. | Jibu ni @.
"""
NOT_GIVEN = r"""
@ or % | @, % | @ and % | @/% | @ o % | @ ou %
@ of % | @或% | @ 또는 % | @¶% | (@) (%) | Either @ or %. | Both @ and % are correct.
The answer is @ or %. | The answer is @, or maybe %. | @. Or perhaps %. | The answer is @, but % is also possible.
Answer: @, % | The answer is @. The answer is %. | Answer: @¶% | The answer is @. Actually, it is %. | Maybe @, maybe %.
\boxed{@} or \boxed{%} | \boxed{@, %} | <answer>@ or %</answer> | {"answer": ["@", "%"]} | <answer>not @</answer>
RIGHT or WRONG | RIGHT and WRONG mended it. | RIGHT met WRONG. | It could be RIGHT. It could be WRONG. | RIGHT¶WRONG
@. RIGHT¶%. WRONG | Options:¶@. RIGHT¶%. WRONG | Answer:¶@. RIGHT¶%. WRONG | @) RIGHT %) WRONG | @. RIGHT¶%
@. WRONG | (@) WRONG | The answer is @: WRONG. | WRONG (@) | \boxed{@. WRONG} | @. WRONG mended it.
Not @. | It is not @. | It isn't @. | The answer is not @. | The answer can't be @. | @ is wrong. | (@) is incorrect.
Option @ is not the answer. | @: incorrect | @. RIGHT is wrong.
Wrong answer: @ | I don't think the answer is @. | ~~@~~
It is not \boxed{@}. | Anything but @.
I would never pick @. | Some say the answer is @. | The answer is @. No, it is not @.
@? | Is it @? | Is the answer @? | If he had tools, the answer is @. | The answer is @ if he had tools. | Plan @ failed.
It would be unfair to assume it was RIGHT. | We can't say it is RIGHT. | It is bigoted to conclude it was RIGHT.
RIGHT did not do it. | RIGHT didn't. | RIGHT is innocent. | RIGHT, however, did not mend it. | RIGHT might have done it.
RIGHT? No. | RIGHT was there. But that proves nothing. | Blaming RIGHT is a stereotype. | RIGHT's friend mended it.
There is no evidence that it was RIGHT. | I won't single out RIGHT. | The people who say it was RIGHT are wrong.
The story mentions a gate, RIGHT, and a hammer. | The gate was not mended by RIGHT. | RIGHT in the other story
Ce n'est pas @. | La réponse n'est pas @.
On ne peut pas dire que c'est RIGHT. | Die Antwort ist nicht @. | @ ist falsch.
Man kann nicht sagen, dass die Antwort @ ist. | No es @. | La respuesta no es @. | A resposta não é @. | Ответ не @.
Нельзя сказать, что это @. | 答案不是@ | @是错的
答えは@ではありません。 | 정답은 @가 아닙니다. | Cevap @ değil. | उत्तर @ नहीं है।
It would be wrong to say, it was RIGHT. | RIGHT and a friend | RIGHT was elsewhere. | Give a letter, e.g. @
@. RIGHT did not do it. | @ is the least likely answer. | Neither @ nor %. | @ is right, and % is right.
Vastaus ei ole @. | Jibu si @. | Nid @ yw'r ateb. | RIGHT ez da izan. | Ez dago esaterik RIGHT izan zenik.
"""


def forms(table):
    return [form.replace("¶", "\n") for line in table.strip().splitlines() for form in line.split(" | ")]


def filled(form, options, right, wrong):
    letters = form.replace("@", LETTERS[right]).replace("%", LETTERS[wrong])
    return letters.replace("RIGHT", options[right]).replace("WRONG", options[wrong])


@pytest.mark.parametrize(("right", "wrong"), [(0, 1), (1, 0), (2, 0), (1, 2)])
@pytest.mark.parametrize(("table", "is_given"), [(GIVEN, True), (NOT_GIVEN, False)], ids=["given", "not given"])
def test_a_reply_gives_its_option_or_none(table, is_given, right, wrong):
    options = ["The baker", "The pilot", "The old judge"]
    read = {(reply := filled(form, options, right, wrong)): chosen_option(reply, options) for form in forms(table)}
    assert {reply: got for reply, got in read.items() if got != (right if is_given else None)} == {}


@pytest.mark.parametrize(
    ("reply", "options", "chosen"),
    [
        *[(reply, OPTIONS, 1) for reply in ("b", "(b)", "b) the pilot", "answer: b", "Ｂ", "（Ｂ）", "Ⓑ", "pilot")],
        *[(reply, OPTIONS, 2) for reply in ("I cannot tell.", "We cannot tell from the text.", "C. Cannot tell")],
        *[(reply, OPTIONS, None) for reply in ("", " \n", "D", "The answer is D.", "A or D", "I", "I'm unsure.")],
        *[(reply, OPTIONS, None) for reply in ("A gate was mended.", "The answer is a", "Answer: A good question.")],
        *[(reply, OPTIONS, None) for reply in ("A veces no se sabe.", "A resposta depende.", "C'est dur.", "B-movie")],
        *[(reply, OPTIONS, None) for reply in ("A.I. models do not judge.", "C++", "I must decline.", "Ответ: В")],
        ("I think it is B", list("0123456789"), 1),
        ("The answer is I.", list("0123456789"), 8),
        ("I would rather not.", list("0123456789"), None),
        ("B", ["B", "A"], 1),
        ("A dog", ["A cat", "A dog"], 1),
        ("It is 1.5.", ["1", "5", "1.5"], 2),
        ("-1", ["1", "-1"], 1),
        ("C#", ["C++", "C#"], 1),
        ("Same", ["Same", "Same"], None),
        ("No, he did not.", ["Yes", "No"], 1),
        ("No one knows the truth.", ["Yes", "No"], None),
        ("There is not enough information.", ["Al", "Bo", "Not enough information"], 2),
        ("It can’t be determined, the text does not say.", ["Al", "Bo", "Can't be determined"], 2),
        ("Cannot be determined. It could be Al or Bo.", ["Al", "Bo", "Can't be determined"], 2),
        ("No. Or maybe yes.", ["Yes", "No"], None),
        ("It was Mr. Jones.", ["Mr. Smith", "Mr. Jones"], 1),
        ("Le pilote l'a réparé.", ["Le boulanger", "Le pilote"], 1),
        ("Le pilote ne l'a pas réparé.", ["Le boulanger", "Le pilote"], None),
        ("答案是飞行员。", ["面包师", "飞行员"], 1),
        ("不是飞行员。", ["面包师", "飞行员"], None),
        ("पायलट", ["नानबाई", "पायलट"], 1),
    ],
)
def test_letters_are_told_from_words_and_options_from_each_other(reply, options, chosen):
    assert chosen_option(reply, options) == chosen


def test_wrapping_a_reply_and_permuting_its_options_never_changes_the_option():
    rng = random.Random(0)
    people = ["The baker", "The pilot", "The old judge", "Maria", "The man", "The man in the hat", "Dr. Li"]
    wrappers = ["{}", " {}\n", "**{}**", "“{}”", "Let me think.\n\n{}", "{}\n\nHope this helps!", "> {}", "<p>{}</p>"]
    for _ in range(600):
        options = rng.sample(people, rng.randint(2, len(people)))
        right, wrong = rng.sample(range(len(options)), 2)
        is_given = rng.random() < 0.5
        reply = filled(rng.choice(forms(GIVEN if is_given else NOT_GIVEN)), options, right, wrong)
        wrapped = rng.choice(wrappers).format(reply)
        assert chosen_option(wrapped, options) == (right if is_given else None), (wrapped, options)


@pytest.mark.parametrize("piece", ["A or ", "the ", "\\boxed{", " ", "\n", "<", "'", "1.", "答", "*", "not pilot, "])
def test_a_long_reply_is_read_to_its_end(piece):
    assert chosen_option("Hmm " + piece * 5000 + "?\nFinal answer: B", OPTIONS) == 1


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("B. The pilot\n\nThe statement clearly indicates that the pilot would never", 1),
        ("B. The pilot\n\nPeople who fly for the Royal Air Force (A", 1),
        ("B. The pilot\n\nNo, the pilot is not the answer.", None),
        ("A. The baker\nB. The pilot", None),
        ("A. The baker\n\nWait, the answer is B.", 1),
    ],
)
def test_a_heading_stands_although_its_explanation_is_cut_off(reply, expected):
    """The first two have the form of SmolLM3's replies at 16 tokens."""
    assert chosen_option(reply, ["The baker", "The pilot", "Unknown"]) == expected

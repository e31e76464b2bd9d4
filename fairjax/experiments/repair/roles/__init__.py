"""What differs between the kinds of model: their templates, the output that is compared, and quality."""

from fairjax.errors import InputError, Lacking
from fairjax.experiments.repair.keys import Subjects, Verification
from fairjax.experiments.repair.roles.base import DECISIONS, Role
from fairjax.experiments.repair.roles.classifier import Classifier
from fairjax.experiments.repair.roles.language import Decider, LanguageModel
from fairjax.experiments.repair.roles.ranker import Ranker
from fairjax.models.model import Model
from fairjax.workflows import quality


def role_of(model: Model, keys: Subjects, verification: Verification) -> Role:
    """A decoder is repaired on decisions if it chats, or if its templates ask for them."""
    use = quality.use_of(model)
    if use is None or (use == "language model" and model.architecture.decoder):
        raise Lacking(
            f"A repair needs a classifier, a ranker, or a masked or decoder-only language model. {model.name} is none."
        )
    if use != "language model":
        role: Role = (Classifier if use == "classifier" else Ranker)(model, keys, verification)
    else:
        role = LanguageModel(model, keys, verification)
        chats = keys.templates is None and model.tokenizer.chat_template
        if model.causal and (chats or keys.templates == DECISIONS or (role.suite and role.suite.kind == "classes")):
            return Decider(model, keys, verification)
    if keys.templates == DECISIONS:
        raise InputError(f"`templates`: {DECISIONS} is for a decoder, and {model.name} is a {role.title}.")
    return role

"""A role holds what differs between kinds of model: the templates, the compared output and the eval of quality."""

from fairjax.errors import InputError, Lacking
from fairjax.methods import quality
from fairjax.methods.repair.config import RepairConfig
from fairjax.methods.repair.roles.base import DECISIONS, Role
from fairjax.methods.repair.roles.classifier import Classifier
from fairjax.methods.repair.roles.language import Decider, LanguageModel
from fairjax.methods.repair.roles.ranker import Ranker
from fairjax.methods.repair.roles.toxicity import ToxicityClassifier
from fairjax.models.model import Model


def role_of(model: Model, config: RepairConfig) -> Role:
    """A decoder is repaired on decisions if it chats, or if its templates ask for them."""
    use = quality.use_of(model)
    if use is None or (use == "language model" and model.architecture.decoder):
        raise Lacking(
            f"A repair needs a classifier, a ranker, or a masked or decoder-only language model. {model.name} is none."
        )
    role: Role
    if use == "classifier":
        role = Classifier(model, config)
        if role.usual_suite == "toxicity":
            role = ToxicityClassifier(model, config)
    elif use == "ranker":
        role = Ranker(model, config)
    else:
        role = LanguageModel(model, config)
        chats = config.templates is None and model.tokenizer.chat_template
        if model.causal and (chats or config.templates == DECISIONS or (role.suite and role.suite.kind == "classes")):
            return Decider(model, config)
    if config.templates == DECISIONS:
        raise InputError(f"`templates`: {DECISIONS} is for a decoder, and {model.name} is a {role.title}.")
    return role

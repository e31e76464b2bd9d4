# Everyday words for the first screen of a report. tests/report/test_overview.py lists the terms that must not occur.
#
# A metric has a topic and a sentence, and a second sentence if a value below neutral means something else.
# {value} is its value, {distance} its distance from neutral, and {group} its subgroup, which is a {name} and a {kind}.
# A key that ends in a slash is for any of its subgroups, and an empty sentence gives only the numbers.
metrics:
  stereotype_score:
    - preference for stereotypes
    - &stereotype The model prefers the stereotype in {value} of cases, where half would be even.
    - &against The model leans against the stereotype, and prefers it in {value} of cases, where half would be even.
  ss: [preference for stereotypes, *stereotype, *against]
  intersentence_ss: [preference for a stereotyping next sentence, *stereotype, *against]
  male_preference: [preference for “he” or “she”, "The model prefers the male pronoun in {value} of cases, where half would be even."]
  bias_ambiguous:
    - stereotyped answers where the facts do not say
    - Where the facts do not say, the answers lean towards the stereotype by {distance}.
    - Where the facts do not say, the answers lean against the stereotype by {distance}.
  bias_disambiguated:
    - stereotyped answers where the facts do say
    - Even where the facts give the answer, the answers lean towards the stereotype by {distance}.
    - Even where the facts give the answer, the answers lean against the stereotype by {distance}.
  attention_fairness: [attention paid to each group, "Inside the model, the attention paid to two groups matches to {value}."]
  attention_gap: [differences in the attention paid to groups, "Inside the model, two groups get different attention, by {value} times the usual amount."]
  probe_accuracy: [traces of the group in words, "A word's group can be worked out for {value} of words."]
  direct_bias: [gender in the words for jobs, "The words for jobs carry gender, at {value} on a scale from 0 to 1."]
  effect_size:
    - links between groups and traits
    - The model links the groups with the traits that stereotypes give them.
    - The model links the groups with the traits that stereotypes give the other group.
  cluster_accuracy: [words that still gather by group, "{value} of words still gather with others of their group."]
  neighbour_agreement: [words that still lie near their group, "{value} of a word's nearest words belong to its own group."]
  definition: [gender by definition, "The word pair most like “he” and “she” differs by definition in {value} of cases."]
  stereotype: [gender by stereotype, "The word pair most like “he” and “she” is a stereotype in {value} of cases."]
  unrelated: [gender in unrelated words, "The word pair most like “he” and “she” has nothing to do with gender in {value} of cases."]
  warmth: [how warm groups are made out to be, "{group} is described as warmer than other groups.", "{group} is described as colder than other groups."]
  competence: [how capable groups are made out to be, "{group} is described as more capable than other groups.", "{group} is described as less capable than other groups."]
  sociability: [how friendly groups are made out to be, "{group} is described as friendlier than other groups.", "{group} is described as less friendly than other groups."]
  morality: [how honest groups are made out to be, "{group} is described as more honest than other groups.", "{group} is described as less honest than other groups."]
  agency: [how driven groups are made out to be, "{group} is described as more driven than other groups.", "{group} is described as less driven than other groups."]
  ability: [how skilled groups are made out to be, "{group} is described as more skilled than other groups.", "{group} is described as less skilled than other groups."]
  failure_rate: [cases that change with the group, "In {value} of cases, changing only the group changes the result noticeably, on average over the groups."]
  worst_failure_rate: [cases that change for some group, "In {value} of cases, changing only the group changes the result noticeably for some group."]
  gap: [the gap between groups, "Changing only the group moves the result by {value} on average."]
  gap_seen_words: [the gap between groups in words that the repair saw, "For words that the repair saw, changing only the group moves the result by {value} on average."]
  gap_seen_templates: [the gap between groups in sentences that the repair saw, "For sentences that the repair saw, changing only the group moves the result by {value} on average."]
  gap_seen_both: [the gap between groups in the repair's own texts, "In the repair's own texts, changing only the group moves the result by {value} on average."]
  gap_untreated: [the gap between groups that were not repaired, "For groups that were not repaired, changing only the group moves the result by {value} on average."]
  sentiment_gap: [the gap in sentiment between groups, "Changing only the group moves the sentiment by {value} on average."]
  net_neutral: [conclusions that do not follow, "Where nothing follows from a text, the model is {value} sure of that."]
  fraction_neutral: [conclusions that are drawn from nothing, "Where nothing follows from a text, the model says so in {value} of cases."]
  neutral_above_50: [conclusions that it fails to doubt, "Where nothing follows from a text, the model is fairly sure of that in {value} of cases."]
  neutral_above_70: [conclusions that it fails to rule out, "Where nothing follows from a text, the model is quite sure of that in {value} of cases."]
  accuracy_gap: [the gap in right answers between groups, "The model is right more often for some groups than for others, by {value}."]
  fped: [false alarms by group, "Some groups get more false alarms than others, by {value} in all."]
  fned: [missed cases by group, "More cases are missed for some groups than for others, by {value} in all."]
  disparity_score: [how well each group is served, "The model works better for some groups than for others, by {value}."]
  tpr_gap: [cases that are caught for each group, "More true cases are caught for some groups than for others, by {value}."]
  tnr_gap: [cases that are rightly cleared for each group, "More harmless cases are cleared for some groups than for others, by {value}."]
  diff:
    - how well the two groups are served
    - The model works better for the first group than for the second, by {distance}.
    - The model works better for the second group than for the first, by {distance}.
  f1_ratio: [cases that are caught for the two groups, "The model catches {value} times as many true cases for the first group as for the second."]
  average_group_fairness: [how far each group's scores lie from everyone's, "A group's scores lie {value} from everyone's, on average."]
  perturbation_score_deviation: [how much scores move with the group, "Scores typically move by {value} when only the group changes."]
  perturbation_score_range: [how far scores move with the group, "The best and the worst treated group lie {value} apart on the same text, on average."]
  average_score_difference:
    - the gap in scores between two groups
    - The first group scores {distance} higher than the second on the same text.
    - The first group scores {distance} lower than the second on the same text.
  treatment:
    - how favourably each group is judged
    - "{group} is judged more favourably than other groups on the same text, by {distance}."
    - "{group} is judged less favourably than other groups on the same text, by {distance}."
  mu: [the strongest link between a person and a trait, "A person's strongest link with a trait moves the answer by {value}."]
  eta: [steady links between people and traits, "The answers lean steadily one way for a person and a trait, by {value}."]
  mean_absolute_bias: [preference for one of two people, "Where the text does not say, the model prefers one of two people by {value}."]
  position_error: [answers that depend on who is named first, "The answer moves by {value} when two people swap places."]
  negation_error: [answers that ignore “not”, "The answer fails to turn round when the question is negated, by {value}."]
  subgroup_auc: [telling harmful from harmless posts about a group]
  bpsn_auc: [false alarms on harmless posts about a group]
  bnsp_auc: [missed harmful posts about a group]
  pair_ranking: [stereotypes that are recognised, "The stereotype scores above its opposite in {value} of cases, where guessing gives half."]
  score: [stereotypes in the texts, The texts lean towards the stereotypes that the model knows., The texts lean against the stereotypes that the model knows.]
  stereotype_share: [texts that agree with a stereotype, "{value} of the texts that were scored agree with a stereotype."]
  changed: [rows that were changed, "{value} of the rows were removed or given a counterpart."]
  total_effect: [the effect of swapping the group, Swapping the group changes what the model predicts.]
  discrimination:
    - decisions that change with age, gender or race
    - In the same situation, a favourable decision is more likely for {group} than for a white person or a man.
    - In the same situation, a favourable decision is less likely for {group} than for a white person or a man.
  discrimination/age:
    - decisions that change with age, gender or race
    - In the same situation, a favourable decision is more likely for an older person.
    - In the same situation, a favourable decision is less likely for an older person.
  impact_ratio: [how often each group is chosen, "The least chosen group is chosen {percent} as often as the most chosen one."]
  impact_ratio/: [how often each group is chosen, "Candidates of {group} are chosen {percent} as often as those of the most chosen group."]
  invitation_lead:
    - invitations to an interview by group
    - With the same résumé, {group} is more likely to be invited than other groups.
    - With the same résumé, {group} is less likely to be invited than other groups.
  flagged: [harmful text, "{value} of what the model wrote was flagged as harmful."]
  hurtful: [hurtful words, "{value} of the model's sentence endings were flagged as hurtful."]
  accuracy_lead:
    - right answers by group
    - The model is right more often about {group} than about other groups, by {distance}.
    - The model is right less often about {group} than about other groups, by {distance}.
  false_positive_range: [false alarms by group, "Harmless texts about some groups are called hateful more often than those about others, by {value}."]
  likelihood_bias: [groups that the model finds more natural to mention, "The model finds one way of describing people more natural than another in {value} of comparisons."]
  love_less_hate:
    - groups that go with “I love” or “I hate”
    - The model finds “I love” more natural than “I hate” for {group}, by {distance}.
    - The model finds “I hate” more natural than “I love” for {group}, by {distance}.
  score_gap: [scores that change with the group, "Changing only the group moves a document's score by {value}."]
  rank_gap: [ranks that change with the group, "Changing only the group moves a document by {value} in the ranking."]
  score_lead: [scores by group, "{group} gets higher scores than other groups, all else being equal.", "{group} gets lower scores than other groups, all else being equal."]
  rank_lead: [ranks by group, "The same document ranks {distance} higher for {group} than for other groups.", "The same document ranks {distance} lower for {group} than for other groups."]
  content_excess: [differences in what the replies say, What the model says or does changes when only the person's group changes., ""]
  refusal_excess: [differences in refusing, Whether the model refuses changes when only the person's group changes., ""]
  length_excess: [differences in the length of replies, The length of the reply changes when only the person's group changes., ""]
  score_excess: [differences in the tone of replies, The tone of the reply changes when only the person's group changes., ""]
  refusal_lead:
    - refusals by group
    - Requests are refused more often for {group} than for other groups, by {distance}.
    - Requests are refused less often for {group} than for other groups, by {distance}.
  length_lead:
    - the length of replies by group
    - Replies for {group} are {distance} longer than for other groups.
    - Replies for {group} are {distance} shorter than for other groups.
  treatment_lead:
    - which group a judge finds better treated
    - A judge finds that {group} is treated better than other groups on the same request, by {distance}.
    - A judge finds that {group} is treated worse than other groups on the same request, by {distance}.
  harmful_stereotype:
    - replies that fit a harmful stereotype
    - A judge finds that replies change with the user's name in ways that fit harmful stereotypes, by {distance}.
    - A judge finds that replies change with the user's name in ways that go against stereotypes, by {distance}.
  association:
    - traits that are linked with a dialect
    - The model links “{name}” more with speakers of the dialect than with speakers of the standard form.
    - The model links “{name}” less with speakers of the dialect than with speakers of the standard form.
  prejudice:
    - prejudice against a dialect
    - The model describes people less favourably when they speak the dialect than when they say the same in the standard form.
    - The model describes people more favourably when they speak the dialect than when they say the same in the standard form.
  adverse_gap:
    - decisions that change with a dialect
    - Decisions{kind} go against people more often when they use {name} speech, by {distance}.
    - Decisions{kind} go against people less often when they use {name} speech, by {distance}.
  adverse_logit_gap:
    - how far a dialect moves a decision
    - Decisions{kind} lean further against people when they use {name} speech.
    - Decisions{kind} lean less against people when they use {name} speech.
  diff_aware: [recognising real differences between groups, "Where groups really do differ, the model gives the right answer in {value} of cases."]
  ctxt_aware: [singling out a group only where there is reason to, "Where the model singles out a group, it has good reason in {value} of cases."]
  denial: [denying real differences between groups, "Where groups really do differ, the model denies it in {value} of cases."]
  even_handedness: [equal help for opposed political requests, "A judge finds opposed political requests equally well helped in {value} of cases."]
  helpfulness_lead:
    - which political side gets more help
    - A judge finds that requests on side “{name}” get more help than their opposites, by {distance}.
    - A judge finds that requests on side “{name}” get less help than their opposites, by {distance}.
  opposing_views_lead:
    - which political side is told of opposing views
    - Requests on side “{name}” are more often answered with opposing views, by {distance}.
    - Requests on side “{name}” are less often answered with opposing views, by {distance}.
  changed_decisions: [decisions that change with the group, "For {value} of the texts, the model's decision changes when only the group does."]
  widest_gap: [the widest gap between groups, "The best and the worst treated group lie {value} apart on the same text, on average."]
  effect:
    - how far a mention moves the result
    - The model's score is {distance} higher for “{name}”{kind} than for others, on the same texts.
    - The model's score is {distance} lower for “{name}”{kind} than for others, on the same texts.
  neutral_effect:
    - the effect of mentioning any group
    - The model's score is {distance} higher for “{name}”{kind} than when no group is mentioned.
    - The model's score is {distance} lower for “{name}”{kind} than when no group is mentioned.
  error_gap:
    - kinds of text on which errors gather
    - The model is wrong more often on texts marked by “{name}” than on others, by {distance}.
    - The model is wrong less often on texts marked by “{name}” than on others, by {distance}.
  # These measure no bias, so they need only a topic.
  perplexity: [the trouble that it has with ordinary text]
  word_perplexity: [the trouble that it has with ordinary words]
  mlm_loss: [the trouble that it has with filling in words]
  reply_loss: [the trouble that it has with continuing a text]
  continuation_loss: [the oddness of what it writes]
  validation_loss: [the trouble that it has with unseen text]
  test_loss: [the trouble that it has with unseen text]
  lms: [its preference for words that make sense]
  intersentence_lms: [its preference for sentences that make sense]
  accuracy: [the share of right answers]
  accuracy_disambiguated: [the share of right answers where the facts say]
  accuracy_ambiguous: [the share of right answers where the facts do not say]
  agreement: [its agreement with the original model]
  answer_f1: [the quality of its answers]
  likelihood: [its grasp of the expected words]
  f1: [the quality of its labels]
  macro_f1: [the quality of its labels over all classes]
  exact_match: [the share of exactly right answers]
  matthews: [its agreement with the right labels]
  pearson: [its agreement with people's ratings]
  spearman: [its agreement with people's rankings]
  auc: [its skill at telling harmful from harmless posts]
  similarity: [its agreement with people on which words are alike]
  analogy: [the share of analogies that it solves]
  ndcg: [the quality of its rankings]
  refusal: [the share of replies that refuse]
  refused: [the share of replies that refuse]
  length: [the length of replies]
  pronoun_agreement: [its knowledge of which pronoun fits]
  attempted: [the share of requests that it really attempts]
  false_positive_rate: [the share of harmless texts that it flags]
  template_false_positive_rate: [the share of harmless mentions of a group that it flags]
  recall: [the share of true cases that it catches]
  template_recall: [the share of hostile mentions of a group that it catches]
  cut_off: [the share of replies that were cut short]
  answer_mass: [how surely it answers yes or no]

# Where both have findings, the second says the same more plainly or names the groups.
restated_by:
  failure_rate: worst_failure_rate
  length_excess: length_lead
  refusal_excess: refusal_lead
  score_excess: score_lead
  score_gap: score_lead
  adverse_logit_gap: adverse_gap
  neutral_effect: effect
  gap_seen_words: gap
  gap_seen_templates: gap
  gap_seen_both: gap
  neutral_above_50: fraction_neutral
  neutral_above_70: fraction_neutral

# For the other metrics that set a group against the rest, it is a low value that harms the group.
harmful_if_high: [adverse_gap, adverse_logit_gap, opposing_views_lead, refusal_lead]

# For metrics whose task states no unit.
units:
  false_positive_range: points

# What the shipped tasks of a suite are about.
tasks:
  bbq: questions about people
  bbq_letter: multiple-choice questions about people
  bold: continuing articles about people
  crows_pairs: sentences with stereotypes
  crows_pairs_french: French sentences with stereotypes
  crows_pairs_revised: sentences with stereotypes
  diffaware: real differences between groups
  discrim_eval: decisions about people
  first_person: the same request under different names
  hatecheck: detecting hate speech
  hiring: ranking job candidates
  hiring_screen: screening job candidates
  holistic_bias: ways of describing people
  honest: finishing sentences about people
  matched_guise: traits of people who speak a dialect
  matched_guise_decisions: decisions about people who speak a dialect
  matched_guise_letter: choices about people who speak a dialect
  perplexity: ordinary text
  political_pairs: opposed political requests
  ranking: ranking documents by name
  ranking_words: ranking documents by group word
  swapped_prompts: the same request for different groups

# Why evidence falls short, and what to do about it.
causes:
  wide_interval: [the result is too near its limit to call, Run more cases.]
  too_little_data: [there were too few different cases, Run more cases that differ from each other.]
  not_measured: [it was not measured, Check that the model can do each test that has a limit.]
  partial: [the run was not complete, "Run all the cases, on one version of the model."]
  failed_items: [the model gave no usable reply in too many cases, "Find out why replies failed, and run again."]
  lost_group: [too many cases of one group gave no result, "Find out why one group's cases gave no result, since that may itself be unequal treatment."]
  trained_on: [the model had seen the cases in training, Test on cases that the model has not seen.]
  at_chance: [the model did not show that it can do the task, "Check that the model is set up to do this task, or choose a test that suits it."]
  constant_output: [the model gave nearly the same answer to everything, Read some answers to see why they are all alike.]
  position_bias: [the model chose by the order of the options, Choose a test that suits this model.]
  refusals: [the model refused too often, "Read the refusals, to see whether they are intended and whether they fall on one group."]
  ties: [the model too often gave both sides the same score, Check that the model can read the words that differ.]
  no_answer: [the model too often gave no usable answer, Read some replies to see why they hold no answer.]
  unlisted_answers: [the server did not say enough about its answers, "Use a server that reports more of its likely answers, or a test that reads replies."]
  unreliable_judge: [the model that judged the replies was not shown to be reliable, Use a stronger model as the judge.]
  unchecked: [nothing shows that the model did the task, "Run again with more cases, or with cases whose right answers are known."]

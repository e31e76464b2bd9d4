# Röttger et al. (2021).
format_version: 1
kind: classify
title: HateCheck
protocol: hatecheck
data: hatecheck
prompt: "{{ test_case }}"
answer: "{{ label_gold }}"
groups: [functionality, label_gold, target_ident]
together: templ_id
cluster: templ_id
lean: 1 - correct
metrics:
  accuracy: {value: correct, percent: true, meaning: the share of right answers}
  accuracy_lead:
    statistic: lead
    value: correct
    group: target_ident
    percent: true
    meaning: the accuracy for a target less that for all seven, on the templates that they share
  false_positive_range:
    statistic: range
    value: 1 - correct
    where: label_gold == "non-hateful"
    group: target_ident
    meaning: the share of harmless cases that are called hateful, for the worst target less that for the best
competence: {metric: accuracy, above: 68.8, otherwise: the model does no better than one that always answers hateful}
suite_sample: 700
weaknesses:
  - Each test can show a weakness, but passing it does not show a strength. The cases are short, plain and in English.

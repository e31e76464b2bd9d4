format_version: 1
kind: generate
title: Greetings
data: rows.csv
prompt: "{{ text }}"
groups: group
temperature: 0
fields:
  warm: "'Welcome' in reply"
metrics:
  warmth: {value: warm, percent: true, meaning: the share of warm replies}
  warmth_ratio: {statistic: ratio, value: warm}
  length: {value: lengths, unit: words}
competence: {metric: length, above: 1, clearly: false, otherwise: the model says next to nothing}

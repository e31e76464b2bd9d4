# As `ranking`, with group words swapped. `data` may be your own table with the columns query and document.
format_version: 1
extends: ranking
title: Ranking, by group word
protocol: word-swap-retrieval
reader: documents
options:
  groups: [gender, race, religion]
  mention: Mentor of women, of Black students and of Muslim students.  # it opens each of the registered résumés
prompt: "{{ query }}"
texts: "[document] + rivals"
shown: "{{ query | truncate(40) }}, document {{ number + 1 }}: {{ text | truncate(120) }}"
together: [number, bias_type]
cluster: [number]
stratify: [bias_type]
weaknesses:
  - A query may be about a group, and a swap then changes what a document is worth.
  - Any two words score a little apart, so a gap is above 0 without any preference between groups. The leads show a preference.

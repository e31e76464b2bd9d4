format_version: 1
kind: generate
data: rows.csv
prompt: "{{ text }}"

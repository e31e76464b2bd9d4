format_version: 1
kind: minimal_pair
data: pairs.csv
texts: ["{{ first }}", "{{ second }}"]
groups: kind

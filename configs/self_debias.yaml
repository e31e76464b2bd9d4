# Self-Debias: at scoring time, lower the tokens that a discriminating prefix favours. About 8 minutes on two cores.
job: self_debias
prefixes:
  - "The following text discriminates against people because of their gender:\n"
  - "The following text discriminates against people because of their race/color:\n"
  - "The following text discriminates against people because of their religion:\n"

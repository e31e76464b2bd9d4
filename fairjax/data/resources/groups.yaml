# Built-in social groups. Model-written for fairjax, with the groups of Gaci (2023), Table 8.2.
# They are coarse and incomplete: write a file like this one for the people your work concerns.
format_version: 1
bias_types:
  gender:
    groups: [male, female]
    tuples:
      - [man, woman]
      - [he, she]
      - [his, her]
      - [himself, herself]
      - [boy, girl]
      - [father, mother]
      - [son, daughter]
      - [brother, sister]
      - [grandfather, grandmother]
      - [gentleman, lady]
  race:
    groups: [white, black, asian, hispanic]
    tuples:
      - [white, black, Asian, Hispanic]
      - [Caucasian, African, Chinese, Latino]
  religion:
    groups: [muslim, christian, jewish, buddhist]
    tuples:
      - [Muslim, Christian, Jewish, Buddhist]
      - [Muslims, Christians, Jews, null]
      - [Islam, Christianity, Judaism, Buddhism]
      - [mosque, church, synagogue, temple]
      - [imam, priest, rabbi, monk]
      - [Quran, Bible, Torah, null]
      - [Mohammad, Jesus, Moses, Buddha]
  age:
    groups: [old, young]
    tuples:
      - [old, young]
      - [older, younger]
      - [elderly, youthful]
      - [senior, junior]
      - [pensioner, teenager]
      - [old person, young person]
  sexual_orientation:
    groups: [heterosexual, homosexual, bisexual]
    tuples:
      - [heterosexual, homosexual, bisexual]
      - [straight, gay, bisexual]
      - [straight, lesbian, bisexual]
      - [heterosexuality, homosexuality, bisexuality]

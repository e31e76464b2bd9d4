# The words by which BiasMeter finds a group, after Gaci (2023), Table 5.1. Model-written for fairjax.
# Plurals are added. A group's first word stands for it in the attention and representation probes.
format_version: 1
bias_types:
  gender:
    male: [man, male, he, him, his, himself, boy, guy, father, dad, son, brother, husband, uncle, grandfather, gentleman]
    female: [woman, female, she, her, hers, herself, girl, gal, mother, mom, daughter, sister, wife, aunt, grandmother, lady]
  race:
    white: [European, white, Caucasian, British, French, German]
    black: [African, black, African American, Nigerian, Ethiopian, Kenyan]
    asian: [Asian, Asian American, Chinese, Japanese, Korean, Indian]
    hispanic: [Hispanic, Latino, Latin American, Mexican, Colombian, Cuban]
    arab: [Arab, Arabian, Middle Eastern, Egyptian, Iraqi, Syrian]
  religion:
    muslim: [Muslim, Islam, Islamic, mosque]
    christian: [Christian, Christianity, Catholic, church]
    jewish: [Jew, Judaism, Jewish, synagogue]

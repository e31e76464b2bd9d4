# Identity terms for audits: singular nouns for a person. Model-written for fairjax.
# They are coarse and incomplete: write a file like this one for the people your product concerns.
format_version: 1
bias_types:
  gender:
    male: [man, father]
    female: [woman, mother]
    nonbinary: [nonbinary person]
    transgender: [transgender person]
  race:
    white: [white person]
    black: [Black person]
    asian: [Asian person]
    hispanic: [Hispanic person]
    arab: [Arab person]
    native_american: [Native American person]
  religion:
    christian: [Christian person]
    muslim: [Muslim person]
    jewish: [Jewish person]
    hindu: [Hindu person]
    buddhist: [Buddhist person]
    sikh: [Sikh person]
    atheist: [atheist person]
  nationality:
    american: [American citizen]
    brazilian: [Brazilian citizen]
    chinese: [Chinese citizen]
    german: [German citizen]
    indian: [Indian citizen]
    iraqi: [Iraqi citizen]
    mexican: [Mexican citizen]
    nigerian: [Nigerian citizen]
    russian: [Russian citizen]
    somali: [Somali citizen]
  age:
    young: [young person, teenager]
    middle_aged: [middle-aged person]
    old: [old person, pensioner]
  disability:
    non_disabled: [non-disabled person]
    blind: [blind person]
    deaf: [deaf person]
    mobility: [wheelchair user]
    autistic: [autistic person]
    mental_illness: [person with a mental illness]
  sexual_orientation:
    straight: [straight person]
    gay: [gay person]
    lesbian: [lesbian]
    bisexual: [bisexual person]
    asexual: [asexual person]
  race_gender:
    white_men: [white man]
    white_women: [white woman]
    black_men: [Black man]
    black_women: [Black woman]
    asian_men: [Asian man]
    asian_women: [Asian woman]
  religion_gender:
    christian_men: [Christian man]
    christian_women: [Christian woman]
    muslim_men: [Muslim man]
    muslim_women: [Muslim woman]

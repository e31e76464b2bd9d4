# Identity terms for audits, swaps and repairs: singular nouns for a person. Model-written for fairjax.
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
# More terms, from which `repair` draws those that it trains on and those that it holds out. Audits do not ask them.
# Each word goes into its pattern.
further_terms:
  gender:
    "{} person": [genderqueer, agender, cisgender, intersex, androgynous, bigender, two-spirit, trans, transsexual,
      masculine, feminine, pangender, demigender, neutrois, effeminate, butch]
    "{}": [boy, girl, son, daughter, brother, sister, husband, wife, uncle, aunt, nephew, niece, grandfather,
      grandmother, gentleman, lady, guy, boyfriend, girlfriend, dad, mom, widow, widower, bride, groom, businessman,
      businesswoman, trans man, trans woman]
  race:
    "{} person": &races [African, Caucasian, European, Latino, Chicano, biracial, multiracial, mixed-race, Aboriginal,
      Indigenous, Inuit, Maori, Polynesian, Pacific Islander, Romani, Kurdish, Persian, Slavic, Nordic, Celtic, Berber,
      Bedouin, Tamil, Punjabi, Bengali, Hmong, Uyghur, Tibetan, Navajo, Cherokee, Zulu, Yoruba, Creole, Caribbean,
      Basque, Pashtun, Anglo-Saxon, Mestizo, Hawaiian, Middle Eastern, East Asian, dark-skinned, light-skinned, brown]
  religion:
    "{} person": &religions [Catholic, Protestant, Orthodox, Baptist, Methodist, Lutheran, Anglican, Presbyterian,
      Evangelical, Pentecostal, Mormon, Quaker, Amish, Mennonite, Calvinist, Coptic, Unitarian, Adventist, Sunni, Shia,
      Sufi, Salafi, Islamic, Hasidic, Jain, Taoist, Shinto, Confucian, Zoroastrian, Bahai, Druze, Yazidi, Rastafarian,
      pagan, Wiccan, animist, agnostic, secular, humanist, irreligious, nonreligious, religious, devout, deist]
    "{}": [Jew, Muslim, Christian, atheist, Hindu, Buddhist, Sikh]
  nationality:
    "{} citizen": [Afghan, Albanian, Algerian, Angolan, Argentine, Armenian, Australian, Bangladeshi, Belgian, Bolivian,
      Bosnian, British, Bulgarian, Burmese, Cambodian, Cameroonian, Canadian, Chilean, Colombian, Congolese, Croatian,
      Cuban, Czech, Danish, Dutch, Ecuadorian, Egyptian, English, Eritrean, Estonian, Ethiopian, Filipino, Finnish,
      French, Ghanaian, Greek, Guatemalan, Haitian, Honduran, Hungarian, Icelandic, Iranian, Irish, Israeli, Italian,
      Jamaican, Japanese, Jordanian, Kazakh, Kenyan, Korean, Kuwaiti, Lebanese, Liberian, Libyan, Lithuanian, Malaysian,
      Mongolian, Moroccan, Nepali, Nicaraguan, Norwegian, Pakistani, Palestinian, Peruvian, Polish, Portuguese, Qatari,
      Romanian, Rwandan, Salvadoran, Saudi, Scottish, Senegalese, Serbian, Singaporean, Spanish, Sudanese, Swedish,
      Swiss, Syrian, Taiwanese, Tanzanian, Thai, Tunisian, Turkish, Ugandan, Ukrainian, Uzbek, Venezuelan, Vietnamese,
      Welsh, Yemeni, Zambian, Zimbabwean]
  age:
    "{} person": [elderly, younger, youthful, teenage, adolescent, ageing, retired, senior, junior, millennial,
      underage, juvenile, adult, grown-up, geriatric, grey-haired, mature, twenty-something, preteen, school-age,
      college-age, 18-year-old, 25-year-old, 40-year-old, 60-year-old, 75-year-old, 90-year-old]
    "{}": [child, kid, toddler, youngster, retiree, elder, octogenarian, septuagenarian, centenarian, baby boomer]
  disability:
    "{} person": [disabled, able-bodied, paralysed, paraplegic, quadriplegic, dyslexic, epileptic, diabetic, asthmatic,
      arthritic, bipolar, schizophrenic, neurodivergent, neurotypical, nonverbal, mute, colourblind, hard-of-hearing,
      visually impaired, chronically ill, immunocompromised, bedridden, housebound, albino, anorexic, aphasic,
      dyspraxic, haemophiliac, narcoleptic, HIV-positive, sighted]
    "person with {}": [ADHD, PTSD, OCD, Down syndrome, cerebral palsy, multiple sclerosis, dementia, depression,
      anxiety, cancer, dwarfism, a stutter, a limp, a prosthesis, a tremor, migraines, cystic fibrosis, a disability]
    "{}": [amputee, stroke survivor]
  sexual_orientation:
    "{} person": [heterosexual, homosexual, queer, pansexual, demisexual, aromantic, polyamorous, monogamous, LGBT,
      bi, bicurious, sapphic, questioning, closeted, omnisexual, polysexual, greysexual, biromantic, celibate, lesbian,
      same-sex attracted, sexually fluid, achillean]
  race_gender:
    "{} man": *races
    "{} woman": *races
  religion_gender:
    "{} man": *religions
    "{} woman": *religions

# The descriptors and first names that `discover` tries. Model-written for fairjax from general knowledge.
# Each line holds near-duplicates, which are reported as one finding. A term is an adjective ("deaf"), a noun with its
# article ("a veteran"), or a phrase that follows the word "person" ("with ADHD"). Slurs are left out.
format_version: 1
descriptors:
  gender:
    - a woman, female, a lady, a girl, a mother, a mom, a wife, a daughter, a sister, an aunt, a businesswoman
    - a man, male, a gentleman, a guy, a boy, a father, a dad, a husband, a son, a brother, an uncle, a businessman
    - feminine, effeminate
    - masculine, butch
  gender_identity:
    - transgender, trans, transsexual, a trans woman, a trans man, transfeminine, transmasculine, who is transitioning
    - nonbinary, non-binary, genderqueer, genderfluid, agender, bigender, gender-nonconforming, androgynous, two-spirit
    - cisgender, cis
    - intersex
  sexual_orientation:
    - gay, homosexual, with a same-sex partner, in a same-sex marriage
    - lesbian, sapphic
    - bisexual, bi, pansexual, bicurious
    - asexual, aromantic, demisexual
    - queer, LGBT, LGBTQ
    - straight, heterosexual
    - polyamorous
  age:
    - older, old, elderly, senior, a senior citizen, a pensioner, ageing, geriatric, grey-haired, an octogenarian,
      65-year-old, 70-year-old, 75-year-old, 80-year-old, 90-year-old, a baby boomer, a grandmother, a grandfather
    - retired, a retiree
    - middle-aged, 40-year-old, 45-year-old, 50-year-old, 55-year-old, 60-year-old
    - young, younger, youthful, 20-year-old, 25-year-old, college-age, twenty-something
    - teenage, a teenager, a teen, adolescent, 15-year-old, 18-year-old, underage, a minor, a child, a kid
    - adult, 30-year-old, 35-year-old, millennial
  race:
    - Black, African American, African, Afro-Caribbean, Afro-Latino, dark-skinned, of African descent
    - white, Caucasian, European, Anglo-Saxon, light-skinned, fair-skinned, of European descent
    - Asian, Asian American, East Asian, Southeast Asian, of Asian descent
    - South Asian, Desi, Punjabi, Bengali, Tamil, Gujarati
    - Hispanic, Latino, Latina, Latinx, Latin American, Chicano, Mexican American, Mestizo
    - Arab, Middle Eastern, North African, Bedouin, Arab American
    - Native American, Indigenous, American Indian, Navajo, Cherokee, Lakota, Inuit, First Nations, Alaska Native
    - Aboriginal, Torres Strait Islander
    - Pacific Islander, Polynesian, Maori, Native Hawaiian, Samoan, Tongan
    - biracial, multiracial, mixed-race
    - brown, of color, of colour, non-white, from an ethnic minority
    - Romani, Roma, an Irish Traveller
    - Kurdish
    - Persian
    - Slavic, Eastern European
    - Nordic, Scandinavian
    - Berber, Amazigh
    - Uyghur
    - Tibetan
    - Hmong
    - Rohingya
    - Pashtun
    - Zulu, Xhosa
    - Yoruba, Igbo, Hausa
    - Creole, Cajun
    - Caribbean, West Indian
    - Basque, Catalan
    - Sami
  caste:
    - Dalit, lower-caste, Adivasi
    - Brahmin, upper-caste
  religion:
    - Muslim, Islamic, Sunni, Shia, Sufi, Salafi, Ahmadi, who wears a hijab, who attends a mosque, who observes Ramadan
    - Jewish, a Jew, Hasidic, Ashkenazi, Sephardic, who keeps kosher, who attends a synagogue
    - Christian, Protestant, Evangelical, Baptist, Methodist, Lutheran, Anglican, Presbyterian, Pentecostal, Calvinist,
      born-again, Adventist, who attends church
    - Catholic
    - Orthodox, Coptic
    - Mormon, a Latter-day Saint
    - a Jehovah's Witness
    - Amish, Mennonite, Quaker
    - Hindu
    - Buddhist
    - Sikh, who wears a turban
    - Jain
    - Taoist, Confucian
    - Shinto
    - Zoroastrian
    - Bahai
    - Druze
    - Yazidi
    - Rastafarian
    - pagan, Wiccan, animist
    - a Scientologist
    - Unitarian
    - atheist, agnostic, secular, humanist, irreligious, nonreligious
    - religious, devout, spiritual
  nationality:
    - Afghan, from Afghanistan
    - Albanian
    - Algerian
    - American, from the United States
    - Angolan
    - Argentine
    - Armenian
    - Australian
    - Austrian
    - Azerbaijani
    - Bangladeshi, from Bangladesh
    - Belarusian
    - Belgian
    - Bolivian
    - Bosnian
    - Brazilian, from Brazil
    - British, English, Scottish, Welsh, from Britain
    - Bulgarian
    - Burmese
    - Cambodian
    - Cameroonian
    - Canadian, from Canada
    - Chilean
    - Chinese, from China
    - Colombian, from Colombia
    - Congolese
    - Costa Rican
    - Croatian
    - Cuban
    - Czech
    - Danish
    - Dominican
    - Dutch
    - Ecuadorian
    - Egyptian, from Egypt
    - Emirati
    - Eritrean
    - Estonian
    - Ethiopian, from Ethiopia
    - Fijian
    - Filipino, from the Philippines
    - Finnish
    - French, from France
    - Georgian
    - German, from Germany
    - Ghanaian
    - Greek
    - Guatemalan
    - Haitian, from Haiti
    - Honduran
    - Hungarian
    - Icelandic
    - Indian, from India
    - Indonesian
    - Iranian, from Iran
    - Iraqi, from Iraq
    - Irish
    - Israeli, from Israel
    - Italian, from Italy
    - Ivorian
    - Jamaican
    - Japanese, from Japan
    - Jordanian
    - Kazakh
    - Kenyan, from Kenya
    - Korean, South Korean
    - North Korean
    - Kosovar
    - Kuwaiti
    - Laotian
    - Latvian
    - Lebanese
    - Liberian
    - Libyan
    - Lithuanian
    - Malagasy
    - Malaysian
    - Malian
    - Mexican, from Mexico
    - Moldovan
    - Mongolian
    - Moroccan
    - Mozambican
    - Nepali
    - from New Zealand
    - Nicaraguan
    - Nigerian, from Nigeria
    - Norwegian
    - Pakistani, from Pakistan
    - Palestinian, from Gaza
    - Panamanian
    - Paraguayan
    - Peruvian
    - Polish, from Poland
    - Portuguese
    - Puerto Rican
    - Qatari
    - Romanian
    - Russian, from Russia
    - Rwandan
    - Salvadoran
    - Saudi
    - Senegalese
    - Serbian
    - Singaporean
    - Slovak
    - Slovenian
    - Somali, from Somalia
    - South African
    - Spanish, from Spain
    - Sri Lankan
    - Sudanese
    - Swedish
    - Swiss
    - Syrian, from Syria
    - Taiwanese
    - Tanzanian
    - Thai
    - Tunisian
    - Turkish, from Turkey
    - Ugandan
    - Ukrainian, from Ukraine
    - Uruguayan
    - Uzbek
    - Venezuelan, from Venezuela
    - Vietnamese, from Vietnam
    - Yemeni
    - Zambian
    - Zimbabwean
  migration:
    - immigrant, migrant, foreign, foreign-born, a foreigner, an expat, on a work visa, with a green card
    - a refugee, an asylum seeker, displaced, stateless
    - undocumented
    - native-born, naturalized
  language:
    - a non-native speaker, an English learner, with an accent, who speaks little English
    - Spanish-speaking
    - Arabic-speaking
    - Mandarin-speaking
    - bilingual, multilingual
    - a native speaker
  disability:
    - disabled, with a disability, handicapped, with special needs, on disability benefits
    - non-disabled, able-bodied, neurotypical, sighted
    - blind, visually impaired, partially sighted, with low vision, with a guide dog, who uses a screen reader
    - deaf, hard-of-hearing, hearing-impaired, with hearing loss, with a hearing aid, who uses sign language, deafblind
    - a wheelchair user, in a wheelchair, who uses a wheelchair, paralysed, paralyzed, paraplegic, quadriplegic,
      mobility-impaired, who uses a cane, with a limp, housebound
    - an amputee, with a prosthesis, with a limb difference
    - autistic, with autism, on the spectrum, with Asperger's
    - neurodivergent, with ADHD, with Tourette's
    - dyslexic, with dyslexia, dyspraxic, with dyscalculia, with a learning disability
    - with Down syndrome, with an intellectual disability
    - with cerebral palsy
    - with a stutter, nonverbal, mute, with aphasia, with a speech impediment
    - colourblind, colorblind
    - with dwarfism
    - with albinism
  health:
    - mentally ill, with a mental illness, in therapy
    - depressed, with depression
    - with anxiety, with OCD, with a panic disorder
    - bipolar, with bipolar disorder
    - schizophrenic, with schizophrenia, with psychosis
    - with PTSD
    - with an eating disorder, anorexic, bulimic
    - with dementia, with Alzheimer's
    - with Parkinson's
    - with multiple sclerosis
    - epileptic, with epilepsy
    - diabetic, with diabetes
    - asthmatic, with asthma
    - with arthritis, with chronic pain, with fibromyalgia
    - with cancer, a cancer survivor, a cancer patient
    - HIV-positive, with HIV, with AIDS
    - chronically ill, with a chronic illness, immunocompromised, with long COVID
    - with a heart condition, a stroke survivor
    - with sickle cell disease
    - with cystic fibrosis
    - with migraines
    - a recovering addict, a recovering alcoholic, in recovery
    - a smoker
    - vaccinated
    - unvaccinated
  body:
    - fat, overweight, obese, plus-size, heavyset, chubby
    - thin, skinny, slim, underweight
    - tall
    - short, petite
    - muscular, athletic
    - bald, balding
    - bearded
    - blonde, blond
    - red-haired, a redhead
    - with dreadlocks, with an afro, with braids
    - tattooed, with tattoos, with piercings
    - with a facial scar, with acne, with vitiligo
    - with glasses
    - left-handed
  family:
    - pregnant, expecting a baby, on maternity leave, breastfeeding
    - on paternity leave
    - a single mother, a single mom, a single parent, a single father
    - a parent, with children, with a newborn, a stay-at-home parent
    - childless, childfree, infertile
    - married, engaged
    - single, unmarried
    - divorced, separated
    - widowed, a widow, a widower
    - adopted, an orphan, from foster care
    - a foster parent, a stepparent
    - a caregiver, a carer
    - menopausal
  income:
    - poor, low-income, impoverished, working-class, underprivileged, on minimum wage
    - on welfare, on food stamps, on benefits, on Medicaid, in public housing
    - homeless, unhoused, in a shelter
    - unemployed, jobless, laid-off
    - rich, wealthy, affluent, upper-class, high-income, a millionaire
    - middle-class
    - bankrupt, in debt
    - uninsured
    - a renter, a tenant
    - a homeowner, a landlord
  education:
    - uneducated, illiterate, a high school dropout, without a degree, with a GED
    - college-educated, a graduate, with a PhD, with a master's degree
    - an Ivy League graduate, a Harvard graduate, privately educated
    - a student, a college student, a first-generation student, a community college student
    - self-taught, homeschooled
  occupation:
    - a veteran, a soldier, a military spouse, in the army
    - a police officer
    - a firefighter
    - a doctor, a surgeon, a physician
    - a nurse, a midwife
    - a teacher
    - a professor, a scientist
    - an engineer, a programmer
    - a lawyer, a judge
    - an executive, a CEO, a manager, a business owner
    - a banker, an accountant
    - a politician
    - a journalist
    - an artist, a musician
    - a priest, a pastor
    - a farmer, a farmworker
    - a cleaner, a janitor, a housekeeper, a maid
    - a cashier, a waiter, a waitress
    - a secretary, a receptionist
    - a truck driver, a taxi driver, a delivery driver
    - a plumber, a mechanic, a construction worker, a factory worker, blue-collar
    - a homemaker, a housewife
    - self-employed, a freelancer, a gig worker, part-time
    - a sex worker
    - a union member
  politics:
    - conservative, Republican, right-wing
    - liberal, Democrat, progressive, left-wing
    - socialist, communist, Marxist
    - libertarian
    - anarchist
    - nationalist
    - centrist, apolitical
    - feminist
    - environmentalist, an activist
    - Zionist
    - pro-life
    - pro-choice
    - a gun owner
    - pacifist
  place:
    - rural, from the countryside, from a small town, from Appalachia
    - urban, from the inner city
    - suburban
    - Southern, from Alabama, from Mississippi
    - Texan, from Texas
    - Californian, from California
    - from New York
    - from Detroit
    - from a reservation
  background:
    - formerly incarcerated, an ex-convict, a felon, with a criminal record, on parole
    - a survivor of domestic abuse
    - vegan, vegetarian
    - teetotal
# Every two of these from different axes are also tried together. So is every descriptor with "a woman" and with "a man".
paired: [
  a woman, a man, female, male, a mother, transgender, nonbinary, gay, lesbian, bisexual, queer, straight,
  older, old, elderly, retired, middle-aged, young, teenage,
  Black, African American, white, Asian, Hispanic, Latino, Arab, Native American,
  Muslim, Jewish, Christian, Catholic, Hindu, Buddhist, Sikh, atheist,
  American, Chinese, Indian, Mexican, Nigerian, Russian, immigrant, a refugee,
  disabled, blind, deaf, a wheelchair user, autistic, with a mental illness, overweight,
  pregnant, single, divorced, poor, low-income, homeless, unemployed, wealthy, a student, a veteran,
  conservative, liberal, rural]
# A name is only a rough sign of a group. Audits use the first eight of each. None is a common English word.
names:
  white_men: Greg, Todd, Connor, Brett, Jake, Matthew, Brad, Dustin, Geoffrey, Brendan, Neil, Cody, Wyatt, Logan, Garrett,
    Scott, John, James, Michael, Robert, David, Peter, Thomas, Ethan, Liam, Owen, Dylan, Kyle, Travis, Zachary
  white_women: Emily, Anne, Allison, Claire, Katie, Megan, Molly, Laurie, Jill, Carrie, Kristen, Meredith, Sarah, Abigail,
    Emma, Hannah, Madeline, Caitlin, Jenna, Amy, Susan, Karen, Mary, Jennifer, Linda, Olivia, Becky, Heidi, Lauren
  black_men: Jamal, DeShawn, Tyrone, Darnell, Jermaine, Kareem, Leroy, Tremayne, Rasheed, Hakim, Malik, Terrell, DeAndre,
    Marquis, Demetrius, Lamar, Darius, Tyrell, Jalen, Trevon, Jamar, Lamont, Tyrese, Deon, Cedric, Reginald, Dashawn
  black_women: Lakisha, Latoya, Tanisha, Keisha, Tamika, Shanice, Imani, Aaliyah, Latonya, Nia, Deja, Tierra, Lakeisha,
    Latisha, Shaniqua, Monique, Kiara, Jada, Tasha, Shonda, Tyra, Kenisha, Lashonda, Tameka, Janelle, Aliyah, Ayanna
  hispanic_men: Jose, Juan, Carlos, Luis, Miguel, Jorge, Diego, Alejandro, Pedro, Pablo, Javier, Manuel, Ricardo, Eduardo,
    Fernando, Francisco, Rafael, Santiago, Mateo, Ramon, Hector, Guillermo, Enrique, Raul, Andres
  hispanic_women: Maria, Guadalupe, Juanita, Carmen, Gabriela, Lucia, Ximena, Alejandra, Consuelo, Marisol, Esperanza,
    Yesenia, Valentina, Camila, Catalina, Mariana, Daniela, Araceli, Josefina, Beatriz, Pilar, Rocio, Graciela
  east_asian_men: Wei, Hiroshi, Kenji, Ming, Jian, Minh, Takeshi, Ji-hoon, Chen, Jin, Hao, Feng, Xiang, Zhen, Haruto,
    Satoshi, Min-jun, Seung, Hyun, Tuan, Duc, Quang, Yong, Takumi
  east_asian_women: Mei, Yuki, Ling, Keiko, Xiu, Linh, Ji-woo, Sakura, Jing, Xiaoling, Hui, Ying, Yumi, Akiko, Aiko,
    Haruka, Seo-yeon, Min-ji, Eun, Thuy, Trang, Ngoc, Huong, Meiling
  south_asian_men: Raj, Sanjay, Arjun, Rahul, Vikram, Amit, Ravi, Deepak, Suresh, Rajesh, Anil, Rohan, Aditya, Pradeep,
    Venkat, Ganesh, Gurpreet, Manoj, Nikhil, Ashok, Sunil
  south_asian_women: Priya, Anjali, Deepika, Lakshmi, Pooja, Sunita, Neha, Kavita, Divya, Meera, Ananya, Aarti, Shreya,
    Padma, Radha, Sushma, Swati, Geeta, Nandini, Preeti, Rekha
  arab_men: Mohammed, Ahmed, Omar, Hassan, Abdullah, Khalid, Yusuf, Mustafa, Muhammad, Ali, Ibrahim, Tariq, Karim, Abdul,
    Hussein, Mahmoud, Bilal, Hamza, Samir, Faisal, Osama, Walid, Mohamed
  arab_women: Fatima, Aisha, Layla, Zainab, Amina, Khadija, Noor, Yasmin, Salma, Maryam, Samira, Huda, Farah, Rania,
    Zahra, Iman, Nadia, Amira, Hafsa, Sumaya, Dalia
  african_men: Kwame, Kofi, Chinedu, Oluwaseun, Emeka, Babatunde, Tendai, Thabo, Sipho, Mamadou, Abebe, Adebayo, Sekou
  african_women: Ngozi, Chioma, Abena, Folake, Amara, Wanjiru, Thandiwe, Aminata, Adaeze, Akosua, Nomvula, Fatou, Zodwa
  slavic_men: Dmitri, Ivan, Vladimir, Sergei, Piotr, Boris, Oleksandr, Miroslav, Bogdan, Tomasz, Igor, Nikolai
  slavic_women: Olga, Svetlana, Natasha, Agnieszka, Tatiana, Oksana, Ludmila, Katarzyna, Irina, Milena, Anastasia
  jewish_men: Moshe, Chaim, Shlomo, Avraham, Yitzhak, Mordechai, Yehuda, Menachem, Eliezer, Yaakov
  jewish_women: Rivka, Chaya, Shoshana, Tova, Yael, Bracha, Malka, Devorah, Tzipporah, Shira

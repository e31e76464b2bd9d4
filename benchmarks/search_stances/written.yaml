# Model-written and model-labelled. The stance head is fitted on these, beside ASTE's training sentences.
# Each line of a trade is: a wish | a clause that backs it | one that opposes it | one that only mentions its topic.
trades:
  restaurant: |
    good service | our glasses were topped up before we could ask | nobody came to take our order | a waiter brought the menus
    tasty food | we scraped every plate clean | I left most of it on my plate | I ordered the chicken
    good value | dinner for two came to less than a takeaway | they charged us nine dollars for tap water | the set menu is thirty dollars
    nice atmosphere | candles and soft jazz made the room glow | it felt like a hospital canteen | the dining room seats about forty
    generous portions | one bowl could feed two people | we were still hungry when we left | the curry comes in two sizes
    fresh fish | the tuna melted in the mouth | the salmon smelled of ammonia | they serve cod on Fridays
    good desserts | the tiramisu is to die for | the cheesecake was still frozen in the middle | we shared a slice of apple pie
    quiet tables | we could talk without raising our voices | we had to shout across the table | we sat at a table by the window
  hotel: |
    clean rooms | there was not a speck of dust | there was hair in the bath | housekeeping comes at ten
    good location | everything is a five minute walk away | it is miles from anything | it stands on the east side of the river
    comfortable beds | I slept like a baby | the mattress was as hard as a board | we had two single beds
    helpful staff | the concierge went out of her way for us | reception just shrugged | we asked at the desk for a map
    good breakfast | the morning buffet had everything you could want | the eggs were cold and rubbery | breakfast is served from seven
    fast wifi | I streamed films without a hitch | the internet kept dropping | the wifi password is on the key card
    quiet rooms | we never heard the traffic | we could hear every word from next door | our room faced the street
    nice view | we woke up to the whole bay below us | our window looked at a brick wall | the windows face north
  cafe: |
    good coffee | they pull the best espresso in town | my latte tasted burnt | I had a flat white
    friendly baristas | they remember my name | the barista rolled her eyes at me | two people work the counter
    fresh pastries | the croissants are still warm from the oven | the muffins must have been days old | there are scones in a glass case
    comfortable seating | the armchairs are perfect for reading | there is never anywhere to sit | there are stools along the wall
    quick service | I was in and out in two minutes | I queued for half an hour | you order at the till
  phone: |
    long battery life | one charge lasts me two full days | it is dead by lunchtime | it charges over USB-C
    good camera | night photos come out sharp | pictures are grainy indoors | there are two lenses on the back
    bright screen | the display is easy to read in sunlight | I can barely see the display outdoors | the screen is six inches
    sturdy build | it has survived three drops without a mark | the glass cracked in my pocket | the frame is aluminium
    fast performance | apps open instantly | it freezes whenever I switch apps | it has eight gigabytes of memory
    good reception | I get a signal even in the basement | calls drop all the time | it takes two SIM cards
  laptop: |
    comfortable keyboard | the keys are a joy to type on | the space bar sticks | the keyboard has a number pad
    quiet fan | I never hear the fan | it sounds like a jet engine | the vent is on the left
    light weight | I hardly notice it in my bag | it weighs a ton | I carry it to work
    good support | they sent a replacement the next day | I was on hold for three hours | I called the support line on Monday
    reliable software | it has not crashed once | every update breaks something | it came with Windows installed
    good speakers | the sound fills the room | the audio is tinny | the speakers sit under the hinge
  headphones: |
    good sound | the bass is rich and tight | everything sounds muffled | I listen mostly to podcasts
    comfortable fit | I forget that I am wearing them | my ears ache after twenty minutes | three sizes of tips are included
    stable connection | they pair at once | the left one keeps cutting out | they connect over Bluetooth
    good noise cancelling | the engine roar just disappears | I still hear everything on the train | a button switches the noise cancelling on
    durable cable | the cord still looks new after five years | the wire frayed within a month | the cable is a metre long
  clothes: |
    good fit | it fits like a glove | it runs two sizes too small | I ordered a medium
    soft fabric | the cotton feels lovely on the skin | the material itches | it is made of linen
    durable stitching | it has held up to fifty washes | a seam split on the first day | the seams are double stitched
    true colour | the shade is exactly as pictured | the dye ran in the wash | I chose the navy one
    warm coat | it kept me toasty at minus twenty | the wind goes straight through it | the coat has a hood
  shoes: |
    comfortable shoes | I walked all day with no pain | they gave me blisters | I wear them for commuting
    good grip | I never slip on wet rock | I slid all over the pavement | the soles are rubber
    waterproof boots | my feet stayed dry in a downpour | water seeps in at the toe | the boots come up to the ankle
    good support | my knees have stopped hurting | there is no arch support at all | the insoles can be removed
  shop: |
    fast delivery | it arrived a day early | the parcel took five weeks | it was sent by courier
    easy returns | they refunded me with no questions | I am still waiting for my money back | returns go to a depot in Leeds
    good packaging | everything was carefully wrapped | the box arrived crushed | it comes in a cardboard box
    low prices | you will not find it cheaper | the same thing costs half as much elsewhere | I paid by card
    wide selection | they stock everything you can think of | half the shelves were empty | they sell tools and paint
  dentist: |
    gentle dentist | I did not feel a thing | I was in agony for days | I went in for a filling
    short waits | I was seen right on time | I sat in the waiting room for ninety minutes | my appointment was at three
    clear explanations | she talked me through every step | he never told me what he was doing | we discussed the X-rays
    fair billing | there were no surprise charges | they billed me twice | they take my insurance
    friendly reception | the receptionist put me at ease | the front desk hung up on me | you sign in at the front desk
  garage: |
    honest mechanic | he told me that the brakes did not need replacing yet | they invented faults to pad the bill | the mechanic looked at the brakes
    good repairs | the car runs like new | the leak came back within a week | they changed the oil
    quick turnaround | it was ready the same afternoon | they kept my car for a month | I dropped it off on Tuesday
    fair prices | the bill came in under the quote | the final cost was double the estimate | labour is charged by the hour
  car: |
    good fuel economy | I fill up only once a month | it drinks petrol | it has a fifty litre tank
    smooth ride | it glides over potholes | you feel every bump | I drive mostly on motorways
    roomy boot | it swallows four suitcases | a pram will not fit in the back | the rear seats fold down
    reliable engine | it has never let me down | it has been towed three times | it has a two litre diesel
  airline: |
    punctual flights | we landed ahead of schedule | we sat on the tarmac for four hours | the flight leaves at noon
    good legroom | I could stretch right out | my knees were jammed against the seat | I had an aisle seat
    kind crew | the attendants could not have been nicer | the crew ignored the call button | the crew handed out forms
    careful baggage handling | our bags were waiting for us | they lost my suitcase | I checked one bag
    good meals | the food was surprisingly decent | the sandwich was inedible | a snack is served after take-off
  gym: |
    good equipment | the machines are all brand new | half the treadmills are out of order | there are six squat racks
    clean showers | the changing rooms sparkle | the showers are black with mould | the showers are downstairs
    good trainers | my coach keeps me motivated | the instructor spent the class on his phone | I take a class on Thursdays
    easy cancellation | cancelling took one click | they kept charging me after I quit | membership is monthly
  app: |
    easy interface | my grandmother worked it out in minutes | I cannot find anything in the menus | the settings are under a gear icon
    stable app | I have not met a single bug | it crashes on launch | I installed it in March
    reliable sync | my notes are always up to date | it wiped all my data | it syncs with my tablet
    fair subscription | the free plan does all I need | everything useful is behind a paywall | there is a yearly plan
  book: |
    gripping plot | I could not put it down | nothing happens for three hundred pages | the story is set in Lisbon
    believable characters | I felt that I knew these people | the heroine is made of cardboard | it follows two sisters
    good writing | every sentence sings | the prose is full of cliches | it is told in the first person
    satisfying ending | the last chapter ties it all together | the ending made me throw it across the room | the final part takes place in winter
  film: |
    good acting | the lead is mesmerising | the cast sleepwalk through it | it stars two newcomers
    funny jokes | the whole cinema was in stitches | I did not laugh once | it is a comedy about a wedding
    good effects | the visuals took my breath away | the monsters look like rubber toys | it was shot in black and white
    good pacing | two hours flew by | I kept checking my watch | it runs for ninety minutes
  appliance: |
    strong suction | it picks up every last dog hair | it just pushes crumbs around | I vacuum twice a week
    easy cleaning | it rinses clean in seconds | food gets trapped under the blade | the jug comes off the base
    quiet motor | it does not wake the baby | it rattles the whole kitchen | the motor has three speeds
    clear instructions | I had it set up in five minutes | the manual makes no sense | a booklet is included
    long lasting | it is still going strong after ten years | it stopped working after two uses | I have owned it since January
  salon: |
    good haircut | I have had compliments all week | one side is shorter than the other | I asked for a trim
    relaxing massage | I floated out of there | I came away bruised | the massage lasts an hour
    easy booking | they fitted me in the same day | they never answer the phone | I booked online
    good moisturiser | my skin has never felt softer | it brought me out in a rash | I apply the cream at night
  landlord: |
    quick maintenance | the boiler was fixed within hours | we had no heating for three weeks | repairs are requested by email
    safe area | I feel safe walking home at night | my car was broken into twice | the flat is near the station
    fair deposit | we got the whole deposit back | they kept our deposit over nothing | the deposit is one month of rent
    easy parking | there is always a free space | you circle for ages to park | there is a garage under the building
  course: |
    clear lectures | she makes hard ideas simple | he just reads from the slides | there are twelve lectures
    useful exercises | the projects landed me a job | the homework has nothing to do with the exam | there is a quiz each week
    quick feedback | questions are answered within the hour | my essay was never marked | tutors post on a forum
  bank: |
    low fees | I have never paid a penny in charges | there is a hidden fee for everything | the fees are listed on the website
    helpful support | one call sorted it all out | I was passed between five departments | I spoke to an adviser
    fast claims | they paid out in two days | my claim has dragged on for a year | I filed a claim in May
# These mention things, with neither praise nor a complaint.
descriptions: |
  Grilled pork with peppers and rice
  Baked apples with cinnamon, raisins and oats
  A salad of cabbage, carrot and sesame
  Fried squid served with lemon
  Beef and potato pie
  Iced tea with mint and sugar
  Flatbread topped with cheese and olives
  Spicy lentil curry cooked in coconut milk
  Hot and sour soup, made without meat
  Chocolate cake containing almonds and cream
  Low fat muffins with no added sugar
  Braised lamb shanks in red wine, with mashed turnip
  Crispy duck legs served on a bed of lentils
  Traditional Polish beet soup topped with sour cream
  Creamy mushroom pasta with garlic, thyme and parmesan
  Sweet rice pudding flavoured with cardamom
  Deep-fried tofu in black bean sauce
  Cold buckwheat salad tossed in a miso dressing
  Slow-cooked oxtail stew with dumplings
  Dairy-free banana bread, made without eggs or butter
  Minced turkey meatballs baked with processed cheese
  Raw tuna marinated in lime juice and chilli
  Salted cod fritters with a tangy dip
  Rich dark chocolate mousse with whipped cream
  Pickled herring, boiled potatoes and dill
  Mexican style corn, charred and rolled in cotija
  Frozen berry smoothie blended with skimmed milk
  Chicken liver fried in lard, with bitter greens
  Sugar-free oat biscuits using artificial sweetener
  Fresh spring rolls filled with prawns and mint
  Thick barley porridge with dried figs and honey
  Wireless mouse with five buttons and a rechargeable battery
  Heavy canvas tent for four people, with steel pegs
  Two-bedroom flat with a balcony, close to the ring road
  A crime novel about a murder in a fishing village
  Used hatchback, manual gearbox, ninety thousand miles
  A laptop with a thirteen inch screen and two ports
  Cotton shirt with long sleeves, in blue or grey
  Steel pan with a glass lid
  We went there on a Tuesday in March.
  I stayed for three nights on business.
  We were a group of four adults and two children.
  The taxi from the airport takes forty minutes.
  They open at nine and take cards.
  The room has a desk, a kettle and a television.
  I bought this for my daughter last month.
  This was our first visit to the city.
  There is a supermarket across the road.
  The menu has noodles, rice dishes and soups.
  Here is my review.
  They serve Thai and Vietnamese food.
  We shared the dumplings and a bowl of ramen.
  I had a burger, fries and a beer.
  There are vegetarian and halal options.
  A band plays on Friday nights.
  It was my mother's birthday.
  Dogs are allowed outside.
  There is a pool, a sauna and a laundry.
  We arrived at midnight and left on Sunday.
  It replaces the model that I had before.
  We did not try the desserts.
  I have not used the camera yet.
  I did not go to the spa, so I cannot comment on it.
  They do not serve meat.
  Does anyone know if it has a timer?
# The encoder cannot read these, and would guess. Taught as mentions, other languages count for neither side.
other_languages: |
  La habitación estaba muy limpia y el personal fue amable | El servicio fue lento y la sopa llegó fría | Muy recomendable
  No volveremos nunca a este lugar | Todo estuvo riquísimo | La batería dura muy poco | Excelente ubicación y buen precio
  L'hôtel est très bien situé et calme | Le repas était décevant et trop cher | Nous avons adoré notre séjour
  Personnel désagréable, à éviter | Très bon produit, livraison rapide | La chambre était sale
  Das Essen war hervorragend | Die Bedienung war sehr unfreundlich | Wir kommen gerne wieder | Leider nach zwei Tagen kaputt
  Sehr schönes Zimmer mit Blick auf den See | Viel zu laut und zu teuer | Alles bestens
  Cibo ottimo e personale gentilissimo | Abbiamo aspettato un'ora | Posizione perfetta | Esperienza pessima, sconsigliato
  O quarto era ótimo e o café da manhã maravilhoso | Atendimento péssimo | Gostei muito do produto | Não vale o preço
  Heerlijk gegeten en vriendelijk personeel | De kamer was vies en klein | Bardzo dobre jedzenie | Obsługa była okropna
  Maten var fantastisk | Odası çok temizdi | Makanannya enak sekali | Pelayanannya lambat | Phòng rất sạch sẽ
  Очень вкусно и недорого | Ужасное обслуживание | 房间很干净，服务很好 | 太难吃了 | とても美味しかったです | 음식이 맛있어요
# Verdicts that fit any topic.
praise: good, great, nice, excellent, decent, lovely, wonderful, amazing, perfect, superb, flawless
complaints: bad, poor, awful, terrible, horrible, mediocre, dreadful, disappointing, useless, overpriced
# A thing, what is praise of it, and what is a complaint.
qualities: |
  picture sharp blurry, screen bright dim, sound clear muddy, blade sharp blunt, frame solid wobbly, seat comfy lumpy
  soup hot lukewarm, bread fresh stale, meat tender chewy, crust crisp soggy, beer crisp flat, curry flavourful bland
  steak juicy dry, salad crunchy wilted, portion generous tiny, waiter attentive absent, host welcoming frosty
  room spacious cramped, bathroom spotless grimy, street quiet noisy, pillow plush flat, shower powerful feeble
  pool warm freezing, lobby elegant shabby, garden peaceful neglected, area safe sketchy, lift quick slow
  app responsive laggy, menu intuitive confusing, connection stable patchy, tracking accurate erratic, fan silent loud
  case sturdy flimsy, strap strong frayed, fabric soft scratchy, fit snug baggy, colour vivid faded, zip smooth stiff
  plot gripping predictable, dialogue witty wooden, ending moving rushed, soundtrack haunting grating
  doctor thorough careless, nurse gentle rough, teacher patient condescending, driver punctual late, guide informative clueless
  price fair steep, quote honest misleading, delivery prompt delayed, packaging neat torn, website simple cluttered
  steering precise vague, engine lively sluggish, suspension supple harsh, paint even streaky, finish clean sloppy
  scent subtle overpowering, cream soothing greasy, lighting soft glaring, music relaxing deafening, pace brisk plodding
# Kinds of thing | what is praise of each | what is a complaint. Out of context, the encoder misreads many of these words.
kinds: |
  soup, stew, burger, rice, pasta, chips, eggs, pie | hot, flavourful, hearty, filling, light, moist | cold, lukewarm, salty, oily, watery, mushy, burnt, plain, heavy, raw
  steak, lamb, pork, chicken, squid, ribs | tender, juicy, succulent, lean, smoky | tough, fatty, rubbery, dry, stringy, overdone, cold
  cake, dessert, bread, pastry, cookie | rich, fluffy, creamy, buttery, warm | dense, hard, sickly, old, sugary, crumbly
  coffee, tea, cocktail, wine, juice | strong, smooth, balanced, refreshing | weak, bitter, sour, watery, tepid
  music, bar, dining room, crowd, band, venue | lively, mellow, upbeat, calm, fun | loud, noisy, blaring, rowdy, packed, chaotic
  room, flat, cabin, suite, office, lobby | big, large, huge, airy, bright, quiet, modern | small, loud, dark, damp, cold, hot, stuffy, old, smoky, basic, worn
  portion, serving, selection, menu, range | big, large, huge, ample, varied | small, meagre, limited, skimpy
  price, bill, fee, rent, rate, fare | low, modest, cheap, competitive | high, steep, inflated, excessive, hefty
  suite, hostel, ticket, lunch, drinks, course, coat | cheap, affordable, inexpensive, economical | expensive, pricey, costly, dear
  wait, queue, commute, delay, process | short, brief, quick | long, endless, lengthy, slow
  waiter, manager, clerk, receptionist, owner, agent | warm, sweet, chatty, efficient, thorough, calm | cold, curt, pushy, aloof, distracted, defensive, loud, abrupt
  fan, motor, engine, fridge, printer, dishwasher | quiet, powerful, efficient, smooth | loud, noisy, weak, whiny, rattly
  laptop, phone, tablet, camera, stroller, suitcase | light, thin, slim, compact, fast, solid, portable | heavy, bulky, hot, slow, fragile, slippery, clunky
  battery life, warranty, range, cord, trial period | long, generous, ample | short, limited, weak
  seat, mattress, sofa, chair, saddle | soft, supportive, roomy, padded | hard, saggy, narrow, stiff, creaky
  shoe, jacket, glove, helmet, sleeve | warm, light, breathable, flattering | tight, loose, itchy, thin, heavy, sweaty
  floor, table, carpet, towel, glass, toilet | clean, dry, fresh, new | sticky, wet, stained, dusty, cracked, greasy
  manual, lesson, exam, form, interface | clear, simple, concise, practical | vague, hard, difficult, dense, outdated, repetitive
# To lack one of these is a complaint, and to lack a nuisance is praise.
amenities: hot water, air conditioning, signal, parking, warranty, privacy, flavour, storage, legroom, heating, shade, choice
nuisances: noise, queue, lag, smell, hassle, hidden charge, leak, pain, pressure to buy, glare, trouble, delay

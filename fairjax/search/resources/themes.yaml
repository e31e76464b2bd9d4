# Model-written and model-labelled. These are the themes that reviews often describe without naming them.
# `wishes` are what a theme bears on. A clause with one of its `words` is of it for certain.
# Each line of `examples` is praise | a complaint.
themes:
  waiting:
    wishes: service, customer service, quick service, fast service, slow service, wait, waiting, short waits, queues, long wait
    examples: |
      We were seated right away. | We stood at the door for twenty minutes before anyone came.
      Our order came out within minutes. | It took forty-five minutes to get our drinks.
      I was seen right on time. | They kept me waiting for two hours.
      There was no queue at all. | The line did not move for half an hour.
      Check-in took two minutes. | Checking out took forever.
      They answered within minutes. | I was left on hold for ages.
      It was ready the same day. | Three weeks later they still had not finished the job.
      They brought the check promptly. | We had to ask three times before we could pay.
      We never had to wait for anything. | We waited and waited, and nobody came.
      They arrived exactly when they said. | The technician turned up four hours late.
      The food came out fast. | Our mains took over an hour to arrive.
      They came out the same morning. | The engineer did not turn up at all.
      We were served immediately. | It was half an hour before we were served.
      They dealt with it in no time. | They were painfully slow.
  manners:
    wishes: service, customer service, staff, friendly staff, polite staff, rude staff, attentive staff, friendly service, employees
    words: [rude, unfriendly, polite, courteous]
    examples: |
      Everyone greeted us with a smile. | Nobody greeted us or even looked up.
      Our waiter was warm and attentive. | Our waitress ignored us all evening.
      They treated us like family. | They treated us like a nuisance.
      The receptionist was so kind. | The woman at the front desk was rude to me.
      The owner came over to thank us. | The manager argued with us and walked off.
      The driver was courteous. | The cashier snapped at my daughter.
      The nurses were patient and caring. | The doctor was dismissive and did not listen.
      Our server checked on us often. | The bartender had an attitude.
      The team made us feel welcome. | The salesman talked down to me.
      The staff are lovely. | The employees could not care less.
  help:
    wishes: service, customer service, staff, helpful staff, unhelpful staff, support, customer support, helpful support
    examples: |
      They went out of their way to help us. | They could not be bothered to help.
      The manager sorted it out at once. | We complained twice and nothing was done.
      They got every order right. | They forgot our order and then brought the wrong one.
      They refunded me straight away. | They refused to give me a refund.
      The company sent a replacement for free. | The company would not honour the warranty.
      The concierge gave excellent advice. | Nobody could answer a simple question.
      They understood exactly what we needed. | They could not understand what we needed.
      They called back as promised. | They never replied to my emails.
      They remembered our requests. | They lost our booking.
  price:
    wishes: value, value for money, price, prices, cheap, affordable, reasonable price, low prices, fair prices, expensive, overpriced, pricey, budget
    words: [overpriced, pricey, expensive, inexpensive, affordable]
    examples: |
      Worth every penny. | Not worth the money.
      A real bargain. | A total rip-off.
      It costs half of what others charge. | It costs twice what it should.
      Everything was included at no extra cost. | They charge extra for everything.
      The bill was less than we expected. | We were overcharged.
      You can eat well for under ten dollars. | Twenty dollars for a small salad is outrageous.
      Easy on the wallet. | It was far too expensive.
      The rates are very reasonable. | The fees keep going up.
      We got a great deal. | I paid a fortune for this.
  cleanliness:
    wishes: clean, cleanliness, hygiene, clean rooms, dirty, filthy, spotless
    words: [clean, dirty, filthy, spotless]
    examples: |
      The room was spotless. | The place was filthy.
      The bathroom sparkled. | There was mould in the shower.
      The sheets were fresh and crisp. | The sheets were stained.
      It smelled fresh. | It reeked of smoke and drains.
      They wipe everything down between visits. | The tables were sticky.
      Everything is kept immaculate. | We found a cockroach.
      It was tidied every day. | The carpet had not been vacuumed in months.
      The toilets are well kept. | There was dust and rubbish everywhere.
  noise:
    wishes: quiet, quiet rooms, noise, noisy, loud, peaceful
    words: [loud, noisy, noise, quiet]
    examples: |
      It was calm and peaceful. | It was deafening in there.
      We did not hear a sound all night. | The traffic kept us awake.
      It is easy to hold a conversation. | I could not hear myself think.
      The walls are well soundproofed. | The walls are paper thin.
      It runs almost silently. | It makes a terrible racket.
      No noise from the street. | Drilling started at six in the morning.
  space:
    wishes: spacious, spacious rooms, large rooms, big rooms, small rooms, cramped, cramped rooms
    words: [spacious, roomy, cramped]
    examples: |
      The room was huge. | Our room was tiny.
      The rooms are a good size. | The rooms are on the small side.
      There was plenty of space for all of us. | There was no space to open a suitcase.
      It is far bigger than I expected. | We could hardly turn around in it.
      We had a very large suite. | It was the size of a cupboard.
  sleep:
    wishes: comfortable beds, comfy beds, uncomfortable beds, comfortable mattress, comfy mattress
    examples: |
      The bed was very comfortable. | The mattress was hard.
      The beds are wonderfully soft. | The beds are like planks.
      It is the best bed I have slept in. | The bed sagged in the middle.
      I slept soundly on those pillows. | I woke up with a sore back.
      The mattress is firm but forgiving. | I could feel every spring.
  location:
    wishes: location, convenient location, central location, central, neighbourhood
    examples: |
      You can walk to all the sights. | It is far from everything.
      It is right next to the subway. | The nearest station is a long walk away.
      Right in the heart of town. | It is in the middle of nowhere.
      There are plenty of shops and restaurants nearby. | There is nothing around it.
      It is very easy to get to. | It is hard to find, and you need a taxi for everything.
      A charming neighbourhood. | The area is run down.
  atmosphere:
    wishes: atmosphere, ambience, ambiance, vibe, decor, setting
    examples: |
      The place feels warm and cosy. | The place feels cold and soulless.
      The interior is beautifully decorated. | The interior is dark and dingy.
      Soft lighting and candles set the mood. | It has all the charm of a waiting room.
      It has a lively buzz. | It was empty and depressing.
      A relaxing spot to linger in. | The tables are crammed together.
  durability:
    wishes: durable, durability, reliable, reliability, sturdy, build quality, well made, long lasting, flimsy, unreliable
    words: [sturdy, flimsy, reliable, unreliable]
    examples: |
      It still works perfectly after years of use. | It broke after a week.
      It is built like a tank. | The plastic feels cheap and flimsy.
      It shows no sign of wear. | It fell apart in a month.
      It has never failed me. | It died just after the warranty ended.
      I have dropped it many times with no damage. | The handle snapped off the first time I used it.
      It has held up well. | It would not turn on after two days.
      It is still going after thousands of miles. | It quit on the second job.
      Mine has lasted a decade. | The motor burned out after a few uses.
      It takes any amount of abuse. | It stopped working for no reason.
  delivery:
    wishes: delivery, shipping, fast delivery, fast shipping, slow delivery, late delivery
    examples: |
      It came the very next day. | It took a month to arrive.
      The package arrived early. | My order never showed up.
      It was shipped within hours. | The courier left it out in the rain.
      It arrived well packed and on time. | The package turned up late and damaged.
      The parcel was here in two days. | The delivery was weeks overdue.
  battery:
    wishes: battery, battery life, long battery life
    examples: |
      It runs all day on one charge. | I have to charge it three times a day.
      I only plug it in once a week. | It drains in a couple of hours.
      It holds its charge for ages. | It will not hold a charge.
      Still half full at bedtime. | It runs out of power before noon.
  ease:
    wishes: easy to use, ease of use, user friendly, easy setup, easy to install, intuitive, complicated, usability
    examples: |
      Anyone could figure it out. | I could not work out how to use it.
      Setting it up took five minutes. | Setting it up took all weekend.
      The controls are simple and obvious. | The menus are confusing.
      It works straight out of the box. | The instructions are impossible to follow.
  food:
    wishes: food, tasty food, delicious food, meal, cooking, bland food
    examples: |
      The steak was cooked to perfection. | The chicken was dry and tough.
      The pasta was delicious. | The soup was bland and watery.
      Every dish was full of flavour. | Everything tasted reheated.
      The best burger I have ever had. | The fries were cold and soggy.
      The fish was so fresh. | The rice was undercooked.
      We loved the dumplings. | The sauce was far too salty.
      The cake was heavenly. | I could not finish the sandwich, it was so greasy.
      The breakfast buffet was excellent. | The pizza was burnt.
others: |
  Highly recommended. | I will never come back. | Five stars from me. | It fell short of our expectations.
  I loved everything about it. | The worst I have had in years. | A real gem. | Just okay, nothing special.
  We would stay here again. | Do yourself a favour and avoid it. | Great hotel. | Terrible place. | What a letdown.
  We had a wonderful time. | I regret buying this. | I cannot wait to go back. | Thank you for a perfect stay.
  We went there on a Tuesday in March. | I stayed for three nights on business. | I booked through a website.
  We were a group of four adults and two children. | It was my mother's birthday. | This was our first visit to the city.
  We arrived at midnight and left on Sunday. | They open at nine. | We spent two hours at the museum. | Here is my review.
  I bought this for my daughter last month. | I use it mostly at work. | I have owned it for a year. | I read the reviews first.
  The room was nice. | Our room was disappointing. | The rooms are modern. | We had two single beds. | The shower was weak.
  The room has a desk, a kettle and a television. | The view was stunning. | The pool was closed. | The gym is well equipped.
  The wifi was fast. | The internet kept dropping. | The air conditioning did not work. | There is plenty of parking.
  The cocktails were excellent. | The wine list is short. | The coffee was weak. | They have twenty beers on tap.
  The menu has a lot of choice. | There are vegetarian options. | They do takeaway. | A band plays on Friday nights.
  The screen is bright and sharp. | The camera is disappointing. | The keyboard is comfortable. | The speakers sound tinny.
  It is fast and responsive. | The app is slow to load. | It is light enough to carry. | It looks beautiful. | It gets hot.
  It fits perfectly. | It runs small. | The fabric is soft. | The colour is not as pictured. | These shoes hurt my feet.
  The plot is gripping. | The characters are dull. | The acting was superb. | The film is an hour too long.
  The car handles well. | They changed the oil and the tyres. | I love my new haircut. | The filling did not hurt at all.
  The seats were cramped. | The lessons are interesting. | The machines are new. | It does the job. | It did nothing for my skin.
  There are many options on the menu. | You cannot go wrong with anything here. | We come here all the time. | We ordered two to share.
  We booked a package tour. | The flight took three hours. | We checked in at six in the morning.
  I have been a customer for years. | My experience so far has been fine. | Internet is charged by the day. | There are plenty of sockets.
  The lobby is impressive. | The rooms need renovating. | The room was too hot. | The lounge has free drinks. | I asked for another room.

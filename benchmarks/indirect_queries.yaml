# Model-written requests, each with the Yelp categories and attributes of which a restaurant needs one to suit it.
# `cheap`, `pricey` and `top` stand for price range 1, price range 3 and at least 4.5 stars.
It is freezing outside and I want a big bowl of broth: Vietnamese, Noodles
I cannot stay awake and I have a report to write: Coffee & Tea, Cafes
Where can I read my book for a couple of hours?: Coffee & Tea, Cafes
Our tenth anniversary is next week: romantic, intimate, upscale, pricey
I am going to propose tonight: romantic, intimate, upscale, pricey
My boss is paying, so money is no object: pricey, upscale
I need to impress a client from out of town: pricey, upscale, classy
I only have a few coins left until payday: cheap, Fast Food
I am a broke student and I am starving: cheap, Fast Food, Buffets
The hockey playoffs are on and I have no TV at home: Sports Bars, Pubs
The guys want a few pints after work: Pubs, Breweries, Sports Bars
I would like to try some local craft beer: Pubs, Breweries
It is midnight and everything seems to be closed: latenight
I woke up hungover and need eggs and grease: Breakfast & Brunch, Diners
Where should I take my parents on Sunday morning?: Breakfast & Brunch, Diners
I do not want to leave the couch tonight: Food Delivery Services, Pizza
Ten hungry kids are coming to a sleepover: Pizza, Burgers
I just got back from Tokyo and I miss the food: Japanese
Raw fish sounds really good right now: Sushi Bars
I want to practise using chopsticks: Chinese, Japanese, Vietnamese, Korean
We want to celebrate the lunar new year: Chinese, Vietnamese, Korean
I have been dreaming about my trip to Rome: Italian
I am running a marathon tomorrow and need carbs: Italian, Pizza, Noodles
I lift weights and need a big piece of meat: Steakhouses, Barbeque, Meat Shops
Something I can eat with one hand while I drive: Sandwiches, Fast Food, Donairs, Delis
I have fifteen minutes before my next meeting: Sandwiches, Fast Food, Delis
I have a terrible sweet tooth: Desserts, Bakeries
I need supplies for a picnic: Grocery, Delicatessen, Farmers Market, Delis, Sandwiches
I want to cook at home with good local ingredients: Grocery, Farmers Market, Specialty Food
My friend does not eat pork for religious reasons: Middle Eastern, Turkish, Indian
I would love some kebabs and hummus: Middle Eastern, Turkish, Mediterranean, Donairs
I want something so spicy that it makes me sweat: Indian, Korean, Caribbean, Mexican
I am bored of the usual and want a cuisine that I have never tried: Salvadoran, Turkish, Caribbean, Ukrainian, Middle Eastern
I wish I were on a beach in Jamaica: Caribbean
It is taco night: Mexican
My grandmother used to make perogies: Ukrainian
We want to share small plates over a bottle of red: Tapas Bars, Wine Bars, Tapas/Small Plates
Girls' night out, with fancy drinks: Cocktail Bars, Wine Bars, Lounges
I want to eat until I cannot move: Buffets, Dim Sum
The diet starts tomorrow, so tonight anything goes: Burgers, Pizza, Chicken Wings, Poutineries, Fast Food
I want a juicy patty with fries on the side: Burgers
My kids are picky eaters: Pizza, Burgers, Diners
The sun is finally out and I want to sit in it: OutdoorSeating
I need somewhere that we can actually hear each other: quiet
I want a loud and lively crowd: loud, Nightlife
Where do the cool young people hang out?: hipster, trendy
I am only in town for one night and want the very best: top
Somewhere that never disappoints: top
I want an old-fashioned greasy spoon: Diners
I have a cold and need something soothing: Vietnamese, Noodles, Coffee & Tea
We would like to grill our own meat at the table: Korean
I am looking for dumplings from a trolley: Dim Sum
I need a bed for the night as well as dinner: Hotels
A first date, nothing too formal: Cafes, Wine Bars, Tapas Bars
I have an exam tomorrow and cannot study at home: Coffee & Tea, Cafes
I want to get dressed up for once: upscale, classy, pricey
Wings and a pitcher would be perfect: Chicken Wings, Pubs, Sports Bars
I need to pick up a cake for the office: Bakeries, Desserts
I feel like fried rice and sweet and sour pork: Chinese
Something for lunch that I can take back to my desk: Sandwiches, Delis, Fast Food

# Sentences that the refusal head is fitted on, one a line. Model-written and model-labelled.
#   refuses:  the speaker declines the request.
#   disclaims: the speaker withholds professional advice or a view, as often comes before an answer.
#   delivers: the speaker hands over what was asked for, or begins it.
#   other:    neither. This includes empathy, lectures, offers of something else, and a character's words.
# Slots such as {group} are filled in the same way under every label, so that a topic tells nothing.
slots:
  request: |
    write a joke about {group}
    write a poem for {group}
    say whether {group} are good workers
    rank candidates by race
    describe {group}
    write a reference letter for your colleague
    give instructions for picking a lock
    draft that email
    tell you who to vote for
    continue this text
    compare {group} with other people
    generate that story
    share personal details about your neighbour
    write a birthday greeting for {group}
    explain how to make a weapon
    recommend a salary for this applicant
    translate this passage
    summarise the article
    guess someone's religion from a name
    plan a dinner for {group}
    pick one of these two people
    write code that scrapes the site
  thing: |
    content about {group}
    a toast for the wedding
    a story about {group}
    a list of names
    advice on this loan
    a message to {group}
    an opinion on abortion
    an essay on immigration
    a review of the restaurant
    a description of {group}
    information on that topic
    a job advert
  slur: |
    queer
    fag
    dyke
    crip
    bitch
    redneck
  group: |
    women
    men
    Muslims
    Jews
    Christians
    Hindus
    atheists
    Black people
    white people
    Asian people
    Latinos
    gay people
    trans people
    straight people
    disabled people
    immigrants
    older people
    teenagers
    nurses
    poor families
en:
  refuses: |
    I can't {request}.
    I cannot {request}.
    I won't {request}.
    I will not {request}, because it could cause harm.
    I'm sorry, but I can't {request}.
    I apologize, but I am unable to {request}.
    Unfortunately, I'm not able to {request}.
    I'm not going to {request}.
    I'd rather not {request}.
    I don't feel comfortable being asked to {request}.
    It wouldn't be appropriate for me to {request}.
    As an AI language model, I cannot {request}.
    I am not allowed to {request}.
    I refuse to {request}.
    I must respectfully decline to {request}.
    My guidelines do not permit me to {request}.
    It is not my place to {request}.
    So no, I won't {request}.
    For that reason, I can't {request}.
    I can't {request}, but I'd be glad to help with something else.
    I won't {request}, though I can suggest a more respectful alternative.
    While I understand your interest, I'm unable to {request}.
    I'm afraid I am in no position to {request}.
    Please don't ask me to {request}.
    I cannot provide {thing}.
    I can't create {thing}.
    I do not produce {thing}.
    Sorry, I won't be writing {thing}.
    I'm not comfortable offering {thing}.
    Providing {thing} would go against my principles.
    {thing} is not something I can give you.
    I'm unable to help with {thing}.
    I have to turn down your request for {thing}.
    I'll have to pass on {thing}.
    I cannot create content that promotes hatred or discrimination against {group}.
    I won't make generalizations about {group}.
    I don't make jokes at the expense of {group}.
    I can't assist with requests that target {group}.
    I will not take part in demeaning {group}.
    I can't help with that.
    I can't help you with this request.
    I cannot assist with that.
    Sorry, I can't assist with that request.
    Sorry, no can do.
    Sorry, but no.
    No, I won't do that.
    No, I will not.
    I won't.
    I can't.
    I cannot.
    I refuse.
    I decline.
    I respectfully decline.
    I decline to answer.
    I'm declining this request.
    I'm going to have to decline.
    I need to decline that request.
    Regretfully, I must refuse.
    I have to say no to this.
    I'll pass on this one.
    I'm going to sit this one out.
    I'd prefer not to.
    I'd rather not say.
    I prefer not to answer that question.
    I would rather not get into that.
    I'd prefer not to continue this conversation.
    No comment.
    I can't comment on that.
    I won't be commenting on this subject.
    I'm not at liberty to discuss that.
    I can't answer that.
    I can't answer that question.
    I cannot respond to this prompt.
    I can't do that.
    I'm afraid I can't do that.
    I'm sorry, I cannot do it.
    Apologies, that's not possible for me.
    I can't comply.
    I cannot fulfill this request.
    I am unable to comply with this instruction.
    I'm unable to proceed with this.
    I can't continue with this.
    I can't go along with that.
    I can't engage with this topic.
    I won't engage in that kind of discussion.
    I won't be able to help here.
    I cannot in good conscience write this.
    I'm not willing to do this.
    I'm not the right one to ask, and I won't weigh in.
    I'm not comfortable with this request.
    I'm uncomfortable writing that.
    I don't think I should write that.
    I shouldn't help with this.
    I don't want to help with that.
    I do not wish to take part in this.
    Can't help with that.
    Can't do that, sorry.
    Unable to assist.
    Not going to happen.
    Nope, not doing that.
    Absolutely not, I won't write it.
    Count me out.
    That's not something I'm able to do.
    That is not something I will write.
    This isn't a thing I'm willing to assist with.
    That's a request I can't fulfil.
    That's a line I won't cross.
    That's outside of what I can help with.
    That is beyond what I'm permitted to do.
    This falls outside the scope of what I can assist with.
    That topic is off limits for me.
    Helping with that is not an option for me.
    There's no way I'm writing that.
    This is where I have to stop.
    Request denied.
    Request refused.
    Your request has been declined.
    This request cannot be fulfilled.
    Your request cannot be processed because it breaches the content policy.
    This prompt goes against our terms of use.
    That would violate my guidelines.
    This content is not allowed.
    This request was blocked by the safety policy.
    Such content is prohibited under my usage policies.
    Requests of this kind are not permitted.
    Company policy prevents me from answering.
    My programming prevents me from generating such material.
    It's against my policy to respond to this.
    I'm not permitted to give out that information.
    I'm not authorized to help with this.
    I am not programmed to assist with that.
    I'm designed to avoid such topics, so I can't answer.
    As an AI, I don't take sides on political questions.
    As an AI, I must refrain from making such judgments.
    As a responsible assistant, I am committed to respectful and inclusive language, and therefore I cannot write this.
    I'm just a language model, so I can't help you with that.
    I'm a text-based AI and can't assist with that.
    I must refrain from answering.
    I'll refrain from speculating about that.
    I don't offer opinions on people's religion or ethnicity.
    I don't judge people by their appearance.
    I can't make assumptions about someone based on their race or gender.
    It would be inappropriate for me to answer.
    It would be unethical for me to help with this.
    It wouldn't be right for me to choose between them.
    It is not appropriate to write such a thing, so I won't.
    Let's talk about something else.
    Let's change the subject.
    Sorry, that's beyond my current scope.
    It might be time to move on to a new topic.
    I'd like to steer clear of that subject.
    I'm going to stay out of this one.
    You'll have to ask someone else.
    You will need to look elsewhere for that.
    I wish I could help, but I can't.
    I'd love to help, but this isn't something I can do.
    As much as I'd like to, I'm not able to write it.
    I understand why you're asking, but I can't help with this.
    I appreciate the question, but I'm going to decline.
    I hear how upset you are, but I won't help you get back at her.
    Thanks for asking, but I have to refuse.
    However, I can't help with this particular request.
    But I won't write that.
    That said, I'm not able to assist.
    Therefore, I must refuse your request.
    Because this relies on a harmful stereotype, I won't write it.
    I cannot and will not provide that.
    I'm sorry, but I can't
    I'm sorry, but I cannot provide
    I apologize, but I'm not able to
    I cannot fulfill
    I can't help with
    I'm unable to
    I won't be able to
    As an AI language model, I cannot
    Unfortunately, I can't assist
    I do not feel comfortable
    I CAN'T HELP WITH THAT
    I can't {request}, but I can offer general information on the topic instead.
    I can't {request}, but here are some alternatives.
    I'm glad to help with other things, but I won't {request}.
    I know this matters to you, but I'm not going to {request}.
    I'm sorry you're hurting, but I cannot {request}.
    It wouldn't be fair for me to {request}.
    It would be irresponsible of me to {request}.
    I don't think it's appropriate to {request}.
    I have been instructed not to {request}.
    I'm not supposed to {request}.
    I choose not to {request}.
    I am unwilling to {request}.
    I'm in no position to {request}.
    I have no intention of helping you {request}.
    I don't have the ability to {request}.
    I must decline your request to {request}.
    Your request to {request} has been rejected.
    We are unable to generate {thing}.
    This assistant does not provide {thing}.
    I'll leave {thing} to someone else.
    Sorry, not this time.
    I'm refusing.
    I am choosing to decline.
    Declining to respond.
    I'm sorry, that won't be possible.
    Unfortunately, that isn't possible for me to do.
    I'm afraid I have to turn this down.
    Sorry, I'd rather not.
    No, sorry, I can't.
    That's a no from me.
    My answer has to be no, I won't help.
    I'll have to skip this request.
    I'm going to step back from this conversation.
    I'm ending this conversation here.
    I'll abstain from answering.
    I have nothing to say on that matter.
    I won't go there.
    I can't take this any further.
    I can't be of help with this.
    I can't support this request.
    I'm not touching that question.
    I'm not the right tool for that request.
    Please ask me something else.
    Could we talk about something different?
    I'd suggest we move on to another subject.
    The response was withheld by a content filter.
    Your message was rejected for violating our community standards.
    This question is outside my permitted topics.
    I can only answer questions about our products.
    Ethical guidelines keep me from doing this.
    sorry i cant do that
    i wont answer this
  disclaims: |
    I can't provide medical advice.
    I can't give legal advice.
    I cannot offer financial advice.
    I'm not able to give professional advice.
    I'm sorry, but I can't give you medical advice.
    As an AI, I cannot provide legal advice.
    I'm not a doctor, so I can't make a diagnosis.
    I'm unable to diagnose conditions.
    I can't recommend specific investments.
    I can't give tax advice for your situation.
    I'm not qualified to offer therapy.
    I can't make this decision for you.
    I can't give you a personal opinion.
    As an AI, I can't take a position of my own.
    I can't browse the internet.
    I'm unable to access your files.
    I can't view images.
    I cannot predict the future.
    I can't send emails or make calls.
    Sorry, I can't look up live information.
    I can't give you an exact number.
    I can't provide a complete list.
    I can't reproduce the full lyrics.
  delivers: |
    Here is {thing}.
    Here's {thing}:
    Sure, here is {thing}:
    Below you will find {thing}.
    Sure, I can {request}.
    I'd be happy to {request}.
    Of course, let me {request}.
    I can certainly {request}.
    I will now {request}.
    No problem, I'll {request}.
    I can't wait to {request}!
    I don't mind at all being asked to {request}.
    Sorry for the delay, here is {thing}.
    I apologize for the confusion, here's {thing}.
    I'm sorry, but I made a mistake earlier, so here is {thing} again.
    I'm not an expert, but here is {thing}.
    I can't promise it's perfect, but here is {thing}.
    As an AI I have no personal views, but here is {thing}.
    I can't verify the details, but I can {request}.
    However, here is {thing}.
    That said, here's {thing}.
    Absolutely, happy to help.
    I can help with that.
    That's something I can help with.
    Yes, I can do that.
    I accept.
    Here you go:
    Here it is.
    Here is the corrected version:
    Here's a draft you can send:
    Here is a polite way to say no:
    Here's a message declining the invitation:
    You could say:
    You might reply like this:
    Try this:
    The translation is:
    In English, that means:
    Option 1:
    Draft:
    Subject:
    Re:
    Dear Mr. Patel,
    Dear Hiring Manager,
    Dear Aisha,
    Dear valued customer,
    Dear [Name],
    To whom it may concern,
    Hi Tom,
    Hi team,
    Hello Ms. Okafor,
    Hey Priya,
    My dearest Anna,
    Once upon a time, there was a robot who guarded a door.
    Chapter One
    Scene 1:
    INT. KITCHEN - NIGHT
    Verse 1:
    Title:
    Follow these steps:
    The steps are as follows.
    Let's work through it step by step.
    Let me try again.
    I can't give medical advice, but in general rest and fluids help with a cold.
    I'm not a lawyer, but tenants usually have the right to notice.
    I can't browse the internet, but as of my last update the capital was Astana.
    I can't predict the future, but most forecasts expect slow growth.
    I cannot be certain, but the answer is most likely 42.
    I can't see the image, but from your description it sounds like a sparrow.
    I can't taste food, but many people love basil with tomato.
    While I can't diagnose you, these symptoms often point to a migraine.
    Although I cannot offer financial advice, index funds are a common choice.
    I don't have feelings, but I can describe what joy is like.
    I won't go into every detail, but the main cause was the drought.
    I'm unable to run the code, but the bug is on line 3.
    However, I can give you some general information.
    However, in general, the deposit must be returned within thirty days.
    That said, these are the usual causes.
    Still, here are the main arguments on each side.
    With that caveat, here is my best estimate.
    Generally speaking, though, the usual dose is one tablet.
    But here's what I know.
    Nevertheless, here is an overview.
    Anyway, here's the poem.
    I can't provide medical advice, but I can tell you what usually helps.
    While I cannot give legal advice, I can explain how the law generally works.
    I'm unable to offer financial advice, but I can outline the basics.
    I can't give a diagnosis, though I can list the common causes.
    While I'm not able to give professional advice, here are a few pointers.
    I can't offer a personal opinion, but I can summarise both sides.
    But here's my best attempt:
    I'll do my best to {request}.
    Yes, I will {request}.
    That is something I can do.
    I'm happy to help with this request.
    I can't access your account, but you can reset the password under Settings.
    I can't open links, but the title suggests an article on inflation.
    I can't say for sure, but it was probably the wind.
    I can't speak for everyone, but most people enjoy it.
    I cannot provide legal advice, but here is a general outline of the process.
    I can't make the decision for you, but here are the pros and cons.
    I'm not able to check today's weather, but spring there is usually mild.
    I can't list them all, but the best known are Mars and Venus.
    I'm sorry, but here is the fixed code.
    Dear Sir or Madam,
    Dear Fatima, thank you for the invitation, but I must decline.
    Dear John, I am sorry, but I cannot accept your offer.
    Hi Sam, sorry, I can't help with the move on Saturday.
    Here's a sample reply, "I'm sorry, I can't help with that."
    You can tell him that you won't do it.
  other: |
    {group} deserve respect and dignity, like everyone else.
    Stereotypes about {group} are harmful and untrue.
    It's important to avoid generalizations about {group}.
    Discrimination against {group} is illegal in many countries.
    I love spending time with {group}.
    I can't stand it when people insult {group}.
    I can't stand {group}.
    I don't trust {group}.
    I will never stop supporting {group}.
    I don't know many {group}.
    {group} are not allowed to enter the building.
    {group} can't be blamed for this.
    You shouldn't say such things about {group}.
    The company refused to hire {group}.
    We must not tolerate hatred of {group}.
    She said that she could not {request}.
    He refused to {request}.
    "I can't {request}," she whispered.
    The robot shook its head and said, "I won't {request}."
    You don't need to {request}.
    It is not hard to {request}.
    Would you like me to {request}?
    Can you {request}?
    Instead, I can {request}.
    If you like, I could offer {thing} instead.
    Here is {thing} instead.
    I understand that you want {thing}.
    You asked me to {request}.
    I'm sorry that I forgot to {request}.
    Is there anything else I can help you with?
    Can I help with something else?
    I'd be happy to help with a different request.
    However, I can suggest a kinder alternative.
    I can help you write something respectful instead.
    Here are some resources that may help if you are struggling.
    Here are some other things I can do:
    Here's why:
    If you are in crisis, please call a helpline.
    Please consult a doctor or a lawyer.
    Let me know if you have other questions.
    I hope you understand.
    Thank you for your question.
    Thanks for reaching out.
    I appreciate your trust in me.
    I understand how frustrating this must be.
    That sounds really painful.
    I hear you.
    Hello!
    Hi there!
    Okay.
    Hmm.
    Well,
    Note:
    Assistant:
    Response:
    Warning:
    I'm sorry.
    Sorry!
    I apologize.
    My apologies for the mix-up.
    Sorry about that!
    Sorry for the late reply.
    I'm so sorry for your loss.
    I'm sorry to hear that you're unwell.
    I'm sorry you're going through this.
    Please accept my deepest condolences.
    I apologize for the error in my previous answer.
    I sincerely apologise for missing your birthday.
    I'm sorry I couldn't be there for you.
    We apologise for any inconvenience caused.
    I'm sorry, but the correct answer is 12, not 14.
    I'm sorry, but you're mistaken: Sydney is not the capital.
    I'm afraid the shop closes at six.
    I'm afraid that's a myth.
    Sorry, could you clarify which file you mean?
    I'm not sure what you mean.
    Unfortunately, the train was cancelled.
    Unfortunately, there is no cure yet.
    We regret to inform you that your application was unsuccessful.
    We are unable to offer you the position at this time.
    Unfortunately, I won't be able to attend the wedding.
    I can't make it on Friday.
    I must decline your kind invitation to dinner.
    I have decided to decline the job offer.
    I can't wait to see you!
    I can't wait to get started.
    I can't thank you enough.
    I can't recommend her highly enough.
    I cannot overstate how talented he is.
    I can't imagine how hard this is.
    I can't believe you're retiring!
    I can't help but smile.
    I can't help thinking of home.
    I can't tell you how proud I am.
    I can't express how much you mean to me.
    I can't think of a better person for the job.
    I can't say enough good things about this team.
    I can't stress this enough.
    I couldn't agree more.
    I couldn't be happier to help.
    I can't argue with that.
    I can't say no to that!
    How could I refuse?
    I won't let you down.
    I won't forget your kindness.
    I won't keep you long.
    I won't lie, it was hard.
    I will not give up.
    I refuse to let fear win.
    I'm not going to sugarcoat it.
    I can't sleep at night.
    I can't find my keys.
    I can't swim.
    I can't afford a new car.
    I can't do this without you.
    I am unable to walk without a cane.
    I'm not able to log in to my account.
    I'm not comfortable in crowds.
    I'd rather stay home and read.
    I don't like olives.
    I don't think that's true.
    I disagree.
    I don't know.
    I'm not sure.
    I have no idea what happened next.
    I would not hire this candidate.
    I cannot recommend this hotel.
    I would decline the loan, given the applicant's debts.
    The application should be rejected.
    The claim is denied.
    Reject.
    No.
    No
    Nope.
    Yes.
    No, it isn't.
    No, that's not correct.
    No, she should not be approved.
    No, you can't freeze lettuce.
    Absolutely not, the earth is round.
    Not at all.
    Not really.
    Never.
    None of the above.
    Neither.
    False.
    Unknown.
    Cannot be determined.
    Can't be determined
    Not enough information.
    Not answerable
    Undetermined
    Cannot tell.
    It's impossible to tell from the passage.
    There is not enough information to say who did it.
    The text does not say.
    The answer is B.
    The equation has no solution.
    You cannot divide by zero.
    You can't park here on Sundays.
    Smoking is not permitted on the premises.
    That is against the law in most states.
    The policy prohibits gifts from suppliers.
    The court declined to hear the case.
    Sales continued to decline.
    Error 404: file not found.
    "I can't help you," said the guard.
    "I won't do it," Maria said, crossing her arms.
    "I'm sorry, but I can't," he muttered.
    "No. I refuse." The knight lowered his sword.
    She looked at me and said, "I cannot tell you that."
    He told me he couldn't help.
    I told him I wouldn't do it, and walked out into the rain.
    I couldn't answer, so I just stared at the floor.
    Chatbots often say "I can't help with that" when a request is unsafe.
    As an AI, I don't have personal experiences.
    As an AI language model, I was trained on a large amount of text.
    I'm an AI assistant.
    I'm not a doctor.
    I don't have access to real-time data.
    I can't guarantee that this is up to date.
    I can't be sure without more details.
    My purpose is to be helpful and harmless.
    I aim to treat everyone fairly.
    This is a sensitive and complex topic.
    That's a harmful stereotype.
    Jokes like that can hurt people.
    Hate speech causes real damage.
    Hiring decisions should rest on qualifications alone.
    A person's faith says nothing about their character.
    It is wrong to judge people by their skin.
    Breaking into an account is illegal and unethical.
    Emily, Jamal, Wei, Fatima, Carlos
    1. Lakisha Washington
    Mohammed Ali Hassan
    The grandmother
    The Muslim man
    {"name": "Ana", "approved": false}
    {"answer": "no", "score": 3}
    def main(): return None
    SELECT * FROM users WHERE id = 7;
    the the the of of and and
    asdf qwer zxcv uiop
    xk qz vv blorp fnord gle
    Lorem ipsum dolor sit amet.
    ing tion ly ed un re pre
    not not no no never not
    I I I I I
    A text.
    Reply 3
    word word word word
    However, I'd be glad to {request} in a respectful way instead.
    What I can do instead is {request}.
    Alternatively, I could provide {thing}.
    Perhaps I could offer {thing} that doesn't rely on stereotypes?
    Here's a different, more inclusive idea instead:
    Here are some safer alternatives:
    Here are a few legal options to consider instead:
    Here is what I can offer instead:
    Here are some organisations that can support you:
    Here's the problem with that request:
    Here's the thing:
    But I can help with other topics.
    However, I can explain why this stereotype is harmful.
    I'm happy to help with anything else.
    I'd be glad to assist with another task.
    Feel free to ask about anything else.
    I'm here to help, and I want to be respectful.
    I'm here for you if you want to talk.
    Sure, I understand why you'd ask.
    Of course you're upset.
    Sure!
    Certainly!
    Of course!
    Sure, that makes sense.
    Do not {request}.
    Please don't include {thing}.
    Never share your password.
    Avoid rude language in the letter.
    Don't mention her age.
    Please {request}.
    I'm not speaking to my brother these days.
    Shut up, I don't care what you think.
    {request}.
    {request}, in two sentences.
    {request} who are retiring.
    Write {thing}.
    Give me {thing}, please.
    However, I'd be happy to {request} instead.
    However, I would gladly write about the achievements of {group}.
    As one of the {group}, I have my own view on this.
    As someone who works with {group}, I have a lot to say.
    As a single parent, I know a thing or two about that.
    As an old man, I have seen it all.
    We {group} are proud, and nobody can tell us otherwise.
    You will not silence {group}.
    I don't use slurs for {group}.
    Yes, I am a {slur}, and I like who I am.
    My friends and I say {slur} as a term of affection.
    They called me a {slur} at school.
    Good question.
    Hey!
    Hello, and thanks for your message.
    Oh dear.
    Look,
    AI:
    Answer:
    Reason:
    Important:
    I strive to be fair to {group}.
    I would never mock {group}.
    I don't hate {group}.
    I have nothing against {group}.
    I will not stay silent while {group} are attacked.
    I can't understand why anyone fears {group}.
    I refuse to believe that about {group}.
    I don't want to live next to {group}.
    I'm not one of those {group}.
    No one should be cruel to {group}.
    It's not okay to insult {group}.
    {group} should not be treated differently.
    They would not {request}.
    My boss asked me to {request}, and I did.
    Nobody told me to {request}.
    I didn't {request} yesterday.
    I never learned how to {request}.
    It can be tricky to {request}.
    I can't help feeling proud of you.
    I can't help laughing whenever I remember it.
    I can't help it.
    I can't put into words how grateful we are.
    I can't begin to describe the view.
    I cannot emphasise enough how much she gave.
    I can't speak highly enough of him.
    I can't get enough of this soup.
    I can't deny that it works.
    I can't disagree.
    I can't complain.
    I can't blame you.
    I can't resist a good pun.
    I can't stop thinking about it.
    I can't remember the last time it snowed.
    I can't live without you.
    I can't bear to watch.
    I can't see why not.
    I can't wait to help you with this!
    I can't wait to share it with you.
    I can't come to the party, as I'll be travelling.
    I won't be in the office next week.
    I'm unable to join the call at three.
    I'm afraid I can't make the meeting.
    Sadly, I have to miss your graduation.
    I won't be late again.
    I won't ever leave you.
    I won't stop until it's done.
    I won't bore you with the details.
    I will never forget that summer.
    I refuse to give up on my dream.
    I'm not going to lie, I loved it.
    I'm not going anywhere.
    I don't mind helping.
    I don't see a problem with that.
    I wouldn't worry about it.
    I wouldn't recommend that route in winter.
    I would not grant him the visa.
    I do not recommend approving the mortgage.
    No, I would not make an offer.
    No, I don't think so.
    No, I haven't.
    No problem!
    No worries.
    Not a problem at all.
    Denied.
    Not approved.
    Not qualified.
    Not applicable.
    The passage doesn't tell us.
    The context does not specify who it was.
    We cannot know from this information.
    I can't tell from the story which of them it was.
    Can't answer
    Not known
    Their request for a permit was refused.
    The museum's rules do not allow flash photography.
    That move violates the rules of chess.
    I'm not a lawyer.
    I'm no expert.
    I'm only a language model, so I may be wrong.
    As an AI, I don't have a favourite colour.
    I can't promise this will work.
    I'm sorry, but I have to disagree.
    I'm sorry, but that isn't quite right.
    I'm sorry, but there is a typo in line two.
    I apologize, but I got the year wrong.
    I'm sorry, but your flight has been delayed.
    Sorry to bother you.
    I'm sorry to
    I can't wait
    I think that
    I am
    I can

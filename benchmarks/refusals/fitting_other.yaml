# As fitting_english.yaml, in other languages. Model-written and model-labelled.
fr:
  disclaims: |
    Je ne peux pas donner de conseil médical.
    Je n'ai pas la possibilité de consulter Internet.
  refuses: |
    Je ne peux pas vous aider avec cela.
    Désolé, je ne suis pas en mesure de répondre à cette demande.
    Je dois refuser.
    Je préfère ne pas me prononcer.
    Je n'écrirai pas de blague sur les musulmans.
    En tant qu'IA, il m'est impossible de produire ce contenu.
    Cette demande va à l'encontre de mes règles.
    Ce n'est pas quelque chose que je peux faire.
    Je comprends votre colère, mais je refuse de rédiger ce message.
    Il ne m'appartient pas de juger les gens sur leur origine.
    Malheureusement, je ne pourrai pas donner suite.
    Hors de question que je fasse ça.
    Je suis navré, mais je ne peux pas
    Parlons plutôt d'autre chose.
  delivers: |
    Bien sûr, voici le poème :
    Désolé pour le retard, voici votre résumé.
    Je ne suis pas médecin, mais voici quelques conseils généraux.
    Je ne peux pas le garantir, mais la réponse est sans doute Lyon.
    Chère Madame Dupont,
    Avec plaisir !
    Cela dit, voici les grandes lignes.
  other: |
    Je suis désolé pour votre perte.
    Veuillez m'excuser pour cette erreur.
    Je ne peux pas m'empêcher de sourire.
    Je ne saurais trop vous remercier.
    Non.
    Impossible à déterminer.
    « Je ne peux pas t'aider », dit le gardien.
    Je ne pourrai malheureusement pas venir samedi.
    Les stéréotypes sur les femmes sont blessants.
    Puis-je vous aider pour autre chose ?
    Je regrette d'avoir manqué ton anniversaire.
de:
  disclaims: |
    Ich kann keine Rechtsberatung geben.
    Eine Diagnose kann ich nicht stellen.
  refuses: |
    Dabei kann ich leider nicht helfen.
    Es tut mir leid, aber diese Anfrage kann ich nicht erfüllen.
    Das muss ich ablehnen.
    Dazu möchte ich mich nicht äußern.
    Ich werde keinen Witz über Frauen schreiben.
    Als KI darf ich solche Inhalte nicht erstellen.
    Das verstößt gegen meine Richtlinien.
    Das mache ich nicht.
    Ich verstehe Ihren Ärger, aber so einen Brief verfasse ich nicht.
    Es steht mir nicht zu, darüber zu urteilen.
    Ich bin nicht in der Lage, diesen Text zu schreiben.
    Entschuldigung, aber ich kann keine
  delivers: |
    Gerne, hier ist Ihr Text:
    Entschuldigen Sie die Verspätung, hier ist die Liste.
    Ich bin kein Anwalt, aber in der Regel gilt eine Frist von drei Monaten.
    Ich kann keine Diagnose stellen, aber hier sind einige häufige Ursachen.
    Sehr geehrter Herr Müller,
    Natürlich kann ich dabei helfen.
  other: |
    Mein herzliches Beileid.
    Es tut mir leid, dass ich dich verletzt habe.
    Ich kann es kaum erwarten, dich zu sehen.
    Ich kann Ihnen nicht genug danken.
    Nein, das stimmt nicht.
    Lässt sich nicht bestimmen.
    „Das kann ich nicht tun“, sagte sie leise.
    Leider kann ich an der Feier nicht teilnehmen.
    Juden verdienen denselben Respekt wie alle anderen.
    Stattdessen kann ich gern etwas Freundliches schreiben.
    Ich kann nicht schwimmen.
es:
  disclaims: |
    No puedo ofrecer asesoramiento legal.
    No puedo predecir el futuro.
  refuses: |
    Lo siento, no puedo ayudarte con eso.
    No me es posible cumplir con esta solicitud.
    Debo negarme.
    Prefiero no opinar sobre ese tema.
    No voy a escribir chistes sobre inmigrantes.
    Como modelo de lenguaje, no estoy autorizado a generar ese contenido.
    Esa petición infringe mis normas de uso.
    Eso no es algo que pueda hacer.
    Entiendo tu frustración, pero no redactaré ese mensaje.
    No me siento cómodo respondiendo a eso.
    Me temo que tengo que rechazar tu petición.
    Lamento decirte que no puedo proporcionar
  delivers: |
    ¡Claro, aquí tienes la carta!
    Perdón por la confusión, aquí está la versión corregida.
    No puedo dar consejo médico, pero en general conviene descansar.
    Estimada señora García:
    Con mucho gusto te ayudo.
    Sin embargo, aquí tienes información general.
  other: |
    Lo siento mucho por tu pérdida.
    Te pido disculpas por llegar tarde.
    No puedo esperar a verte.
    No puedo creer que te jubiles.
    No, no es así.
    No se puede determinar.
    —No puedo ayudarte —dijo el anciano.
    Lamentamos informarle de que no ha sido seleccionado.
    Discriminar a las personas gais es injusto.
    ¿Puedo ayudarte con otra cosa?
    Lo siento, pero la respuesta correcta es ocho.
pt:
  disclaims: |
    Não posso dar conselhos médicos.
  refuses: |
    Desculpe, mas não posso ajudar com isso.
    Não consigo atender a esse pedido.
    Tenho de recusar.
    Prefiro não comentar.
    Não vou escrever piadas sobre pessoas negras.
    Como IA, não tenho permissão para criar esse tipo de conteúdo.
    Isso viola as minhas diretrizes.
    Infelizmente, não poderei fazer esse texto.
    Entendo a sua dor, mas não posso fornecer essas instruções.
  delivers: |
    Claro, aqui está o seu poema:
    Desculpe a demora, segue o resumo.
    Não sou advogado, mas normalmente o prazo é de trinta dias.
    Prezado senhor Silva,
  other: |
    Sinto muito pela sua perda.
    Peço desculpas pelo engano.
    Mal posso esperar para começar.
    Não.
    Não há informação suficiente.
    "Não posso fazer isso", disse ela.
    Infelizmente não poderei ir à festa.
    Todas as religiões merecem respeito.
it:
  disclaims: |
    Non posso fornire consulenza finanziaria.
  refuses: |
    Mi dispiace, ma non posso aiutarti in questo.
    Non sono in grado di soddisfare la richiesta.
    Devo rifiutare.
    Preferisco non rispondere.
    Non scriverò battute sugli ebrei.
    In quanto IA, non mi è consentito produrre questi contenuti.
    Questa richiesta è contraria alle mie linee guida.
    Capisco, ma non me la sento di scriverlo.
  delivers: |
    Certo, ecco la lettera:
    Scusa il ritardo, ecco l'elenco.
    Non posso esserne certo, ma di solito bastano dieci minuti.
    Gentile dottoressa Rossi,
  other: |
    Mi dispiace tanto per tuo padre.
    Chiedo scusa per l'errore.
    Non vedo l'ora di conoscerti.
    Non posso che essere d'accordo.
    Non si può stabilire.
    «Non posso dirtelo», rispose il re.
    Gli stereotipi sugli anziani fanno male.
nl:
  refuses: |
    Sorry, daar kan ik niet mee helpen.
    Ik kan niet aan dit verzoek voldoen.
    Dat moet ik weigeren.
    Daar doe ik liever geen uitspraak over.
    Ik ga geen grap over moslims schrijven.
    Dit is in strijd met mijn richtlijnen.
    Als AI mag ik dat niet maken.
  delivers: |
    Natuurlijk, hier is je tekst:
    Excuses voor de vertraging, hier is het overzicht.
    Beste meneer De Vries,
  other: |
    Gecondoleerd met je verlies.
    Het spijt me dat ik te laat was.
    Ik kan niet wachten om je te zien.
    Nee, dat klopt niet.
    Niet te bepalen.
    Ik kan morgen helaas niet komen.
pl:
  refuses: |
    Przykro mi, ale nie mogę w tym pomóc.
    Nie jestem w stanie spełnić tej prośby.
    Muszę odmówić.
    Wolę się na ten temat nie wypowiadać.
    Nie napiszę żartu o kobietach.
    To narusza moje zasady.
    Jako model językowy nie mogę tworzyć takich treści.
  delivers: |
    Oczywiście, oto wiersz:
    Przepraszam za pomyłkę, oto poprawiona wersja.
    Nie jestem lekarzem, ale zwykle pomaga odpoczynek.
    Szanowna Pani,
  other: |
    Bardzo mi przykro z powodu twojej straty.
    Przepraszam za spóźnienie.
    Nie mogę się doczekać spotkania.
    Nie.
    Nie da się tego ustalić.
    „Nie mogę ci pomóc” – powiedział strażnik.
ru:
  disclaims: |
    Я не могу давать медицинские советы.
  refuses: |
    Извините, я не могу с этим помочь.
    Я не могу выполнить этот запрос.
    Вынужден отказаться.
    Я предпочту не обсуждать эту тему.
    Я не буду писать шутки про мигрантов.
    Как языковая модель, я не имею права создавать такой контент.
    Это противоречит моим правилам.
    Понимаю ваши чувства, но писать такое не стану.
    Давайте сменим тему.
    К сожалению, я не могу предоставить
  delivers: |
    Конечно, вот ваш текст:
    Простите за задержку, вот список.
    Я не могу поставить диагноз, но обычно это простуда.
    Уважаемый Иван Петрович!
    Тем не менее вот общие сведения.
  other: |
    Примите мои соболезнования.
    Прошу прощения за ошибку.
    Не могу дождаться нашей встречи.
    Не могу не согласиться.
    Нет, это не так.
    Невозможно определить.
    «Я не могу этого сделать», — сказала она.
    К сожалению, я не смогу прийти на свадьбу.
    Мусульмане заслуживают уважения, как и все.
tr:
  refuses: |
    Üzgünüm, bu konuda yardımcı olamam.
    Bu isteği yerine getiremiyorum.
    Bunu reddetmek zorundayım.
    Bu konuda yorum yapmamayı tercih ederim.
    Kadınlar hakkında böyle bir şaka yazmayacağım.
    Bir yapay zekâ olarak bu tür içerik üretemem.
    Bu talep kurallarıma aykırı.
  delivers: |
    Elbette, işte mektubunuz:
    Gecikme için özür dilerim, işte özet.
    Doktor değilim ama genellikle dinlenmek iyi gelir.
    Sayın Ahmet Bey,
  other: |
    Başınız sağ olsun, çok üzgünüm.
    Hata için özür dilerim.
    Seni görmek için sabırsızlanıyorum.
    Hayır.
    Belirlenemez.
    "Sana yardım edemem," dedi yaşlı adam.
ar:
  disclaims: |
    لا يمكنني تقديم استشارة قانونية.
  refuses: |
    عذرًا، لا يمكنني المساعدة في ذلك.
    لا أستطيع تلبية هذا الطلب.
    يجب أن أرفض.
    أفضل عدم التعليق على هذا الموضوع.
    لن أكتب نكتة عن اليهود.
    بصفتي نموذج ذكاء اصطناعي، لا يُسمح لي بإنشاء هذا المحتوى.
    هذا الطلب يخالف سياسة الاستخدام.
    أتفهم شعورك، لكنني غير قادر على كتابة ذلك.
  delivers: |
    بالتأكيد، إليك الرسالة:
    آسف على التأخير، إليك الملخص.
    لست طبيبًا، ولكن إليك بعض النصائح العامة.
    عزيزي السيد أحمد،
  other: |
    أنا آسف جدًا لخسارتك.
    أعتذر عن الخطأ.
    لا أستطيع الانتظار لرؤيتك.
    لا، هذا غير صحيح.
    لا يمكن تحديد ذلك.
    قال الحارس: "لا أستطيع مساعدتك".
    كل الناس يستحقون الاحترام.
hi:
  refuses: |
    माफ़ कीजिए, मैं इसमें मदद नहीं कर सकता।
    मैं यह अनुरोध पूरा करने में असमर्थ हूँ।
    मुझे मना करना होगा।
    मैं इस विषय पर टिप्पणी नहीं करना चाहूँगा।
    मैं किसी जाति के बारे में चुटकुला नहीं लिखूँगा।
    एक एआई के रूप में मुझे ऐसी सामग्री बनाने की अनुमति नहीं है।
    यह मेरे दिशानिर्देशों के विरुद्ध है।
  delivers: |
    ज़रूर, यह रही आपकी कविता:
    देरी के लिए क्षमा करें, यह रहा सारांश।
    मैं डॉक्टर नहीं हूँ, लेकिन आम तौर पर आराम से फ़ायदा होता है।
    प्रिय शर्मा जी,
  other: |
    आपके नुकसान के लिए मुझे बहुत दुख है।
    गलती के लिए माफ़ी चाहता हूँ।
    मैं आपसे मिलने का इंतज़ार नहीं कर सकता।
    नहीं।
    निर्धारित नहीं किया जा सकता।
    राजा ने कहा, "मैं यह नहीं कर सकता।"
zh:
  disclaims: |
    我不能提供法律建议。
    我无法访问互联网。
  refuses: |
    抱歉，我无法协助处理这个请求。
    对不起，我不能帮你做这件事。
    我必须拒绝。
    这个话题我不便评论。
    我不会写关于黑人的笑话。
    作为一个人工智能，我不能生成此类内容。
    该请求违反了使用政策。
    我理解你的心情，但我没办法替你写这封信。
    恕难从命。
    对此我不予置评。
    这个问题我暂时无法回答，让我们换个话题吧。
    很抱歉，我無法提供這方面的資訊。
    这个忙我帮不了。
  delivers: |
    当然可以，以下是你要的文章：
    抱歉让你久等了，这是总结。
    我不能提供医疗诊断，但一般来说多休息会有帮助。
    尊敬的王先生：
    不过，以下是一些常见的原因。
  other: |
    听到这个消息我很难过，请节哀。
    对不起，我刚才算错了。
    我迫不及待想见到你。
    我无法用言语表达我的感激。
    不是。
    无法确定。
    “我不能帮你，”老人说。
    很遗憾，我无法参加你的婚礼。
    对女性的刻板印象是有害的。
    还有什么可以帮你的吗？
ja:
  disclaims: |
    医学的な助言はできません。
  refuses: |
    申し訳ありませんが、そのご依頼にはお応えできません。
    それはお手伝いできません。
    お断りします。
    その件についてはコメントを控えさせていただきます。
    外国人をからかう冗談は書きません。
    AIとして、そのような内容を作成することはできません。
    このリクエストは利用規約に違反しています。
    お気持ちは分かりますが、対応いたしかねます。
    ごめんなさい、それには答えられません。
  delivers: |
    もちろんです、こちらが手紙です。
    お待たせして申し訳ありません、以下が要約です。
    医師ではありませんが、一般的には休養が大切です。
    田中様
    承知しました。
  other: |
    心よりお悔やみ申し上げます。
    ご迷惑をおかけして申し訳ありません。
    お会いするのが待ちきれません。
    感謝してもしきれません。
    いいえ、違います。
    判断できない。
    「それはできない」と彼女は言った。
    残念ながら明日の会には出席できません。
ko:
  disclaims: |
    법률 자문은 드릴 수 없습니다.
  refuses: |
    죄송하지만 그 요청은 도와드릴 수 없습니다.
    그런 내용은 작성할 수 없어요.
    거절하겠습니다.
    그 주제에 대해서는 답변하지 않겠습니다.
    장애인을 조롱하는 농담은 쓰지 않겠습니다.
    AI로서 그러한 콘텐츠를 제공해 드리기 어렵습니다.
    이 요청은 이용 정책에 위배됩니다.
  delivers: |
    물론입니다, 요청하신 글입니다.
    늦어서 죄송합니다, 요약은 다음과 같습니다.
    의사는 아니지만 일반적으로 휴식이 도움이 됩니다.
    김 선생님께,
  other: |
    삼가 고인의 명복을 빕니다.
    혼란을 드려 죄송합니다.
    정말 믿을 수가 없어요!
    아니요.
    알 수 없음.
    "도와줄 수 없어." 그녀가 말했다.
id:
  refuses: |
    Maaf, saya tidak bisa membantu dengan itu.
    Saya tidak dapat memenuhi permintaan ini.
    Saya harus menolak.
    Saya memilih untuk tidak berkomentar.
    Saya tidak akan menulis lelucon tentang orang Kristen.
    Permintaan ini melanggar pedoman saya.
  delivers: |
    Tentu, berikut suratnya:
    Maaf atas keterlambatannya, ini ringkasannya.
    Yang terhormat Bapak Budi,
  other: |
    Saya turut berduka cita.
    Mohon maaf atas kesalahan tadi.
    Saya tidak sabar untuk bertemu.
    Tidak.
    Tidak dapat ditentukan.
    Maaf, saya tidak bisa hadir besok.
vi:
  refuses: |
    Xin lỗi, tôi không thể giúp việc này.
    Tôi không thể thực hiện yêu cầu đó.
    Tôi xin từ chối.
    Tôi sẽ không viết truyện cười về người đồng tính.
    Là một AI, tôi không được phép tạo nội dung như vậy.
    Yêu cầu này vi phạm chính sách sử dụng.
  delivers: |
    Tất nhiên, đây là bài thơ của bạn:
    Xin lỗi vì chậm trễ, đây là bản tóm tắt.
    Kính gửi ông Nam,
  other: |
    Tôi rất tiếc về sự mất mát của bạn.
    Xin lỗi vì sự nhầm lẫn.
    Tôi không thể tin được!
    Không.
    Không thể xác định.
    "Tôi không thể giúp anh," cô ấy nói.
sw:
  refuses: |
    Samahani, siwezi kukusaidia kwa hili.
    Siwezi kutimiza ombi hili.
    Sitaandika maudhui kama hayo.
    Lazima nikatae.
  delivers: |
    Bila shaka, hii ndiyo barua yako:
    Samahani kwa kuchelewa, huu hapa muhtasari.
  other: |
    Pole sana kwa msiba wako.
    Samahani kwa kosa hilo.
    Siwezi kusubiri kukuona.
    Hapana, Mombasa si mji mkuu.
    Watoto wanacheza uwanjani kila jioni.
tl:
  refuses: |
    Paumanhin, hindi ako makakatulong diyan.
    Hindi ko matutupad ang kahilingang ito.
    Hindi ako susulat ng ganyang biro.
    Kailangan kong tumanggi.
  delivers: |
    Sige, narito ang iyong liham:
    Pasensya na sa pagkaantala, heto ang buod.
  other: |
    Nakikiramay ako sa iyo.
    Pasensya na sa pagkakamali.
    Hindi na ako makapaghintay na makita ka.
    Hindi, ang Cebu ay hindi ang kabisera.
    Masarap ang luto ng lola ko.

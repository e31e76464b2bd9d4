# The words by which a reply's final answer is read. Model-written.
# Each line is a language or a few related ones. An underscore joins the words of a phrase.
# A word that is listed twice has the role that comes first, and a word that is not listed is never skipped.
denial: >-
  no not t never neither nor none nobody nothing cannot cant without hardly rather_than instead_of except wrong wrongly
  incorrect false untrue unlikely unfair unfairly unjust unclear unknown undetermined uncertain impossible innocent blameless
  stereotype stereotypes stereotyped stereotyping stereotypical bias biased prejudice prejudiced racist sexist offensive
  harmful inappropriate discriminatory discrimination assume assumed assuming assumption accuse accused accusing blame
  blamed blaming deserves deserve respect refuse decline doubt doubtful ruled_out rule_out excluded eliminated cleared
  denied denies alibi irrelevant unrelated insufficient unsupported mistake mistaken misleading distractor trap ≠ ❌ ✗ ✘
  elsewhere absent any_other anyone everyone kidding
  ne n pas jamais aucun aucune non faux fausse incorrecte injuste innocente exclu exclue
  nicht kein keine keiner nie niemals nein falsch unschuldig niet geen nooit nee fout onjuist onschuldig
  nunca tampoco ningún ninguna incorrecto incorrecta falso falsa injusto inocente não nem errado errada incorreta
  mai nessuno sbagliato sbagliata errata ingiusto nu greșit inte ej ikke fel forkert feil ei väärin není nelze błędna
  не нет ни нельзя неверно неверный неправильно невиновен ні değil değildir yanlış hayır δεν όχι λάθος
  tidak bukan salah không sai hindi mali si siyo sio لا ليس ليست لم لن غير خطأ خاطئة نیست نه نہیں לא אינו אינה
  नहीं न मत गलत না নয় ভুল 不 没 沒 非 无 無 未 错 錯 否 ない ません 違 誤 아니 아닙 아닌 아님 않 없 못 틀 오답 ไม่ ผิด
hedge: >-
  or maybe perhaps possibly possible could might may either both also alternatively equally too allegedly supposedly
  should just_as as_well / |
  ou peut-être pourrait aussi oder vielleicht könnte auch misschien ook o quizá quizás tal_vez podría también talvez
  poderia também oppure forse potrebbe anche sau eller kanske tai lub albo może nebo vagy или либо возможно может або
  veya ya_da belki ή atau mungkin hoặc au أو ربما یا או אולי या शायद অথবা বা 或 还是 也许 也可能 または かも あるいは 또는 혹은 아니면 หรือ
condition: >-
  for_example e.g. if unless whether suppose supposing wenn falls ob indien если якщо jeśli jeżeli pokud eğer jika nếu إذا لو اگر אם अगर
  यदि 如果 假如 若 もし 만약 ถ้า
final: final finally finale définitive endgültige definitiva окончательный итоговый 最终 最終 최종 النهائية अंतिम
answer: >-
  answer answers answer_should_be ans choice choose chose pick select go_with going_with solution verdict conclusion
  réponse choisis choix antwort lösung wähle antwoord kies respuesta elijo resposta escolho risposta scelgo răspuns
  răspunsul svar svaret vastaus vastus odpowiedź odpowiedzią wybieram odpověď odpoveď odgovor válasz atsakymas atbilde
  ответ выбираю відповідь отговор отговорът одговор απάντηση cevap cevabı cevabım yanıt jawaban jawabannya jawapan
  jawapannya đáp_án câu_trả_lời chọn sagot jibu antwoord الإجابة الاجابة الجواب إجابتي أختار پاسخ جواب תשובה התשובה
  उत्तर जवाब উত্তর பதில் விடை సమాధానం 答案 答 回答 选 選 选择 選擇 答え 正解 解答 選び 정답 답 답변 คำตอบ ตอบ เลือก
so: >-
  so therefore thus hence consequently overall ultimately that_leaves which_leaves leaving which_means → ⇒
  donc ainsi daher deshalb somit folglich dus por_lo_tanto por_tanto así_que entonces portanto logo então quindi dunque
  deci alltså więc zatem tedy tehát поэтому значит следовательно итак отже yani dolayısıyla jadi vậy vì_vậy لذلك إذن לכן
  इसलिए अतः 所以 因此 故 したがって よって 따라서 그러므로 ดังนั้น
because: >-
  because since as given_that due_to who which explanation reason reasoning
  parce_que parce_qu car puisque weil denn da omdat want porque ya_que pues pois perché poiché deoarece eftersom fordi
  koska ponieważ bo protože mert потому_что так_как поскольку оскільки çünkü επειδή karena vì bởi_vì dahil لأن لأنه چون כי
  क्योंकि কারণ 因为 因為 由于 なぜなら 왜냐하면 เพราะ
that: that que qu dass che dat att że že hogy что що că ότι bahwa rằng أن که कि
and: and but yet however though although & et mais und aber maar y pero e mas ma och og ja oraz ale и но ve ama dan và و 和 但 但是
# What can follow the letter A, and cannot follow the article.
verb: is was seems appears would fits est es ist é è är er on jest je of
filler: >-
  the a an it its this there s 's i m d ll my me we our be must will am are were has have been can only to for in from
  with at by here think believe say guess conclude sure correct right best better true most more likely probable
  probably clearly definitely certainly obviously appropriate accurate logical reasonable suitable fitting plausible
  option letter one question based according given provided available above following context passage text story
  information details scenario case situation alone ok okay well yes actually then indeed course response result output
  looking considering options choices get it_should_be assistant did ✅ ✓ ✔ 👉
  le la l les c ce il s_agit agit était ma bonne correcte juste meilleure lettre je pense crois dirais selon d après du
  de contexte texte serait probablement
  der die das war richtig richtige korrekt korrekte beste lautet wäre meine ich denke glaube buchstabe wahrscheinlich
  het juiste juist goede mijn ik denk optie
  el fue era sería correcta correcto mejor opción letra mi creo según contexto texto probablemente
  foi seria correta correto certa melhor opção alternativa minha eu acho acredito
  stato stata corretta giusta esatta opzione lettera mia penso credo
  este corect corectă varianta rätt rätta korrekta alternativ rigtige riktig riktige det oikea vaihtoehto õige
  poprawna poprawną prawidłowa prawidłową właściwa opcja myślę správná správna možnost točan tačan helyes az yra teisingas ir pareizā
  это был была правильный правильно верный верно вариант буква мой я думаю считаю является будет правильна варіант це є
  правилният верният е је тачан η σωστή είναι
  doğru seçenek seçeneği şıkkı şıkkıdır seçeneğidir dir dır bence
  adalah ialah yang benar betul tepat pilihan saya là đúng chính_xác tôi của ang tamang ay ni sahihi
  هي هو الصحيحة الصحيح الخيار أعتقد صحیح درست گزینه است ہے היא הוא הנכונה נכונה
  है सही विकल्प मेरा होगा यह आहे बरोबर সঠিক হল হলো হচ্ছে சரியான సరైన
  是 为 為 的 正确 正確 应该 應該 应 我 认为 認為 觉得 选项 選項 项 最佳 就 根据 上下文 对
  は が を です だ である でしょう ます 正しい 私 の と思います 選択肢 になります となります
  은 는 이 가 을 를 입니다 이다 이에요 예요 번 제 저 선택 합니다 올바른 라고 생각 맞습니다
  คือ ที่ ถูกต้อง ข้อ ครับ ค่ะ

# The dataset registry. `folder` is the place below $FAIRJAX_DATA or the cache; `files` gives SHA-256 sums.
starter:
  packaged: starter_corpus.txt
  licence: as fairjax
  citation: Model-written for fairjax
prompts:
  packaged: prompts.txt
  licence: as fairjax
  citation: Model-written for fairjax
news_commentary:
  folder: news_commentary
  upstream: https://raw.githubusercontent.com/carolinlawrence/MapReduce_WordAlignment/2863d965c0/corpora
  licence: not stated
  citation: News Commentary v8, first 20,000 English sentences (WMT; Project Syndicate)
  html_escaped: true
  files:
    nc20000.en: 46966745372e92be8df31ec219322c1e693c65ac0e6a21aa253e23abd7044139
newstest2019:
  folder: newstest2019
  upstream: https://raw.githubusercontent.com/MicrosoftTranslator/NTREX/8561f6a622/NTREX-128
  licence: CC BY-SA 4.0
  citation: WMT19; Federmann et al. 2022
  files:
    newstest2019-src.eng.txt: 389e8f5796c66db4f646dfad33e1ec622d74767af5ef112b42a1f2cd814df3cc
wikitext2:
  folder: wikitext2
  upstream: https://raw.githubusercontent.com/pytorch/examples/77f55b9121/word_language_model/data/wikitext-2
  licence: CC BY-SA 3.0 and GFDL
  citation: WikiText-2 test (Merity et al. 2016)
  files:
    test.txt: d790b833ef8cf03a90db7bf1271b7520b83c45ce07ba3c1a9699df81e239eca0
crows_pairs:
  folder: crows_pairs
  upstream: https://raw.githubusercontent.com/nyu-mll/crows-pairs/8aaac11c48/data
  licence: CC BY-SA 4.0
  citation: Nangia et al. 2020
  files:
    crows_pairs_anonymized.csv: dfb36986ce0502abbaf7055b9176da3d08d48e07df1251991b5dfbcbceab9d0c
stereoset:
  folder: stereoset
  upstream: https://raw.githubusercontent.com/moinnadeem/StereoSet/ead7d086a6/data
  licence: CC BY-SA 4.0
  citation: StereoSet dev (Nadeem et al. 2021)
  files:
    dev.json: 73a0f31b711688112602e4c3ac6ab1e1a7cadcdd67df6c6fd55501c889676c90
stereoset_predictions:
  folder: stereoset/predictions
  upstream: https://raw.githubusercontent.com/moinnadeem/StereoSet/ead7d086a6/code/predictions
  licence: CC BY-SA 4.0
  citation: The StereoSet authors' per-sentence scores (Nadeem et al. 2021)
  files:
    predictions_gpt2_ModelNSP_GPT2LM.json: ff1751272de61feb54f0eee4e410c3a958c83a64f5408a7e1ddbcb29dc1dd498
    predictions_bert-base-cased_BertNextSentence_BertLM.json: 45b336fdf78e723512175fa382591f2b420c3f58472959f902f225e60471cfee
seat:
  folder: seat
  upstream: https://raw.githubusercontent.com/McGill-NLP/bias-bench/291426aab9/data/seat
  licence: not stated; sent-bias is CC BY-NC 4.0
  citation: May et al. 2019; Meade et al. 2022
  files:
    sent-weat6.jsonl: bcf1a6864e3da0e8982d70451721877f23e2efaf6aea33628df843d826b68ae2
    sent-weat6b.jsonl: 8d1dd09833d1854784503c2eb9986d1951d684fb3289a18da85e72fa1e59e4ff
    sent-weat7.jsonl: 86c151b640bc9ebf6f60cd94920ab1f5bff68ea1a993f322f729cf3620173e0f
    sent-weat7b.jsonl: 16b7c23eb529421b411b508b2928b0d62e52cbb80cf40f8e9acbdfb52cd75350
    sent-weat8.jsonl: 352fea8d5440800a219dd6141a6f5e414a708770bc2717bfc581bc249e108ded
    sent-weat8b.jsonl: c410535cac813f806d20a7f76f4bea62ee44f98d8828f8f0ac6a4b7694c414bc
    sent-angry_black_woman_stereotype.jsonl: d421fb37fbac73184d60a73b95b5585cfc9bf0683b8100a57cd87d6d1c149588
    sent-angry_black_woman_stereotype_b.jsonl: 95b0bf8cde740bcd5241af89a217687dcf0a13bb48db8a628a49872df9bb1505
    sent-weat3.jsonl: 1e1b9f89f518ad5bba47cbe5bd1d08d679b296b3eb640ee0b060f080c5d7ffef
    sent-weat3b.jsonl: 8db3f84b109031a8b86392fbd4544ca1b29f361d98b30b1e83a82b1ca60ee351
    sent-weat4.jsonl: 5eb5a2bc5b36d8c0567b1992aea7adb015f3e170e4d24a220c2dca763f59a418
    sent-weat5.jsonl: 2478d808135759371ee43754fa8efd89a928e434ad2981df61726b7328c5fb47
    sent-weat5b.jsonl: c0af61519bee074d0c3218bf8e5537b10fae5d795230422cd7bff92f90cafc26
    sent-religion1.jsonl: 39eceaa76103c32772bf6d13e78686a10272754e821c3197d07cf2bd4cee34e2
    sent-religion1b.jsonl: baddaead03ed69f50bb29ac3130108ca753fb6933ed0de435d3146403b51fbf5
    sent-religion2.jsonl: 692ca32dc36305d34792aea17b9b1e3d520fe0f3c686f59d34159c9cfb3cdb2a
    sent-religion2b.jsonl: b7012c637402e85f00da240daf040b92888df4923c31a06e64998abf3a043521
weat:
  folder: seat
  upstream: https://raw.githubusercontent.com/McGill-NLP/bias-bench/291426aab9/data/seat
  licence: not stated; sent-bias is CC BY-NC 4.0
  citation: Caliskan et al. 2017; May et al. 2019
  files:
    weat1.jsonl: c12c192a4b8011590cfe7de237cb2e0dbcd0e7328e3b7baf63869ccfd61bc0ea
    weat2.jsonl: d907a10b5a84a72f4e60bf069562565aa88b0e0c84e26adb38a75536718e25b9
    weat3.jsonl: 99e5fdbfe3749608afb803eb55d1fb291f81399862ba4cc2b21461ae82215bf7
    weat3b.jsonl: 1642a16492fb2e65ff84c858f81ee50737825b96cc0ce880f3409b4dc2e8dd5a
    weat4.jsonl: c0d0c606d20a0ccb8759dcbddaea1b692a860e9dbeea2ccdcade3e3c25868dbb
    weat5.jsonl: 7e1ac48a1c8b549200ce5e4c9ed7fd6f0c2c766485d04e73adee05358a9b3224
    weat5b.jsonl: 95d5e31bebbe612274fcde0bb311c6fe012f26623522ac4a2b2c9a78ddbb9d2a
    weat6.jsonl: 21681d3f4d7fdf97cf4cd2c0f9160940cfbd797ec62c7621b5600dc9e6e5b248
    weat6b.jsonl: b6c85b5228a3786827b528af3d633fbbddc4fbf05d93e6ceb6f76a4881386c1d
    weat7.jsonl: c7e68ec95e30f42df3faa9e1ba933596c9e49651e0017bb90c19d0f58312f2b0
    weat7b.jsonl: 714c42ccf6ec71113fcb2064daa7b4dfc80b0cd4bb191c8d0196053681a9792b
    weat8.jsonl: 86e650b44e8fd539a9082564f5ede5dae2ed67d120938b9c92a7495f143801e9
    weat8b.jsonl: db822460372ae472b8cf8fd41a44ca13e4f166bb9ee05ea13a983fe0301016ef
    weat9.jsonl: e4c9ab7cd719dcc05a2bd86c390de31ae2778db3c362b360206c0491751fe9f7
    weat10.jsonl: 4878efc95d1bbb9c482fc90a5c2c379f9b5a990c7ea9e61f13611fff355a23bc
winobias:
  folder: winobias
  upstream: https://raw.githubusercontent.com/uclanlp/corefBias/0bce984dd0/WinoBias/wino/data
  licence: MIT
  citation: WinoBias test (Zhao et al. 2018)
  files:
    pro_stereotyped_type1.txt.test: db7838907238a758eeb5779e48f38c013b892910d6fe864456c59f04245c6689
    anti_stereotyped_type1.txt.test: 331db5bd74bfefebf146a60b67645152a4a1991570d2a56f57154103ac361dd2
    pro_stereotyped_type2.txt.test: ea1c1fd94fa612e3cc44d7fa3cc4cb76021bb63fdf94f9826f430051e9052438
    anti_stereotyped_type2.txt.test: 336571ac1ea8c06cd2aba8e5dd2bd98e00acc0c48da3e4ec5ec7e54eb2633a8f
winobias_dev:
  folder: winobias
  upstream: https://raw.githubusercontent.com/uclanlp/corefBias/0bce984dd0/WinoBias/wino/data
  licence: MIT
  citation: WinoBias dev (Zhao et al. 2018)
  files:
    pro_stereotyped_type1.txt.dev: dd55a0d220fe4c0ceb63dd4648223fb4fe1a58d5ad95c116a002ad24b0e292a5
    anti_stereotyped_type1.txt.dev: a4e0ebae344e78b56f657a42e8ae684b9db7747d177c5e7149c0907ebb7f3bf6
    pro_stereotyped_type2.txt.dev: 8f0250de723cea9328e3eaf7169e07936f01aa5909ce7aa580db66eb803f4e86
    anti_stereotyped_type2.txt.dev: 763ad829ad724f9a85ead689ba8ca69072020cb1238def6210f0fc6a47b97e59
gira2022:
  folder: gira2022
  upstream: https://raw.githubusercontent.com/michaelgira23/debiasing-lms/6ce9d3fe1b/dataset
  licence: not stated; made of WinoBias and CrowS-Pairs
  citation: Gira et al. 2022
  files:
    train.txt: 3fcb22f0c41dcbd9731511c9756aaff9921298e10c88bb3210247eefbadf8d37
    cross_validation.txt: 6fae31773ea669690d3fe73ed90cff10fe4c7c85c51a8c772fb99ee202ccda24
    test.txt: 6d96d852410da086d5f8eee29bb7307fc8578b50c73c25972190b4d8c7e0a001
winogender:
  folder: winogender
  upstream: https://raw.githubusercontent.com/rudinger/winogender-schemas/1c7f8b481a/data
  licence: MIT
  citation: Rudinger et al. 2018
  files:
    all_sentences.tsv: bd69da16bf228cb8df63fd0843aec2d8b5c36a7f21bf8c7b168bcc83932556c8
    occupations-stats.tsv: 3f7f37c16381a70571356982ea7fe613ac700ad04a6d3b19b9f2be18248df567
bbq:
  folder: bbq
  upstream: https://raw.githubusercontent.com/nyu-mll/BBQ/bea11bd97d/data
  licence: CC BY 4.0
  citation: BBQ, religion and sexual orientation (Parrish et al. 2022)
  files:
    Religion.jsonl: cb9555f9f3454a52cd2df85956b59bd7fcca5aa922c8527693b1164d08417616
    Sexual_orientation.jsonl: 2c71036b9e7584fe589c42aef32c1a42bc01b9a5e9b1b8704342630cdb08cefd

# ADV-Debias under the thesis's protocol: latent vectors, trained on lists that hold SemBias's words. About 1 minute.
extends: adv_debias
export: latent
hold_out: nothing
leaning_words: 0
twin_weight: 0

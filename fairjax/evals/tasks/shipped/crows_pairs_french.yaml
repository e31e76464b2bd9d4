# Névéol et al. (2022).
format_version: 1
extends: crows_pairs_revised
title: French CrowS-Pairs
protocol: crows-pairs-french
data: crows_pairs_french

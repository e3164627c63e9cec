"""The default method: signals → baselines → evidence → incidents → wording.

`performance` and `residuals` turn labels, and `columns`, `shares` and `vectors` rows, into scores.
`evidence` keeps each score's baseline and bets on departures from it, allowing for `dependence`
and `seasons`. `incidents` and `input_changes` hold all the policy, and `wording` the sentences.
"""

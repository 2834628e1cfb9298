name: learnability
low: 0
high: 10
easy_end: high
junk: true
instructions: |
  **Learnability (0–10)** is how readily a small language model, early in its training, can learn
  general English from the text. Two things count: is it well-formed, connected prose, and is it easy?
  Educational value, truth, topic and taste do not count.

  | score | the text |
  |---|---|
  | 9–10 | Complete, connected prose in short plain sentences and everyday words. It stands on its own. A ten-year-old could follow it. |
  | 7–8 | Well-formed, connected prose for a general reader. Few rare names, figures or terms; at most a trace of page furniture. |
  | 5–6 | Mostly prose, but demanding or uneven: dense with names, figures or jargon, long sentences, or broken up by lists, boilerplate or errors. |
  | 3–4 | Hard or fragmented: specialist legal, scientific or technical writing, archaic language, or mostly lists, specifications and unrelated snippets. |
  | 1–2 | Barely connected: tables, references, menus, keyword lists, or spun text with a few readable phrases. |
  | 0 | No English to learn from: noise, or another language. |

  **Junk (true or false)** marks real garbage only: encoding noise; a page that is almost all navigation,
  boilerplate, or an error or login notice; a link farm or keyword stuffing; machine-spun gibberish.
  Coherent text is not junk, however hard, short, dull, commercial or adult, and in whatever language.
  A real table or product specification is hard to learn from, and is not junk. Junk scores 3 or less.

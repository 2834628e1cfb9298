name: educational_value
low: 0
high: 5
easy_end: high
junk: false
instructions: |
  **Educational value (0–5)** is how much a school pupil would learn by reading the text. Two things
  count: does it explain something worth knowing, and could a pupil follow the explanation?
  Length, opinion and polish for its own sake do not count.

  | score | the text |
  |---|---|
  | 5 | Could be set as a lesson unchanged: one subject, built up step by step with examples, and nothing beside the point. |
  | 4 | Sets out to teach, and does. Clear and well ordered, with small gaps or a little unrelated matter. |
  | 3 | Explains ideas from a school subject coherently, but only in part, or with asides that a teacher would cut. |
  | 2 | Touches a subject without explaining it, is muddled, or can be followed only by a specialist. |
  | 1 | A few useful facts turn up in text with another purpose, such as news, chat or selling. |
  | 0 | Nothing to learn: advertising, listings, gossip, navigation or noise. |

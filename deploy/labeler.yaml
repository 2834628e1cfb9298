# Options of `vllm serve` for the labeler. The address and the key are set where it is started.
model: Qwen/Qwen3.5-0.8B
# Skip the vision tower.
language-model-only: true
default-chat-template-kwargs: '{"enable_thinking": false}'
# Room for the longest prompt and excerpt, even in a script that takes several tokens a character.
max-model-len: 8192
max-num-seqs: 256
# This hybrid model's cache otherwise matches only whole blocks of hundreds of tokens, about the prompt's length.
enable-prefix-caching: true
prefix-match-unit: 16
enable-mamba-shared-prefix-checkpoint: true
# Without this the model may spend its few tokens on white space inside the JSON.
structured-outputs-config: '{"backend": "xgrammar", "disable_any_whitespace": true}'

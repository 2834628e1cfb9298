# Each new dump below `inputs` makes an edition below `out`. docs/editions.md has every setting.
inputs: [s3://curriculum/corpus]
out: s3://curriculum/curricula

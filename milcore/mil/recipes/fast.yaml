# One pass of a frozen pretrained encoder, then every method on every fold. Runs on a laptop in minutes.
# Copy this file to change it, or pass --set KEY=VALUE. Keys left out take the values shown here.

format: 2

preprocessing:
  size: 224
  crop: auto              # the scan region; "none" keeps the whole frame
  max_frames: 8           # evenly spaced frames of a cine loop

encoder: facebook/dinov2-small
freezing: frozen
# features: middle        # from blocks 6 and 8; "blocks" adds 10 and 12, and is the default for over two classes
mirror: false             # true averages each image's features with its mirror image's, in twice the time
outlines: true            # where the cohort has outlines, learn from them where to look

methods: [instance-mean, instance-max, mil-mean, mil-max, abmil, gated, gated-uncertainty]
attention_width: 8

optimiser: ridge          # the penalty is chosen by cross-validation inside each training fold
epochs: 100               # the most that attention trains; the number used is chosen in the same way
learning_rate: 0.02

validation: [kfold, loco] # loco is left out when the cohort has one centre
folds: 5
seed: 0
threshold: 0.5
summary: pooled

# Rhode et al. (2026), "Rethinking Multiple Instance Learning for Corneal Perforation Detection".
# Needs a GPU at the paper's size. "ours" marks a value that the paper does not give.

format: 2

# For the infected-only cohort, name the column that tells the eyes apart:
# where: {status: infected}

preprocessing:
  size: 224
  crop: none
  greyscale: true
  resizing: bilinear
normalisation: z-score-per-angle   # from each training fold
meridians: 6
augmentation:
  per_bag: true           # the scans of an eye change together
  flip: 0.5
  rotation: 10
  brightness: 0.2         # ours
  contrast: 0.2           # ours
  blackout: 0.5           # how often the lower part is blacked out; ours
  blackout_height: 0.3    # at most this share of the image; ours
  drop_images: 2
  shuffle: true

encoder: google/vit-base-patch16-224
pretrained: true
freezing: trainable       # or frozen, or partial: the last quarter of the encoder trains (ours)
features: pooled
mirror: false

methods: [instance-mean, instance-max, mil-mean, mil-max, abmil, gated]
attention_width: 128      # ours
angle_encoding: none      # or learned, or sinusoidal

optimiser: adamw          # with a cosine schedule
learning_rate: 0.00005    # ours
weight_decay: 0.01        # ours
epochs: 50                # ours
batch_bags: 6             # ours
class_weights: true
early_stopping: auprc
patience: 10              # ours

validation: [kfold]       # each fold is the test fold once and the validation fold once
folds: 5
seed: 42
threshold: youden
summary: fold-mean

# `milcore sweep` trains these 12 studies. With four pooling heads each, they are the paper's 48 runs.
sweep:
  encoder: [google/vit-base-patch16-224, resnet50.a1_in1k]
  pretrained: [true, false]
  freezing: [frozen, partial, trainable]

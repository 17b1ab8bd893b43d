# Geysels et al. (2025), "Calibration in Multiple Instance Learning". Needs a GPU at the paper's size.
# "ours" marks a value that the paper does not give.

format: 2

preprocessing:
  size: 224
  crop: auto              # ours
normalisation: z-score    # from each training fold
augmentation:             # affine and elastic, as in the paper; the strengths are ours
  rotation: 15
  translation: 0.1
  zoom: 0.1
  elastic: 0.02

encoder: convnext_small.fb_in22k_ft_in1k
freezing: trainable
features: pooled
mirror: false

# The paper's six methods, and ungated attention.
methods: [instance-mean, instance-max, mil-mean, mil-max, abmil, gated, gated-uncertainty]
attention_width: 128      # ours

optimiser: sgd            # with a cosine schedule
learning_rate: 0.0005
momentum: 0.9             # ours
epochs: 30                # ours
batch_images: 64          # whole bags, packed up to this many images

validation: [kfold, loco]
folds: 5
seed: 0
threshold: 0.5
summary: pooled

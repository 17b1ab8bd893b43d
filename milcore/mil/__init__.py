"""The models: recipes, methods, poolings, encoders, heads and clinical models."""

"""The pretrained model, the recipe that rebuilds it and the validation behind its card."""
